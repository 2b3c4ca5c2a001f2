import { dereference, type OutputUnit, validate } from "@cfworker/json-schema";
import { generateSync } from "json-schema-faker";
import type { Path, Problem } from "../base/document.js";
import { messageOf } from "../base/errors.js";
import { nearMiss, quote, suggest } from "../base/format.js";
import { type AnyJson, isRecord } from "../base/json.js";
import { remembered } from "../base/recent.js";

/**
 * Checks a tool's input against its JSON schema, and against the answer key's pattern. A pattern is a subset of the real
 * input, in which a value may be a matcher, such as `{$any_of, $optional}`.
 */

export function isAlternatives(value: unknown): value is { $any_of: unknown[]; $optional?: boolean } {
  return isRecord(value) && "$any_of" in value;
}

export function foldValue(value: unknown): unknown {
  return typeof value === "string" ? value.trim().toLowerCase().normalize() : value;
}

interface Matcher {
  /** What is wrong with its own value, if anything. */
  problem(given: AnyJson): string | false;
  test(pattern: AnyJson, value: AnyJson): boolean;
  sample(given: AnyJson, schema: AnyJson): unknown;
}

const DEFAULT_NEAR_SHARE = 0.01;
const regexOf = remembered((source: string) => new RegExp(source, "i"));
/** BFCL compares texts in this way. */
const loosely = (text: string): string =>
  text
    .replace(/[ ,./\-_*^]/g, "")
    .toLowerCase()
    .replaceAll("'", '"');
const needsText = (given: unknown): string | false => typeof given !== "string" && "Give text, in quotes.";

const VALUE_MATCHERS: Record<string, Matcher> = {
  $regex: {
    problem(given) {
      try {
        regexOf(given);
        return needsText(given);
      } catch (error) {
        return `${messageOf(error)}. Correct it.`;
      }
    },
    test: ({ $regex }, value) => ["string", "number"].includes(typeof value) && regexOf($regex).test(String(value)),
    sample: (pattern) => generateSync({ type: "string", pattern }, { seed: 1 }),
  },
  $contains: {
    problem: (given) => given === null && "Give a piece of text, or an item of a list.",
    test: ({ $contains }, value) =>
      Array.isArray(value)
        ? value.some((item) => matches($contains, item))
        : typeof value === "string" && String(foldValue(value)).includes(String(foldValue($contains))),
    sample: (given, schema) => (schema?.type === "array" ? [sampleInput(given, schema.items)] : String(given)),
  },
  $near: {
    problem: (given) => typeof given !== "number" && "Give a number, and put any tolerance in $within beside it.",
    test: ({ $near, $within = Math.abs($near) * DEFAULT_NEAR_SHARE }, value) =>
      typeof value === "number" && Math.abs(value - $near) <= $within * (1 + 1e-9),
    sample: (given) => given,
  },
  $loose: {
    problem: needsText,
    test: ({ $loose }, value) => typeof value === "string" && loosely(value) === loosely($loose),
    sample: (given) => given,
  },
};

export function matcherIn(pattern: unknown): (Matcher & { key: string; given: unknown }) | undefined {
  const key = isRecord(pattern) ? Object.keys(pattern).find((each) => Object.hasOwn(VALUE_MATCHERS, each)) : undefined;
  return key ? { ...(VALUE_MATCHERS[key] as Matcher), key, given: (pattern as AnyJson)[key] } : undefined;
}

/** With `isExact`, the value may have no field that the pattern lacks. */
export function matches(pattern: unknown, value: unknown, isExact = false): boolean {
  if ((pattern as AnyJson)?.$optional && (value === undefined || (value === null && !isExact))) return true;
  if (isAlternatives(pattern)) return pattern.$any_of.some((option) => matches(option, value, isExact));
  const matcher = matcherIn(pattern);
  if (matcher && !matcher.problem(matcher.given) && matcher.test(pattern, value)) return true;
  if (Array.isArray(pattern)) {
    if (!Array.isArray(value) || value.length !== pattern.length) return false;
    return pattern.every((item, index) => matches(item, value[index], isExact));
  }
  if (isRecord(pattern)) {
    if (!isRecord(value) || (isExact && Object.keys(value).some((key) => !Object.hasOwn(pattern, key)))) return false;
    return Object.keys(pattern).every((key) => matches(pattern[key], value[key], isExact));
  }
  return foldValue(pattern) === foldValue(value);
}

