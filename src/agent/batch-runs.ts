import { lengthOf } from "../analysis/overlap.js";
import { logSpread, nextValueBetween } from "../analysis/statistics.js";
import { roundMs } from "../base/clock.js";
import type { ToolCall } from "../trace/trace.js";

/** The chance that sound tools get a finding in a gate, and the number of trials that such a gate has. */
const FALSE_FINDING_RATE = 0.01;
const TRIALS_IN_GATE = 7;
/** To learn how much its time varies, a call is timed up to this many times: by the first trial, and by all. */
export const RUNS_TO_DECIDE = { first: 4, most: 10 };
export const MAX_SAMPLES = 50;

/** What the times that a batch's calls took alone, in several runs, say about the time of the batch. */
export class BatchRuns {
  /** For each run, the time of each call. */
  private readonly runs: number[][];
  private readonly tail: number;
  /** The totals of a few runs can agree by luck, even though each call's time varies. */
  private readonly spread: ReturnType<typeof logSpread>;

  /** `timesOf` has the agent's own calls. `batches` is how many such batches the trial has. */
  constructor(batch: ToolCall[], timesOf: ReadonlyMap<ToolCall, number[]>, batches: number) {
    const own = batch.map((call) => timesOf.get(call)).filter((times) => times !== undefined);
    const count = own.reduce((least, times) => Math.min(least, times.length), MAX_SAMPLES);
    this.runs = Array.from({ length: count }, (_, run) =>
      batch.map((call) => timesOf.get(call)?.[run] ?? lengthOf(call).ms),
    );
    // A batch is judged again after each run. The judgements after 2 and 3 runs seldom decide, so they get little of the rate.
    this.tail = ((count < RUNS_TO_DECIDE.first ? 0.1 : 0.8) * FALSE_FINDING_RATE) / TRIALS_IN_GATE / batches;
    this.spread = logSpread(own);
  }

  /** A bound on what `msOf` would give for one more run. */
  bound(end: "low" | "high", msOf: (times: number[]) => number): number | undefined {
    const ms = nextValueBetween(this.runs.map(msOf), this.tail, this.spread)[end];
    return ms === null ? undefined : roundMs(ms);
  }

  /** Whether it holds for over three quarters of the runs, which a few slow runs cannot change. */
  mostlySay(holds: (times: number[]) => boolean): boolean {
    const { runs } = this;
    return runs.length >= RUNS_TO_DECIDE.first && runs.filter(holds).length > 0.75 * runs.length;
  }
}
