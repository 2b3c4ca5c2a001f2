import { EventEmitter, once } from "node:events";
import type { Clock } from "../base/clock.js";
import type { ToolRun } from "../observe/tool-runs.js";
import { isRunning, type ModelRequest } from "../trace/trace.js";

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone lasts at least this long, to let a sibling arrive.
 */
const LONE_MS = 100;
const MAX_DELAYS_PER_RESPONSE = 3;

export interface Running extends ToolRun {
  startMs: number;
  /** When the tool's own work was done. */
  finishedMs?: number;
  isReleased?: boolean;
}

/** Holds back the result of a call that would finish before its siblings have arrived. */
export class LoneCalls {
  private readonly delaysLeft = new WeakMap<ModelRequest, number>();
  private readonly running = new Set<Running>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(private readonly clock: Clock) {}

  /** Must be called before the run is in the trace. Calls that overlap have shown what they can, and get no delay. */
  start(run: Running): void {
    const { traced } = run.asked.recorded;
    if (traced.calls.some(isRunning)) this.delaysLeft.set(traced, 0);
    this.running.add(run);
    this.changes.emit("change");
  }

  end(run: Running): void {
    this.running.delete(run);
  }

  /**
   * Gives whether the result was delayed and no sibling came. Equal runs that began together could be any
   * conversation's, so they are delayed together and end together.
   */
  async delayForSiblings(run: Running, finishedMs: number): Promise<boolean> {
    const requestOf = ({ asked }: Running): ModelRequest => asked.recorded.traced;
    const left = (request: ModelRequest): number => this.delaysLeft.get(request) ?? MAX_DELAYS_PER_RESPONSE;
    const awaitsSibling = (request: ModelRequest): boolean =>
      left(request) > 0 && request.endMs !== null && request.calls.some((call) => call.startMs === null);
    const isEqual = ({ label, startMs }: Running): boolean =>
      label === run.label && Math.abs(startMs - run.startMs) < LONE_MS;
    const delayFromMs = (other: Running): number =>
      other.finishedMs === undefined ? finishedMs : Math.max(other.startMs, requestOf(other).endMs ?? 0);
    while (!run.isReleased) {
      const equals = [...this.running].filter(isEqual);
      if (!equals.map(requestOf).some(awaitsSibling)) return false;
      const untilMs = Math.max(...equals.map(delayFromMs)) + LONE_MS;
      if (await this.changesBefore(untilMs)) continue;
      for (const each of equals) {
        const wasDelayed = this.clock.now() - (each.finishedMs ?? Number.POSITIVE_INFINITY) > 1;
        if (wasDelayed) this.delaysLeft.set(requestOf(each), left(requestOf(each)) - 1);
        each.isReleased = true;
      }
      this.changes.emit("change");
    }
    return true;
  }

  /** Waits until that time, or until a run starts or is released. Gives whether that came first. */
  private async changesBefore(untilMs: number): Promise<boolean> {
    const wake = new AbortController();
    const change = once(this.changes, "change", wake).catch(() => {});
    return Boolean(
      await Promise.race([change, this.clock.sleepUntil(untilMs, wake.signal)]).finally(() => wake.abort()),
    );
  }
}
