const GENERATION = 2_000;

/** A map that keeps at least its latest 2,000 entries, and at most twice that. */
export class Recent<Value> {
  private newer = new Map<unknown, Value>();
  private older = new Map<unknown, Value>();
  private latestKey: unknown;
  private latest: Value | undefined;

  get(key: unknown): Value | undefined {
    // Most look-ups are for the latest key, and comparing a string is quicker than hashing it.
    if (key === this.latestKey) return this.latest;
    return this.newer.get(key) ?? this.older.get(key);
  }

  set(key: unknown, value: Value): void {
    if (this.newer.size >= GENERATION) [this.older, this.newer] = [this.newer, new Map()];
    this.newer.set(key, value);
    this.latestKey = key;
    this.latest = value;
  }
}
