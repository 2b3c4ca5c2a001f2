import { AnswerKey } from "../../scenario/answer-key.js";
import { meanLatency } from "../../scenario/latency.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../../scenario/schema.js";
import type { Step } from "../../trace/conversations.js";
import { ARM_KINDS, type ArmKind, concurrencyOf } from "../../trace/strategies.js";
import { isTimed, type ToolCall } from "../../trace/trace.js";
import { type Length, lengthOf, parallelMs, waitingAfter } from "../overlap.js";
import { directCalls, type Score } from "../score.js";

/**
 * Estimates the time saved if the model had asked for each call in the earliest possible round. Batching removes
 * requests, but not the time that the model takes to write each call, which comes from `mock.per_call`.
 */
export function batchingSavingMs(steps: Step[], kind: ArmKind, scenario: Scenario, score: Score): number | undefined {
  const { byId } = AnswerKey.of(scenario);
  const limit = concurrencyOf(kind, scenario.max_concurrency);
  const perCallMs = meanLatency(scenario.mock?.per_call ?? DEFAULT_MOCK_TIMING.per_call);
  const tries = new Map<unknown, number>();
  const idealRoundOf = (call: ToolCall): number | undefined => {
    const expected = byId.get(call.expected ?? "");
    const attempts = expected && score.attempts.get(expected);
    const earlier = tries.get(expected) ?? 0;
    tries.set(expected, earlier + 1);
    return attempts && earlier <= attempts.retries ? attempts.earliestRound + earlier : undefined;
  };

  const batches: Length[][] = [];
  let [rounds, overheadMs, savedMs] = [0, 0, 0];
  for (const step of steps) {
    const { request } = step;
    const calls = directCalls(request);
    const idealRounds = calls.map(idealRoundOf);
    const usualRound = idealRounds.find((round) => round !== undefined);
    // A round with only repeats or other calls is wasted, but batching would not remove it.
    if (usualRound === undefined) continue;
    const { waitMs } = waitingAfter(step, limit);
    if (!isTimed(request) || waitMs === null) return undefined;
    rounds++;
    overheadMs += request.endMs - request.startMs - calls.length * perCallMs;
    savedMs += waitMs;
    for (const [place, call] of calls.entries()) {
      const length = lengthOf(call);
      const round = idealRounds[place] ?? usualRound;
      batches[round] ??= [];
      batches[round].push(Number.isNaN(length.ms) ? { ...length, ms: waitMs } : length);
    }
  }
  const ideal = batches.filter(Boolean);
  for (const calls of ideal)
    savedMs -= parallelMs(calls, limit, ARM_KINDS[kind].start === "call-ready" ? perCallMs : 0);
  return Math.max(0, savedMs + (rounds - ideal.length) * Math.max(0, overheadMs / rounds));
}
