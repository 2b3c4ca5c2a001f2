import { clip } from "../../base/format.js";
import { dataIn, isRecord } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { STAND_IN } from "../../mock/fresh-values.js";
import { type Fields, isIgnored, resultDigest, resultFields } from "../../mock/result-fields.js";
import { reportsFailure } from "../../mock/traced-call.js";
import type { KeyCall } from "../../scenario/answer-key.js";
import type { RecordedResult } from "../../scenario/schema.js";
import type { ComparedResult } from "./comparison.js";

/** Compares a call's result with the one in the recording. Values may drift, but a result keeps its shape. */

const MAX_FIELDS = 20;

const isBlank = (value: unknown): boolean =>
  value === null || value === "" || (typeof value === "object" && !Object.keys(value as object).length);
const isEmpty = (fields: Fields): boolean =>
  [...fields].every(([path, values]) =>
    values.every((value) => isBlank(value) || (!path && /^\s*(null|None)?\s*$/.test(String(value)))),
  );
const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "list" : typeof value);
/** A key that is no plain name may be data, such as an address. */
const PLAIN_PATH = /^[\w.[\]-]{1,80}$/;

export function shapeOf(text: string, hasFailed = false): RecordedResult["shape"] {
  const [data, fields] = [dataIn(text), resultFields(text)];
  const saysSo = isRecord(data) && (Boolean(data.error) || data.success === false || data.ok === false);
  if (hasFailed || saysSo || reportsFailure({ id: "", content: text, isError: false }, null)) return "error";
  if (isEmpty(fields)) return "empty";
  if (data === undefined) return "text";
  const steady = [...fields].filter(([path, values]) => PLAIN_PATH.test(path) && !values.some(isBlank));
  const types = (values: unknown[]): string => [...new Set(values.map(typeOf))].join(" or ");
  return Object.fromEntries(steady.slice(0, MAX_FIELDS).map(([path, values]) => [path, types(values)]));
}

const summaries = new WeakMap<KeyCall, RecordedResult>();

/** What a recording says of a call's result. A text that was cut or redacted has no digest. */
export function recordedResultOf(call: KeyCall): RecordedResult | undefined {
  const { expected, result } = call;
  if (expected.returns === undefined) return expected.result;
  const isWhole = !result.endsWith("…") && !STAND_IN.test(result);
  return getOrAdd(summaries, call, () => ({
    shape: shapeOf(result),
    digest: isWhole ? resultDigest(result) : undefined,
  }));
}

/** Finds a field that had a value, and is now absent or of another type. A list may have become empty. */
function changedField(shape: Record<string, string>, now: Fields, ignored: readonly string[] = []): string | undefined {
  const paths = [...now.keys()];
  for (const [path, types] of Object.entries(shape)) {
    const list = path.slice(0, path.lastIndexOf("[]") + 2);
    if (isIgnored(path, ignored) || (path.includes("[]") && !paths.some((other) => other.startsWith(list)))) continue;
    const [typesNow, name] = [now.get(path)?.map(typeOf), `"${clip(path, 80)}"`];
    if (!typesNow) return `lacks the field ${name}`;
    if (!typesNow.some((type) => types.includes(type))) return `gives ${typesNow[0]} for ${name}, which was a ${types}`;
  }
  return undefined;
}

/** What is wrong with a result, as words that can follow "it". */
export function breakIn(now: ComparedResult, { shape, digest }: RecordedResult): string | undefined {
  if (shape === "error") return undefined;
  // A whole text has no error flag, so it may be this same failure.
  if (now.isError) return digest === resultDigest(now.text) ? undefined : "fails";
  if (shape === "empty") return undefined;
  const fields = resultFields(now.text);
  if (isEmpty(fields)) return "comes back empty";
  if (shape === "text") return undefined;
  return dataIn(now.text) === undefined ? "gives text in place of JSON" : changedField(shape, fields, now.ignore);
}