/** A model words a question or a message anew each time. */
export function withoutFreeText(pattern: unknown): unknown {
  if (Array.isArray(pattern)) return pattern.map(withoutFreeText);
  if (!isRecord(pattern)) return pattern;
  const isFree = (value: unknown): boolean => typeof value === "string" && /\S\s+\S+\s+\S/.test(value);
  return Object.fromEntries(
    Object.entries(pattern).flatMap(([key, value]) => (isFree(value) ? [] : [[key, withoutFreeText(value)]])),
  );
}

/** The result is higher for a pattern that fewer inputs match. */
export function specificity(pattern: unknown): number {
  if (isAlternatives(pattern)) return 1 / (pattern.$any_of.length + (pattern.$optional ? 2 : 0));
  if (typeof pattern !== "object" || pattern === null) return 1;
  return Object.values(pattern).reduce((sum: number, child) => sum + specificity(child), 0);
}

const MATCHERS = ["$any_of", ...Object.keys(VALUE_MATCHERS)];
const BESIDE_MATCHERS = ["$optional", "$within"];

/** Whether a field may hold any object, such as a database filter, whose keys may then begin with `$`. */
function isFreeForm(schema: AnyJson): boolean {
  return (
    isRecord(schema) &&
    !schema.properties &&
    !schema.items &&
    !SCALAR_TYPES.includes(schema.type) &&
    schema.type !== "integer"
  );
}

/** Finds the `$` keys that look like matchers but are not, and so would be compared as data. */
export function* matcherProblems(pattern: unknown, schema: AnyJson, path: Path, isData = false): Generator<Problem> {
  if (typeof pattern !== "object" || pattern === null) return;
  const own = isAlternatives(pattern) ? "$any_of" : !isData && matcherIn(pattern)?.key;
  for (const [key, child] of Object.entries(pattern)) {
    const at = [...path, Array.isArray(pattern) ? Number(key) : key];
    const childSchema = Array.isArray(pattern) ? schema?.items : schema?.properties?.[key];
    if (own) {
      const problem =
        key === own ? VALUE_MATCHERS[key]?.problem(child) : key === "$within" && VALUE_MATCHERS.$near?.problem(child);
      if (problem) yield { path: at, text: `is ${quote(child)}. ${problem}` };
      if (key !== own && !BESIDE_MATCHERS.includes(key))
        yield { path: at, text: `cannot stand beside ${own}. ${suggest(key, BESIDE_MATCHERS, "Known keys")}` };
    } else if (key === "$optional") yield { path: at, text: "needs $any_of beside it. Add the accepted values." };
    else if (key.startsWith("$") && !childSchema && (!isData || (!MATCHERS.includes(key) && nearMiss(key, MATCHERS)))) {
      const asData = "If the tool takes this key, declare it in input_schema, or put the whole value in $any_of.";
      yield { path: at, text: `is not a known matcher. ${suggest(key, MATCHERS, "Known matchers")} ${asData}` };
    } else yield* matcherProblems(child, childSchema, at, isData || isFreeForm(childSchema));
  }
}

const SCALAR_TYPES = ["string", "number", "boolean"];

/** Finds a mistake in a pattern that the mock's input would match, but a real model's input never could. */
export function patternProblem(pattern: unknown, schema: AnyJson, path: Path): Problem | undefined {
  if (isAlternatives(pattern)) {
    if (Array.isArray(pattern.$any_of) && pattern.$any_of.length) return undefined;
    return { path: [...path, "$any_of"], text: `is ${quote(pattern.$any_of)}. Give a list of accepted values.` };
  }
  if (matcherIn(pattern)) return undefined;
  if (typeof pattern !== "object" || pattern === null) {
    const wanted = schema?.type === "integer" ? "number" : schema?.type;
    if (pattern === null || !SCALAR_TYPES.includes(wanted) || wanted === typeof pattern) return undefined;
    const advice = wanted === "string" ? "Put it in quotes." : `Give a ${wanted}, without quotes.`;
    return { path, text: `is ${quote(pattern)}, and the tool's input_schema wants a ${wanted}. ${advice}` };
  }
  const fields = Object.keys(isRecord(schema?.properties) ? schema.properties : {});
  const unused = fields.filter((field) => !(field in pattern));
  for (const [key, child] of Object.entries(pattern)) {
    const meant = !fields.includes(key) && nearMiss(key, unused);
    if (meant && schema.required?.includes?.(meant)) {
      return { path: [...path, key], text: `is not in the tool's input_schema. Did you mean "${meant}"?` };
    }
    const childSchema = Array.isArray(pattern) ? schema?.items : schema?.properties?.[key];
    const problem = patternProblem(child, childSchema, [...path, key]);
    if (problem) return problem;
  }
  return undefined;
}

