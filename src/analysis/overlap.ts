import TinyQueue from "tinyqueue";
import type { Step } from "../trace/conversations.js";
import { coveredMs } from "../trace/intervals.js";
import { isTimed, type ToolCall } from "../trace/trace.js";

/** An agent's own tools are timed by gaps between requests. A saving smaller than this is lost in their noise. */
export const MIN_DETECTABLE_SAVING_MS = 100;

/** Below this share of the possible saving, tools count as serial. A loop's overhead alone can look like a third. */
const SERIAL_OVERLAP = 0.4;

export interface Waiting {
  /** The time from the end of the response until its results were sent, or `null` if that is unknown. */
  waitMs: number | null;
  /** The saving over serial calls. For an agent's own tools it is noisy, and can be negative or over `possibleMs`. */
  savedMs: number;
  /** What running reads together could have saved. It is 0 if they could save nothing, or if that is unknown. */
  possibleMs: number;
  /** Says that an agent's own tools ran serially, or why that is unknown. It is unset if they clearly overlapped. */
  ownTools?: "took turns" | "too quick" | "too varied";
}

/**
 * How long the `parallel` strategy takes over calls of known length. A tool of unknown effect counts as a write. With
 * `leadMs`, reads start while the response streams, as in `eager`: each is ready that long before the next.
 */
export function parallelMs(
  calls: readonly { effect: ToolCall["effect"]; ms: number }[],
  limit: number,
  leadMs = 0,
): number {
  let ends = new TinyQueue<number>();
  let [nextStart, lastEnd] = [Number.NEGATIVE_INFINITY, 0];
  let readyMs = -calls.length * leadMs;
  for (const { effect, ms } of calls) {
    readyMs += leadMs;
    nextStart = Math.max(nextStart, readyMs);
    if (effect !== "read") {
      lastEnd += ms;
      nextStart = lastEnd;
      ends = new TinyQueue();
      continue;
    }
    if (ends.length >= limit) nextStart = Math.max(nextStart, ends.pop() ?? 0);
    ends.push(nextStart + ms);
    lastEnd = Math.max(lastEnd, nextStart + ms);
  }
  return lastEnd;
}

export function gapAfter({ request: { endMs, answeredMs }, next }: Step): number | null {
  const sentMs = answeredMs ?? next?.startMs ?? null;
  return endMs === null || sentMs === null ? null : Math.max(0, sentMs - endMs);
}

export function waitingAfter(step: Step, limit: number): Waiting {
  const { request } = step;
  const ran = request.calls.filter((call) => call.outcome !== "skipped");
  if (!ran.length) return { waitMs: 0, savedMs: 0, possibleMs: 0 };
  const timed = ran.filter(isTimed);
  const busyMs = timed.length === ran.length && request.endMs !== null ? coveredMs(timed, request.endMs) : null;
  // An agent's overhead around its tools counts as waiting. In a log it does not, as the gap may be a user's time.
  const waitMs = request.answeredMs === undefined && busyMs !== null ? busyMs : gapAfter(step);
  const nothing = { waitMs, savedMs: 0, possibleMs: 0 };
  if (ran.length < 2 || waitMs === null) return nothing;

  const lengths = ran.map((call) => ({
    effect: call.effect,
    ms: isTimed(call) ? call.endMs - call.startMs : (call.soloMs ?? Number.NaN),
  }));
  const oneByOneMs = lengths.reduce((sum, { ms }) => sum + ms, 0);
  const possibleMs = oneByOneMs - parallelMs(lengths, limit);
  if (!(possibleMs > 1e-6)) return nothing;
  if (busyMs !== null) return { waitMs, possibleMs, savedMs: Math.min(possibleMs, Math.max(0, oneByOneMs - busyMs)) };

  // The durations come from the serial runs, so one slow batch proves nothing unless those runs agree with each other.
  if (possibleMs < MIN_DETECTABLE_SAVING_MS) return { ...nothing, ownTools: "too quick" };
  const savedMs = oneByOneMs - waitMs;
  if (savedMs >= SERIAL_OVERLAP * possibleMs) return { waitMs, possibleMs, savedMs };
  const isBeyondChance = waitMs > (request.togetherAtMostMs ?? Number.POSITIVE_INFINITY);
  return { waitMs, possibleMs, savedMs, ownTools: isBeyondChance ? "took turns" : "too varied" };
}
