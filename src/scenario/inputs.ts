import type { Path, Problem } from "../base/document.js";
import { isRecord, type Loose } from "../base/json.js";
import { quote } from "../base/words.js";

/** An expected input is a pattern: a subset of the real input, in which a value may be `{$any_of, $optional}`. */

interface Alternatives {
  $any_of: unknown[];
  $optional?: boolean;
}

function isAlternatives(value: unknown): value is Alternatives {
  return isRecord(value) && "$any_of" in value;
}

export function foldValue(value: unknown): unknown {
  return typeof value === "string" ? value.trim().toLowerCase().normalize() : value;
}

export function matches(pattern: unknown, value: unknown): boolean {
  if (isAlternatives(pattern)) {
    if (pattern.$optional && (value === undefined || value === null)) return true;
    return pattern.$any_of.some((option) => matches(option, value));
  }
  if (Array.isArray(pattern)) {
    return (
      Array.isArray(value) && value.length === pattern.length && pattern.every((item, i) => matches(item, value[i]))
    );
  }
  if (isRecord(pattern))
    return isRecord(value) && Object.keys(pattern).every((key) => matches(pattern[key], value[key]));
  return foldValue(pattern) === foldValue(value);
}

/** Higher for a pattern that fewer inputs match. */
export function specificity(pattern: unknown): number {
  if (isAlternatives(pattern)) return 1 / (pattern.$any_of.length + (pattern.$optional ? 2 : 0));
  if (typeof pattern !== "object" || pattern === null) return 1;
  return Object.values(pattern).reduce((sum: number, child) => sum + specificity(child), 0);
}

export function patternProblem(pattern: unknown, path: Path): Problem | undefined {
  if (typeof pattern !== "object" || pattern === null) return undefined;
  if (isAlternatives(pattern) && !(Array.isArray(pattern.$any_of) && pattern.$any_of.length)) {
    return { path: [...path, "$any_of"], text: `is ${quote(pattern.$any_of)}. Give a list of accepted values.` };
  }
  return Object.entries(pattern)
    .map(([key, child]) => patternProblem(child, [...path, key]))
    .find(Boolean);
}

/** An input that matches the pattern, with a made-up value for each required field that it leaves open. */
export function sampleInput(pattern: unknown, schema: Loose): unknown {
  if (isAlternatives(pattern)) return sampleInput(pattern.$any_of[0], schema);
  if (Array.isArray(pattern)) return pattern.map((item) => sampleInput(item, schema?.items));
  if (pattern === undefined) return madeUp(schema);
  if (!isRecord(pattern)) return pattern;
  const fields = new Set([...Object.keys(pattern), ...(Array.isArray(schema?.required) ? schema.required : [])]);
  return Object.fromEntries([...fields].map((key) => [key, sampleInput(pattern[key], schema?.properties?.[key])]));
}

function madeUp(schema: Loose): unknown {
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
      return schema.minimum ?? Math.min(1, schema.maximum ?? 1);
    case "boolean":
      return true;
    case "null":
      return null;
    default:
      return "example";
  }
}
