import { roundMs } from "../../base/clock.js";
import type { Scenario } from "../../scenario/schema.js";
import { byStart, gapsIn, type Interval } from "../../trace/intervals.js";
import type { ArmKind } from "../../trace/strategies.js";
import { isTimed, type ModelRequest, type ToolCall, type Trace } from "../../trace/trace.js";
import { accountOf, type Wait, type WaitAccount } from "./waits.js";

/** How a trial compares with what `parallel` would have done with the same responses and tool durations. */
export interface Ideal {
  /** How much sooner the trial would have ended. It is NaN if that is unknown, and can be negative. */
  savedMs: number;
  /** The waits that were compared. */
  waits: Wait[];
  stallMs: Trace["stallMs"];
}

function comparedWaits({ conversations }: WaitAccount): Wait[] {
  return conversations.flatMap(({ role, steps }) => (role === "main" ? steps.filter((wait) => wait.isMeasured) : []));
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
 * conversations and between user turns stays as it was.
 */
function idealOf(trace: Trace, account: WaitAccount): Ideal {
  const { requests } = trace;
  const { conversations, nesting } = account;
  const waits = comparedWaits(account);
  const waitAfter = new Map(waits.map((wait) => [wait.request, wait]));
  /** How much sooner each request would have begun. */
  const shifts = new Map<ModelRequest, number>();
  const byNumber = new Map(conversations.map((conversation) => [conversation.number, conversation]));
  const starterOf = ({ conversation }: ModelRequest): ModelRequest | undefined =>
    requests[byNumber.get(conversation)?.startedBy?.request ?? -1];
  // A sub-agent's time counts through the call that started it.
  const outer = requests.filter((request) => request.stop !== "rejected" && !starterOf(request));
  const ended = new Ended(outer, shifts);

  const needlessMs = (wait: Wait, shiftMs: number): number => {
    const savedIn = (call: ToolCall): number => {
      const lasts = nesting?.startedBy(call).map(({ conversation }) => conversation.steps.at(-1)?.request) ?? [];
      const latestEndMs = (savedMs: (last: ModelRequest) => number): number =>
        lasts.reduce((latest, last) => Math.max(latest, (last?.endMs ?? 0) - (last ? savedMs(last) : 0)), 0);
      return latestEndMs(() => 0) - latestEndMs((last) => (shifts.get(last) ?? shiftMs) - shiftMs);
    };
    return wait.idleMs + wait.busyMs - (nesting ? wait.idealMsLess(savedIn) : wait.idealMs);
  };
  const shiftOf = (request: ModelRequest): number => {
    const [startMs, parent, starter] = [request.startMs ?? 0, requests[request.parent ?? -1], starterOf(request)];
    if (!parent) return starter ? (shifts.get(starter) ?? 0) : ended.shiftAt(startMs);
    const [shiftMs, wait] = [shifts.get(parent) ?? 0, waitAfter.get(parent)];
    if (wait) return shiftMs + Math.min(needlessMs(wait, shiftMs), Math.max(0, startMs - wait.startMs));
    if (!nesting || starter) return shiftMs;
    // A user turn also follows a conversation that took place since the turn before it.
    const joinedMs = ended.shiftAt(startMs);
    const beganMs = byNumber.get(ended.latest?.conversation ?? -1)?.steps[0]?.request.startMs ?? 0;
    return beganMs >= (parent.endMs ?? 0) ? joinedMs : shiftMs;
  };
  for (const request of requests) shifts.set(request, shiftOf(request));
  return { savedMs: roundMs(ended.shiftAt(Number.POSITIVE_INFINITY)), waits, stallMs: trace.stallMs };
}

/** The built-in loop is compared with the ideal only for a rule, and a log only if it has the time of every call. */
export function idealFor(
  trace: Trace,
  account: WaitAccount,
  kind: ArmKind,
  scenario: Scenario | null,
): Ideal | undefined {
  if (kind !== "log") return kind === "agent" || scenario?.gate?.efficiency ? idealOf(trace, account) : undefined;
  const withCalls = account.waits.slice(0, -1).filter(({ request }) => request.calls.length);
  const seen = withCalls.filter((wait) => wait.seen);
  // A batch with times can show a fault, even if other calls have none.
  const isUseful =
    seen.length === withCalls.length ? seen.length : seen.some(({ request }) => request.calls.length > 1);
  if (!isUseful) return undefined;
  const ideal = idealOf(trace, account);
  return ideal.waits.every((wait) => wait.seen) ? ideal : { ...ideal, savedMs: Number.NaN };
}

/** A stretch of a wait that `parallel` would not have needed. */
interface NeedlessSpan extends Interval {
  /** `idle`: nothing was running. `queued`: calls were still running only because they had started late. */
  kind: "idle" | "queued";
  /** The index of the request whose calls were awaited. */
  request: number;
}

/** The needless stretches of all the waits of a drawn trace. `limit` is the drawing's `maxConcurrency`. */
export function idealSpans(trace: Trace, limit?: number): NeedlessSpan[] {
  const account = accountOf(trace, limit);
  const compared = new Set(comparedWaits(account));
  return account.waits.flatMap((wait, request) => {
    if (!compared.has(wait)) return [];
    const spans = wait.idle.map((stretch): NeedlessSpan => ({ ...stretch, kind: "idle", request }));
    const busy = gapsIn(wait, wait.busyMs < wait.gapMs ? gapsIn(wait, wait.seen ?? []) : []);
    // The queued time is the last of the time in which calls ran.
    let leftMs = wait.busyMs - wait.idealMs;
    for (const { startMs, endMs } of busy.reverse()) {
      if (!(leftMs > 1e-3)) break;
      spans.push({ startMs: Math.max(startMs, endMs - leftMs), endMs, kind: "queued", request });
      leftMs -= endMs - startMs;
    }
    return spans.sort(byStart);
  });
}
