import { clip } from "../../base/format.js";
import { dataIn, isRecord } from "../../base/json.js";
import { isGenerated, STAND_IN } from "../../mock/fresh-values.js";
import { reportsFailure } from "../../mock/traced-call.js";
import type { ComparedResult } from "./comparison.js";
import { bagOf, type Fields, resultFields } from "./fields.js";

/** Compares a call's result with the one in the recording. Values may drift, but a result keeps its shape. */

const isBlank = (value: unknown): boolean =>
  value === null || value === "" || (typeof value === "object" && !Object.keys(value as object).length);
const isEmpty = (fields: Fields): boolean =>
  [...fields].every(([path, values]) =>
    values.every((value) => isBlank(value) || (!path && /^\s*(null|None)?\s*$/.test(String(value)))),
  );
const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "list" : typeof value);

/** A recording keeps no error flag, so its text must show a failure. `now` may be that failure again. */
export function workedInRecording(recorded: string, now?: ComparedResult): boolean {
  const data = dataIn(recorded);
  const saysSo = isRecord(data) && (Boolean(data.error) || data.success === false || data.ok === false);
  const isSameError = now?.isError && now.text.startsWith(recorded.replace(/…$/, ""));
  return !(saysSo || isSameError || reportsFailure({ id: "", content: recorded, isError: false }, null));
}

/** Finds a field that had a value, and is now absent or of another type. A list may have become empty. */
function changedField(before: Fields, now: Fields): string | undefined {
  const paths = [...now.keys()];
  for (const [path, values] of before) {
    if (values.some(isBlank) || path.includes("*")) continue;
    const list = path.slice(0, path.lastIndexOf("[]") + 2);
    if (path.includes("[]") && !paths.some((other) => other.startsWith(list))) continue;
    const [types, typesNow] = [values.map(typeOf), now.get(path)?.map(typeOf)];
    const name = `"${clip(path, 80)}"`;
    if (!typesNow) return `lacks the field ${name}`;
    if (!typesNow.some((type) => types.includes(type)))
      return `gives ${typesNow[0]} for ${name}, which was a ${types[0]}`;
  }
  return undefined;
}

/** What is wrong with a result, as words that can follow "it". */
export function breakIn(now: ComparedResult, recorded: string): string | undefined {
  if (now.text === recorded || !workedInRecording(recorded, now)) return undefined;
  if (now.isError) return "fails";
  const [before, fields] = [resultFields(recorded, now.ignore), resultFields(now.text, now.ignore)];
  if (isEmpty(before)) return undefined;
  if (isEmpty(fields)) return "comes back empty";
  if (dataIn(recorded) === undefined) return undefined;
  if (dataIn(now.text) === undefined) return "gives text in place of JSON";
  return changedField(before, fields);
}

/** For each field, the recording's words that a result lacks. A clipped text is one field, whose last word is not whole. */
function wordsLost({ text, ignore }: ComparedResult, recorded: string): [field: string, words: string[]][] {
  if (text === recorded) return [];
  const asText = (whole: string): Fields => new Map([["", [whole]]]);
  const [before, now] = recorded.endsWith("…")
    ? [asText(recorded.replace(/[\p{L}\p{N}.:_+@/-]{0,200}…$/u, "")), asText(text)]
    : [resultFields(recorded, ignore), resultFields(text, ignore)];
  return Array.from(before, ([field, values]) => {
    const bag = bagOf(now.get(field));
    return [field, [...bagOf(values)].filter((word) => !bag.has(word))];
  });
}

export function driftedFields(now: ComparedResult, recorded: string): string[] {
  if (now.isError || STAND_IN.test(recorded)) return [];
  return wordsLost(now, recorded).flatMap(([field, words]) => (words.length ? field : []));
}

/** Results that differ only in ids and numbers may trade places, as the numbers of a counter do. */
export function differsInSubstance(now: ComparedResult, recorded: string): boolean {
  return wordsLost(now, recorded).some(([, words]) => words.some((word) => !isGenerated(word)));
}
