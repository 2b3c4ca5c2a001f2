import { type AnyJson, isRecord, records } from "../../base/json.js";
import { isReasoningModel, rejectsChatTools } from "../models.js";
import { invalidResult, missingParameter, settingsRejection } from "../openai.js";
import { badRequest, isResultContent } from "../shared.js";
import type { ApiRequest, Rejection } from "../wire.js";
import { signatureRejection } from "./thought-signature.js";

function pairingRejection(messages: AnyJson[]): Rejection | null {
  let unanswered = new Set<unknown>();
  let asked = new Set<unknown>();
  const missing = (): Rejection =>
    badRequest(
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. " +
        `The following tool_call_ids did not have response messages: ${[...unanswered].join(", ")}`,
      { param: "messages" },
    );
  for (const [index, message] of messages.entries()) {
    if (message.role !== "tool") {
      if (unanswered.size) return missing();
      asked = new Set(records(message.tool_calls).map((call) => call.id));
      unanswered = new Set(asked);
    } else if (!isResultContent(message.content)) return invalidResult(`messages[${index}].content`);
    else if (!asked.has(message.tool_call_id)) {
      // The misspelling is the API's.
      const text =
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.";
      return badRequest(text, { param: `messages.[${index}].role` });
    } else if (!unanswered.delete(message.tool_call_id)) {
      return badRequest(`Duplicate value for 'tool_call_id' of ${message.tool_call_id} in message[${index}]`);
    }
  }
  return unanswered.size ? missing() : null;
}

export function rejection(body: AnyJson, request: ApiRequest): Rejection | null {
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
  return settingsRejection(body, request) ?? pairingRejection(messages) ?? signatureRejection(messages);
}
