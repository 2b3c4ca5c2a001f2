import type { Call, ToolResult } from "../api/wire.js";
import { clip } from "../base/format.js";
import { nestsDeeperThan } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import type { KeyCall } from "../scenario/answer-key.js";
import type { Progress } from "../scenario/progress.js";
import type { ToolCall } from "../trace/trace.js";
import { NOT_EXECUTED, TIMED_OUT, type TimedToolOutput } from "./batch.js";
import { errorTextOf, inputProblem } from "./simulated-tools.js";

const ERROR_LENGTH = 300;

/** A model's call as the trace holds it, matched against the answer key if there is one. */
export function traceCall(call: Call, readyMs: number | null, progress: Progress | null): ToolCall {
  const { id, name } = call;
  const input = nestsDeeperThan(call.input, LIMITS.nesting) ? `nested over ${LIMITS.nesting} levels deep` : call.input;
  const isValid = progress && !inputProblem(progress.key, name, input);
  const traced: ToolCall = {
    id,
    name,
    input,
    expected: (isValid && progress.claim(name, input)?.id) || null,
    effect: progress?.key.tools.get(name)?.effect ?? null,
    readyMs,
    startMs: null,
    endMs: null,
    outcome: null,
  };
  if (call.indirect) traced.indirect = true;
  return traced;
}

export function noteDone(call: ToolCall, { outcome, content, startMs, endMs }: TimedToolOutput): void {
  call.startMs = startMs;
  call.endMs = endMs;
  call.outcome = outcome;
  if (outcome !== "ok") call.error = clip(content, ERROR_LENGTH);
  else if (call.error) delete call.error;
}

const ERROR_WORDING = new RegExp(`^\\W*(error\\b(?!["']:\\s*(null|none|false|""))|${NOT_EXECUTED}|${TIMED_OUT})`, "i");

/** Whether a result tells the model of a failure. OpenAI's APIs have no flag for it, and loops forget Anthropic's. */
export function reportsFailure({ isError, content }: ToolResult, call: KeyCall | null | undefined): boolean {
  if (isError) return true;
  if (call && (content === call.result || content === JSON.stringify(call.result))) return false;
  if (ERROR_WORDING.test(content)) return true;
  if (!call || content.includes(call.result)) return false;
  return content.includes(errorTextOf(call.tool)) || (call.tool.timeout !== undefined && content.includes(TIMED_OUT));
}