/** Builds an input that matches the pattern, with a made-up value for each required field that the pattern omits. */
export function sampleInput(pattern: unknown, schema: AnyJson): unknown {
  if (isAlternatives(pattern)) return sampleInput(pattern.$any_of[0], schema);
  const matcher = matcherIn(pattern);
  // A filter for a database may have such a key as data.
  if (matcher && schema?.type !== "object" && !matcher.problem(matcher.given))
    return matcher.sample(matcher.given, schema);
  if (Array.isArray(pattern)) return pattern.map((item) => sampleInput(item, schema?.items));
  if (pattern === undefined) return madeUp(schema);
  if (!isRecord(pattern)) return pattern;
  const fields = new Set([...Object.keys(pattern), ...(Array.isArray(schema?.required) ? schema.required : [])]);
  return Object.fromEntries([...fields].map((key) => [key, sampleInput(pattern[key], schema?.properties?.[key])]));
}

function madeUp(schema: AnyJson): unknown {
  const given = schema?.const ?? schema?.default ?? schema?.enum?.[0] ?? schema?.examples?.[0];
  if (given !== undefined) return given;
  const branch = (schema?.anyOf ?? schema?.oneOf)?.[0];
  if (branch) return madeUp(branch);
  switch ([schema?.type].flat()[0]) {
    case "object":
      return sampleInput({}, schema);
    case "array":
      return [madeUp(schema.items)];
    case "integer":
    case "number":
      return schema.minimum > Number.MIN_SAFE_INTEGER ? schema.minimum : Math.min(1, schema.maximum ?? 1);
    case "boolean":
      return true;
    case "null":
      return null;
    default:
      return "example";
  }
}

// Other programs write the schemas. The limits on checking against them are counts, so no result depends on speed.

/** References can make a small schema take exponential time, so one check follows at most this many. */
const MAX_REFERENCES = 200_000;
/** A pattern that may take exponential time is tried only on strings of up to this length. */
const MAX_BACKTRACKED_LENGTH = 16;

/** Whether a repeated group holds a repetition or a choice, as in `(a+)+`. Only such a pattern can take exponential time. */
function mayBacktrack(pattern: string): boolean {
  const tokens = pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, "x").replaceAll("(?", "(");
  const hasChoice = [false];
  for (const [token, repeat] of tokens.matchAll(/\)([*+]|\{\d+,\}|\{(?:\d+,)?\d\d)?|[(*+?|,]/g)) {
    if (token === "(") hasChoice.push(false);
    else {
      const isInside = token.startsWith(")") ? hasChoice.pop() : true;
      if (isInside && repeat) return true;
      hasChoice[hasChoice.length - 1] ||= Boolean(isInside || repeat);
    }
  }
  return false;
}

function checkable(key: string, value: unknown): unknown {
  // The validator's own pattern for this format backtracks.
  if (key === "format" && value === "url") return "uri";
  if (key !== "pattern" || typeof value !== "string") return value;
  // Python and plain JavaScript allow escapes such as `\-`, which the validator's Unicode mode rejects.
  const pattern = value.replace(/\\(.)/gs, (whole, character: string) =>
    /[ !"#%&',\-:;<=>@_`~]/.test(character) ? `\\x${character.charCodeAt(0).toString(16)}` : whole,
  );
  return mayBacktrack(pattern) ? `^[^]{${MAX_BACKTRACKED_LENGTH + 1}}|${pattern}` : pattern;
}

class JsonSchema {
  private readonly root: AnyJson;
  private readonly lookup: ReturnType<typeof dereference>;

  constructor(text: string) {
    this.root = JSON.parse(text, checkable);
    this.lookup = dereference(this.root);
  }

  /** Returns the most specific reason why a value does not fit. Throws if the schema is unusable. */
  error(value: unknown): OutputUnit | undefined {
    let followed = 0;
    const counted = new Proxy(this.lookup, {
      get(lookup, uri: string) {
        if (++followed > MAX_REFERENCES) throw new RangeError("The schema follows too many references.");
        return lookup[uri];
      },
    });
    return validate(value, this.root, "2020-12", counted).errors.at(-1);
  }
}

/** Every request brings a freshly parsed schema, so they are kept by their text. */
const schemaFromText = remembered((text: string) => new JsonSchema(text));

/** Returns where and why a value does not fit, or `null` if it fits or if the schema is missing or unusable. */
export function schemaProblem(value: unknown, schema: AnyJson): string | null {
  if (!isRecord(schema)) return null;
  try {
    const error = schemaFromText(JSON.stringify(schema)).error(value);
    return error ? `${error.instanceLocation.replace(/^#\/?/, "") || "input"}: ${error.error}` : null;
  } catch {
    // The value is not to blame for a schema that cannot be used, such as one with a remote $ref.
    return null;
  }
}
