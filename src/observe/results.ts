import type { PartOf } from "../api/wire.js";
import { listOf, namesOf } from "../base/format.js";
import { canonical, isRecord } from "../base/json.js";
import type { FreshValues } from "../mock/fresh-values.js";
import { placedValues, resultDigest, wordsPartOf } from "../mock/result-fields.js";
import { reportsFailure } from "../mock/traced-call.js";
import type { KeyCall } from "../scenario/answer-key.js";
import type { Script } from "../scenario/scripts.js";
import { mainConversationsOf } from "../trace/conversations.js";
import { lengthOf } from "../trace/intervals.js";
import {
  callLabel,
  endsTurn,
  type Fault,
  hasFailed,
  isRunning,
  isTimed,
  type ModelRequest,
  type ToolCall,
  type Trace,
  withFault,
} from "../trace/trace.js";
import type { RecordedRequest } from "./conversation.js";
import type { ToolRuns } from "./tool-runs.js";

/** Compares the results that a loop sent with what the tools really gave. */

/** Loops re-encode results, so only letters and digits are compared. */
export const normalized = (text: string): string => text.replace(/\\[nrt]|[^\p{L}\p{N}]/gu, "").toLowerCase();
/** A shorter answer could be found in other text by chance. */
const MIN_DISTINCTIVE_LENGTH = 8;

function contains(sent: string, answer: string): boolean {
  return answer.length >= MIN_DISTINCTIVE_LENGTH ? sent.includes(answer) : answer !== "" && sent === answer;
}

type Result = PartOf<"result"> | undefined;

const swapped = (owner: ToolCall, call: ToolCall): Fault => ({
  kind: "swapped-result",
  evidence: `The result of ${owner.expected ?? owner.name} was sent under the id of ${call.expected ?? call.name}.`,
});

function swapFault(calls: ToolCall[], results: Result[], { key, scenario }: Script, runs: ToolRuns): Fault[] {
  const answerOf = (call: ToolCall): string | undefined =>
    runs.answerTo(call) ?? key.byId.get(call.expected ?? "")?.result;
  const mismatches = calls.flatMap((call, index) => {
    const [answer, result] = [answerOf(call), results[index]];
    if (answer === undefined || !result || result.content === answer) return [];
    const sent = normalized(result.content);
    return contains(sent, normalized(answer)) ? [] : [{ call, sent, isError: call.sentBack === "error" }];
  });
  if (!mismatches.length) return [];
  // An agent's own tool could by chance return another call's expected text, so that call must lack the text too.
  const owners = [
    ...new Set([...calls.filter((call) => runs.answerTo(call) !== undefined), ...mismatches.map(({ call }) => call)]),
  ];
  const answers = owners.map((call) => ({ call, answer: normalized(answerOf(call) ?? "") }));
  // A real tool may now give what another of its calls gave in the recording, such as the next number of a counter.
  // That cannot be so for a result that repeats its input.
  const echoesInput = ({ input, expected }: ToolCall): boolean =>
    Object.values(isRecord(input) ? input : {}).some((value) => {
      const text = typeof value === "string" ? value : "";
      const isOwn = calls.filter((each) => canonical(each.input).includes(text)).length === 1;
      return text.length > 2 && isOwn && key.byId.get(expected ?? "")?.result.includes(text);
    });
  for (const { call, sent, isError } of mismatches) {
    // If one failure's text has replaced all the other results, the fault is lost-siblings.
    if (isError && mismatches.every((mismatch) => mismatch.isError)) continue;
    const isOther = (other: ToolCall): boolean =>
      callLabel(other) !== callLabel(call) && (!scenario.recorded || other.name !== call.name || echoesInput(other));
    const owner = answers.find((other) => contains(sent, other.answer) && isOther(other.call))?.call;
    if (owner) return [swapped(owner, call)];
  }
  return [];
}

