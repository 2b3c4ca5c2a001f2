import type { TrialBudget } from "../budget/budget.js";
import type { RunContext } from "../loop/trials.js";
import type { Pacing } from "../mock/pacing.js";
import { type Setup, usesRealTools } from "../scenario/setup.js";
import { hasFaults, type Trace } from "../trace/trace.js";
import { signOfRateLimit, signOfTimeout, slowestTrial } from "./control.js";
import { longMockResponseMs, longToolsMs } from "./limits.js";
import { type AgentOptions, type AgentRun, runAgent } from "./run-agent.js";
import type { ToolSources } from "./tool-sources.js";

/** Waits that add up to less than this are not worth skipping. */
const MIN_WAITING_MS = 1500;

const OWN_TOOLS =
  "the agent runs tools of its own, so a trial cannot be repeated as a check. To skip its waits for the model unchecked, add --clock virtual";

/** Makes the runs of one set-up: first the control run, and then runs that skip their waits, for as long as that is safe. */
export class AgentRunner {
  private control: Promise<AgentRun & { trial: number }> | undefined;
  private whyRealTime: string | undefined;

  /** `firstTrials` are those that are sure to run if all goes well. */
  constructor(
    private readonly context: RunContext,
    private readonly options: AgentOptions,
    private readonly setup: Setup,
    private readonly sources: ToolSources,
    private readonly firstTrials: number[],
  ) {}

  /** With a `pacing`, it is a serial run. */
  async run(trial: number, budget: TrialBudget | undefined, pacing?: Pacing): Promise<AgentRun> {
    const { context, options, setup, sources } = this;
    const start = (skips: boolean, number = trial): Promise<AgentRun> =>
      runAgent(context, options, { setup, trial: number, sources, budget, pacing, skips });
    if (context.header.skipping === "unguarded") return start(true);
    if (!pacing && this.isWorthSkipping()) this.control ??= this.runControl(trial, (number) => start(false, number));
    const control = await this.control;
    if (!pacing && control?.trial === trial) return control;
    if (control && !this.whyRealTime) {
      const quick = await start(true);
      if (!pacing) this.noteSigns(trial, quick.trace);
      // A fault in the messages is real whatever the clock did, and a run that may have written is never repeated.
      const sign = !hasFaults(quick.trace) && !sources.hasOwnTools && signOfRateLimit(quick.trace, control.trace);
      if (!sign) return quick;
      this.whyRealTime = `in trial ${trial} the agent ${sign}`;
    }
    const run = await start(false);
    const { whyRealTime } = this;
    return whyRealTime && !pacing ? { ...run, trace: { ...run.trace, whyRealTime } } : run;
  }

  private isWorthSkipping(): boolean {
    const { scenario } = this.setup;
    if (!this.context.header.skipping || this.options.server || scenario.recorded || usesRealTools(this.setup))
      return false;
    return longMockResponseMs(scenario) + longToolsMs(scenario) / 2 >= MIN_WAITING_MS;
  }

  private async runControl(
    first: number,
    start: (trial: number) => Promise<AgentRun>,
  ): Promise<AgentRun & { trial: number }> {
    const trial = slowestTrial(this.setup.scenario, this.context.header.seed, this.firstTrials) ?? first;
    const run = await start(trial);
    this.noteSigns(trial, run.trace);
    return { ...run, trial };
  }

  private noteSigns(trial: number, trace: Trace): void {
    const sign = !hasFaults(trace) && signOfTimeout(trace);
    if (this.sources.hasOwnTools) this.whyRealTime ??= OWN_TOOLS;
    else if (sign) this.whyRealTime ??= `in trial ${trial} the agent ${sign}`;
  }
}
