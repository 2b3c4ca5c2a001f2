import type { PriceList } from "../api/prices.js";
import { type Clock, RealClock, VirtualClock } from "../base/clock.js";
import type { Secrets } from "../base/secrets.js";
import type { Stalls } from "../budget/stalls.js";
import { type Setup, usesRealTools } from "../scenario/setup.js";
import type { RunHeader, Traces } from "../trace/run.js";
import type { ArmKind, StrategyName } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { type Model, runLoop } from "./loop.js";

export interface RunContext {
  header: RunHeader;
  prices: PriceList;
  secrets: Secrets;
  signal: AbortSignal;
  stalls: Stalls;
  /** Shows text to the user once. The text is never saved, so it may include a program's output. */
  notify(text: string): void;
  /** Reports why no further trial of a set-up can succeed. With `armKinds`, this applies only to those arms. */
  halt(setup: Setup, reason: string, armKinds?: ArmKind[]): void;
}

/** Runs one trial of a set-up for each arm kind. It returns `null` if a recording lacks that trial. */
export type RunTrial = (setup: Setup, trial: number, armKinds: ArmKind[]) => Promise<Traces | null>;

/** Runs the loop once, on a clock of its own. */
export async function converse(
  { header, signal }: Pick<RunContext, "header" | "signal">,
  { scenario }: Setup,
  trial: number,
  strategy: StrategyName,
  modelOn: ModelFactory,
): Promise<Trace> {
  const clock = header.clock === "real" ? new RealClock(signal) : new VirtualClock();
  const model = await modelOn(clock, strategy);
  return runLoop({ scenario, strategy, model, clock, seed: header.seed, trial, signal });
}

type ModelFactory = (clock: Clock, strategy: StrategyName) => Model | Promise<Model>;

/** Concurrent conversations start this far apart, so that they do not need the processor at the same moments. */
const STAGGER_MS = 37;
// All runs in the process share one thread, so they share this schedule too.
const staggerClock = new RealClock();
let nextStartMs = 0;

/** Runs the loop once for each strategy. On the real clock they run concurrently, unless real tools would compete. */
export async function converseEach(
  context: Pick<RunContext, "header" | "signal">,
  setup: Setup,
  trial: number,
  armKinds: ArmKind[],
  modelOn: ModelFactory,
): Promise<Traces> {
  const strategies = armKinds as StrategyName[];
  if (context.header.clock === "virtual" || usesRealTools(setup)) {
    const traces: Traces = {};
    for (const strategy of strategies) traces[strategy] = await converse(context, setup, trial, strategy, modelOn);
    return traces;
  }
  const started = strategies.map(async (strategy) => {
    nextStartMs = Math.max(nextStartMs + STAGGER_MS, staggerClock.now());
    await staggerClock.sleepUntil(nextStartMs);
    return [strategy, await converse(context, setup, trial, strategy, modelOn)] as const;
  });
  return Object.fromEntries(await Promise.all(started));
}

const MAX_FAILURES_IN_A_ROW = 3;

/** Counts each set-up's failures in a row, so that a run can give up on a set-up that cannot work. */
export class Streaks {
  private readonly lengths = new Map<Setup, number>();

  /** Records a result, and returns whether the set-up has now failed too often. */
  note(setup: Setup, didFail: boolean): boolean {
    const length = didFail ? (this.lengths.get(setup) ?? 0) + 1 : 0;
    this.lengths.set(setup, length);
    return length >= MAX_FAILURES_IN_A_ROW;
  }
}
