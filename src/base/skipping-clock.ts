import { type Clock, roundMs, Timers } from "./clock.js";

/** No skip comes sooner than this after the last event. */
export const MIN_QUIET_MS = 20;
/** After this much quiet with no skip, the clock says that it is waiting. */
const WAITING_AFTER_MS = 100;

export interface SkipRule {
  /** How long it must have been quiet before a skip. If that is infinite, the rule is not asked until the next event. */
  quietMs(): number;
  /** Whether the other party is still computing, in which case the quiet does not count. */
  isBusy?(): boolean | undefined;
  onSkip?(): void;
  /** Is called when a sleep is taking real time. */
  onWait?(): void;
}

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

  /** `interrupt` must be the signal that ends the sleeps of `real`, if any does. */
  constructor(
    private readonly real: Clock,
    private readonly rule: SkipRule,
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
    const { rule, eventMs } = this;
    const realMs = this.real.now();
    const [quietMs, neededMs] = [roundMs(realMs - eventMs), rule.quietMs()];
    if (quietMs < neededMs) {
      const isWaiting = quietMs >= WAITING_AFTER_MS;
      this.askMs = eventMs + (isWaiting ? neededMs : Math.min(neededMs, WAITING_AFTER_MS));
      if (isWaiting) rule.onWait?.();
    } else if (rule.isBusy?.()) {
      this.askMs = realMs + MIN_QUIET_MS;
    } else {
      const ms = Math.max(0, dueMs - this.now());
      this.skippedMs = roundMs(this.skippedMs + ms);
      this.skips.push({ toMs: dueMs, ms });
      rule.onSkip?.();
    }
  }
}
