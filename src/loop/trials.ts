import type { PriceList } from "../api/prices.js";
import { type Clock, RealClock, VirtualClock } from "../base/clock.js";
import type { Secrets } from "../base/secrets.js";
import type { Stalls } from "../budget/stalls.js";
import { type Setup, usesRealTools } from "../scenario/matrix.js";
import type { RunHeader, TrialRecord } from "../trace/run.js";
import type { ArmKind, StrategyName } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { type Model, runLoop } from "./loop.js";

export interface RunContext {
  header: RunHeader;
  prices: PriceList;
  secrets: Secrets;
  signal: AbortSignal;
  stalls: Stalls;
  /** Shows text to the user once. It reaches no file and no JSON, so it may hold what a program printed. */
  notify(text: string): void;
  /** Says that no further trial of a set-up could succeed, and why; with `runners`, that only those cannot. */
  halt(setup: Setup, reason: string, runners?: ArmKind[]): void;
}

/** Runs one trial of a set-up under each of the runners. `null`: there is no such trial to be had. */
export type RunTrial = (setup: Setup, trial: number, runners: ArmKind[]) => Promise<TrialRecord["traces"] | null>;

/** Runs the loop once, on a clock of its own. */
export async function converse(
  { header, signal }: Pick<RunContext, "header" | "signal">,
  { scenario }: Setup,
  trial: number,
  strategy: StrategyName,
  modelOn: (clock: Clock) => Model | Promise<Model>,
): Promise<Trace> {
  const clock = header.clock === "real" ? new RealClock(signal) : new VirtualClock();
  return runLoop({ scenario, strategy, model: await modelOn(clock), clock, seed: header.seed, trial, signal });
}

/** Conversations that only wait start this far apart, so that their bursts of work do not fall together. */
const STAGGER_MS = 37;

/** On the real clock, strategies wait side by side, unless real tools would compete. */
export async function eachStrategy(
  { header }: Pick<RunContext, "header">,
  setup: Setup,
  runners: ArmKind[],
  run: (strategy: StrategyName) => Promise<Trace>,
): Promise<TrialRecord["traces"]> {
  const strategies = runners as StrategyName[];
  const traces: TrialRecord["traces"] = {};
  if (header.clock === "virtual" || usesRealTools(setup)) {
    for (const strategy of strategies) traces[strategy] = await run(strategy);
    return traces;
  }
  const started = strategies.map(async (strategy) => {
    nextStartMs = Math.max(nextStartMs + STAGGER_MS, starts.now());
    await starts.sleepUntil(nextStartMs);
    return [strategy, await run(strategy)] as const;
  });
  return Object.fromEntries(await Promise.all(started));
}

// Shared by every run in the process, as its one thread is.
const starts = new RealClock();
let nextStartMs = 0;

/** Counts the failures in a row of each set-up, to give up on one that cannot work. */
export class Streaks {
  private static readonly MAX_LENGTH = 3;
  private readonly lengths = new Map<Setup, number>();

  /** Whether this failure makes the streak too long. */
  note(setup: Setup, didFail: boolean): boolean {
    const length = didFail ? (this.lengths.get(setup) ?? 0) + 1 : 0;
    this.lengths.set(setup, length);
    return length >= Streaks.MAX_LENGTH;
  }
}
