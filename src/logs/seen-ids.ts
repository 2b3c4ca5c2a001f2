/** A set of ids, each held as a 53-bit hash: a million take 16 MiB, where a `Set` of them would take 100. */
export class SeenIds {
  private slots = new Float64Array(1024);
  private size = 0;

  /** Whether the id is new. */
  add(id: string): boolean {
    let [low, high] = [0x811c9dc5, 0x1b873593];
    for (let index = 0; index < id.length; index++) {
      low = Math.imul(low ^ id.charCodeAt(index), 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ id.charCodeAt(index), 0x85ebca6b);
      high ^= high >>> 13;
    }
    if (!this.place((high >>> 11) * 2 ** 32 + (low >>> 0) || 1)) return false;
    if (++this.size > this.slots.length / 2) {
      const existing = this.slots;
      this.slots = new Float64Array(existing.length * 2);
      for (const hash of existing) if (hash) this.place(hash);
    }
    return true;
  }

  private place(hash: number): boolean {
    const mask = this.slots.length - 1;
    let slot = hash & mask;
    for (; this.slots[slot]; slot = (slot + 1) & mask) if (this.slots[slot] === hash) return false;
    this.slots[slot] = hash;
    return true;
  }
}