/** The same for a recording that keeps only digests. One tool may rightly give its results in another order. */
function digestSwapFault(calls: ToolCall[], results: Result[], { key }: Script): Fault[] {
  const changed = calls.flatMap((call, index) => {
    const [recorded, text] = [key.byId.get(call.expected ?? "")?.expected.result?.digest, results[index]?.content];
    if (!recorded || !text || calls.length < 2 || call.sentBack === "error") return [];
    const sent = resultDigest(text);
    return sent === recorded ? [] : { call, recorded, sent, text };
  });
  for (const { call, recorded, sent, text } of changed) {
    const isEchoed = (value: unknown): boolean =>
      typeof value === "string" && value.length > 2 && text.includes(value) && !canonical(call.input).includes(value);
    const isOther = ({ name, input }: ToolCall): boolean =>
      name === call.name ? Object.values(input ?? {}).some(isEchoed) : wordsPartOf(sent) !== wordsPartOf(recorded);
    const owner = changed.find((other) => other.recorded === sent && isOther(other.call))?.call;
    if (owner) return [swapped(owner, call)];
  }
  return [];
}

/** This is how JavaScript and Python print a result that was never awaited. */
const UNAWAITED = /^"?(\[object Promise\]|<coroutine object )/;

/** Finds a result that was sent, but that cannot have come from the tool. */
function unfinishedResultFault(calls: ToolCall[], results: Result[], isServed: boolean): Fault[] {
  for (const [index, call] of calls.entries()) {
    const result = results[index];
    if (!result || result.isRunning || call.sentBack === "error") continue;
    // A write may rightly be answered "queued" while it runs.
    const isStillReading = call.effect === "read" && isRunning(call);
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

/** A loop that gives up on one call, at a timeout or an interrupt, still has the results of those that had finished. */
function discardedResultFault(calls: ToolCall[], answeredMs = 0): Fault[] {
  const asErrors = calls.filter(({ sentBack }) => sentBack === "error");
  const unfinished = asErrors.find((call) => isRunning(call) || call.outcome === "cancelled");
  if (!unfinished || calls.some(({ wasRepeated }) => wasRepeated)) return [];
  // A call may have had a timeout of its own, unless it was far shorter than the loop's last wait.
  const waitedMs =
    answeredMs - Math.max(...calls.map((call) => (call.sentBack === "result" ? call.endMs : call.startMs) ?? 0));
  const lost = asErrors.filter(isTimed).filter((call) => call.outcome === "ok" && lengthOf(call) < waitedMs / 2);
  if (!lost.length) return [];
  const evidence = `When the loop stopped waiting for ${unfinished.name}, the model got no real result for ${namesOf(lost)}, which had finished.`;
  return [{ kind: "lost-siblings", evidence }];
}

function lostSiblingFault(calls: ToolCall[], results: Result[], isServed: boolean): Fault[] {
  const didFail = (call: ToolCall): boolean =>
    isServed ? call.outcome === "error" || call.outcome === "timeout" : call.sentBack === "error";
  const failed = calls.find(didFail);
  if (!failed) return [];
  const failedWrite = calls.findIndex((call) => didFail(call) && call.effect === "write");
  const lost = calls.filter((call, index) => {
    if (didFail(call) || call.outcome === "invalid") return false;
    // A loop may skip a write after any failure, and must skip everything after a failed write.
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

function learnValues(freshValues: FreshValues, { expected, result }: KeyCall, sent: string): void {
  if (expected.returns !== undefined) freshValues.learn(result, sent);
  const changed = Object.entries(expected.result?.values ?? {}).filter(([, old]) => !sent.includes(old));
  const now = changed.length ? placedValues(sent) : undefined;
  for (const [place, old] of changed) freshValues.learnValue(old, now?.get(place) ?? old);
}

/** Records what the model was told of each call, and gives the fault in that, if there is one. */
export function recordResults(
  recorded: RecordedRequest,
  calls: ToolCall[],
  results: Result[],
  runs: ToolRuns,
): Fault[] {
  const { position, builder } = recorded;
  const progress = position?.progress;
  const isServed = calls.some((call) => call.startMs !== null);
  for (const [index, call] of calls.entries()) {
    const [result, expected] = [results[index], progress?.key.byId.get(call.expected ?? "")];
    let didFail = true;
    if (result) {
      const answer = call.outcome === "ok" && !result.isError ? runs.answerTo(call) : undefined;
      const isFaithful =
        answer !== undefined && (result.content === answer || contains(normalized(result.content), normalized(answer)));
      const sentBack = !isFaithful && reportsFailure(result, expected) ? "error" : "result";
      // For a tool that abreast did not run, the result is the only sign of how it went.
      const outcome =
        call.startMs !== null ? call.outcome : sentBack === "result" ? "ok" : isServed ? "skipped" : "error";
      builder.tool(call, { sentBack, outcome });
      if (position && sentBack === "error" && call.startMs === null) runs.noteGivenUp({ call, recorded });
      didFail = result.isError || (outcome === null ? sentBack === "error" : outcome !== "ok");
      if (expected && position?.freshValues) learnValues(position.freshValues, expected, result.content);
    }
    if (expected && !result?.isRunning) progress?.settle(expected, !didFail);
  }
  if (!position) return [];
  // Each of these faults would also look like those after it.
  return [
    ...swapFault(calls, results, position.script, runs),
    ...digestSwapFault(calls, results, position.script),
    ...lostSiblingFault(calls, results, isServed),
    ...discardedResultFault(calls, recorded.traced.answeredMs),
    ...unfinishedResultFault(calls, results, isServed),
  ].slice(0, 1);
}

/** Records calls whose results went into a summary. The model is taken to know how each of them ended. */
export function recordSummarised({ position, builder, traced }: RecordedRequest, atMs: number): void {
  for (const call of traced.calls) {
    const outcome = call.outcome ?? "ok";
    builder.tool(call, { outcome, sentBack: outcome === "ok" ? "result" : "error" });
    const expected = position?.script.key.byId.get(call.expected ?? "");
    if (expected) position?.progress.settle(expected, outcome === "ok");
  }
  builder.answered(traced, atMs);
}

/** Adds the fault of an agent that hung while calls were open. It names them all, since they may wait for each other. */
export function withHungCalls(trace: Trace): Trace {
  const waiting = mainConversationsOf(trace)
    .map(({ steps }) => steps.at(-1)?.request as ModelRequest)
    .filter((request) => request.stop === "tool_use" && !endsTurn(request));
  const open = waiting.flatMap(({ calls }) => calls.filter(({ endMs }) => endMs === null));
  const [first] = waiting;
  if (!first || !open.length) return trace;
  const where = waiting.length > 1 ? `, in ${waiting.length} conversations` : "";
  return withFault(trace, first, {
    kind: "hung-calls",
    evidence: `The agent hung, and ${namesOf(open)} never ended${where}.`,
  });
}

/** Adds the fault of each conversation that stopped with calls unanswered. After a crash, only a failed tool tells. */
export function withAbandonedCalls(trace: Trace, didExitCleanly: boolean): Trace {
  const lastRequests = new Set(mainConversationsOf(trace).map(({ steps }) => steps.at(-1)?.request));
  const requests = trace.requests.map((request) => {
    if (!lastRequests.has(request) || request.stop !== "tool_use" || endsTurn(request)) return request;
    const failed = request.calls.find((call) => hasFailed(call) && call.outcome !== "cancelled");
    const expected = request.calls.filter((call) => call.expected).map((call) => call.name);
    const fault: Fault = failed
      ? { kind: "lost-siblings", evidence: `${failed.name} failed, and the run ended with no result sent.` }
      : { kind: "missing-result", evidence: `The run ended with no result sent for ${listOf(expected)}.` };
    return failed || (didExitCleanly && expected.length)
      ? { ...request, faults: [...(request.faults ?? []), fault] }
      : request;
  });
  return { ...trace, requests };
}
