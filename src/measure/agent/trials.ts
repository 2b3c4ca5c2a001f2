import { getOrAdd } from "../../base/lists.js";
import type { Budget, TrialBudget } from "../../budget/budget.js";
import { type Setup, usesRealTools } from "../../scenario/setup.js";
import type { Traces } from "../../trace/run.js";
import { type ArmKind, REFERENCE } from "../../trace/strategies.js";
import { hasFaults, isTimed, type Trace } from "../../trace/trace.js";
import { type RunContext, type RunTrial, Streaks } from "../trials.js";
import { signOfRateLimit, signOfTimeout, slowestTrial } from "./control.js";
import { longMockResponseMs, longToolsMs } from "./limits.js";
import { ResultCheck, type RunAgain } from "./result-check.js";
import { type AgentOptions, type AgentRun, type RunSettings, runAgent } from "./run-agent.js";
import { ToolSources } from "./tool-sources.js";

/** Waits that add up to less than this are not worth skipping. */
const MIN_WAITING_MS = 1500;

/** Makes the runs of one set-up: first the control run, and then runs that skip their waits, for as long as that is safe. */
class AgentRunner {
  private control: Promise<AgentRun & { trial?: number }> | undefined;
  private whyRealTime: string | undefined;

  /** `firstTrials` are those that are sure to run if all goes well. */
  constructor(
    private readonly context: RunContext,
    private readonly options: AgentOptions,
    private readonly setup: Setup,
    private readonly sources: ToolSources,
    private readonly firstTrials: number[],
  ) {}

  async run(trial: number, budget: TrialBudget | undefined, isAlone = false): Promise<AgentRun> {
    const { context, options, setup, sources } = this;
    const start = (skips: boolean, number = trial): Promise<AgentRun> =>
      runAgent(context, options, { setup, trial: number, sources, budget, isAlone, skips });
    if (context.header.skipping === "unguarded") return start(true);
    if (!isAlone && this.isWorthSkipping()) this.control ??= this.runControl(trial, (number) => start(false, number));
    const control = await this.control;
    if (!isAlone && control?.trial === trial) {
      // A trial that is run again needs a run of its own.
      control.trial = undefined;
      return control;
    }
    if (control && !this.whyRealTime) {
      const quick = await start(true);
      if (!isAlone) this.noteSigns(trial, quick.trace);
      // A fault in the messages is real whatever the clock did.
      const sign = !hasFaults(quick.trace) && signOfRateLimit(quick.trace, control.trace);
      if (!sign) return { ...quick, trace: { ...quick.trace, hasControlRun: true } };
      this.whyRealTime = `in trial ${trial} the agent ${sign}`;
    }
    const run = await start(false);
    const { whyRealTime } = this;
    return whyRealTime && !isAlone ? { ...run, trace: { ...run.trace, whyRealTime } } : run;
  }

  /** A run that is made only for its results, and so needs no real waits. */
  runForResults(
    trial: number,
    { isAlone, holdsAll }: Pick<RunSettings, "isAlone" | "holdsAll"> = {},
  ): Promise<AgentRun> {
    const { context, options, setup, sources } = this;
    const skips = Boolean(context.header.skipping);
    return runAgent(context, options, { setup, trial, sources, isAlone, holdsAll, skips });
  }

  private isWorthSkipping(): boolean {
    const { scenario } = this.setup;
    if (!this.context.header.skipping || usesRealTools(this.setup)) return false;
    return scenario.recorded || longMockResponseMs(scenario) + longToolsMs(scenario) / 2 >= MIN_WAITING_MS;
  }

  private async runControl(
    first: number,
    start: (trial: number) => Promise<AgentRun>,
  ): Promise<AgentRun & { trial?: number }> {
    const trial = slowestTrial(this.setup.scenario, this.context.header.seed, this.firstTrials) ?? first;
    const run = await start(trial);
    this.noteSigns(trial, run.trace);
    // An app's own tools take no time from the draws of a trial, and its gate may end before that trial.
    return { ...run, trial: this.sources.served.size ? trial : first };
  }

  private noteSigns(trial: number, trace: Trace): void {
    const sign = !hasFaults(trace) && signOfTimeout(trace);
    if (sign) this.whyRealTime ??= `in trial ${trial} the agent ${sign}`;
  }
}

/** Decides which serial runs a set-up's trials need, to time the agent's own tools. */
export interface SerialRunPlanner {
  complete(
    ordinary: Trace,
    run: (kind: "alone" | "together") => Promise<Trace>,
    needs: { needsRow: boolean; canTime: boolean },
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
    /** The first alone run of a trial serves both for its results and for its times. */
    let aloneRun: AgentRun | undefined;
    const runForTimes = async (kind: "alone" | "together"): Promise<Trace> => {
      const run = (kind === "alone" && aloneRun) || (await runner.run(trial, trialBudget, kind === "alone"));
      aloneRun = undefined;
      return run.trace;
    };
    if (!armKinds.includes("agent")) return { [REFERENCE]: await runForTimes("alone") };
    const { trace, results, wouldFailAgain } = await runner.run(trial, trialBudget);
    const canRunAlone = context.header.runners.includes(REFERENCE);
    const check = getOrAdd(resultChecks, setup, () => newResultCheck(setup));
    const runAgain: RunAgain = async (kind) => {
      if (kind === "together") return (await runner.runForResults(trial)).results;
      // A difference that the holds make, as in a time that a result quotes, must show in an alone run too.
      if (aloneRun || check.hasAloneRun)
        return (await runner.runForResults(trial, { isAlone: true, holdsAll: true })).results;
      const needsTimes =
        armKinds.includes(REFERENCE) || trace.requests.some(({ calls }) => calls.length > 1 && !calls.every(isTimed));
      aloneRun = await (needsTimes
        ? runner.run(trial, trialBudget, true)
        : runner.runForResults(trial, { isAlone: true }));
      return aloneRun.results;
    };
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
    const needsRow = armKinds.includes(REFERENCE) && !isBroken && !wouldFailAgain;
    const runs = getOrAdd(serialRuns, setup, () => options.serialRunsFor(setup));
    return runs.complete(agent, runForTimes, { needsRow, canTime });
  };

  if (!budget) return runTrial;
  return (setup, trial, armKinds) => budget.forTrial((trialBudget) => runTrial(setup, trial, armKinds, trialBudget));
}
