import { LRUCache } from "lru-cache";
import { getOrAdd } from "./lists.js";

const MAX_KEY_CHARACTERS = 4_000_000;

/** Keeps a pure function's results for its latest `size` arguments, or for fewer if those are long texts. */
export function remembered<Key, Value>(compute: (key: Key) => Value, size = 2_000): (key: Key) => Value {
  // The cache holds neither `undefined` nor `null`, so each result is boxed.
  const results = new LRUCache<Key & {}, [Value]>({
    max: size,
    maxSize: MAX_KEY_CHARACTERS,
    sizeCalculation: (_, key) => (typeof key === "string" && key.length) || 1,
  });
  return (key) => getOrAdd(results, key as Key & {}, (): [Value] => [compute(key)])[0];
}
