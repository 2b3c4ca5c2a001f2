import { AnswerKey } from "../../scenario/answer-key.js";
import { meanLatency } from "../../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../../scenario/schema.js";
import { ARM_KINDS, type ArmKind, concurrencyOf } from "../../trace/strategies.js";
import { isTimed, type ToolCall } from "../../trace/trace.js";
import { directCalls, type Score } from "../score.js";
import { type Duration, durationOf, parallelMs } from "../trial/durations.js";
import type { Wait } from "../trial/waits.js";

/**
 * Estimates the time saved if the model had asked for each call in the earliest possible round. Batching removes
 * requests, but not the time that the model takes to write each call, which comes from `mock.per_call`.
 */
export function batchingSavingMs(waits: Wait[], kind: ArmKind, scenario: Scenario, score: Score): number | undefined {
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

  const batches: Duration[][] = [];
  let [rounds, overheadMs, savedMs] = [0, 0, 0];
  for (const { request, toolMs } of waits) {
    const calls = directCalls(request);
    const idealRounds = calls.map(idealRoundOf);
    const usualRound = idealRounds.find((round) => round !== undefined);
    // A round with only repeats or other calls is wasted, but batching would not remove it.
    if (usualRound === undefined) continue;
    if (!isTimed(request) || Number.isNaN(toolMs)) return undefined;
    rounds++;
    overheadMs += request.endMs - request.startMs - calls.length * perCallMs;
    savedMs += toolMs;
    for (const [place, call] of calls.entries()) {
      const duration = durationOf(call);
      const round = idealRounds[place] ?? usualRound;
      batches[round] ??= [];
      batches[round].push(Number.isNaN(duration.ms) ? { ...duration, ms: toolMs } : duration);
    }
  }
  const ideal = batches.filter(Boolean);
  for (const calls of ideal)
    savedMs -= parallelMs(calls, limit, ARM_KINDS[kind].start === "call-ready" ? perCallMs : 0);
  return Math.max(0, savedMs + (rounds - ideal.length) * Math.max(0, overheadMs / rounds));
}
