import { getOrAdd } from "../../base/lists.js";
import { byConversation, type Conversation, isContinued, type Step, stepsOf } from "../../trace/conversations.js";
import { byStart, coveredMs, gapsIn, type Interval, lengthOf, overlap, startingIn } from "../../trace/intervals.js";
import { isTimed, type ModelRequest, type TimedCall, type ToolCall, type Trace } from "../../trace/trace.js";
import {
  type Duration,
  durationOf,
  MIN_DETECTABLE_MS,
  MIN_SERVER_SAVING_MS,
  NO_SERVERS,
  parallelMs,
  type ServerCalls,
  totalMs,
} from "./durations.js";

/** The one account of the time after each response. Every metric, finding and drawing of that time starts from it. */

/** A loop that loses less time than this is not at fault. */
export const MIN_LOSS_MS = 250;
/** A log must show this many long pauses of the same length, to within this share, before they count as a sleep. */
const SLEEP = { count: 3, tolerance: 0.03 };

const NO_OVERLAP = { savedMs: 0, possibleMs: 0 };

export function gapAfter({ request: { endMs, answeredMs }, next }: Step): number | null {
  const sentMs = answeredMs ?? next?.startMs ?? null;
  return endMs === null || sentMs === null ? null : Math.max(0, sentMs - endMs);
}

// model     |====|                    |====|
// stock            |---|                       The wait runs from the end of a response until its results are sent.
// customer              |-------|              Here `parallel` would need only the time of customer: the ideal.
//                idle|---busy---|idle
export class Wait implements Step, Interval {
  readonly request: ModelRequest;
  readonly next: ModelRequest | undefined;
  /** Each time is NaN if it is unknown. */
  readonly startMs: number;
  readonly endMs: number;
  readonly gapMs: number;
  /** Whether it is a wait for calls, is part of the trial's time, and has a known start and end. */
  readonly isMeasured: boolean;
  /** The calls that were not skipped, if abreast saw them all run. */
  readonly seen: TimedCall[] | undefined;
  /** What it adds to the trial's time in tools. */
  readonly toolMs: number;
  /** The time for which any of its calls ran. It is the whole wait if the trace does not show every run. */
  readonly busyMs: number;
  /** Whether the trace shows that for a part of it none of its calls ran. */
  readonly hasGaps: boolean;
  /** The stretches in which neither a model nor a tool was working. `accountOf` finds them. */
  idle: Interval[] = [];
  private readonly ran: ToolCall[];
  private knownIdealMs: number | undefined;

  /** `limit` is the most calls that may run at once. */
  constructor(
    step: Step,
    readonly limit: number,
    readonly serverCalls: ServerCalls,
  ) {
    const { calls, endMs, answeredMs } = step.request;
    this.request = step.request;
    this.next = step.next;
    this.startMs = endMs ?? Number.NaN;
    this.gapMs = gapAfter(step) ?? Number.NaN;
    this.endMs = this.startMs + this.gapMs;
    this.isMeasured = calls.length > 0 && isContinued(step) && this.gapMs >= 0;
    this.ran = calls.filter((call) => call.outcome !== "skipped");
    this.seen = this.ran.every(isTimed) ? this.ran : undefined;
    // An agent's overhead around its tools counts as waiting. In a log it does not, as the gap may be a user's time.
    if (!this.ran.length) this.toolMs = 0;
    else this.toolMs = this.seen && answeredMs === undefined ? coveredMs(this.seen, this.startMs) : this.gapMs;
    // A trace does not show a call's second run, or a skipped call that was really the agent's own tool failing.
    this.busyMs = this.hasRepeats ? this.gapMs : this.shownMs;
    this.hasGaps = this.isMeasured && this.seen?.length === calls.length && this.busyMs < this.gapMs;
  }

  get hasRepeats(): boolean {
    return this.request.calls.some((call) => call.wasRepeated);
  }

  private get shownMs(): number {
    return this.seen ? coveredMs(this.seen, this.startMs, this.endMs) : this.gapMs;
  }

  get idleMs(): number {
    return this.idle.reduce((sum, stretch) => sum + lengthOf(stretch), 0);
  }

