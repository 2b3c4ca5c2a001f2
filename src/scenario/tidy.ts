import { foldKey, invalidDocument, type Path, type SourceDocument, TOO_DEEP } from "../base/document.js";
import { isRecord } from "../base/json.js";
import { LIMITS } from "../base/limits.js";

/** The values of these keys are the user's own data, and are left exactly as written. */
const OWN_DATA = new Set(["input", "input_schema", "returns", "run", "mcp"]);
/** Under these keys, `answer` is a setting. Anywhere else it is the user's own data. */
const HOLD_OTHER_ANSWERS = new Set<unknown>(["mock", "tool_choice"]);

/** Converts scenario keys to lower case and empty values to `undefined`, so that the schema sees only one spelling. */
export function tidy(document: SourceDocument): SourceDocument {
  const fail = (path: Path, text: string): never => {
    throw invalidDocument(document, [{ path, text }]);
  };

  // Aliases and modules can repeat one value many times, so a small file can still hold a huge scenario.
  let [values, characters] = [0, 0];
  const measure = (value: unknown, path: Path): void => {
    if (++values > LIMITS.scenarioValues) fail([], `is over the limit of ${LIMITS.scenarioValues} values. Split it.`);
    if (typeof value === "string") characters += value.length;
    characters += String(path.at(-1) ?? "").length;
    if (characters > LIMITS.scenarioCharacters)
      fail([], `is over the limit of ${LIMITS.scenarioCharacters} characters with its aliases expanded. Shorten it.`);
    if (typeof value === "bigint") fail(path, "is a BigInt, which JSON cannot hold. Give a number or text.");
    if (typeof value !== "object" || value === null) return;
    if (path.length >= LIMITS.nesting) fail(path.slice(0, 3), TOO_DEEP);
    for (const [key, child] of Object.entries(value)) measure(child, [...path, Array.isArray(value) ? +key : key]);
  };

  const fold = (value: unknown, path: Path): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => fold(item, [...path, index]));
    if (!isRecord(value)) return value;
    const holdsNames = path.length === 1 && path[0] === "variants";
    const entries = new Map<string, unknown>();
    for (const [written, child] of Object.entries(value)) {
      const key = holdsNames ? written.trim() : foldKey(written);
      if (entries.has(key)) fail([...path, written], `repeats "${key}" in another spelling. Remove one.`);
      if (holdsNames) entries.set(key, fold(child ?? {}, [...path, key]));
      else if (child === null && key === "system") entries.set(key, "");
      else if (key === "answer" && child !== null && !HOLD_OTHER_ANSWERS.has(path.at(-1))) entries.set(key, child);
      // Servers are read before the schema applies, so it does not know their key.
      else if (key === "mcp" && !path.length && !child) continue;
      // An empty key is kept, so that the schema refuses one that it does not know.
      else if (child === null && key !== "returns") entries.set(key, undefined);
      else entries.set(key, OWN_DATA.has(key) ? child : fold(child, [...path, key]));
    }
    return Object.fromEntries(entries);
  };

  if (document.data === null || document.data === undefined) {
    fail([], 'is empty. A scenario needs "prompt" and "tools". Run "abreast init" to get an example.');
  }
  measure(document.data, []);
  return { ...document, data: fold(document.data, []) };
}
