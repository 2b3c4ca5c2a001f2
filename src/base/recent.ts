const MAX_KEY_CHARACTERS = 4_000_000;

/** A map that keeps its latest `size` entries, and at most twice that. It keeps fewer if their keys are long texts. */
export class Recent<Value> {
  private newer = new Map<unknown, Value>();
  private older = new Map<unknown, Value>();
  private keyCharacters = 0;
  private latestKey: unknown;
  private latest: Value | undefined;

  constructor(private readonly size = 2_000) {}

  get(key: unknown): Value | undefined {
    // Most look-ups are for the latest key, and comparing a string is quicker than hashing it.
    if (key === this.latestKey) return this.latest;
    return this.newer.get(key) ?? this.older.get(key);
  }

  set(key: unknown, value: Value): void {
    if (this.newer.size >= this.size || this.keyCharacters > MAX_KEY_CHARACTERS)
      [this.older, this.newer, this.keyCharacters] = [this.newer, new Map(), 0];
    if (typeof key === "string") this.keyCharacters += key.length;
    this.newer.set(key, value);
    this.latestKey = key;
    this.latest = value;
  }
}

/** Keeps a pure function's results for its latest `size` arguments. */
export function remembered<Key, Value>(compute: (key: Key) => Value, size?: number): (key: Key) => Value {
  const results = new Recent<[Value]>(size);
  return (key) => {
    let result = results.get(key);
    if (!result) {
      result = [compute(key)];
      results.set(key, result);
    }
    return result[0];
  };
}
