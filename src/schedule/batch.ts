import type { Clock } from "../base/clock.js";
import { InputError, messageOf } from "../base/errors.js";
import type { Effect } from "../scenario/schema.js";
import type { Outcome } from "../trace/trace.js";
import { type Access, conflicts, Schedule } from "./schedule.js";

/** One call, ready to run. */
export interface RunnableCall {
  name: string;
  effect: Effect;
  /** What it touches. Calls on different resources may overlap, even if they write. */
  resource?: string;
  lock?: string;
  timeoutMs?: number;
  /** If it throws, the call has failed. */
  run(signal?: AbortSignal): Promise<ToolOutput> | ToolOutput;
}

export interface ToolOutput {
  outcome: Outcome;
  content: string;
}

export interface TimedToolOutput extends ToolOutput {
  startMs: number | null;
  endMs: number | null;
}

export const TIMED_OUT = "Timed out after";
export const NOT_EXECUTED = "Not executed";

export async function runCall(runnable: RunnableCall, clock: Clock): Promise<ToolOutput> {
  const startMs = clock.now();
  const attempt = async (signal?: AbortSignal): Promise<ToolOutput> => {
    try {
      return await runnable.run(signal);
    } catch (error) {
      return { outcome: "error", content: messageOf(error) || `${runnable.name} failed.` };
    }
  };
  if (runnable.timeoutMs === undefined) return attempt();
  const [work, timer] = [new AbortController(), new AbortController()];
  const timeout: ToolOutput = { outcome: "timeout", content: `${TIMED_OUT} ${runnable.timeoutMs} ms.` };
  const output = await Promise.race([
    attempt(work.signal),
    clock.sleepUntil(startMs + runnable.timeoutMs, timer.signal).then(() => timeout),
  ]);
  (output === timeout ? work : timer).abort(timeout.content);
  return output;
}

export function checkedLimit(maxConcurrency = Number.POSITIVE_INFINITY): number {
  if (!(maxConcurrency >= 1)) throw new InputError(`maxConcurrency is ${maxConcurrency}. Give 1 or more.`);
  return Math.floor(maxConcurrency);
}

interface Queued extends Access {
  runnable: RunnableCall;
  index: number;
}

/**
 * Runs the calls of one response. Reads overlap up to the limit. A write waits for the response to end and for the
 * earlier calls that it conflicts with. The later ones wait for the write, and are skipped if it fails.
 */
export class Batch {
  private readonly schedule: Schedule<Queued>;
  private readonly done: TimedToolOutput[] = [];
  /** The writes that failed or were skipped, each with the reason to give for the calls that it stops. */
  private readonly undone: { write: Access; reason: string; stopsUpTo: number }[] = [];
  private added = 0;
  private cancelReason: string | undefined;
  private onDrained: ((done: TimedToolOutput[]) => void) | undefined;

  constructor(
    private readonly clock: Clock,
    limit: number,
    private readonly onEnd?: (index: number, output: TimedToolOutput) => void,
  ) {
    this.schedule = new Schedule(limit);
    this.schedule.holdsWrites = true;
  }

  add(runnable: RunnableCall): void {
    const { effect, resource, lock } = runnable;
    this.schedule.add({ effect, resource, lock, runnable, index: this.added++ });
    this.startReadyCalls();
  }

  /** Call this when the response has ended. It returns one result for each call, in order. */
  finish(): Promise<TimedToolOutput[]> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      this.release();
    });
  }

  /** Lets writes start, although more calls may come. */
  release(): void {
    this.schedule.holdsWrites = false;
    this.startReadyCalls();
  }

  /** The model has been told of the failures so far, so they do not stop the calls that it asks for next. */
  forgetFailures(): void {
    for (const failure of this.undone) failure.stopsUpTo = Math.min(failure.stopsUpTo, this.added);
  }

  /** Skips every call that has not started yet. */
  cancel(reason: string): void {
    this.cancelReason = reason;
  }

  private startReadyCalls(): void {
    const { schedule } = this;
    for (let call = schedule.start(); call; call = schedule.start()) {
      const cause = this.undone.find(({ write, stopsUpTo }) => call.index < stopsUpTo && conflicts(write, call));
      const reason = this.cancelReason ?? cause?.reason;
      if (reason === undefined) {
        void this.run(call);
        continue;
      }
      const content = `${NOT_EXECUTED}: ${reason}.`;
      this.end(call, { outcome: "skipped", content, startMs: null, endMs: null }, reason);
    }
    if (schedule.isIdle) this.onDrained?.(this.done);
  }

  private async run(call: Queued): Promise<void> {
    const startMs = this.clock.now();
    const { outcome, content } = await runCall(call.runnable, this.clock);
    const reason = outcome === "ok" ? undefined : `the earlier call to ${call.runnable.name} failed`;
    this.end(call, { outcome, content, startMs, endMs: this.clock.now() }, reason);
    this.startReadyCalls();
  }

  private end(call: Queued, output: TimedToolOutput, whyUndone: string | undefined): void {
    this.done[call.index] = output;
    if (whyUndone !== undefined && call.effect === "write")
      this.undone.push({ write: call, reason: whyUndone, stopsUpTo: Number.POSITIVE_INFINITY });
    this.schedule.end(call);
    this.onEnd?.(call.index, output);
  }
}

export function invalidCall(name: string, effect: Effect, content: string): RunnableCall {
  return { name, effect, run: () => ({ outcome: "invalid", content }) };
}

export function unknownTool(name: string, known: Iterable<string>): RunnableCall {
  return invalidCall(name, "read", `There is no tool named "${name}". The tools are: ${[...known].join(", ")}.`);
}
