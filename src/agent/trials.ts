import { getOrAdd } from "../base/lists.js";
import type { Budget, TrialBudget } from "../budget/budget.js";
import { type RunContext, type RunTrial, Streaks } from "../loop/trials.js";
import { ONE_AT_A_TIME } from "../mock/pacing.js";
import type { Setup } from "../scenario/matrix.js";
import { type ArmKind, concurrencyOf, REFERENCE } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { ranOwnToolsInBatch, SoloTimes } from "./own-tools.js";
import { type AgentOptions, runAgent } from "./run-agent.js";

/** Limits the extra serial runs of one trial, because runs that fail give no times and could repeat for ever. */
const MAX_EXTRA_RUNS = 3;

export function agentTrials(context: RunContext, shared: Omit<AgentOptions, "budget">, budget?: Budget): RunTrial {
  const streaks = new Streaks();
  const soloTimes = new Map<Setup, SoloTimes>();
  const hasWorked = new Set<Setup>();

  const runTrial = async (setup: Setup, trial: number, armKinds: ArmKind[], trialBudget?: TrialBudget) => {
    const options = { ...shared, budget: trialBudget };
    const runSerially = async (): Promise<Trace> =>
      (await runAgent(context, options, setup, trial, ONE_AT_A_TIME)).trace;
    if (!armKinds.includes("agent")) return { [REFERENCE]: await runSerially() };
    const { trace: agent, wouldFailAgain } = await runAgent(context, options, setup, trial);
    if (!agent.failure) hasWorked.add(setup);
    // A failure that comes from a fault in the loop is a result, and the gate needs several such trials.
    const hasFaults = agent.requests.some((request) => request.faults);
    const failure = hasFaults ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected" || failure?.kind === "unavailable";
    // A gate counts crashes as bad trials, and stops by itself when it has seen enough of them.
    const isStreakTooLong = streaks.note(setup, isBroken && !(context.header.gate && failure.kind === "agent"));
    if (isBroken && (isStreakTooLong || failure.kind === "rejected" || (wouldFailAgain && !hasWorked.has(setup))))
      context.halt(setup, failure.message);
    const hasOwnTools =
      context.header.runners.includes(REFERENCE) && !agent.failure && !hasFaults && ranOwnToolsInBatch(agent);
    if (!hasOwnTools && (!armKinds.includes(REFERENCE) || isBroken || wouldFailAgain)) return { agent };
    const serial = await runSerially();
    if (!hasOwnTools) return { agent, [REFERENCE]: serial };
    const times = getOrAdd(
      soloTimes,
      setup,
      () => new SoloTimes(concurrencyOf("agent", setup.scenario.max_concurrency)),
    );
    times.learn(serial);
    for (let extra = 0; extra < MAX_EXTRA_RUNS && times.needsMoreRuns(times.annotate(agent)); extra++)
      times.learn(await runSerially());
    return { agent: times.annotate(agent), [REFERENCE]: serial };
  };

  if (!budget) return runTrial;
  return (setup, trial, armKinds) => budget.forTrial((trialBudget) => runTrial(setup, trial, armKinds, trialBudget));
}
