import { dataIn, digest, isRecord } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { isGenerated, wordsOf } from "./fresh-values.js";

/** Splits a tool's result into fields and words, so that what varies in it does not hide what must not. */

/** The values at each path, such as `items[].price`. Plain text is the one field `""`. */
export type Fields = Map<string, unknown[]>;

/** Overlap is meant to change how long things take. */
const DURATION_FIELD = /(^|[._])(elapsed|took|latency|uptime|duration)[^.]*$|(^|[._])(ms|seconds)$|[a-z]Ms$/;
const DURATION = /(?<![\d.])\d[\d.]*\s?(ms|µs|s|secs?|(milli)?seconds?)\b/g;
/** A time, an id or a path is one word. */
const RESULT_WORD = /-?[\p{L}\p{N}]+(?:[-.:_+@/][\p{L}\p{N}]+)*|\p{So}/gu;

export const isIgnored = (path: string, ignored: readonly string[]): boolean =>
  ignored.some((field) => `.${path}`.replaceAll("[]", "").endsWith(`.${field.replaceAll("[]", "")}`));

/** A list's order is left out, and so is a key that is itself an id or a date. `ignored` has names or paths. */
export function resultFields(text: string, ignored: readonly string[] = []): Fields {
  const fields: Fields = new Map();
  /** The items of a list have the same keys, so each path is made once. It is `null` if it is ignored. */
  const paths = new Map<string, Map<string, string | null>>();
  const pathOf = (outer: string, key: string): string | null => {
    const path = `${outer && `${outer}.`}${/\d\d/.test(key) ? "*" : key}`;
    return isIgnored(path, ignored) ? null : path;
  };
  const visit = (given: unknown, path: string): void => {
    const value = typeof given === "string" ? (dataIn(given) ?? given) : given;
    if (Array.isArray(value) && value.length) for (const item of value) visit(item, `${path}[]`);
    else if (isRecord(value) && Object.keys(value).length) {
      const inners = getOrAdd(paths, path, () => new Map());
      for (const [key, child] of Object.entries(value)) {
        const inner = getOrAdd(inners, key, () => pathOf(path, key));
        if (inner !== null) visit(child, inner);
      }
    } else getOrAdd(fields, path, () => []).push(value);
  };
  visit(text, "");
  for (const path of fields.keys()) if (DURATION_FIELD.test(path)) fields.delete(path);
  return fields;
}

export const valuesText = (values: readonly unknown[]): string =>
  values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(", ");

/** The words of a field, in no order. A word that comes again is numbered, so that a lost repeat shows. */
export function bagOf(values: readonly unknown[] = []): Set<string> {
  const counts = new Map<string, number>();
  const bag = new Set<string>();
  for (const word of valuesText(values).replace(DURATION, "").match(RESULT_WORD) ?? []) {
    const count = counts.get(word) ?? 0;
    counts.set(word, count + 1);
    bag.add(count ? `${word}#${count}` : word);
  }
  return bag;
}

/** The word as it stands in the text. */
export const unnumbered = (word: string): string => word.replace(/#\d+$/, "");

/**
 * Its first part stands for the words, and its second also for the ids and numbers. That part is too short to give away
 * a card's number or a code to someone who tries them all.
 */
export function resultDigest(text: string): string {
  const fields = [...resultFields(text)].map(([field, values]) => ({
    field,
    words: [...bagOf(values)].map(unnumbered),
  }));
  const part = (isKept: (word: string) => boolean, length: number): string => {
    const lines = fields.flatMap(({ field, words }) => words.filter(isKept).map((word) => `${field} ${word}`));
    return Buffer.from(digest(lines.sort().join()), "base64url").toString("hex", 0, length);
  };
  return `${part((word) => !isGenerated(word), 2)}-${part(() => true, 1)}`;
}

export const wordsPartOf = (resultDigest: string | undefined): string | undefined => resultDigest?.split("-")[0];

/** The ids, dates and paths in a result, each by its field and, from the second on, by its number there. */
export function placedValues(text: string): Map<string, string> {
  const placed = new Map<string, string>();
  for (const [field, values] of resultFields(text)) {
    for (const [index, word] of wordsOf(valuesText(values)).filter(isGenerated).entries())
      placed.set(`${field || "text"}${index ? ` ${index + 1}` : ""}`, word);
  }
  return placed;
}
