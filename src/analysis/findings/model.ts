import { listOf, plural } from "../../base/format.js";
import type { AnswerKey, KeyCall } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import type { Step } from "../../trace/conversations.js";
import type { ArmKind } from "../../trace/strategies.js";
import { hasFailed, isTimed } from "../../trace/trace.js";
import type { Score } from "../score.js";
import type { Wait } from "../trial/waits.js";
import { batchingSavingMs } from "./batching-cost.js";
import type { TrialFinding } from "./kinds.js";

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
  for (const [call, { firstRound }] of score.attempts) {
    const readyAfter = Math.max(0, ...call.needs.map((need) => score.attempts.get(need)?.doneRound ?? firstRound));
    const firstChance = couldBatch.indexOf(true, readyAfter) + 1;
    if (firstChance > 0 && firstChance < firstRound && !miscalled.has(call.tool.name)) late.push(call);
  }
  if (!late.length) return undefined;
  const names = listOf(late.map((call) => `"${call.id}"`));
  return {
    kind: "not-batched",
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
      const evidence = `${call.expected ?? call.name} was asked for ${when} ${need.id}, whose result it needs.`;
      return { kind: "early-call", evidence };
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
      evidence: `${call.name} was called again with the same input, though it had not failed.`,
      costMs: isTimed(call) && request.calls.length === 1 ? call.endMs - (request.startMs ?? call.startMs) : undefined,
    };
  }
  return undefined;
}
