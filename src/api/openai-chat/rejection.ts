import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import type { Habit } from "../habits.js";
import { isReasoningModel, rejectsChatTools } from "../models.js";
import { invalidResult, missingParameter, settingsRejection } from "../openai/rejection.js";
import { badRequest, isResultContent } from "../rejections.js";
import type { Rejection, WireMock } from "../wire.js";
import { signatureRejection } from "./thought-signature.js";

/** A server that leaves ids out, or reuses them, takes them back as it sent them, with one result for each call. */
function pairingRejection(messages: AnyJson[], habit: Habit | undefined): Rejection | null {
  const allowsRepeats = habit === "missing-ids" || habit === "reused-ids";
  const keyOf = (id: unknown): unknown => (allowsRepeats ? asText(id) : id);
  /** For each id, the number of results that are still due. */
  const unanswered = new Map<unknown, number>();
  let asked = new Set<unknown>();
  const missing = (): Rejection =>
    badRequest(
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. " +
        `The following tool_call_ids did not have response messages: ${[...unanswered.keys()].join(", ")}`,
      { param: "messages" },
    );
  for (const [index, message] of messages.entries()) {
    if (message.role !== "tool") {
      if (unanswered.size) return missing();
      const ids = records(message.tool_calls).map((call) => keyOf(call.id));
      asked = new Set(ids);
      for (const id of ids) unanswered.set(id, allowsRepeats ? (unanswered.get(id) ?? 0) + 1 : 1);
      continue;
    }
    if (!isResultContent(message.content)) return invalidResult(`messages[${index}].content`);
    const id = keyOf(message.tool_call_id);
    if (!asked.has(id)) {
      // The misspelling is the API's.
      const text =
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.";
      return badRequest(text, { param: `messages.[${index}].role` });
    }
    const due = unanswered.get(id);
    if (!due) return badRequest(`Duplicate value for 'tool_call_id' of ${message.tool_call_id} in message[${index}]`);
    if (due > 1) unanswered.set(id, due - 1);
    else unanswered.delete(id);
  }
  return unanswered.size ? missing() : null;
}

export const rejection: WireMock["rejection"] = (body, request, _headers, habit) => {
  const { model } = request;
  const messages = records(body.messages);
  const hasTools = records(body.tools).length > 0;
  if (!messages.length) return missingParameter("messages");
  const choice = body.tool_choice;
  if (isRecord(choice) && !choice.function && !choice.custom && !choice.allowed_tools) {
    return missingParameter("tool_choice.function");
  }
  if (!hasTools && typeof body.parallel_tool_calls === "boolean") {
    const text =
      "Invalid value for 'parallel_tool_calls': 'parallel_tool_calls' is only allowed when 'tools' are specified.";
    return badRequest(text, { param: "parallel_tool_calls" });
  }
  if (hasTools && rejectsChatTools(model, body.reasoning_effort ?? undefined)) {
    return badRequest(
      `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. ` +
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
      { param: "reasoning_effort", setting: "effort" },
    );
  }
  if (typeof body.max_tokens === "number" && isReasoningModel(model)) {
    const text =
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    return badRequest(text, { param: "max_tokens", code: "unsupported_parameter" });
  }
  return settingsRejection(body, request) ?? pairingRejection(messages, habit) ?? signatureRejection(messages);
};
