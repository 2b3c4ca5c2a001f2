import { isRecord } from "../base/json.js";
import { clipMiddle } from "./text.js";

/** Enough of a stretch that texts share to show what it is. */
const MIN_SHARED_LENGTH = 20;
/** Comparing more of an input, such as a whole file, would be slow. */
const MAX_COMPARED_LENGTH = 2000;

const wordsOf = (text: string): string[] => clipMiddle(text, MAX_COMPARED_LENGTH).split(/(?<=[^\p{L}\p{N}])/u);

/** Shortens the words that all of `group` have before any others, so that what tells `text` apart is kept. */
function clipAmong(text: string, group: readonly string[], length: number): string {
  if (text.length <= length) return text;
  const others = group.map((other) => new Set(wordsOf(other)));
  // The stretches at even indexes are shared.
  const stretches = [""];
  for (const word of wordsOf(text)) {
    const isShared = others.every((words) => words.has(word));
    if (isShared !== (stretches.length % 2 === 1)) stretches.push("");
    stretches[stretches.length - 1] += word;
  }
  let excess = stretches.join("").length - length;
  const kept = stretches.map((stretch, index) => {
    const short = index % 2 ? stretch : clipMiddle(stretch, Math.max(MIN_SHARED_LENGTH, stretch.length - excess));
    excess -= stretch.length - short.length;
    return short;
  });
  return clipMiddle(kept.join(""), length);
}

/**
 * A call's input as JSON of up to `length` characters. Each field is shortened by itself, so that a long one does not
 * crowd out a path, and keeps what tells it apart from the `siblings`, which are inputs of the same tool.
 */
export function inputText(input: unknown, length: number, siblings: readonly unknown[] = []): string {
  const whole = JSON.stringify(input);
  if (whole.length <= length || !isRecord(input)) return clipMiddle(whole, length);
  const fields = Object.entries(input).map(([key, value]) => {
    const others = siblings.map((sibling) => (isRecord(sibling) && JSON.stringify(sibling[key])) || "");
    return `${JSON.stringify(key)}:${clipAmong(JSON.stringify(value), others, Math.floor(length / 3))}`;
  });
  return clipMiddle(`{${fields.join()}}`, length);
}
