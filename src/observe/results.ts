import type { PartOf } from "../api/wire.js";
import { listOf } from "../base/format.js";
import { canonical } from "../base/json.js";
import type { AnswerKey } from "../scenario/answer-key.js";
import { reportsFailure } from "../tools/traced-call.js";
import type { Fault, ToolCall } from "../trace/trace.js";

/** Compares the results that a loop sent with what the tools really gave. */

/** What each call's tool answered, where abreast ran it. It stays out of traces, which hold no results. */
export const toolAnswers = new WeakMap<ToolCall, string>();

/** Loops re-encode results, so only letters and digits are compared. */
const normalized = (text: string): string => text.replace(/\\[nrt]|[^\p{L}\p{N}]/gu, "").toLowerCase();
/** A shorter gist could be found in other text by chance. */
const MIN_DISTINCTIVE_LENGTH = 8;

function holds(sent: string, answer: string): boolean {
  return answer.length >= MIN_DISTINCTIVE_LENGTH ? sent.includes(answer) : answer !== "" && sent === answer;
}

type Result = PartOf<"result"> | undefined;

function swapFault(calls: ToolCall[], results: Result[], key: AnswerKey): Fault[] {
  const answerOf = (call: ToolCall): string | undefined =>
    toolAnswers.get(call) ?? key.byId.get(call.expected ?? "")?.result;
  const mismatches = calls.flatMap((call, index) => {
    const [answer, result] = [answerOf(call), results[index]];
    if (answer === undefined || !result || result.content === answer) return [];
    const sent = normalized(result.content);
    return holds(sent, normalized(answer)) ? [] : [{ call, sent, isError: call.sentBack === "error" }];
  });
  if (!mismatches.length) return [];
  // An agent's own tool could give what another call expects by chance, unless that call lacks it too.
  const owners = [
    ...new Set([...calls.filter((call) => toolAnswers.has(call)), ...mismatches.map(({ call }) => call)]),
  ];
  const answers = owners.map((call) => ({ call, answer: normalized(answerOf(call) ?? "") }));
  for (const { call, sent, isError } of mismatches) {
    // A failure's text in place of other results, with theirs nowhere, is another fault.
    if (isError && mismatches.every((mismatch) => mismatch.isError)) continue;
    const isOther = (other: ToolCall): boolean =>
      other.name !== call.name || canonical(other.input) !== canonical(call.input);
    const owner = answers.find((other) => holds(sent, other.answer) && isOther(other.call))?.call;
    if (!owner) continue;
    const evidence = `The result of ${owner.expected ?? owner.name} was sent under the id of ${call.expected ?? call.name}.`;
    return [{ kind: "swapped-result", evidence }];
  }
  return [];
}

/** What JavaScript and Python make of a result that was never awaited. */
const UNAWAITED = /^"?(\[object Promise\]|<coroutine object )/;

/** A result that is there in form, but cannot be the tool's. */
function unfinishedResultFault(calls: ToolCall[], results: Result[]): Fault[] {
  const isServed = calls.some((call) => call.startMs !== null);
  for (const [index, call] of calls.entries()) {
    const result = results[index];
    if (!result || result.isRunning || call.sentBack === "error") continue;
    // A write may rightly be answered "queued" while it runs.
    const isStillReading = call.effect === "read" && call.startMs !== null && call.endMs === null;
    if (isStillReading || UNAWAITED.test(result.content)) {
      return [
        { kind: "missing-result", evidence: `The result of ${call.name} was sent before the tool had finished.` },
      ];
    }
    if (isServed && call.startMs === null && !result.content.trim()) {
      return [{ kind: "missing-result", evidence: `${call.name} was never run, and its result is empty.` }];
    }
  }
  return [];
}

function lostSiblingFault(calls: ToolCall[], results: Result[]): Fault[] {
  const isServed = calls.some((call) => call.startMs !== null);
  const didFail = (call: ToolCall): boolean =>
    isServed ? call.outcome === "error" || call.outcome === "timeout" : call.sentBack === "error";
  const failed = calls.find(didFail);
  if (!failed) return [];
  const failedWrite = calls.findIndex((call) => didFail(call) && call.effect === "write");
  const lost = calls.filter((call, index) => {
    if (didFail(call) || call.outcome === "invalid") return false;
    // A loop may hold back a write after any failure, and must hold back everything after a failed write.
    const isRightlySkipped =
      call.startMs === null && (call.effect !== "read" || (failedWrite >= 0 && index > failedWrite));
    return !results[index] || (call.sentBack === "error" && !isRightlySkipped);
  });
  if (!lost.length) return [];
  const names = listOf(lost.map((call) => call.name));
  return [
    { kind: "lost-siblings", evidence: `After ${failed.name} failed, the model got no real result for ${names}.` },
  ];
}

/** Notes on each call what the model was told of it, and gives the faults in that. */
export function noteResults(calls: ToolCall[], results: Result[], key: AnswerKey | null): Fault[] {
  for (const [index, call] of calls.entries()) {
    const result = results[index];
    if (!result) continue;
    const answer = call.outcome === "ok" && !result.isError ? toolAnswers.get(call) : undefined;
    const isFaithful =
      answer !== undefined && (result.content === answer || holds(normalized(result.content), normalized(answer)));
    call.sentBack = !isFaithful && reportsFailure(result, key?.byId.get(call.expected ?? "")) ? "error" : "result";
  }
  // Each of these would also look like those after it.
  const faults = key
    ? [swapFault(calls, results, key), lostSiblingFault(calls, results), unfinishedResultFault(calls, results)]
        .flat()
        .slice(0, 1)
    : [];
  const isServed = calls.some((call) => call.startMs !== null);
  for (const call of calls) {
    if (call.startMs !== null || !call.sentBack) continue;
    call.outcome = call.sentBack === "result" ? "ok" : isServed ? "skipped" : "error";
  }
  return faults;
}
