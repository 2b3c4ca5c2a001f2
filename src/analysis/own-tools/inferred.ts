import { getOrAdd } from "../../base/lists.js";
import { conversationsOf, type Step, stepsOf } from "../../trace/conversations.js";
import type { Interval } from "../../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../../trace/trace.js";
import { gapAfter } from "../trial/waits.js";

/** Guesses when an agent's own tools ran. The guesses are for drawing only, and no metric or finding may use them. */

export interface Inferred extends Interval {
  /** What the times rest on, as a phrase. */
  basis: string;
}

/** What the other conversations of a trace say about a call. */
interface Others {
  subAgents: Map<ToolCall, Interval>;
  unplaced: Interval[];
}

/** The loop's own overhead is in every time here, so schedules that differ by less than this cannot be told apart. */
const NOISE_MS = 50;
/** A schedule fits if it misses by no more than the noise, or than this share of the wait. */
const FIT_TOLERANCE = 0.15;

/** A call waits for the earlier calls of its queue, or for every earlier call if it runs alone. */
type Pace = "at once" | "queued" | "alone";

const SCHEDULES: [name: string, turnOf: (call: ToolCall, hasSubAgent: boolean) => Pace][] = [
  ["all at once", () => "at once"],
  ["reads together and writes in turn", ({ effect }) => (effect === "read" ? "at once" : "alone")],
  ["one at a time", () => "alone"],
  [
    "plain reads one at a time, beside the other calls",
    ({ effect }, hasSubAgent) => (effect === "read" && !hasSubAgent ? "queued" : "at once"),
  ],
];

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

/** The spans of conversations that ran a batch, and that no call is known to have started. */
function unplacedSpans(trace: Trace): Interval[] {
  return conversationsOf(trace).flatMap(({ number, steps }) => {
    const [first, last] = [steps[0]?.request, steps.at(-1)?.request];
    const isUnplaced = !starterOf(trace, number) && steps.some(({ request }) => request.calls.length > 1);
    return isUnplaced && first && last && isTimed(first) && isTimed(last) ? hull(first, last) : [];
  });
}

/** Whether the time after a response may be a user's: its calls ended the turn, or their results came with a new one. */
export function waitsForUser({ request, next }: Step): boolean {
  if (request.calls.every((call) => call.isFinal)) return true;
  return Boolean(next?.hasUserText) && (request.answeredMs ?? Number.POSITIVE_INFINITY) >= (next?.startMs ?? 0);
}

/**
 * Places the calls by one schedule. `missMs` is how far that is from the wait, and from when sub-agents began. An eager
 * loop starts each call as soon as the model has written it.
 */
function inferredSpans(
  calls: ToolCall[],
  turnOf: (typeof SCHEDULES)[number][1],
  wait: Interval,
  subAgents: Map<ToolCall, Interval>,
  isEager: boolean,
): { spans: Interval[]; missMs: number } {
  let [freeMs, queueMs, lastMs, missMs] = [0, 0, 0, 0];
  const spans = calls.map((call) => {
    const subAgent = subAgents.get(call);
    const turn = turnOf(call, Boolean(subAgent));
    const askedMs = (isEager ? call.readyMs : null) ?? wait.startMs;
    const startMs = Math.max(askedMs, { "at once": freeMs, queued: queueMs, alone: lastMs }[turn]);
    // In the serial run a sub-agent was serial too, so its time there says nothing about its time here.
    const endMs = subAgent ? Math.max(startMs, subAgent.endMs) : startMs + (call.soloMs ?? 0);
    if (subAgent) missMs += Math.abs(subAgent.startMs - startMs);
    if (turn === "queued") queueMs = endMs;
    if (turn === "alone") freeMs = endMs;
    lastMs = Math.max(lastMs, endMs);
    return { startMs: Math.min(startMs, wait.endMs), endMs: Math.min(endMs, wait.endMs) };
  });
  return { spans, missMs: missMs + Math.abs(wait.endMs - lastMs) };
}

function inferBatch(calls: ToolCall[], wait: Interval, { subAgents, unplaced }: Others): (Inferred | undefined)[] {
  const plain = calls.filter((call) => !subAgents.has(call));
  if (plain.some((call) => call.soloMs === undefined)) return [];
  // Such a conversation may be the sub-agent of any of these calls, whose time in the serial run would then mislead.
  if (plain.length && unplaced.some(({ startMs, endMs }) => startMs >= wait.startMs && endMs <= wait.endMs)) return [];
  const layouts = SCHEDULES.map(([name, turnOf]) => {
    const late = inferredSpans(calls, turnOf, wait, subAgents, false);
    const eager = inferredSpans(calls, turnOf, wait, subAgents, true);
    return { name, late, eager, missMs: Math.min(late.missMs, eager.missMs) };
  });
  const [best] = layouts.sort((a, b) => a.missMs - b.missMs);
  if (!best || best.missMs > Math.max(NOISE_MS, FIT_TOLERANCE * (wait.endMs - wait.startMs))) return [];
  const start = best.late.missMs <= best.missMs + NOISE_MS ? "late" : "eager";
  // A long call can hide what the others did. Only the calls on which all the close schedules agree are placed.
  const rivals = layouts.filter(({ missMs }) => missMs <= best.missMs + NOISE_MS);
  const basis = `the schedule that best explains the wait: ${best.name}${start === "eager" ? ", starting while the response streams" : ""}`;
  return best[start].spans.map((span, index) =>
    rivals.every((rival) => rival[start].spans[index]?.startMs === span.startMs) ? { ...span, basis } : undefined,
  );
}

function inferStep(step: Step, calls: ToolCall[], others: Others): (Inferred | undefined)[] {
  const [startMs, gapMs] = [step.request.endMs, gapAfter(step)];
  if (startMs === null || !gapMs || waitsForUser(step) || calls.some(isTimed)) return [];
  const wait = { startMs, endMs: startMs + gapMs };
  if (calls.length > 1) return inferBatch(calls, wait, others);
  return [{ ...wait, basis: "the gap between its response and its result" }];
}

/** Returns times for those of a trace's untimed calls that the requests around them can place. */
export function inferTimes(trace: Trace): Map<ToolCall, Inferred> {
  const inferred = new Map<ToolCall, Inferred>();
  const others = { subAgents: subAgentSpans(trace), unplaced: unplacedSpans(trace) };
  for (const step of stepsOf(trace)) {
    const ran = step.request.calls.filter(({ outcome }) => outcome !== "skipped" && outcome !== "invalid");
    const placed = inferStep(step, ran, others);
    for (const [index, call] of ran.entries()) {
      const span = placed[index];
      if (span) inferred.set(call, span);
    }
  }
  for (const [call, span] of others.subAgents) {
    if (isTimed(call)) continue;
    const known = getOrAdd(inferred, call, () => ({ ...span, basis: "its sub-agent, so it took at least this long" }));
    Object.assign(known, hull(known, span));
  }
  return inferred;
}
