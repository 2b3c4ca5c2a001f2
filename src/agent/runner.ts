import { monitorEventLoopDelay } from "node:perf_hooks";
import { getOrAdd } from "../base/lists.js";
import type { RunContext } from "../loop/trials.js";
import { ONE_AT_A_TIME, type Pacing } from "../mock/pacing.js";
import { type Setup, usesRealTools } from "../scenario/setup.js";
import { REFERENCE } from "../trace/strategies.js";
import { longMockResponseMs, longToolsMs } from "./limits.js";
import type { StartRun } from "./quick-runs.js";
import { QuickTrials } from "./quick-trials.js";
import { type AgentOptions, type AgentRun, runAgent } from "./run-agent.js";
import { AgentHabits } from "./skipping.js";

/** Runs that only wait can be this many at once. Each is a process, with its memory. */
const MAX_AT_ONCE = 8;
/** The checks start the agent several more times, which takes longer than waits that add up to less than this. */
const MIN_WAITING_MS = 1500;
const STALL_SAMPLE_MS = 10;

/** Notes in the trace how busy the machine was, so that the agent is not blamed for delays that it could not help. */
const runWatchingStalls: typeof runAgent = async (context, options, ...rest) => {
  if (options.clock) return runAgent(context, options, ...rest);
  const delays = monitorEventLoopDelay({ resolution: STALL_SAMPLE_MS });
  delays.enable();
  const result = await runAgent(context, options, ...rest).finally(() => delays.disable());
  const stallMs = Math.max(0, Math.round(delays.max / 1e6 - STALL_SAMPLE_MS));
  return { ...result, trace: { ...result.trace, stallMs } };
};

export interface RunnerOptions extends Omit<AgentOptions, "budget" | "skipping"> {
  /** Whether a trial is still to be run. */
  isDue(setup: Setup, trial: number): boolean;
  /** The user's limit on runs at once. */
  maxAtOnce?: number;
}

/** Gives the runs of an agent. It takes them from the set-up's quick trials where it can, and else makes them. */
export class AgentRunner {
  private readonly quick = new Map<Setup, QuickTrials>();
  private readonly habits = new Map<Setup, AgentHabits>();
  /** What a quick run has to tell the user waits until it is known that the run counts. */
  private readonly notices = new WeakMap<AgentRun, string[]>();

  constructor(
    private readonly context: RunContext,
    private readonly options: RunnerOptions,
  ) {}

  /** With a `pacing`, it is a serial run. */
  async run(setup: Setup, trial: number, budget: AgentOptions["budget"], pacing?: Pacing): Promise<AgentRun> {
    const { context } = this;
    const quick = this.quickFor(setup);
    const taken =
      (pacing ?? ONE_AT_A_TIME) === ONE_AT_A_TIME && (await quick?.take(trial, pacing ? REFERENCE : "agent"));
    for (const text of (taken && this.notices.get(taken)) || []) context.notify(text);
    // Without checks, no run is repeated. So an agent may then have its own tools, or be a server.
    const canSkip = context.header.skipping === "unguarded" && (!quick || quick.hasOwnTools);
    const skipping = canSkip
      ? { habits: getOrAdd(this.habits, setup, () => new AgentHabits()), isTentative: false }
      : undefined;
    const run =
      taken || (await runWatchingStalls(context, { ...this.options, budget, skipping }, setup, trial, pacing));
    const whyRealTime = !pacing && !canSkip && quick?.whyRealTime;
    return whyRealTime ? { ...run, trace: { ...run.trace, whyRealTime } } : run;
  }

  private quickFor(setup: Setup): QuickTrials | undefined {
    const { context, options } = this;
    const { scenario } = setup;
    if (!context.header.skipping || options.server || scenario.recorded || usesRealTools(setup)) return undefined;
    if (longMockResponseMs(scenario) + longToolsMs(scenario) / 2 < MIN_WAITING_MS) return undefined;
    const start: StartRun = async (trial, kind, skipping, giveUp) => {
      const notices: string[] = [];
      const own = { ...context, notify: (text: string) => void notices.push(text) };
      const pacing = kind === REFERENCE ? ONE_AT_A_TIME : undefined;
      const run = await runWatchingStalls(own, { ...options, skipping, giveUp }, setup, trial, pacing);
      this.notices.set(run, notices);
      return run;
    };
    const { maxAtOnce = MAX_AT_ONCE } = options;
    const isDue = (trial: number): boolean => options.isDue(setup, trial);
    return getOrAdd(this.quick, setup, () => new QuickTrials(context.header, setup, { isDue, maxAtOnce, start }));
  }
}
