import type { ToolResult } from "../api/wire.js";
import { clip } from "../base/format.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { matches, withoutFreeText } from "../scenario/inputs.js";
import type { Progress } from "../scenario/progress.js";
import type { Effect, Tool } from "../scenario/schema.js";
import { NOT_EXECUTED, TIMED_OUT, type TimedToolOutput } from "../schedule/batch.js";
import type { CallDescription, CallEvent } from "../trace/builder.js";
import type { FreshValues } from "./fresh-values.js";
import { resultDigest } from "./result-fields.js";
import { errorTextOf, inputProblem } from "./tools.js";

const ERROR_LENGTH = 300;

/**
 * Matches a model's call against the answer key. The mock knows which call it has `chosen`. In a recording, `fresh` has
 * the ids that have changed since, and a real model may word free text in another way.
 */
export function describeCall(
  progress: Progress,
  name: string,
  input: unknown,
  chosen?: KeyCall,
  fresh?: FreshValues,
): CallDescription {
  const isSimilar = ({ expected }: KeyCall): boolean => matches(fresh?.applyTo(withoutFreeText(expected.input)), input);
  const claimed = (): KeyCall | null =>
    progress.claim(name, input) ?? (fresh ? progress.claimSimilar(name, isSimilar) : null);
  const call = chosen ? progress.ask(chosen) : inputProblem(progress.key, name, input) ? null : claimed();
  const effect = knownEffect(progress.key.tools.get(name));
  return { input, expected: call?.id ?? null, effect, isFinal: call?.expected.final || undefined };
}

/** A trace holds no effect that is only a guess, because findings depend on it. */
export function knownEffect(tool: Tool | undefined): Effect | null {
  return tool && !tool.unsure ? tool.effect : null;
}

export function toolEndEvent({ outcome, content, startMs, endMs }: TimedToolOutput): CallEvent {
  return outcome === "ok"
    ? { startMs, endMs, outcome }
    : { startMs, endMs, outcome, error: clip(content, ERROR_LENGTH) };
}

/** How common frameworks begin the result of a tool that threw, or that refused its input. */
const FRAMEWORK_ERRORS =
  "An error occurred while (running|parsing)|Invalid (input|arguments) for tool|\\d+ validation errors?\\b";
const ERROR_WORDING = new RegExp(
  `^\\W*(error\\b(?!["']:\\s*(null|none|false|""))|${NOT_EXECUTED}|${TIMED_OUT}|${FRAMEWORK_ERRORS})`,
  "i",
);

/** Whether a result reports a failure. Its text counts too, as some APIs have no error flag and loops forget it. */
export function reportsFailure({ isError, content }: ToolResult, call: KeyCall | null | undefined): boolean {
  if (isError) return true;
  if (call && (content === call.result || content === JSON.stringify(call.result))) return false;
  if (ERROR_WORDING.test(content)) return call?.expected.result?.digest !== resultDigest(content);
  if (!call || content.includes(call.result)) return false;
  return content.includes(errorTextOf(call.tool)) || (call.tool.timeout !== undefined && content.includes(TIMED_OUT));
}
