import { type Clock, RealClock, VirtualClock } from "../../base/clock.js";
import { type Setup, usesRealTools } from "../../scenario/setup.js";
import type { Traces } from "../../trace/run.js";
import type { ArmKind, StrategyName } from "../../trace/strategies.js";
import type { Trace } from "../../trace/trace.js";
import type { RunContext } from "../trials.js";
import { type Model, runLoop } from "./loop.js";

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
