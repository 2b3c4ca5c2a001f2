import TinyQueue from "tinyqueue";
import { isTimed, type ModelRequest, type TimedCall, type ToolCall } from "../trace/trace.js";

/** An agent's own tools are timed by gaps between requests. A saving smaller than this is lost in their noise. */
export const LEAST_TELLING_MS = 100;

export interface Waiting {
  /** From the end of the response until its tools were done; `null` if that is unknown. */
  waitMs: number | null;
  /** Against running the calls one after another; at most `possibleMs`. */
  savedMs: number;
  /** What running reads together could have saved; 0 if nothing could, or if that cannot be told. */
  possibleMs: number;
  /** An agent's own tools could have overlapped, but were too quick to tell whether they did. */
  isTooQuick?: boolean;
}

/** How long the `parallel` strategy takes over calls of known length. A tool of unknown effect counts as a write. */
export function parallelMs(calls: readonly { effect: ToolCall["effect"]; ms: number }[], limit: number): number {
  let ends = new TinyQueue<number>();
  let [nextStart, lastEnd] = [0, 0];
  for (const { effect, ms } of calls) {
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

// weather  |------|        Time that calls share counts once,
// permit      |-------|    and time before `fromMs` not at all.
export function coveredMs(spans: readonly Pick<TimedCall, "startMs" | "endMs">[], fromMs: number): number {
  let [covered, reached] = [0, fromMs];
  for (const { startMs, endMs } of spans.length > 1 ? spans.toSorted((a, b) => a.startMs - b.startMs) : spans) {
    covered += Math.max(0, endMs - Math.max(startMs, reached));
    reached = Math.max(reached, endMs);
  }
  return covered;
}

export function waitingAfter(request: ModelRequest, next: ModelRequest | undefined, limit: number): Waiting {
  const { endMs } = request;
  const ran = request.calls.filter((call) => call.outcome !== "skipped");
  if (!ran.length) return { waitMs: 0, savedMs: 0, possibleMs: 0 };
  const timed = ran.filter(isTimed);
  const isServed = timed.length === ran.length;
  const gapMs = endMs === null || typeof next?.startMs !== "number" ? null : Math.max(0, next.startMs - endMs);
  const waitMs = isServed && endMs !== null ? coveredMs(timed, endMs) : gapMs;
  const nothing = { waitMs, savedMs: 0, possibleMs: 0 };
  if (ran.length < 2 || waitMs === null) return nothing;

  const lengths = ran.map((call) => ({
    effect: call.effect,
    ms: isTimed(call) ? call.endMs - call.startMs : (call.soloMs ?? Number.NaN),
  }));
  const oneByOneMs = lengths.reduce((sum, { ms }) => sum + ms, 0);
  const possibleMs = oneByOneMs - parallelMs(lengths, limit);
  if (!(possibleMs > 1e-6)) return nothing;
  if (!isServed && possibleMs < LEAST_TELLING_MS) return { ...nothing, isTooQuick: true };
  return { waitMs, possibleMs, savedMs: Math.min(possibleMs, Math.max(0, oneByOneMs - waitMs)) };
}
