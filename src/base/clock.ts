import { setMaxListeners } from "node:events";
import { hrtimeNow } from "tinybench";
import TinyQueue from "tinyqueue";

export interface Clock {
  /** Milliseconds since the clock began. */
  now(): number;
  /** Resolves at that time. If the signal aborts first, it never resolves. */
  sleepUntil(ms: number, signal?: AbortSignal): Promise<void>;
}

/** Times are rounded to the microsecond, so that sums are the same in any order. */
export function roundMs(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}

/** A timer can fire this much too late, so the last part of a sleep polls instead. */
const TIMER_SLACK_MS = 1.5;
/** Node treats a longer timer as 1 ms. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export class RealClock implements Clock {
  private readonly origin = hrtimeNow();

  /** `interrupt` ends every sleep at once, so that a stopped run does not wait for its trials. */
  constructor(private readonly interrupt?: AbortSignal) {
    // Each sleep listens, and a wide batch has more of them than Node expects.
    if (interrupt) setMaxListeners(0, interrupt);
  }

  now(): number {
    return roundMs(hrtimeNow() - this.origin);
  }

  sleepUntil(ms: number, signal?: AbortSignal): Promise<void> {
    const due = this.origin + ms;
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const check = (): void => {
        clearTimeout(timer);
        const left = signal?.aborted || this.interrupt?.aborted ? 0 : due - hrtimeNow();
        if (left > TIMER_SLACK_MS + 1) timer = setTimeout(check, Math.min(left - TIMER_SLACK_MS, MAX_TIMER_MS));
        else if (left > 0) setImmediate(check);
        else {
          for (const source of sources) source?.removeEventListener("abort", check);
          if (!signal?.aborted) resolve();
        }
      };
      const sources = [signal, this.interrupt];
      for (const source of sources) source?.addEventListener("abort", check);
      check();
    });
  }
}

interface Timer {
  ms: number;
  order: number;
  wake: () => void;
  signal?: AbortSignal;
}

/** Sleepers, in the order in which they must wake. Those whose signal has aborted are dropped. */
export class Timers {
  private added = 0;
  private readonly queue = new TinyQueue<Timer>([], (a, b) => a.ms - b.ms || a.order - b.order);

  add(ms: number, wake: () => void, signal?: AbortSignal): void {
    this.queue.push({ ms: roundMs(ms), order: this.added++, wake, signal });
  }

  /** When the next one is due. */
  nextMs(): number | undefined {
    while (this.queue.peek()?.signal?.aborted) this.queue.pop();
    return this.queue.peek()?.ms;
  }

  wakeNext(): void {
    this.queue.pop()?.wake();
  }
}

/** A clock that jumps to its next timer as soon as there is no promise callback left to run. */
export class VirtualClock implements Clock {
  private time = 0;
  private isStepPlanned = false;
  private readonly timers = new Timers();

  now(): number {
    return this.time;
  }

  sleepUntil(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((wake) => {
      this.timers.add(ms, wake, signal);
      this.planStep();
    });
  }

  // A tick queued from a microtask runs once all microtasks are done, without a turn of the event loop.
  private planStep(): void {
    if (this.isStepPlanned) return;
    this.isStepPlanned = true;
    void Promise.resolve().then(() => process.nextTick(() => this.step()));
  }

  private step(): void {
    this.isStepPlanned = false;
    const ms = this.timers.nextMs();
    if (ms === undefined) return;
    this.time = Math.max(this.time, ms);
    this.timers.wakeNext();
    if (this.timers.nextMs() !== undefined) this.planStep();
  }
}
