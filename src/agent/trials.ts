import { getOrAdd } from "../base/lists.js";
import type { Budget, TrialBudget } from "../budget/budget.js";
import { type RunContext, type RunTrial, Streaks } from "../loop/trials.js";
import { ONE_AT_A_TIME, type Pacing } from "../mock/pacing.js";
import type { Setup } from "../scenario/setup.js";
import type { Traces } from "../trace/run.js";
import { type ArmKind, REFERENCE } from "../trace/strategies.js";
import { hasFaults, type Trace } from "../trace/trace.js";
import type { AgentOptions } from "./run-agent.js";
import { AgentRunner } from "./runner.js";
import { ToolSources } from "./tool-sources.js";

/** Decides which serial runs a set-up's trials need, to time the agent's own tools. */
export interface SerialRunPlanner {
  complete(
    ordinary: Trace,
    run: (pacing: Pacing) => Promise<Trace>,
    needs: { needsWholeRun: boolean; canTime: boolean },
  ): Promise<Traces>;
}

export interface AgentTrialOptions extends AgentOptions {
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
  const hasWorked = new Set<Setup>();

  const runTrial = async (setup: Setup, trial: number, armKinds: ArmKind[], trialBudget?: TrialBudget) => {
    const runner = getOrAdd(runners, setup, () => newRunner(setup));
    const runPaced = async (pacing: Pacing): Promise<Trace> => (await runner.run(trial, trialBudget, pacing)).trace;
    if (!armKinds.includes("agent")) return { [REFERENCE]: await runPaced(ONE_AT_A_TIME) };
    const { trace: agent, wouldFailAgain } = await runner.run(trial, trialBudget);
    if (!agent.failure) hasWorked.add(setup);
    // A failure that comes from a fault in the loop is a result, and the gate needs several such trials.
    const failure = hasFaults(agent) ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected" || failure?.kind === "unavailable";
    // A gate counts crashes as bad trials, and stops by itself when it has seen enough of them.
    const isStreakTooLong = streaks.note(setup, isBroken && !(context.header.gate && failure.kind === "agent"));
    if (isBroken && (isStreakTooLong || failure.kind === "rejected" || (wouldFailAgain && !hasWorked.has(setup))))
      context.halt(setup, failure.message);
    const canTime = context.header.runners.includes(REFERENCE) && !agent.failure && !hasFaults(agent);
    const needsWholeRun = armKinds.includes(REFERENCE) && !isBroken && !wouldFailAgain;
    const runs = getOrAdd(serialRuns, setup, () => options.serialRunsFor(setup));
    return runs.complete(agent, runPaced, { needsWholeRun, canTime });
  };

  if (!budget) return runTrial;
  return (setup, trial, armKinds) => budget.forTrial((trialBudget) => runTrial(setup, trial, armKinds, trialBudget));
}
