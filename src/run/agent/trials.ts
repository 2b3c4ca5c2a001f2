import type { Setup } from "../../scenario/matrix.js";
import type { TrialRecord } from "../../trace/run.js";
import type { Trace } from "../../trace/trace.js";
import { type RunContext, Streaks, type TrialRunner } from "../trials.js";
import { type AgentOptions, runAgent } from "./conversation.js";
import { ranOwnToolsInBatch, SoloTimes } from "./own-tools.js";

export function agentTrials(context: RunContext, options: AgentOptions): TrialRunner {
  const streaks = new Streaks();
  const soloTimes = new Map<Setup, SoloTimes>();
  return async (setup, trial, runners) => {
    const runSerially = async (): Promise<Trace> => (await runAgent(context, options, setup, trial, true)).trace;
    if (!runners.includes("agent")) return { serial: await runSerially() };
    const { trace: agent, isHopeless } = await runAgent(context, options, setup, trial, false);
    const traces: TrialRecord["traces"] = { agent };
    // A failure with a fault behind it is a result, which the gate needs several trials of.
    const hasFaults = agent.requests.some((request) => request.faults);
    const failure = hasFaults ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected";
    const isRefusedForGood = failure?.kind === "rejected" && /^40[0-4] /.test(agent.requests.at(-1)?.detail ?? "");
    if (streaks.note(setup, isBroken) || (isBroken && isHopeless) || isRefusedForGood)
      context.halt(setup, failure?.message.split(" Its stderr ends:")[0] ?? "");
    const hasOwnTools =
      context.header.runners.includes("serial") && !agent.failure && !hasFaults && ranOwnToolsInBatch(agent);
    if (hasOwnTools || (runners.includes("serial") && !isBroken && !isHopeless)) traces.serial = await runSerially();
    if (hasOwnTools && traces.serial) {
      const times = soloTimes.get(setup) ?? new SoloTimes(setup.scenario.max_concurrency ?? Number.POSITIVE_INFINITY);
      soloTimes.set(setup, times);
      for (times.learn(traces.serial); times.lendTo(agent); ) times.learn(await runSerially());
    }
    return traces;
  };
}
