import { roundMs } from "../base/clock.js";
import { present } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { type Conversation, conversationsOf } from "../trace/conversations.js";
import type { Interval } from "../trace/intervals.js";
import { type ArmKind, concurrencyOf } from "../trace/strategies.js";
import { isTimed, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";
import { Nesting, startingIn } from "./nesting.js";
import { MIN_LOSS_MS } from "./own-batch.js";
import { busyStretches, idleMsOf, interruptedSteps, type Loss, lengthMs, lossAfter } from "./trial/waits.js";

/** How a trial compares with what `parallel` would have done with the same responses and tool durations. */
export interface Ideal {
  /** How much sooner the trial would have ended. It is NaN if that is unknown, and can be negative. */
  savedMs: number;
  losses: Map<ModelRequest, Loss>;
  stallMs: Trace["stallMs"];
}

/** A log must show this many long pauses of the same length, to within this share, before they count as a sleep. */
const STEADY = { count: 3, tolerance: 0.03 };

/** In a log, a pause may be a person who is approving a call. Only a program pauses for the same time again and again. */
function keepSteadyIdle(losses: Loss[]): void {
  const long = losses.flatMap(({ idle }) => idle.filter((stretch) => lengthMs(stretch) > MIN_LOSS_MS));
  const usualMs = long.map(lengthMs).sort((a, b) => a - b)[long.length >> 1] ?? 0;
  const steady = new Set(long.filter((stretch) => Math.abs(lengthMs(stretch) / usualMs - 1) <= STEADY.tolerance));
  const isSleep = steady.size >= Math.max(STEADY.count, 0.75 * long.length);
  for (const loss of losses) loss.idle = isSleep ? loss.idle.filter((stretch) => steady.has(stretch)) : [];
}

function lossesIn(trace: Trace, all: readonly Conversation[], limit: number, nesting?: Nesting): Ideal["losses"] {
  const requests = nesting ? trace.requests.filter(isTimed).sort((a, b) => a.startMs - b.startMs) : [];
  const elsewhere = ({ startMs, endMs }: Interval): Interval[] =>
    nesting ? [...startingIn(requests, startMs, endMs), ...startingIn(nesting.spans, startMs, endMs)] : [];
  const byRequest: Ideal["losses"] = new Map();
  for (const { role, steps } of all) {
    if (role !== "main") continue;
    const losses = present(steps.map((step) => lossAfter(step, limit, elsewhere)));
    const interrupted = interruptedSteps(steps);
    for (const loss of losses) {
      if (interrupted.has(loss.step)) loss.idle = [];
      byRequest.set(loss.step.request, loss);
    }
    keepSteadyIdle(losses.filter(({ step, idle }) => idle.length && step.request.answeredMs === undefined));
  }
  return byRequest;
}

/** Follows the requests that have ended, for a request that may have waited for all of them. */
class Ended {
  latest: ModelRequest | undefined;
  private idealEndMs = 0;
  private readonly byEnd: (ModelRequest & Interval)[];
  private count = 0;

  constructor(
    requests: readonly ModelRequest[],
    private readonly shifts: ReadonlyMap<ModelRequest, number>,
  ) {
    this.byEnd = requests.filter(isTimed).sort((a, b) => a.endMs - b.endMs);
  }

  /** How much sooner the requests that ended by that time would all have ended. Concurrent savings do not add up. */
  shiftAt(ms: number): number {
    for (let next = this.byEnd[this.count]; next && next.endMs <= ms; next = this.byEnd[++this.count]) {
      const shiftMs = this.shifts.get(next);
      if (shiftMs === undefined) break;
      this.latest = next;
      this.idealEndMs = Math.max(this.idealEndMs, next.endMs - shiftMs);
    }
    return (this.latest?.endMs ?? 0) - this.idealEndMs;
  }
}

/**
 * Shortens each wait for tools to what `parallel` needs, and moves all that follows it. The app's own time between
 * conversations and between user turns stays as it was. The trace must have no pauses.
 */
function idealOf(trace: Trace, all: readonly Conversation[], limit: number): Ideal {
  const { requests } = trace;
  const nesting = all.length > 1 ? new Nesting(trace, all) : undefined;
  const losses = lossesIn(trace, all, limit, nesting);
  /** How much sooner each request would have begun. */
  const shifts = new Map<ModelRequest, number>();
  const byNumber = new Map(all.map((conversation) => [conversation.number, conversation]));
  const starterOf = ({ conversation }: ModelRequest): ModelRequest | undefined =>
    requests[byNumber.get(conversation)?.startedBy?.request ?? -1];
  // A sub-agent's time counts through the call that started it.
  const outer = requests.filter((request) => request.stop !== "rejected" && !starterOf(request));
  const ended = new Ended(outer, shifts);

  const needlessMs = (loss: Loss, shiftMs: number): number => {
    const savedIn = (call: ToolCall): number => {
      const lasts = nesting?.startedBy(call).map(({ conversation }) => conversation.steps.at(-1)?.request) ?? [];
      const latestEndMs = (savedMs: (last: ModelRequest) => number): number =>
        lasts.reduce((latest, last) => Math.max(latest, (last?.endMs ?? 0) - (last ? savedMs(last) : 0)), 0);
      return latestEndMs(() => 0) - latestEndMs((last) => (shifts.get(last) ?? shiftMs) - shiftMs);
    };
    return idleMsOf(loss) + loss.busyMs - (nesting ? loss.idealMsLess(savedIn) : loss.idealMs);
  };
  const shiftOf = (request: ModelRequest): number => {
    const [startMs, parent, starter] = [request.startMs ?? 0, requests[request.parent ?? -1], starterOf(request)];
    if (!parent) return starter ? (shifts.get(starter) ?? 0) : ended.shiftAt(startMs);
    const [shiftMs, loss] = [shifts.get(parent) ?? 0, losses.get(parent)];
    if (loss) return shiftMs + Math.min(needlessMs(loss, shiftMs), Math.max(0, startMs - loss.startMs));
    if (!nesting || starter) return shiftMs;
    // A user turn also follows a conversation that took place since the turn before it.
    const joinedMs = ended.shiftAt(startMs);
    const beganMs = byNumber.get(ended.latest?.conversation ?? -1)?.steps[0]?.request.startMs ?? 0;
    return beganMs >= (parent.endMs ?? 0) ? joinedMs : shiftMs;
  };
  for (const request of requests) shifts.set(request, shiftOf(request));
  return { savedMs: roundMs(ended.shiftAt(Number.POSITIVE_INFINITY)), losses, stallMs: trace.stallMs };
}

/** The built-in loop is compared with the ideal only for a rule, and a log only if it has the time of every call. */
export function idealFor(
  trace: Trace,
  all: readonly Conversation[],
  kind: ArmKind,
  scenario: Scenario | null,
): Ideal | undefined {
  const limit = concurrencyOf("agent", scenario?.max_concurrency);
  if (kind !== "log") return kind === "agent" || scenario?.gate?.efficiency ? idealOf(trace, all, limit) : undefined;
  const withCalls = trace.requests.filter(({ calls }, index) => calls.length && index < trace.requests.length - 1);
  const timed = withCalls.filter(({ calls }) => calls.every((call) => isTimed(call) || call.outcome === "skipped"));
  // A batch with times can show a fault, even if other calls have none.
  const isUseful = timed.length === withCalls.length ? timed.length : timed.some(({ calls }) => calls.length > 1);
  if (!isUseful) return undefined;
  const ideal = idealOf(trace, all, limit);
  for (const { lengths } of ideal.losses.values()) if (!lengths) ideal.savedMs = Number.NaN;
  return ideal;
}

/** A stretch of a wait that `parallel` would not have needed. */
interface NeedlessSpan extends Interval {
  /** `idle`: nothing was running. `queued`: calls were still running only because they had started late. */
  kind: "idle" | "queued";
  /** The index of the request whose calls were awaited. */
  request: number;
}

/** The needless stretches of all the waits of a drawn trace. `limit` is the drawing's `maxConcurrency`. */
export function idealSpans(trace: Trace, limit = Number.POSITIVE_INFINITY): NeedlessSpan[] {
  const { losses } = idealOf(trace, conversationsOf(trace), limit);
  return trace.requests.flatMap((each, request) => {
    const loss = losses.get(each);
    if (!loss) return [];
    const spans = loss.idle.map((stretch): NeedlessSpan => ({ ...stretch, kind: "idle", request }));
    // The queued time is the last of the time in which calls ran.
    let leftMs = loss.busyMs - loss.idealMs;
    for (const { startMs, endMs } of busyStretches(loss).reverse()) {
      if (!(leftMs > 1e-3)) break;
      spans.push({ startMs: Math.max(startMs, endMs - leftMs), endMs, kind: "queued", request });
      leftMs -= endMs - startMs;
    }
    return spans.sort((a, b) => a.startMs - b.startMs);
  });
}
