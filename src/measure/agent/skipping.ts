import { type Clock, roundMs, Timers } from "../../base/clock.js";
import type { Sighting } from "../../preload/protocol.js";
import { conflicts } from "../../schedule/schedule.js";
import { hasFailed, isRunning, type ModelRequest, type ToolCall } from "../../trace/trace.js";
import type { ToolSources } from "./tool-sources.js";

/**
 * When abreast may skip its own waits. From outside, an agent that is blocked looks like one that is asleep, or at work
 * in a tool of its own. But abreast knows which calls it has handed out and not yet received.
 */

/** The quiet before a skip when the agent may act, but need not. */
const LONG_QUIET_MS = 400;
const NEVER = Number.POSITIVE_INFINITY;

/** The quiet that the latest request of one conversation needs before a skip. */
function quietMsFor({ calls, endMs }: ModelRequest, nowMs: number, served: ReadonlySet<string>): number {
  const firstEndMs = calls.reduce((first, call) => Math.min(first, call.endMs ?? first), NEVER);
  const running = calls.filter(isRunning);
  // The agent may be backing off before it retries a call.
  if (calls.some(hasFailed)) return NEVER;
  // A finding about reads that take turns then rests on real time alone.
  if (endMs !== null && running.some(({ effect, startMs }) => effect === "read" && Number(startMs) >= firstEndMs))
    return NEVER;
  const owed = calls.filter(({ startMs, readyMs, isFinal }) => startMs === null && !isFinal && (readyMs ?? 0) <= nowMs);
  if (!owed.length) return MIN_QUIET_MS;
  // An owed call may be running as the agent's own tool, or be about to start. A sound loop holds it back only until
  // the response has ended, or for the sake of a write.
  const isHeldBack = (call: ToolCall): boolean =>
    served.has(call.name) && (endMs === null || running.some((other) => conflicts(call, other)));
  const [first] = owed;
  return first && isHeldBack(first) && owed.every(({ name }) => served.has(name)) ? LONG_QUIET_MS : NEVER;
}

/** Whether the app is in tools, and each of them only waits for its sub-agent. */
function waitsForSubAgents(sightings: Sighting[]): boolean {
  const running = sightings.filter(({ enteredMs, endMs, isHandedOver }) => enteredMs && !endMs && !isHandedOver);
  return running.length > 0 && running.every(({ asksModel }) => asksModel);
}

/** How long a run must have been quiet before a skip. `latest` has the last request of each of its conversations. */
export function quietMsBeforeSkip(
  latest: ModelRequest[],
  nowMs: number,
  sources: ToolSources,
  { isRecorded = false, sightings = [] as Sighting[] } = {},
): number {
  for (const request of latest) sources.learn(request);
  // Another conversation can begin at any moment. A recording has too many waits to allow as long for that.
  const besideOthersMs = isRecorded ? 2 * MIN_QUIET_MS : LONG_QUIET_MS;
  const leastMs = sources.hasSeveralConversations ? besideOthersMs : MIN_QUIET_MS;
  if (!sources.served.size && waitsForSubAgents(sightings)) return leastMs;
  return Math.max(leastMs, ...latest.map((request) => quietMsFor(request, nowMs, sources.served)));
}

/** No skip comes sooner than this after the last event. */
export const MIN_QUIET_MS = 20;

/**
 * The time of another clock, plus what has been skipped. After a quiet spell it jumps to its next timer, so it shortens
 * only its own sleeps, one at a time. All other time counts in full.
 */
export class SkippingClock implements Clock {
  skippedMs = 0;
  private readonly skips: { toMs: number; ms: number }[] = [];
  private readonly timers = new Timers();
  // These times are on the other clock: the last event, when to ask the rule, and when to take the next step.
  private eventMs = 0;
  private askMs = MIN_QUIET_MS;
  private planned: { ms: number; cancel: AbortController } | undefined;

  /**
   * `neededQuietMs` says how long it must have been quiet before a skip. If that is infinite, it is not asked again
   * until the next event. `interrupt` must be the signal that ends the sleeps of `real`, if any does.
   */
  constructor(
    private readonly real: Clock,
    private readonly neededQuietMs: () => number,
    private readonly interrupt?: AbortSignal,
  ) {}

  now(): number {
    return roundMs(this.real.now() + this.skippedMs);
  }

  /** The real time that has passed since this clock showed `ms`. */
  realMsSince(ms: number): number {
    let sinceMs = this.now() - ms;
    for (let index = this.skips.length - 1; (this.skips[index]?.toMs ?? ms) > ms; index--)
      sinceMs -= this.skips[index]?.ms ?? 0;
    return sinceMs;
  }

  /** What this clock showed when the other showed `realMs`. */
  timeAt(realMs: number): number {
    let ms = realMs;
    for (const skip of this.skips) if (ms >= skip.toMs - skip.ms) ms += skip.ms;
    return ms;
  }

  sleepUntil(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((wake) => {
      this.timers.add(ms, wake, signal);
      this.noteEvent();
    });
  }

  /** Something has happened, so the quiet begins again. */
  noteEvent(): void {
    this.eventMs = this.real.now();
    this.askMs = this.eventMs + MIN_QUIET_MS;
    this.plan();
  }

  private plan(): void {
    const dueMs = this.timers.nextMs();
    if (dueMs === undefined) return;
    const ms = Math.min(dueMs - this.skippedMs, this.askMs);
    if (this.planned && this.planned.ms <= ms) return;
    this.planned?.cancel.abort();
    const planned = { ms, cancel: new AbortController() };
    this.planned = planned;
    void this.real.sleepUntil(ms, planned.cancel.signal).then(() => this.planned === planned && this.step());
  }

  private step(): void {
    this.planned = undefined;
    const isDue = (ms: number | undefined): boolean =>
      ms !== undefined && (Boolean(this.interrupt?.aborted) || roundMs(ms) <= this.now());
    const dueMs = this.timers.nextMs();
    if (dueMs !== undefined && !isDue(dueMs) && isDue(this.askMs + this.skippedMs)) this.ask(dueMs);
    const hasWoken = isDue(dueMs);
    while (isDue(this.timers.nextMs())) this.timers.wakeNext();
    if (hasWoken) this.noteEvent();
    else this.plan();
  }

  private ask(dueMs: number): void {
    const neededMs = this.neededQuietMs();
    if (roundMs(this.real.now() - this.eventMs) < neededMs) {
      this.askMs = this.eventMs + neededMs;
      return;
    }
    const ms = Math.max(0, dueMs - this.now());
    this.skippedMs = roundMs(this.skippedMs + ms);
    this.skips.push({ toMs: dueMs, ms });
  }
}
