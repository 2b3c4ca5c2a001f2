import { isRecord } from "../base/json.js";

/** Compares texts by their words, and finds the dates, ids and paths in which an app's texts differ from a scenario's. */

const WORD = /[\w./:@~+-]*[\w/]/g;

export type Vocabulary = ReadonlySet<string>;

export function wordsOf(text: string): string[] {
  // A long run of punctuation is taken out first, because matching it would take quadratic time.
  return text.replace(/\\[nrt]|[.:@~+-]{8,}/g, " ").match(WORD) ?? [];
}

/** Whether a word looks like an id, a date or a path. */
export function isGenerated(word: string): boolean {
  return /[\d/]|[a-z][A-Z]/.test(word);
}

/** Outside ASCII, each character counts as a word, since some scripts use no spaces. */
export function vocabulary(text: string): Vocabulary {
  return new Set([...wordsOf(text.toLowerCase()), ...(text.match(/[^\p{ASCII}]/gu) ?? [])]);
}

/** The Jaccard index. */
export function likeness(a: Vocabulary, b: Vocabulary): number {
  let shared = 0;
  for (const word of a) if (b.has(word)) shared++;
  return a.size + b.size ? shared / (a.size + b.size - shared) : 1;
}

/** A shorter value, such as the 2 in "January 2", would be replaced in many places where it means something else. */
export const MIN_VALUE_LENGTH = 4;
/** Below this likeness, a text is not the one that the scenario has. */
const MIN_TEXT_LIKENESS = 0.3;
const DATE_OF_TIME = /^\d{4}-\d\d-\d\d(?=T)/;

/** What a recorded scenario has in place of a credential. */
export const standInFor = (number: number): string => `redacted-${number}`;
export const STAND_IN = /\bredacted-\d+\b/;

/** Lists the words that `other` lacks, each by its place: the shared word before it, and how far back that is. */
function wordsNotIn(words: string[], other: Set<string>): Map<string, string> {
  const found = new Map<string, string>();
  const uses = new Map<string, number>();
  let [anchor, distance] = ["", 0];
  for (const word of words) {
    if (other.has(word)) {
      uses.set(word, (uses.get(word) ?? 0) + 1);
      [anchor, distance] = [`${word} ${uses.get(word)}`, 0];
    } else found.set(`${anchor} ${distance++}`, word);
  }
  return found;
}

/** If a file's folder has changed, other files in that folder have moved too. */
function withoutSharedEnd(before: string, after: string): [string, string] {
  const [a, b] = [before.split("/"), after.split("/")];
  while (a.length > 1 && b.length > 1 && a.at(-1) === b.at(-1)) {
    a.pop();
    b.pop();
  }
  return [a.join("/"), b.join("/")];
}

/**
 * The dates, ids and paths that have changed since a conversation was written down. A model would copy the new ones
 * from its prompts and results into its calls, and so the mock does too.
 */
export class FreshValues {
  private readonly changes = new Map<string, string>();

  /** Compares a text in the scenario with the text that the agent has sent in its place. */
  learn(listed: string, sent: string): void {
    if (!listed || listed === sent) return;
    const [before, after] = [wordsOf(listed), wordsOf(sent)];
    const arrived = wordsNotIn(after, new Set(before));
    for (const [place, old] of wordsNotIn(before, new Set(after))) {
      const fresh = arrived.get(place);
      if (fresh && (isGenerated(old) || isGenerated(fresh))) this.learnValue(old, fresh);
    }
  }

  learnValue(old: string, fresh: string): void {
    const dates = [old, fresh].map((word) => DATE_OF_TIME.exec(word)?.[0] ?? "");
    for (const [from = "", to] of [[old, fresh], withoutSharedEnd(old, fresh), dates]) {
      if (to && from !== to && from.length >= MIN_VALUE_LENGTH) this.changes.set(from, to);
    }
  }

  /** Compares a text that the agent has sent with the most similar of some texts in the scenario. */
  learnAmong(listed: readonly string[], sent: string): void {
    const words = vocabulary(sent);
    const [best] = listed
      .map((text) => ({ text, score: likeness(vocabulary(text), words) }))
      .sort((a, b) => b.score - a.score);
    if (best && best.score >= MIN_TEXT_LIKENESS) this.learn(best.text, sent);
  }

  applyTo(value: unknown): unknown {
    if (!this.changes.size) return value;
    if (typeof value === "string") return this.replaceIn(value);
    if (typeof value === "number") return Number(this.changes.get(String(value))) || value;
    if (Array.isArray(value)) return value.map((item) => this.applyTo(item));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, this.applyTo(child)]));
  }

  private replaceIn(text: string): string {
    const found = [...this.changes.keys()].filter((old) => text.includes(old)).sort((a, b) => b.length - a.length);
    if (!found.length) return text;
    const pattern = found.map((old) => old.replace(/[.+]/g, "\\$&")).join("|");
    const whole = new RegExp(`(?<![A-Za-z\\d])(?:${pattern})(?![a-z\\d])`, "g");
    return text.replace(whole, (old) => this.changes.get(old) ?? old);
  }
}
