import { getOrAdd } from "./lists.js";

const MAX_ENTRIES = 1000;
const MAX_CHARACTERS = 4_000_000;

/** Keeps what was computed from a text. When it is full, it starts again from nothing. */
export class TextCache<Value> {
  private readonly entries = new Map<string, Value>();
  private characters = 0;

  getOrAdd(text: string, create: () => Value): Value {
    return getOrAdd(this.entries, text, () => {
      if (this.entries.size >= MAX_ENTRIES || this.characters > MAX_CHARACTERS) {
        this.entries.clear();
        this.characters = 0;
      }
      this.characters += text.length;
      return create();
    });
  }
}
