import { EventEmitter, once } from "node:events";
import { clientsOf, isMachineBusy, isProcessBusy } from "../base/busy.js";
import type { Clock } from "../base/clock.js";
import type { ToolRun } from "../observe/tool-runs.js";
import type { Scenario } from "../scenario/schema.js";
import { isRunning, type ModelRequest } from "../trace/trace.js";

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone lasts at least this long, to let a sibling arrive.
 */
const MIN_LONE_MS = 50;
/** It lasts longer only while the agent is kept from running, because the agent may have a timeout of its own. */
const MAX_LONE_MS = 400;
const LOOK_EVERY_MS = 5;
const MAX_DELAYS_PER_RESPONSE = 3;

export interface Running extends ToolRun {
  startMs: number;
  /** When the tool's own work was done. */
  finishedMs?: number;
  isReleased?: boolean;
  /** The port that it came to, and the processes that were connected there. */
  port?: number;
  clients?: number[];
}

/** Holds back the result of a call that would finish before its siblings have arrived. */
export class LoneCalls {
  private readonly delaysLeft = new WeakMap<ModelRequest, number>();
  private readonly running = new Set<Running>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly options: { scenario: Scenario; isAgentBusy?(): boolean | undefined },
    private readonly clock: Clock,
  ) {}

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
      label === run.label && Math.abs(startMs - run.startMs) < MAX_LONE_MS;
    const delayFromMs = (other: Running): number =>
      other.finishedMs === undefined ? finishedMs : Math.max(other.startMs, requestOf(other).endMs ?? 0);
    for (let idleLooks = 0; !run.isReleased; ) {
      const equals = [...this.running].filter(isEqual);
      if (!equals.map(requestOf).some(awaitsSibling)) return false;
      const fromMs = Math.max(...equals.map(delayFromMs));
      const nowMs = this.clock.now();
      // An agent can fall idle because it has just sent a call, which is read before the second look.
      if (nowMs < fromMs + MAX_LONE_MS && idleLooks < 2) {
        const lookMs = Math.max(fromMs + MIN_LONE_MS, nowMs + LOOK_EVERY_MS);
        const isIdle = !(await this.changesBefore(lookMs)) && !this.maySendSibling(run);
        idleLooks = isIdle ? idleLooks + 1 : 0;
        continue;
      }
      for (const each of equals) {
        const wasDelayed = this.clock.now() - (each.finishedMs ?? Number.POSITIVE_INFINITY) > 1;
        if (wasDelayed) this.delaysLeft.set(requestOf(each), left(requestOf(each)) - 1);
        each.isReleased = true;
      }
      this.changes.emit("change");
    }
    return true;
  }

  /** Without the agent's process, this is a guess. So it is made only among reads, where a sound loop is not waiting. */
  private maySendSibling(run: Running): boolean {
    const { scenario, isAgentBusy } = this.options;
    const { call, recorded } = run.asked;
    const isBusy = isAgentBusy?.();
    if (isBusy !== undefined) return isBusy;
    const next = recorded.traced.calls.find(({ startMs }) => startMs === null);
    const couldOverlap = call.effect === "read" && next?.effect === "read" && scenario.max_concurrency !== 1;
    if (!couldOverlap || !isMachineBusy()) return false;
    run.clients ??= run.port ? clientsOf(run.port) : [];
    return !run.clients.length || run.clients.some((pid) => isProcessBusy(pid) !== false);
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