  /** What `parallel` needs. It is NaN if the duration of a call is unknown. */
  get idealMs(): number {
    this.knownIdealMs ??= this.idealMsLess(() => 0);
    return this.knownIdealMs;
  }

  /** What `parallel` needs if each call takes that much less. */
  idealMsLess(savedMs: (call: ToolCall) => number): number {
    const ms = (this.request.loopMs ?? 0) + parallelMs(this.durations(savedMs), this.limit);
    // A call of unknown effect counts as a write, but the loop may have known better.
    return this.ran.some(({ effect }) => effect === null) ? Math.min(ms, this.shownMs) : ms;
  }

  /** How long each call held the wait up, without the loop's own time. */
  durations(savedMs = (_call: ToolCall): number => 0): Duration[] {
    const { calls, loopMs = 0 } = this.request;
    return calls.map((call) => {
      let { ms } = durationOf(call);
      // A call that was still running when its result was sent held nothing up after that.
      if (isTimed(call)) ms = Math.min(call.endMs, this.endMs) - call.startMs;
      else if (call.outcome !== "skipped") ms = (this.ran.length > 1 ? ms : this.gapMs) - loopMs;
      return { ...durationOf(call), ms: Math.max(0, Math.max(0, ms) - savedMs(call)) };
    });
  }

  /**
   * The saving over serial calls, and what running reads together could have saved. Both are 0 if that is nothing or
   * is unknown. For an agent's own tools the saving is noisy, and can be negative or over `possibleMs`.
   */
  saving(): typeof NO_OVERLAP {
    const { seen, request, serverCalls } = this;
    if (this.ran.length < 2 || Number.isNaN(this.toolMs)) return NO_OVERLAP;
    let refusedMs = 0;
    const durations = request.calls.map((call) => {
      const [duration, aloneMs] = [durationOf(call), seen && serverCalls(call)?.aloneMs];
      if (aloneMs === undefined) return duration;
      // A server's call may have waited in a queue, so only its time alone counts. A refused call saved nothing.
      if (!this.wasRefused(call)) return { ...duration, ms: Math.min(duration.ms, aloneMs) };
      refusedMs += aloneMs;
      return { ...duration, ms: aloneMs };
    });
    const serialMs = totalMs(durations);
    const possibleMs = serialMs - parallelMs(durations, this.limit);
    if (!seen) return possibleMs >= MIN_DETECTABLE_MS ? { possibleMs, savedMs: serialMs - this.toolMs } : NO_OVERLAP;
    if (!(possibleMs >= (seen.some(serverCalls) ? MIN_SERVER_SAVING_MS : 1e-6))) return NO_OVERLAP;
    const savedMs = serialMs - refusedMs - coveredMs(seen, this.startMs);
    return { possibleMs, savedMs: Math.min(possibleMs, Math.max(0, savedMs)) };
  }

  /** Whether a call that succeeds alone failed while its server had another. */
  wasRefused(call: ToolCall): boolean {
    const { server, worksAlone } = this.serverCalls(call) ?? {};
    if (call.outcome !== "error" || !worksAlone || !isTimed(call)) return false;
    return this.request.calls
      .filter(isTimed)
      .some((other) => other !== call && this.serverCalls(other)?.server === server && overlap(call, other));
  }
}

/** A conversation, from its first request to the end of its last response. */
export interface ConversationSpan extends Interval {
  conversation: Conversation;
}

/** Finds the conversations that took place while another one waited for its tools. */
export class Nesting {
  readonly spans: ConversationSpan[];
  private readonly linked = new Map<ToolCall | undefined, ConversationSpan[]>();

  constructor({ requests }: Trace, conversations: readonly Conversation[]) {
    this.spans = conversations
      .flatMap((conversation) => {
        const startMs = conversation.steps[0]?.request.startMs ?? null;
        const endMs = conversation.steps.reduce((latest, { request }) => Math.max(latest, request.endMs ?? 0), 0);
        return startMs === null ? [] : { conversation, startMs, endMs: Math.max(startMs, endMs) };
      })
      .sort(byStart);
    for (const span of this.spans) {
      const { startedBy } = span.conversation;
      if (startedBy) getOrAdd(this.linked, requests[startedBy.request]?.calls[startedBy.call], () => []).push(span);
    }
  }

