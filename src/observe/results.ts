import type { ToolResult } from "../api/wire.js";
import { canonical } from "../base/json.js";
import { listOf } from "../base/words.js";
import type { AnswerKey } from "../scenario/answer-key.js";
import { reportsFailure } from "../tools/traced-call.js";
import type { Fault, ToolCall } from "../trace/trace.js";

/** Compares the results that a loop sent with what the tools really gave. */

/** What each call's tool answered, where abreast ran it. It stays out of traces, which hold no results. */
export const toolAnswers = new WeakMap<ToolCall, string>();

/** Loops re-encode results, so only letters and digits are compared. */
const gist = (text: string): string => text.replace(/\\[nrt]|[^\p{L}\p{N}]/gu, "").toLowerCase();
/** A shorter gist could be found in other text by chance. */
const TELLING_LENGTH = 8;

function holds(sent: string, answer: string): boolean {
  return answer.length >= TELLING_LENGTH ? sent.includes(answer) : answer !== "" && sent === answer;
}

function swapFault(calls: ToolCall[], results: (ToolResult | undefined)[], key: AnswerKey): Fault[] {
  const strays = calls.flatMap((call, index) => {
    const answer = toolAnswers.get(call) ?? key.byId.get(call.expected ?? "")?.result;
    const sent = results[index]?.content;
    if (answer === undefined || sent === undefined || sent === answer || holds(gist(sent), gist(answer))) return [];
    return [{ call, answer: gist(answer), sent: gist(sent) }];
  });
  for (const { call, sent } of strays) {
    if (results[calls.indexOf(call)]?.isError && strays.every((stray) => stray.sent === sent)) continue;
    const owner = strays.find(
      (other) =>
        holds(sent, other.answer) &&
        (other.call.name !== call.name || canonical(other.call.input) !== canonical(call.input)),
    );
    if (!owner) continue;
    const evidence = `The result of ${owner.call.expected ?? owner.call.name} was sent under the id of ${call.expected ?? call.name}.`;
    return [{ kind: "swapped-result", evidence }];
  }
  return [];
}

function lostSiblingFault(calls: ToolCall[], results: (ToolResult | undefined)[]): Fault[] {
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
export function noteResults(calls: ToolCall[], results: (ToolResult | undefined)[], key: AnswerKey | null): Fault[] {
  for (const [index, call] of calls.entries()) {
    const result = results[index];
    if (!result) continue;
    const isFaithful = call.outcome === "ok" && !result.isError && result.content === toolAnswers.get(call);
    call.sentBack = !isFaithful && reportsFailure(result, key?.byId.get(call.expected ?? "")) ? "error" : "result";
  }
  const swapped = key ? swapFault(calls, results, key) : [];
  const faults = key && !swapped.length ? lostSiblingFault(calls, results) : swapped;
  const isServed = calls.some((call) => call.startMs !== null);
  for (const call of calls) {
    if (call.startMs !== null || !call.sentBack) continue;
    call.outcome = call.sentBack === "result" ? "ok" : isServed ? "skipped" : "error";
  }
  return faults;
}
