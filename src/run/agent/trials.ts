import { directCalls } from "../../analysis/score.js";
import type { TrialRecord } from "../../trace/run.js";
import type { Trace } from "../../trace/trace.js";
import { type RunContext, Streaks, type TrialRunner } from "../trials.js";
import { type AgentOptions, runAgent } from "./conversation.js";

function ranOwnToolsInBatch({ requests }: Trace): boolean {
  return requests.some(
    ({ calls }) =>
      calls.length > 1 && calls.some((call) => call.startMs === null && call.sentBack && call.outcome !== "skipped"),
  );
}

/** When the mock hands out one call at a time, the gap before the next request is how long that tool took. */
export function lendDurations(serial: Trace, agent: Trace): void {
  const gaps = new Map<string, number[]>();
  for (const [index, request] of serial.requests.entries()) {
    const [call] = directCalls(request);
    const nextMs = serial.requests[index + 1]?.startMs;
    if (!call?.expected || request.endMs === null || typeof nextMs !== "number") continue;
    gaps.set(call.expected, [...(gaps.get(call.expected) ?? []), nextMs - request.endMs]);
  }
  for (const call of agent.requests.flatMap((request) => request.calls)) {
    const soloMs = call.startMs === null ? gaps.get(call.expected ?? "")?.shift() : undefined;
    if (soloMs !== undefined) call.soloMs = Math.round(soloMs * 1000) / 1000;
  }
}

export function agentTrials(context: RunContext, options: AgentOptions): TrialRunner {
  const streaks = new Streaks();
  return async (setup, trial, runners) => {
    const { trace: agent, isHopeless } = await runAgent(context, options, setup, trial, false);
    const traces: TrialRecord["traces"] = { agent };
    // A failure with a fault behind it is a result, which the gate needs several trials of.
    const failure = agent.requests.some((request) => request.faults) ? null : agent.failure;
    const isBroken = failure?.kind === "agent" || failure?.kind === "rejected";
    const isRefusedForGood = failure?.kind === "rejected" && /^40[0-4] /.test(agent.requests.at(-1)?.detail ?? "");
    if (streaks.note(setup, isBroken) || (isBroken && isHopeless) || isRefusedForGood)
      context.halt(setup, failure?.message ?? "");
    const needsSerial = context.header.runners.includes("serial") && !agent.failure && ranOwnToolsInBatch(agent);
    if (needsSerial || (runners.includes("serial") && !isBroken && !isHopeless)) {
      traces.serial = (await runAgent(context, options, setup, trial, true)).trace;
      lendDurations(traces.serial, agent);
    }
    return traces;
  };
}
