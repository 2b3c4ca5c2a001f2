/** `Map.groupBy` needs Node 21. Groups come in the order of their first items. */
export function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => unknown): [Item, ...Item[]][] {
  const groups = new Map<unknown, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}

/** Drops the falsy items, as in `present([isLate && "It is late.", note])`. */
export function present<Item>(items: readonly (Item | false | "" | 0 | null | undefined)[]): Item[] {
  return items.filter((item): item is Item => Boolean(item));
}

/** `Map.prototype.getOrInsertComputed` is not in Node yet. It takes a `WeakMap` too. */
export function getOrAdd<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: NoInfer<Value>): unknown },
  key: Key,
  create: () => NoInfer<Value>,
): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}
