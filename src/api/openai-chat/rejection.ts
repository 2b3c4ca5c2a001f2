import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import type { Habit } from "../habits.js";
import { isReasoningModel, rejectsChatTools } from "../models.js";
import { invalidResult, missingParameter, settingsRejection } from "../openai/rejection.js";
import { badRequest, isResultContent, type Pairing, pairingFault, type Unpaired } from "../rejections.js";
import type { Rejection, WireMock } from "../wire.js";
import { signatureRejection } from "./thought-signature.js";

function pairing(messages: AnyJson[], habit: Habit | undefined): Pairing<Rejection> {
  const indexOf = ({ id }: Unpaired): number =>
    messages.findLastIndex((message) => asText(message.tool_call_id) === id);
  return {
    due: "at once",
    // A server that leaves ids out, or reuses them, takes them back as it sent them, with one result for each call.
    keyOf: habit === "missing-ids" || habit === "reused-ids" ? (id) => id : undefined,
    unanswered: (_, ids) =>
      badRequest(
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. " +
          `The following tool_call_ids did not have response messages: ${ids.join(", ")}`,
        { param: "messages" },
      ),
    // The misspelling is the API's.
    unasked: (at) =>
      badRequest(
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
        {
          param: `messages.[${indexOf(at)}].role`,
        },
      ),
    answeredTwice: (at) => badRequest(`Duplicate value for 'tool_call_id' of ${at.id} in message[${indexOf(at)}]`),
  };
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
  const invalid = messages.findIndex(({ role, content }) => role === "tool" && !isResultContent(content));
  if (invalid >= 0) return invalidResult(`messages[${invalid}].content`);
  return (
    settingsRejection(body, request) ?? pairingFault(request, pairing(messages, habit)) ?? signatureRejection(messages)
  );
};
