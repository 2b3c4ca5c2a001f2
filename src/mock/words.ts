/** Splits text into words, so that texts can be compared although their dates, ids and paths differ. */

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
