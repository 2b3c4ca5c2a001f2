import * as z from "zod";
import { foldKey, invalidDocument, type Path, type Problem, type SourceDocument } from "./document.js";
import { quote, suggest } from "./format.js";
import { isRecord, withoutUndefined } from "./json.js";

/** Maps the key names that other tools use to ours. */
const OTHER_WORDS: Record<string, string> = {
  depends_on: "after",
  needs: "after",
  parameters: "input_schema",
  arguments: "input",
  args: "input",
  result: "returns",
  delay: "latency",
};

/** An object schema that does not allow unknown keys, and gives one line of advice for each. An empty key is dropped. */
export function keys<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const advise = (key: string): string => {
    const ours = OTHER_WORDS[key];
    return suggest(ours && ours in shape ? ours : key, Object.keys(shape), "Known keys");
  };
  return z
    .strictObject(shape, {
      error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(advise).join("\n") : undefined),
    })
    .overwrite(withoutUndefined);
}

/** One of a few words, in any letter case. */
export function word<const Word extends string>(words: readonly [Word, ...Word[]]): z.ZodType<Word, Word> {
  const fold = (value: unknown): unknown => (typeof value === "string" ? foldKey(value) : value);
  return z.preprocess(fold, z.enum(words)) as z.ZodType<Word, Word>;
}

/** A number or a string that `parse` converts. If `parse` returns `null`, the error message is `advice`. */
export function parsedText<T>(parse: (text: string) => T | null, advice: string): z.ZodType<T, string | number> {
  return z.union([z.string(), z.number()], { error: advice }).transform((input, context) => {
    const value = parse(foldKey(String(input)));
    if (value === null) context.issues.push({ code: "custom", message: advice, input });
    return value as T;
  });
}

/** `hidesValues` keeps values out of the messages, for data that may hold credentials. */
export function parseWith<T>(schema: z.ZodType<T>, document: SourceDocument, { hidesValues = false } = {}): T {
  const result = schema.safeParse(document.data, { reportInput: true, error: defaultAdvice });
  if (result.success) return result.data;
  // A misspelt key also causes a "missing key" error. The unknown key is more useful, so it comes first.
  const isUnknownKey = (issue: z.core.$ZodIssue): number => Number(issue.code === "unrecognized_keys");
  const issues = result.error.issues.toSorted((a, b) => isUnknownKey(b) - isUnknownKey(a));
  const problems = issues.flatMap((issue) => problemsOf(issue, [], hidesValues));
  throw invalidDocument(document, problems);
}

const KINDS: Record<string, string> = {
  string: "text, in quotes if it looks like a number or another type",
  object: "keys with values",
  record: "keys with values",
  array: "a list",
  number: "a number",
  int: "a whole number",
};

function defaultAdvice(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") return `Give ${KINDS[issue.expected] ?? `a ${issue.expected}`}.`;
  if (issue.code === "invalid_value") return `Give one of: ${issue.values.join(", ")}.`;
  const unit = issue.origin === "array" ? " item(s)" : issue.origin === "string" ? " character(s)" : "";
  if (issue.code === "too_small") return `Give at least ${issue.minimum}${unit}.`;
  return issue.code === "too_big" ? `The limit is ${issue.maximum}${unit}.` : undefined;
}

function problemsOf(issue: z.core.$ZodIssue, parent: Path, hidesValues: boolean): Problem[] {
  const path = [...parent, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    const advice = issue.message.split("\n");
    return issue.keys.map((key, index) => ({ path: [...path, key], text: `is not a known key. ${advice[index]}` }));
  }
  if (issue.code === "invalid_union") {
    const wrongKind = (inner: z.core.$ZodIssue): boolean =>
      !inner.path.length &&
      (inner.code === "invalid_type" || (inner.code === "invalid_union" && isRecord(inner.input)));
    const meant = issue.errors.find((branch) => !branch.some(wrongKind));
    if (meant) return meant.flatMap((inner) => problemsOf(inner, path, hidesValues));
  }
  const value = issue.input === undefined ? "missing" : hidesValues ? "not valid" : quote(issue.input);
  return [{ path, text: `is ${value}. ${issue.message}` }];
}
