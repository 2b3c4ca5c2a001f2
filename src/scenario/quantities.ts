import { LIMITS } from "../base/limits.js";

/** Parsers for the numbers people type. Each takes trimmed, lower-case text, and returns `null` if it is invalid. */

const NUMBER = /^\+?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(\D*)$/;

function inUnits(text: string, units: readonly [RegExp, number][]): number | null {
  const [, digits, unit = ""] = NUMBER.exec(text) ?? [];
  const factor = units.find(([pattern]) => pattern.test(unit))?.[1];
  // toPrecision keeps 1.1s from becoming 1100.0000000000002.
  const value = Number((Number(digits) * (factor ?? Number.NaN)).toPrecision(15));
  return Number.isFinite(value) ? value : null;
}

export function parseDuration(text: string): number | null {
  const ms = inUnits(text, [
    [/^(ms|msecs?|milliseconds?|)$/, 1],
    [/^(s|secs?|seconds?)$/, 1000],
    [/^(m|mins?|minutes?)$/, 60_000],
    [/^(h|hrs?|hours?)$/, 3_600_000],
  ]);
  return ms !== null && ms <= LIMITS.durationMs ? ms : null;
}

/** A bare number above 1 is invalid, because 20 could mean 20% or twenty times. */
export function parseRatio(text: string): number | null {
  const bare = inUnits(text, [[/^$/, 1]]);
  if (bare !== null) return bare <= 1 ? bare : null;
  return inUnits(text, [[/^%$/, 0.01]]);
}

export function parseShare(text: string): number | null {
  const share = parseRatio(text);
  return share !== null && share <= 1 ? share : null;
}

export function parseAmount(text: string): number | null {
  const ungrouped = /^\$?[1-9]\d{0,2}(,\d{3})+$/.test(text) ? text.replaceAll(",", "") : text;
  return inUnits(ungrouped.replace(/^\$\s*/, ""), [
    [/^[x×]?$/, 1],
    [/^k$/, 1000],
  ]);
}

export interface Bound {
  operator: "<" | "<=" | ">" | ">=";
  limit: number;
}

export function parseBound(text: string, parseLimit: (text: string) => number | null): Bound | null {
  const [, operator, rest = ""] = /^([<>]=?)\s*(.*)$/.exec(text.replace("≤", "<=").replace("≥", ">=")) ?? [];
  const limit = parseLimit(rest);
  return limit === null ? null : { operator: operator as Bound["operator"], limit };
}

export function meets(value: number, { operator, limit }: Bound): boolean {
  // Floating-point sums are not exact, so a value this close to the limit counts as equal to it.
  if (Math.abs(value - limit) <= 1e-9 * Math.max(1, limit)) return operator.endsWith("=");
  return operator.startsWith("<") ? value < limit : value > limit;
}
