import { getOrAdd } from "../../base/lists.js";
import type { Budget, TrialBudget } from "../../budget/budget.js";
import { ONE_AT_A_TIME, type Pacing } from "../../mock/pacing.js";
import { type Setup, usesRealTools } from "../../scenario/setup.js";
import type { Traces } from "../../trace/run.js";
import { type ArmKind, REFERENCE } from "../../trace/strategies.js";
import { hasFaults, type Trace } from "../../trace/trace.js";
import { type RunContext, type RunTrial, Streaks } from "../trials.js";
import { signOfRateLimit, signOfTimeout, slowestTrial } from "./control.js";
import { longMockResponseMs, longToolsMs } from "./limits.js";
import { ResultCheck, type RunAgain } from "./result-check.js";
import { type AgentOptions, type AgentRun, runAgent } from "./run-agent.js";
import { ToolSources } from "./tool-sources.js";

/** Waits that add up to less than this are not worth skipping. */
const MIN_WAITING_MS = 1500;

const OWN_TOOLS =
  "the agent runs tools of its own, so a trial cannot be repeated as a check. To skip its waits for the model unchecked, add --clock virtual";

/** Makes the runs of one set-up: first the control run, and then runs that skip their waits, for as long as that is safe. */
class AgentRunner {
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

  /** A run that is made only for its results, and so needs no real waits. */
  runForResults(trial: number, pacing?: Pacing): Promise<AgentRun> {
    const { context, options, setup, sources } = this;
    return runAgent(context, options, { setup, trial, sources, pacing, skips: Boolean(context.header.skipping) });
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

/** Decides which serial runs a set-up's trials need, to time the agent's own tools. */
export interface SerialRunPlanner {
  complete(
    ordinary: Trace,
    run: (pacing: Pacing) => Promise<Trace>,
    needs: { needsWholeRun: boolean; canTime: boolean },
  ): Promise<Traces>;
}

export interface AgentTrialOptions extends AgentOptions {
  /** Whether findings may quote results. */
  keepsText?: boolean;
  /** The trials of a set-up that are sure to run if all goes well. */
  firstTrials(setup: Setup): number[];
  serialRunsFor(setup: Setup): SerialRunPlanner;
}

export function agentTrials(context: RunContext, options: AgentTrialOptions, budget?: Budget): RunTrial {
  const runners = new Map<Setup, AgentRunner>();
  const streaks = new Streaks();
  const serialRuns = new Map<Setup, SerialRunPlanner>();
  // A server is started once for all set-ups, and may list its tools only then.
  const serverSources = options.server && new ToolSources();
  const newRunner = (setup: Setup): AgentRunner =>
    new AgentRunner(context, options, setup, serverSources ?? new ToolSources(), options.firstTrials(setup));
  const resultChecks = new Map<Setup, ResultCheck>();
  const { notify, secrets } = context;
  const newResultCheck = ({ scenario }: Setup): ResultCheck =>
    new ResultCheck(scenario, { notify, redact: (text) => secrets.redact(text), keepsText: options.keepsText });
  const hasWorked = new Set<Setup>();

  const runTrial = async (setup: Setup, trial: number, armKinds: ArmKind[], trialBudget?: TrialBudget) => {
    const runner = getOrAdd(runners, setup, () => newRunner(setup));
    /** The first alone run of a trial also times the tools. */
    let aloneRun: AgentRun | undefined;
    const runPaced = async (pacing: Pacing): Promise<Trace> =>
      ((pacing === ONE_AT_A_TIME && aloneRun) || (await runner.run(trial, trialBudget, pacing))).trace;
    if (!armKinds.includes("agent")) return { [REFERENCE]: await runPaced(ONE_AT_A_TIME) };
    const { trace, results, wouldFailAgain } = await runner.run(trial, trialBudget);
    const canRunAlone = context.header.runners.includes(REFERENCE);
    const runAgain: RunAgain = async (kind) => {
      if (kind === "together") return (await runner.runForResults(trial)).results;
      if (aloneRun) return (await runner.runForResults(trial, ONE_AT_A_TIME)).results;
      aloneRun = await runner.run(trial, trialBudget, ONE_AT_A_TIME);
      return aloneRun.results;
    };
    const check = getOrAdd(resultChecks, setup, () => newResultCheck(setup));
    const agent = canRunAlone && !wouldFailAgain ? await check.check(trace, results, runAgain) : trace;
    if (check.usedUp) context.halt(setup, check.usedUp.reason);
    if (!agent.failure) hasWorked.add(setup);
    // A failure that comes from a fault in the loop is a result, and the gate needs several such trials.
    const failure = hasFaults(agent) && agent.failure?.stoppedFor !== "hang" ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected" || failure?.kind === "unavailable";
    // A gate counts crashes as bad trials, and stops by itself when it has seen enough of them.
    const isStreakTooLong = streaks.note(setup, isBroken && !(context.header.gate && failure.kind === "agent"));
    if (isBroken && (isStreakTooLong || failure.kind === "rejected" || (wouldFailAgain && !hasWorked.has(setup))))
      context.halt(setup, failure.message);
    const canTime = canRunAlone && !agent.failure && !hasFaults(agent) && !check.usedUp;
    const needsWholeRun = armKinds.includes(REFERENCE) && !isBroken && !wouldFailAgain;
    const runs = getOrAdd(serialRuns, setup, () => options.serialRunsFor(setup));
    return runs.complete(agent, runPaced, { needsWholeRun, canTime });
  };

  if (!budget) return runTrial;
  return (setup, trial, armKinds) => budget.forTrial((trialBudget) => runTrial(setup, trial, armKinds, trialBudget));
}
