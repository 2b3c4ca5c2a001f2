import { roundMs } from "../base/clock.js";
import { LIMITS } from "../base/limits.js";
import { draw } from "../base/random.js";

/** A scenario's durations, shares, bounds and latencies. A parser takes trimmed, lower-case text, and gives `null` if it is invalid. */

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

/** A time in milliseconds. It is fixed, log-normal, uniform, or drawn from measured samples. */
export type Latency = number | { median: number; p95: number } | { min: number; max: number } | { samples: number[] };

/** The 95th percentile of the standard normal distribution. */
const Z_95 = 1.6448536269514722;

export function drawLatency(latency: Latency, label: string): number {
  if (typeof latency === "number") return roundMs(latency);
  const [u, v] = draw(label);
  if ("samples" in latency) return roundMs(latency.samples[Math.floor(u * latency.samples.length)] ?? 0);
  if ("min" in latency) return roundMs(latency.min + u * (latency.max - latency.min));
  const normal = Math.sqrt(-2 * Math.log(u)) * Math.cos(2 * Math.PI * v); // Box–Muller
  return roundMs(latency.median * (latency.p95 / latency.median) ** (normal / Z_95));
}

/** A time that few draws exceed. */
export function longLatency(latency: Latency): number {
  if (typeof latency === "number") return latency;
  if ("samples" in latency) return latency.samples.reduce((a, b) => Math.max(a, b));
  return "min" in latency ? latency.max : latency.p95;
}

export function meanLatency(latency: Latency): number {
  if (typeof latency === "number") return latency;
  if ("samples" in latency) return latency.samples.reduce((sum, ms) => sum + ms) / latency.samples.length;
  if ("min" in latency) return (latency.min + latency.max) / 2;
  return latency.median * Math.exp((Math.log(latency.p95 / latency.median) / Z_95) ** 2 / 2);
}
