/** A growing list that is kept outside the heap, because the heap is allowed to grow to several times what it holds. */
export class NumberList {
  length = 0;
  private values = new Float64Array(8);

  push(value: number): void {
    if (this.length === this.values.length) {
      const full = this.values;
      this.values = new Float64Array(2 * full.length);
      this.values.set(full);
    }
    this.values[this.length++] = value;
  }

  at(index: number): number {
    return this.values[index] as number;
  }
}
