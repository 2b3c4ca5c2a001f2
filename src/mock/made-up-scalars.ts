import type { AnyJson } from "../base/json.js";

/** Numbers, booleans and listed values that may fit a schema, with the preferred ones first. */

const WELL = new Set(
  `safe ok okay valid allow allowed approve approved pass passed passes relevant ontopic inscope success successful
  succeeded accept accepted acceptable appropriate compliant permitted authorized benign harmless correct grounded
  proceed`.split(/\s+/),
);
const NEGATIONS = new Set(["not", "non", "no", "un", "in", "never", "isnt", "cannot"]);

/** Whether a name says that all is well, as `isSafe` and `on_topic` do, and `unsafe` and `not_allowed` do not. */
function saysAllIsWell(name: unknown): boolean {
  if (typeof name !== "string") return false;
  const spaced = name.replace(/([a-z\d])([A-Z])/g, "$1 $2").toLowerCase();
  const words = spaced.replace(/(?<![a-z])(on|in)[^a-z](topic|scope)/g, "$1$2").split(/[^a-z]+/);
  const at = words.findIndex((word) => WELL.has(word));
  return at >= 0 && !words.slice(0, at).some((word) => NEGATIONS.has(word));
}

/** Puts first the options that let an app's guardrail pass. `name` is the name of the field. */
export function wellFirst<Option>(options: Option[], name: string, read: (option: Option) => unknown): Option[] {
  const isYesWell = saysAllIsWell(name);
  const isWell = (value: unknown): boolean =>
    typeof value === "boolean"
      ? value === isYesWell
      : saysAllIsWell(value) || (isYesWell && typeof value === "string" && /^(yes|true)$/i.test(value));
  return [...options.filter((option) => isWell(read(option))), ...options.filter((option) => !isWell(read(option)))];
}

/** Removes the error that binary fractions add, as in 3 × 0.1. */
const tidy = (value: number): number => (Number.isInteger(value) ? value + 0 : Number(value.toPrecision(14)));

/** The number must fit all of `schemas`. `count` is how many different numbers the caller needs. */
export function* numbers(schemas: AnyJson[], isInteger: boolean, count: number): Generator<number> {
  const all = (...keywords: string[]): number[] =>
    schemas.flatMap((schema) => keywords.map((keyword) => schema[keyword])).filter(Number.isFinite);
  const low = Math.max(...all("minimum", "exclusiveMinimum"));
  const high = Math.min(...all("maximum", "exclusiveMaximum"));
  // zod gives every whole number the bounds of a safe integer, which say nothing about a sensible value.
  const start = low > Number.MIN_SAFE_INTEGER ? low : Math.min(1, high);
  yield start;
  const factors = all("multipleOf").filter((factor) => factor > 0);
  const product = factors.reduce((a, b) => a * b, 1);
  const steps = new Set([...factors, product]);
  // A fraction has a whole multiple at some power of ten.
  if (isInteger) for (let scale = 10; product % 1 && scale <= 1e6; scale *= 10) steps.add(tidy(product * scale));
  else if (!factors.length && Number.isFinite(high - low)) steps.add((high - low) / (count + 1));
  for (const step of steps) {
    const nearest = Math.round(Math.min(Math.max(1, low), high) / step);
    for (let distance = 0; step > 0 && distance <= count + 1; distance++) {
      yield tidy((nearest + distance) * step);
      if (distance) yield tidy((nearest - distance) * step);
    }
  }
}
