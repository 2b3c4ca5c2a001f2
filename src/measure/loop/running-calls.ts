import type { ToolResult } from "../../api/wire.js";
import type { Clock } from "../../base/clock.js";
import type { AnyJson } from "../../base/json.js";
import { toolEndEvent } from "../../mock/traced-call.js";
import type { Progress } from "../../scenario/progress.js";
import { Batch, type RunnableCall, type TimedToolOutput } from "../../schedule/batch.js";
import type { TraceBuilder } from "../../trace/builder.js";
import type { ToolCall } from "../../trace/trace.js";

export const WAIT_TOOL = "wait";

/** The calls of one conversation whose results the model has not had. They share a batch, so writes keep their order. */
export class RunningCalls {
  private batch: Batch | undefined;
  private readonly unsent = new Map<ToolCall, TimedToolOutput | undefined>();
  private calls: ToolCall[] = [];
  private onResult: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limit: number,
    private readonly trace: TraceBuilder,
    private readonly progress: Progress,
  ) {}

  get size(): number {
    return this.unsent.size;
  }

  add(call: ToolCall, runnable: RunnableCall): void {
    this.calls.push(call);
    this.unsent.set(call, undefined);
    this.open().add(runnable);
  }

  cancel(reason: string): void {
    this.open().cancel(reason);
  }

  /** Waits for every call. */
  async all(): Promise<ToolResult[]> {
    await this.batch?.finish();
    return this.take([...this.unsent.keys()]);
  }

  /** Waits for one result, or for the timeout of a call to the wait tool. `latest` has the calls of the last response. */
  async first(latest: readonly ToolCall[]): Promise<ToolResult[]> {
    this.batch?.release();
    const waitSeconds = (latest.find((call) => !this.unsent.has(call))?.input as AnyJson)?.timeout_seconds;
    if (this.size && ![...this.unsent.values()].some(Boolean)) {
      const timer = new AbortController();
      await new Promise<void>((resolve) => {
        this.onResult = resolve;
        if (waitSeconds >= 0) this.clock.sleepUntil(this.clock.now() + 1000 * waitSeconds, timer.signal).then(resolve);
      });
      timer.abort();
      // Other calls may end at this very moment.
      await this.clock.sleepUntil(this.clock.now());
    }
    const late = [...this.unsent].flatMap(([call, output]) => (output && !latest.includes(call) ? call : []));
    return this.take([...latest, ...late]);
  }

  private open(): Batch {
    this.batch ??= new Batch(this.clock, this.limit, (index, output) => {
      this.unsent.set(this.calls[index] as ToolCall, output);
      this.onResult?.();
    });
    return this.batch;
  }

  private take(calls: ToolCall[]): ToolResult[] {
    const results = calls.map((call): ToolResult => {
      const [{ id }, output] = [call, this.unsent.get(call)];
      if (!this.unsent.has(call)) return { id, content: "The wait is over.", isError: false };
      this.trace.tool(call, output ? toolEndEvent(output) : { isBackground: true });
      if (!output) return { id, content: "It is still running.", isError: false, isRunning: true };
      this.unsent.delete(call);
      const expected = this.progress.key.byId.get(call.expected ?? "");
      if (expected) this.progress.settle(expected, output.outcome === "ok");
      return { id, content: output.content, isError: output.outcome !== "ok" };
    });
    this.batch?.forgetFailures();
    if (!this.size) [this.batch, this.calls] = [undefined, []];
    return results;
  }
}
