import type { Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Effect } from "../scenario/schema.js";
import type { Outcome } from "../trace/trace.js";

/** One call, ready to run. */
export interface RunnableCall {
  name: string;
  effect: Effect;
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

/**
 * Runs the calls of one response. They start in call order, and reads overlap up to the limit. A write waits for the
 * response to end and for all earlier calls. All later calls wait for the write, and are skipped if it fails.
 */
export class Batch {
  private readonly runnables: RunnableCall[] = [];
  private readonly done: TimedToolOutput[] = [];
  private next = 0;
  private running = 0;
  private isWriting = false;
  private skipReason: string | undefined;
  private onDrained: ((done: TimedToolOutput[]) => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limit: number,
  ) {}

  add(runnable: RunnableCall): void {
    this.runnables.push(runnable);
    this.startReadyCalls();
  }

  /** Call this when the response has ended. It returns one result for each call, in order. */
  finish(): Promise<TimedToolOutput[]> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      this.startReadyCalls();
    });
  }

  /** Skips every call that has not started yet. */
  cancel(reason: string): void {
    this.skipReason = reason;
  }

  private startReadyCalls(): void {
    for (let runnable = this.runnables[this.next]; runnable; runnable = this.runnables[++this.next]) {
      if (this.skipReason) {
        const content = `${NOT_EXECUTED}: ${this.skipReason}.`;
        this.done[this.next] = { outcome: "skipped", content, startMs: null, endMs: null };
        continue;
      }
      if (this.isWriting || this.running >= this.limit) return;
      if (runnable.effect === "write" && (this.running > 0 || !this.onDrained)) return;
      void this.start(runnable, this.next);
    }
    if (this.running === 0) this.onDrained?.(this.done);
  }

  private async start(runnable: RunnableCall, index: number): Promise<void> {
    this.running++;
    this.isWriting = runnable.effect === "write";
    const startMs = this.clock.now();
    const { outcome, content } = await runCall(runnable, this.clock);
    this.done[index] = { outcome, content, startMs, endMs: this.clock.now() };
    if (this.isWriting && outcome !== "ok") this.skipReason = `the earlier call to ${runnable.name} failed`;
    this.isWriting = false;
    this.running--;
    this.startReadyCalls();
  }
}

export function invalidCall(name: string, effect: Effect, content: string): RunnableCall {
  return { name, effect, run: () => ({ outcome: "invalid", content }) };
}

export function unknownTool(name: string, known: Iterable<string>): RunnableCall {
  return invalidCall(name, "read", `There is no tool named "${name}". The tools are: ${[...known].join(", ")}.`);
}
