import { min } from "d3-array";
import { listOf, plural } from "../../base/format.js";
import { AnswerKey, type KeyCall } from "../../scenario/answer-key.js";
import { meanLatency } from "../../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../../scenario/schema.js";
import type { Step } from "../../trace/conversations.js";
import { lengthOf } from "../../trace/intervals.js";
import { ARM_KINDS, type ArmKind, concurrencyOf } from "../../trace/strategies.js";
import { hasFailed, isTimed, type ModelRequest, resumesScript, type ToolCall } from "../../trace/trace.js";
import { type Duration, durationOf, parallelMs } from "../trial/durations.js";
import { directCalls, type Score } from "../trial/score.js";
import type { Wait } from "../trial/waits.js";
import type { TrialFinding } from "./kinds.js";

/**
 * Estimates the time saved if the model had asked for each call in the earliest possible round. Batching removes
 * requests, but not the time that the model takes to write each call, which comes from `mock.per_call`.
 */
function batchingSavingMs(waits: Wait[], kind: ArmKind, scenario: Scenario, score: Score): number | undefined {
  const { byId } = AnswerKey.of(scenario);
  const limit = concurrencyOf(kind, scenario.max_concurrency);
  const listedMs = meanLatency(scenario.mock?.per_call ?? DEFAULT_MOCK_TIMING.per_call);
  // A real or recorded model may be quicker than the mock. Its time for a call is then the same share of a response.
  const { first_token: firstMs } = DEFAULT_MOCK_TIMING;
  const responses = waits.flatMap(({ request }) => (isTimed(request) && request.calls.length ? request : []));
  const share = min(responses, (request) => lengthOf(request) / (firstMs + request.calls.length * listedMs)) ?? 1;
  const perCallMs =
    scenario.mock?.per_call === undefined && !scenario.mock?.first_token ? listedMs * Math.min(1, share) : listedMs;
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

export function notBatched(waits: Wait[], kind: ArmKind, scenario: Scenario, score: Score): TrialFinding | undefined {
  const { rounds } = score;
  if (rounds.length <= score.neededRounds) return undefined;
  // If the model first got a call wrong, that mistake made the call late, and not a lack of batching.
  const miscalled = new Set(
    rounds.flatMap(({ calls }) => calls.filter((call) => !call.expected).map((call) => call.name)),
  );
  // A round spent on a repeat or on some other call is wasted, but is no sign that the model will not batch.
  const useful = new Set([...score.attempts.values()].flatMap(({ firstRound, doneRound }) => [firstRound, doneRound]));
  const couldBatch = rounds.map((round, index) => !round.parallelOff && useful.has(index + 1));
  const late: KeyCall[] = [];
  for (const [call, { firstRound, mayWait }] of score.attempts) {
    const readyAfter = Math.max(0, ...call.needs.map((need) => score.attempts.get(need)?.doneRound ?? firstRound));
    let firstChance = couldBatch.indexOf(true, readyAfter) + 1;
    // A script cannot make a call that needs the model.
    while (
      call.expected.needs_model &&
      rounds[firstChance - 1] &&
      resumesScript(rounds[firstChance - 1] as ModelRequest, rounds[firstChance - 2])
    )
      firstChance++;
    if (firstChance > 0 && firstChance < firstRound && !mayWait && !miscalled.has(call.tool.name)) late.push(call);
  }
  if (!late.length) return undefined;
  const lateIds = new Set(late.map(({ id }) => id));
  const names = listOf(late.map((call) => AnswerKey.of(scenario).nameOf(call)));
  return {
    kind: "not-batched",
    calls: rounds.flatMap(({ calls }) => calls.filter(({ expected }) => lateIds.has(expected ?? ""))),
    evidence: `The model took ${plural(rounds.length, "round")} where ${score.neededRounds} would do: ${names} could have been asked for sooner.`,
    costMs: batchingSavingMs(waits, kind, scenario, score),
  };
}

/** `missingTools` are those that the conversation never offered, so their results must come from elsewhere. */
export function earlyCall(
  key: AnswerKey,
  score: Score,
  missingTools: readonly string[] = [],
): TrialFinding | undefined {
  if (key.minRounds < 2) return undefined;
  /** The tools that have answered an input which the key does not list. That may have told the model enough. */
  const answered = new Set(missingTools);
  for (const [index, { calls }] of score.rounds.entries()) {
    const isPending = (need: KeyCall): boolean =>
      !answered.has(need.tool.name) && (score.attempts.get(need)?.doneRound ?? index + 1) > index;
    for (const call of calls) {
      // A call with a guessed input matches no expected call. It is early if all expected calls of its tool are.
      const options = call.expected
        ? [key.byId.get(call.expected)]
        : key.calls.filter(({ tool }) => tool.name === call.name);
      const [need, ...others] = options.map((option) => option?.needs.find(isPending));
      if (!need || !others.every(Boolean)) continue;
      const when = calls.some(({ expected }) => expected === need.id) ? "together with" : "without waiting for";
      const evidence = `${key.describe(call.name, call.input)} was asked for ${when} ${key.nameOf(need)}, whose result it needs.`;
      return { kind: "early-call", evidence, calls: [call] };
    }
    for (const call of calls) if (!call.expected && !hasFailed(call)) answered.add(call.name);
  }
  return undefined;
}

export function duplicateCall(steps: readonly Step[], { repeats }: Score): TrialFinding | undefined {
  for (const { request } of repeats.size ? steps : []) {
    // Once the loop has lost or mixed up results, the model is right to ask again.
    if (request.faults) return undefined;
    const call = request.calls.find((each) => repeats.has(each));
    if (!call) continue;
    return {
      kind: "duplicate-call",
      calls: [call],
      evidence: `${call.name} was called again with the same input, though it had not failed.`,
      costMs: isTimed(call) && request.calls.length === 1 ? call.endMs - (request.startMs ?? call.startMs) : undefined,
    };
  }
  return undefined;
}
