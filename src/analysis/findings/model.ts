import { canonical } from "../../base/json.js";
import { listOf, plural } from "../../base/words.js";
import type { AnswerKey, KeyCall } from "../../scenario/answer-key.js";
import type { ModelRequest, Trace } from "../../trace/trace.js";
import { parallelMs, waitingAfter } from "../overlap.js";
import { roundsOf, type Score } from "../score.js";
import type { Sighting } from "./kinds.js";

/** What a lost round cost: its wait for a first token, and whatever overlap its tools lost. */
function lostMs(
  trace: Trace,
  rounds: ModelRequest[],
  extra: number,
  limit: number,
  isFlat: boolean,
): number | undefined {
  const last = rounds.at(-1);
  if (!last || last.startMs === null || last.endMs === null) return undefined;
  const waits = rounds.map((round) => ({
    effect: round.calls.every((call) => call.effect === "read") ? ("read" as const) : ("write" as const),
    ms: waitingAfter(round, trace.requests[trace.requests.indexOf(round) + 1], limit).waitMs ?? 0,
  }));
  const overlapMs = isFlat ? waits.reduce((sum, { ms }) => sum + ms, 0) - parallelMs(waits, limit) : 0;
  return extra * (last.endMs - last.startMs) + overlapMs;
}

export function notBatched(trace: Trace, score: Score, limit: number): Sighting | undefined {
  const rounds = roundsOf(trace);
  const extra = rounds.length - score.neededRounds;
  if (extra <= 0) return undefined;
  // A call that the model first got wrong was late for that reason.
  const fumbled = new Set(
    rounds.flatMap(({ calls }) => calls.filter((call) => !call.expected).map((call) => call.name)),
  );
  // A round spent on a repeat or on some other call is wasted, but is no sign that the model will not batch.
  const useful = new Set([...score.attempts.values()].flatMap(({ firstRound, doneRound }) => [firstRound, doneRound]));
  const free = rounds.map((round, index) => !round.parallelOff && useful.has(index + 1));
  const late: KeyCall[] = [];
  for (const [call, { firstRound }] of score.attempts) {
    const readyAfter = Math.max(0, ...call.needs.map((need) => score.attempts.get(need)?.doneRound ?? firstRound));
    const firstChance = free.indexOf(true, readyAfter) + 1;
    if (firstChance > 0 && firstChance < firstRound && !fumbled.has(call.tool.name)) late.push(call);
  }
  if (!late.length) return undefined;
  const names = listOf(late.map((call) => `"${call.id}"`));
  return {
    kind: "not-batched",
    evidence: `The model took ${plural(rounds.length, "round")} where ${score.neededRounds} would do: ${names} could have been asked for sooner.`,
    costMs: lostMs(trace, rounds, extra, limit, score.neededRounds === 1),
  };
}

export function earlyCall(trace: Trace, key: AnswerKey, score: Score): Sighting | undefined {
  if (key.minRounds < 2) return undefined;
  for (const [index, { calls }] of roundsOf(trace).entries()) {
    const asked = new Set(calls.map((call) => call.expected));
    const isPending = (need: KeyCall): boolean =>
      asked.has(need.id) && !((score.attempts.get(need)?.doneRound ?? index + 1) <= index);
    for (const call of calls) {
      // A guessed input matches no expected call, but is early if every call that it could have been is.
      const could = call.expected
        ? [key.byId.get(call.expected)]
        : key.calls.filter(({ tool }) => tool.name === call.name);
      const needs = could.map((option) => option?.needs.find(isPending));
      if (needs[0] && needs.every(Boolean)) {
        return {
          kind: "early-call",
          evidence: `${call.expected ?? call.name} was asked for together with ${needs[0].id}, whose result it needs.`,
        };
      }
    }
  }
  return undefined;
}

export function duplicateCall(trace: Trace, score: Score): Sighting | undefined {
  const made = trace.requests.reduce((sum, request) => sum + request.calls.length, 0);
  if (made <= score.attempts.size) return undefined;
  const succeeded = new Map<string, number>();
  let writes = 0;
  for (const request of trace.requests) {
    // Once the loop has lost or mixed up results, asking again is no fault of the model's.
    if (request.faults) return undefined;
    for (const call of request.calls) {
      const label = `${call.expected} ${call.name}${canonical(call.input)}`;
      const writesBefore = succeeded.get(label);
      // A read is worth repeating after a write.
      if (writesBefore !== undefined && (call.effect === "write" || writesBefore === writes)) {
        const costMs =
          call.startMs === null || call.endMs === null || request.calls.length > 1
            ? undefined
            : call.endMs - (request.startMs ?? call.startMs);
        return {
          kind: "duplicate-call",
          evidence: `${call.name} was called again with the same input, though it had not failed.`,
          costMs,
        };
      }
      if (call.effect !== "read") writes++;
      if (call.outcome === "ok" && call.sentBack !== "error") succeeded.set(label, writes);
    }
  }
  return undefined;
}
