import { plainUsage, type Usage } from "../../api/usage.js";
import { asCount } from "../../base/json.js";

/** Smaller times are in seconds. As milliseconds, they would be from before 1974. */
const FIRST_EPOCH_MS = 1e11;

/** A number, also if a converter has put it in quotes. */
export const countOf = (value: unknown): number | null =>
  asCount(typeof value === "string" && value.trim() ? Number(value) : value);

/** Adds counts that may be missing to one that may not. */
export function totalOf(main: unknown, ...more: unknown[]): number | null {
  const count = countOf(main);
  return count === null ? null : more.reduce<number>((sum, each) => sum + (countOf(each) ?? 0), count);
}

export function epochOf(value: unknown): number | null {
  const time = countOf(value);
  return time !== null && time < FIRST_EPOCH_MS ? time * 1000 : time;
}

/** `input` includes the cache. Agents write zeros for usage that they never got. */
export function usageOf(input: unknown, output: unknown, cacheRead: unknown, cacheWrite?: unknown): Usage | null {
  const [inputTokens, outputTokens] = [countOf(input), countOf(output)];
  if (inputTokens === null || outputTokens === null || inputTokens + outputTokens === 0) return null;
  const cached = { cacheReadTokens: countOf(cacheRead) ?? 0, cacheWriteTokens: countOf(cacheWrite) ?? 0 };
  return Object.assign(plainUsage(inputTokens, outputTokens), cached);
}
