import { getOrAdd } from "../../base/lists.js";
import { type Step, stepsOf } from "../../trace/conversations.js";
import type { Interval } from "../../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../../trace/trace.js";
import { gapAfter } from "../trial/waits.js";

/** Places the calls that nobody saw. These times are for drawing only, and no metric or finding may use them. */

export interface Inferred extends Interval {
  /** What the times rest on, as a phrase. */
  basis: string;
}

function hull(a: Interval, b: Interval = a): Interval {
  return { startMs: Math.min(a.startMs, b.startMs), endMs: Math.max(a.endMs, b.endMs) };
}

/** The call that started a conversation, if there is evidence for one. */
export function starterOf({ requests, conversations }: Trace, conversation: number): ToolCall | undefined {
  const startedBy = conversations?.[conversation]?.startedBy;
  return startedBy && requests[startedBy.request]?.calls[startedBy.call];
}

/** For each call that started conversations, the time from their first request to their last response. */
export function subAgentSpans(trace: Trace): Map<ToolCall, Interval> {
  const spans = new Map<ToolCall, Interval>();
  for (const request of trace.requests) {
    const call = starterOf(trace, request.conversation);
    if (call && isTimed(request)) spans.set(call, hull(request, spans.get(call)));
  }
  return spans;
}

/** Whether the time after a response may be a user's: its calls ended the turn, or their results came with a new one. */
export function waitsForUser({ request, next }: Step): boolean {
  if (request.calls.every((call) => call.isFinal)) return true;
  return Boolean(next?.hasUserText) && (request.answeredMs ?? Number.POSITIVE_INFINITY) >= (next?.startMs ?? 0);
}

/** Returns times for those of a trace's untimed calls that the requests around them can place. */
export function inferTimes(trace: Trace): Map<ToolCall, Inferred> {
  const inferred = new Map<ToolCall, Inferred>();
  for (const step of stepsOf(trace)) {
    const [call, other] = step.request.calls.filter(({ outcome }) => outcome !== "skipped" && outcome !== "invalid");
    const [startMs, gapMs] = [step.request.endMs, gapAfter(step)];
    if (call && !other && !isTimed(call) && startMs !== null && gapMs && !waitsForUser(step))
      inferred.set(call, { startMs, endMs: startMs + gapMs, basis: "the gap between its response and its result" });
  }
  for (const [call, span] of subAgentSpans(trace)) {
    if (isTimed(call)) continue;
    const known = getOrAdd(inferred, call, () => ({ ...span, basis: "its sub-agent, so it took at least this long" }));
    Object.assign(known, hull(known, span));
  }
  return inferred;
}
