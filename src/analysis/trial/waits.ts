import { isContinued, type Step, stepsOf } from "../../trace/conversations.js";
import { coveredMs, type Interval } from "../../trace/intervals.js";
import {
  hasTimedOut,
  isRunning,
  isTimed,
  type ModelRequest,
  type TimedCall,
  type ToolCall,
  type Trace,
} from "../../trace/trace.js";
import { gapAfter, type Length, lengthOf, parallelMs } from "../overlap.js";

/** Compares one wait for tools with what `parallel` would have needed for the same calls. */

export interface Loss extends Interval {
  step: Step;
  /** The lengths of its calls. They are unset if abreast did not see the calls run. */
  lengths?: Length[];
  /** The time for which any of its calls ran. It is the whole wait if the trace does not show every run. */
  busyMs: number;
  /** What `parallel` needs. It is NaN if the length of a call is unknown. */
  idealMs: number;
  /** The stretches in which neither a model nor a tool was working. */
  idle: Interval[];
  /** What `parallel` needs if each call takes that much less. */
  idealMsLess(savedMs: (call: ToolCall) => number): number;
}

export const lengthMs = ({ startMs, endMs }: Interval): number => endMs - startMs;
export const idleMsOf = ({ idle }: Loss): number => idle.reduce((sum, stretch) => sum + lengthMs(stretch), 0);

function gapsBetween(intervals: readonly Interval[], { startMs: fromMs, endMs: toMs }: Interval): Interval[] {
  const gaps: Interval[] = [];
  let reachedMs = fromMs;
  for (const { startMs, endMs } of intervals.toSorted((a, b) => a.startMs - b.startMs)) {
    if (Math.min(startMs, toMs) > reachedMs) gaps.push({ startMs: reachedMs, endMs: Math.min(startMs, toMs) });
    reachedMs = Math.max(reachedMs, endMs);
  }
  return reachedMs < toMs ? [...gaps, { startMs: reachedMs, endMs: toMs }] : gaps;
}

/** `elsewhere` gives the work of other conversations that began during a wait, such as a guardrail's request. */
export function lossAfter(step: Step, limit: number, elsewhere: (wait: Interval) => Interval[]): Loss | undefined {
  const { calls, endMs: startMs, loopMs = 0 } = step.request;
  const gapMs = gapAfter(step);
  if (!calls.length || startMs === null || gapMs === null || !isContinued(step)) return undefined;
  const endMs = startMs + gapMs;
  const ran = calls.filter((call) => call.outcome !== "skipped");
  const isSeen = ran.every(isTimed);
  const lengths = calls.map((call): Length => {
    const length = lengthOf(call);
    // A call that was still running when its result was sent held nothing up after that.
    if (isTimed(call)) length.ms = Math.max(0, Math.min(call.endMs, endMs) - call.startMs);
    else if (call.outcome !== "skipped") length.ms = ran.length > 1 ? Math.max(0, length.ms - loopMs) : gapMs - loopMs;
    return length;
  });
  const busyMs = isSeen ? coveredMs(ran, startMs, endMs) : gapMs;
  const idealFor = (some: Length[]): number => {
    const ms = loopMs + parallelMs(some, limit);
    // A call of unknown effect counts as a write, but the loop may have known better.
    return ran.some(({ effect }) => effect === null) ? Math.min(ms, busyMs) : ms;
  };
  // A trace does not show a call's second run, or a skipped call that was really the agent's own tool failing.
  const hasRepeats = calls.some((call) => call.wasRepeated);
  const isAllShown = isSeen && ran.length === calls.length && !hasRepeats;
  const wait = { startMs, endMs };
  return {
    startMs,
    endMs,
    step,
    lengths: isSeen ? lengths : undefined,
    busyMs: hasRepeats ? gapMs : busyMs,
    idealMs: idealFor(lengths),
    idle: isAllShown && busyMs < gapMs ? gapsBetween([...ran, ...elsewhere(wait)], wait) : [],
    idealMsLess: (savedMs) =>
      idealFor(
        lengths.map((each, index) => ({ ...each, ms: Math.max(0, each.ms - savedMs(calls[index] as ToolCall)) })),
      ),
  };
}

/** The stretches of a wait in which its calls ran. */
export function busyStretches(loss: Loss): Interval[] {
  const isWhole = loss.busyMs >= lengthMs(loss);
  return gapsBetween(isWhole ? [] : gapsBetween(loss.step.request.calls.filter(isTimed), loss), loss);
}

/** The steps after which an app hit its step limit and took a new user turn, so that the gap is not a tool's time. */
export function interruptedSteps(steps: readonly Step[]): Set<Step> {
  const answered = steps.filter(({ request, next }) => request.calls.length && next);
  const withText = answered.filter(({ next }) => next?.hasUserText);
  // Some agents add text to all their results.
  return new Set(withText.length < answered.length ? withText : []);
}

// model     |====|              |====|     With two slots, quote waited for stock's, and the next
// stock          |---|                     request waited for quote. Those two are the chain;
// customer       |-------|                 nothing waited for customer.
// quote              |----------|
function chainAfter(request: ModelRequest, untilMs: number): TimedCall[] {
  const byEnd = request.calls.filter(isTimed).sort((a, b) => a.endMs - b.endMs);
  const responseEndMs = request.endMs ?? Number.NEGATIVE_INFINITY;
  const chain: TimedCall[] = [];
  let [fromMs, toMs] = [responseEndMs, untilMs];
  for (const call of byEnd.reverse()) {
    if (call.endMs > toMs) continue;
    if (call.endMs <= fromMs) break;
    chain.push(call);
    // A call that began while the response streamed can only have waited for calls that ended after it was ready.
    fromMs = call.startMs < responseEndMs ? (call.readyMs ?? call.startMs) : responseEndMs;
    toMs = call.startMs;
  }
  return chain;
}

/** Finds the calls that decided the wall time: the last call to end before each request, and those it waited for. */
export function criticalCalls(trace: Trace): Set<ToolCall> {
  return new Set(
    stepsOf(trace).flatMap(({ request, next }) => {
      const nextMs = next?.startMs;
      // If one call has no known times, any of the calls may have been the last.
      const isKnown = request.calls.every((call) => isTimed(call) || call.outcome === "skipped");
      return typeof nextMs === "number" && isKnown ? chainAfter(request, nextMs) : [];
    }),
  );
}

/** Whether the agent timed out, or else failed while a tool or a response was on its way, as it would if a timeout threw. */
export function stoppedWaiting(trace: Trace): boolean {
  const isOnItsWay = ({ endMs, calls }: ModelRequest): boolean => endMs === null || calls.some(isRunning);
  return hasTimedOut(trace) || (trace.failure !== null && trace.requests.some(isOnItsWay));
}
