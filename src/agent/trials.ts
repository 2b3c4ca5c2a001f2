import { getOrAdd } from "../base/lists.js";
import type { Budget, TrialBudget } from "../budget/budget.js";
import { type RunContext, type RunTrial, Streaks } from "../loop/trials.js";
import { ONE_AT_A_TIME, type Pacing } from "../mock/pacing.js";
import type { Setup } from "../scenario/setup.js";
import type { RunHeader } from "../trace/run.js";
import { type ArmKind, REFERENCE } from "../trace/strategies.js";
import { hasFaults, type Trace } from "../trace/trace.js";
import { ranOwnToolsInBatch } from "./own-tools.js";
import { AgentRunner, type RunnerOptions } from "./runner.js";
import { SerialRuns } from "./serial-runs.js";

/** An interval over trials would miss the error of solo times that all the trials share. */
function needsFreshTimes({ gate }: RunHeader, { scenario }: Setup): boolean {
  return Boolean(gate?.baselines || scenario.gate?.overlap || scenario.gate?.efficiency);
}

export function agentTrials(context: RunContext, options: RunnerOptions, budget?: Budget): RunTrial {
  const runner = new AgentRunner(context, options);
  const streaks = new Streaks();
  const serialRuns = new Map<Setup, SerialRuns>();
  const hasWorked = new Set<Setup>();

  const runTrial = async (setup: Setup, trial: number, armKinds: ArmKind[], trialBudget?: TrialBudget) => {
    const runPaced = async (pacing: Pacing): Promise<Trace> =>
      (await runner.run(setup, trial, trialBudget, pacing)).trace;
    if (!armKinds.includes("agent")) return { [REFERENCE]: await runPaced(ONE_AT_A_TIME) };
    const { trace: agent, wouldFailAgain } = await runner.run(setup, trial, trialBudget);
    if (!agent.failure) hasWorked.add(setup);
    // A failure that comes from a fault in the loop is a result, and the gate needs several such trials.
    const failure = hasFaults(agent) ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected" || failure?.kind === "unavailable";
    // A gate counts crashes as bad trials, and stops by itself when it has seen enough of them.
    const isStreakTooLong = streaks.note(setup, isBroken && !(context.header.gate && failure.kind === "agent"));
    if (isBroken && (isStreakTooLong || failure.kind === "rejected" || (wouldFailAgain && !hasWorked.has(setup))))
      context.halt(setup, failure.message);
    const canTime = context.header.runners.includes(REFERENCE) && !agent.failure && !hasFaults(agent);
    const needsWholeRun =
      (armKinds.includes(REFERENCE) && !isBroken && !wouldFailAgain) ||
      (canTime && needsFreshTimes(context.header, setup) && ranOwnToolsInBatch(agent));
    const runs = getOrAdd(serialRuns, setup, () => new SerialRuns(setup.scenario));
    return runs.complete(agent, runPaced, { needsWholeRun, canTime });
  };

  if (!budget) return runTrial;
  return (setup, trial, armKinds) => budget.forTrial((trialBudget) => runTrial(setup, trial, armKinds, trialBudget));
}
