import { isMap, isNode, isPair, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import * as z from "zod";
import { InputError, messageOf } from "./errors.js";
import { readText, withPlainLineEnds } from "./files.js";
import { quote, suggest } from "./format.js";
import { isRecord, withoutUndefined } from "./json.js";
import { LIMITS } from "./limits.js";

export type Path = readonly PropertyKey[];

/** Settings from a file or from code, with the location of each value for error messages. */
export interface SourceDocument {
  data: unknown;
  /** Returns a location such as "order.yaml:12". */
  locate(path: Path): string;
}

export interface Problem {
  path: Path;
  /** Finishes a sentence that begins with the path, and then says what to change. */
  text: string;
}

/** Finishes a sentence that begins with the place. */
export const TOO_DEEP = `nests deeper than the limit of ${LIMITS.nesting} levels. Flatten it.`;

export function documentOf(data: unknown, name: string): SourceDocument {
  return { data, locate: () => name };
}

/** Reads YAML or JSON. */
export function readDocument(file: string): SourceDocument {
  const text = withPlainLineEnds(readText(file, LIMITS.scenarioBytes));
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const parsed = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, logLevel: "error" });
  const [error] = parsed.errors;
  if (error?.code === "RESOURCE_EXHAUSTION") throw new InputError(`${file} ${TOO_DEEP}`);
  if (error) {
    const line = text.slice(text.lastIndexOf("\n", error.pos[0] - 1) + 1).match(/.*/)?.[0] ?? "";
    const advice =
      PASTE_ADVICE.find(([pattern]) => pattern.test(line))?.[1] ??
      SYNTAX_ADVICE[error.code] ??
      `${error.message}. Check the indentation, commas and quotes there.`;
    throw new InputError(`${lineAt(error.pos[0])}: cannot read ${quote(line.trim())}. ${advice}`);
  }
  visit(parsed, {
    Pair(_, { key, value }, around) {
      // Only an entry with no colon has no value at all. The schema judges those that could be a known key.
      if (value !== null || !isScalar(key)) return;
      const written = key.source ?? "";
      const isInInput = around.some((node) => isPair(node) && foldKey(String(node.key)) === "input");
      if (!/^\d|:/.test(written) && !isInInput) return;
      const advice = written.includes(":")
        ? "Put a space after its colon."
        : "Inside { }, a comma ends a value. Write a decimal with a point, and put quotes around text that has a comma.";
      throw new InputError(
        `${lineAt(key.range?.[0] ?? 0)}: ${quote(written)} is read as a key with no value. ${advice}`,
      );
    },
  });
  try {
    const data = parsed.toJS({ maxAliasCount: LIMITS.yamlAliases });
    return { data, locate: (path) => lineAt(offsetOf(parsed.contents, path)) };
  } catch (aliasError) {
    const limit = `Use at most ${LIMITS.yamlAliases} aliases, counting nested ones, and put each after its anchor.`;
    throw new InputError(`${file}: ${messageOf(aliasError)}. ${limit}`);
  }
}

/** Common mistakes in a scenario that was pasted from elsewhere. */
const PASTE_ADVICE: [RegExp, string][] = [
  [/^\s*```/, "That is a Markdown fence. Remove it."],
  [/^\s*\/[/*]/, "JSON has no comments, and YAML comments start with #. Remove this comment."],
  [/^\s*\u00a0|:\u00a0/, "The line has a no-break space. Replace it with an ordinary space."],
];

const SYNTAX_ADVICE: Record<string, string> = {
  MULTIPLE_DOCS: "A file may hold only one document. Move the rest to another file.",
  DUPLICATE_KEY: "This key is given twice. Remove one.",
  TAB_AS_INDENT: "YAML does not allow tabs as indentation. Use spaces.",
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put quotes around text that holds ": ".',
};

/** Returns the offset of the deepest node on the path that exists in the file. */
function offsetOf(root: unknown, path: Path): number {
  let node = root;
  let offset = isNode(root) ? (root.range?.[0] ?? 0) : 0;
  for (const step of path) {
    const isStep = (key: unknown): boolean => isScalar(key) && foldKey(String(key.value)) === foldKey(String(step));
    const pair = isMap(node) ? node.items.find((item) => isStep(item.key)) : undefined;
    const start = pair ? pair.key : isSeq(node) ? node.items[Number(step)] : undefined;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair ? pair.value : start;
  }
  return offset;
}

/** Keys and words are read in any letter case, and without the spaces around them. */
export function foldKey(key: string): string {
  return key.trim().toLowerCase();
}

const MAX_PROBLEMS = 10;

export function invalidDocument(document: SourceDocument, problems: readonly Problem[]): InputError {
  const lines = problems.slice(0, MAX_PROBLEMS).map(({ path, text }) => {
    const name = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
    return `${document.locate(path)}: ${name.replace(/^\./, "") || "the file"} ${text}`;
  });
  if (problems.length > MAX_PROBLEMS) lines.push(`… and ${problems.length - MAX_PROBLEMS} more.`);
  return new InputError(lines.join("\n"));
}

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