  startedBy(call: ToolCall): ConversationSpan[] {
    return this.linked.get(call) ?? [];
  }

  /** The conversations that no call is known to have started, and that lie wholly between two times. */
  unlinkedIn(startMs: number, endMs: number): ConversationSpan[] {
    return startingIn({ startMs, endMs }, this.spans).filter(
      (span) => !span.conversation.startedBy && span.endMs <= endMs,
    );
  }
}

/** The steps after which an app hit its step limit and took a new user turn, so that the gap is not a tool's time. */
export function interruptedSteps(steps: readonly Step[]): Set<Step> {
  const answered = steps.filter(({ request, next }) => request.calls.length && next);
  const withText = answered.filter(({ next }) => next?.hasUserText);
  // Some agents add text to all their results.
  return new Set(withText.length < answered.length ? withText : []);
}

/** In a log, a pause may be a person who is approving a call. Only a program pauses for the same time again and again. */
function keepSteadyIdle(waits: Wait[]): void {
  const long = waits.flatMap(({ idle }) => idle.filter((stretch) => lengthOf(stretch) > MIN_LOSS_MS));
  const usualMs = long.map(lengthOf).sort((a, b) => a - b)[long.length >> 1] ?? 0;
  const steady = new Set(long.filter((stretch) => Math.abs(lengthOf(stretch) / usualMs - 1) <= SLEEP.tolerance));
  const isSleep = steady.size >= Math.max(SLEEP.count, 0.75 * long.length);
  for (const wait of waits) wait.idle = isSleep ? wait.idle.filter((stretch) => steady.has(stretch)) : [];
}

export interface WaitAccount {
  /** One for each request of the trace, in the same order. */
  waits: Wait[];
  conversations: Conversation<Wait>[];
  /** It is unset if there is only one conversation. */
  nesting?: Nesting;
}

function backgroundCalls({ requests }: Trace): TimedCall[] {
  return requests.flatMap(({ calls }) =>
    calls.filter((call): call is TimedCall => call.isBackground === true && isTimed(call)),
  );
}

/** The trace must have no pauses. */
export function accountOf(trace: Trace, limit = Number.POSITIVE_INFINITY, serverCalls = NO_SERVERS): WaitAccount {
  const waits = stepsOf(trace).map((step) => new Wait(step, limit, serverCalls));
  const conversations = byConversation(trace, waits);
  const nesting = conversations.length > 1 ? new Nesting(trace, conversations) : undefined;
  const requests = nesting ? trace.requests.filter(isTimed).sort(byStart) : [];
  const late = backgroundCalls(trace);
  for (const { steps } of conversations) {
    const withGaps = steps.filter(({ hasGaps }) => hasGaps);
    if (!withGaps.length) continue;
    const interrupted = interruptedSteps(steps);
    for (const wait of withGaps) {
      // Work that other conversations began during the wait, such as a guardrail's request, is not idle time.
      const elsewhere = nesting ? [...startingIn(wait, requests), ...startingIn(wait, nesting.spans)] : [];
      const gaps = interrupted.has(wait) ? [] : gapsIn(wait, [...(wait.seen ?? []), ...late, ...elsewhere]);
      // Nor is the time in which a call waited, inside its tool, for a call of another conversation.
      const queued = wait.request.calls.filter(({ sight }) => sight === "queued" || sight === "vague");
      wait.idle = gaps.filter(({ endMs }) => !queued.some(({ startMs }) => startMs === endMs));
    }
    keepSteadyIdle(withGaps.filter(({ request }) => request.answeredMs === undefined));
  }
  return { waits, conversations, nesting };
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
  const late = backgroundCalls(trace);
  return new Set(
    stepsOf(trace).flatMap(({ request, next }) => {
      const nextMs = next?.startMs;
      const awaited = late.find(({ endMs }) => endMs > Number(request.endMs) && endMs <= Number(nextMs));
      if (awaited) return awaited;
      // If one call has no known times, any of the calls may have been the last.
      const isKnown = request.calls.every((call) => isTimed(call) || call.outcome === "skipped");
      return typeof nextMs === "number" && isKnown ? chainAfter(request, nextMs) : [];
    }),
  );
}
