import type { Budget } from "../budget/budget.js";
import { type RunContext, type RunTrial, Streaks } from "../loop/trials.js";
import type { Setup } from "../scenario/matrix.js";
import type { TrialRecord } from "../trace/run.js";
import { type ArmKind, concurrencyOf, REFERENCE } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { ranOwnToolsInBatch, SoloTimes } from "./own-tools.js";
import { type AgentOptions, runAgent } from "./run-agent.js";

/** This bounds the serial runs of one trial, even if they fail and so teach nothing. */
const MAX_EXTRA_RUNS = 3;

export function agentTrials(context: RunContext, shared: Omit<AgentOptions, "budget">, budget?: Budget): RunTrial {
  const streaks = new Streaks();
  const soloTimes = new Map<Setup, SoloTimes>();
  const hasWorked = new Set<Setup>();
  const runTrial = async (
    setup: Setup,
    trial: number,
    runners: ArmKind[],
    options: AgentOptions,
  ): ReturnType<RunTrial> => {
    const runSerially = async (): Promise<Trace> => (await runAgent(context, options, setup, trial, true)).trace;
    if (!runners.includes("agent")) return { [REFERENCE]: await runSerially() };
    const { trace: agent, wouldFailAgain } = await runAgent(context, options, setup, trial, false);
    const traces: TrialRecord["traces"] = { agent };
    if (!agent.failure) hasWorked.add(setup);
    // A failure with a fault behind it is a result, which the gate needs several trials of.
    const hasFaults = agent.requests.some((request) => request.faults);
    const failure = hasFaults ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected" || failure?.kind === "unavailable";
    // A gate counts crashes as bad trials, and stops by itself when it has seen enough of them.
    const isStreakTooLong = streaks.note(setup, isBroken && !(context.header.gate && failure.kind === "agent"));
    if (isBroken && (isStreakTooLong || failure.kind === "rejected" || (wouldFailAgain && !hasWorked.has(setup))))
      context.halt(setup, failure.message);
    const hasOwnTools =
      context.header.runners.includes(REFERENCE) && !agent.failure && !hasFaults && ranOwnToolsInBatch(agent);
    if (!hasOwnTools && (!runners.includes(REFERENCE) || isBroken || wouldFailAgain)) return traces;
    traces[REFERENCE] = await runSerially();
    if (!hasOwnTools) return traces;
    const times = soloTimes.get(setup) ?? new SoloTimes(concurrencyOf("agent", setup.scenario.max_concurrency));
    soloTimes.set(setup, times);
    times.learn(traces[REFERENCE]);
    for (let extra = 0; extra < MAX_EXTRA_RUNS && times.needsMoreRuns(times.annotate(agent)); extra++)
      times.learn(await runSerially());
    traces.agent = times.annotate(agent);
    return traces;
  };
  return (setup, trial, runners) =>
    budget
      ? budget.forTrial((own) => runTrial(setup, trial, runners, { ...shared, budget: own }))
      : runTrial(setup, trial, runners, shared);
}
