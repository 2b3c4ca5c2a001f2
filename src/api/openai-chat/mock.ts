import { type AnyJson, asText, digest, isRecord, records } from "../../base/json.js";
import { SKIP_SIGNATURES } from "../gemini/mock.js";
import type { Habit } from "../habits.js";
import { isReasoningModel, rejectsChatTools } from "../models.js";
import { invalidResult, MOCK_CREATED, missingParameter, renderUsage, settingsRejection } from "../openai/shared.js";
import { badRequest, isResultContent, type Pairing, pairingFault, type Unpaired } from "../rejections.js";
import { halves, mockCalls, type Piece, type RenderedCall, stages } from "../rendering.js";
import type { MockReply, Rejection, WireMock } from "../wire.js";

/** The mock's side of Chat Completions: what it rejects, and how it writes a response. */

/**
 * Gemini signs the first call of a response, and rejects a history that has lost the signature. The id of a call
 * that the mock has signed ends with this, so the check needs no state.
 */
const SIGNED_MARK = "_signed";

const isSigned = (id: unknown): boolean => asText(id).endsWith(SIGNED_MARK);

/** Returns the `extra_content` of the call with this id, if it has any. */
function extraContent(id: string): AnyJson {
  return isSigned(id) ? { google: { thought_signature: digest(id) } } : undefined;
}

function signatureRejection(messages: AnyJson[]): Rejection | null {
  for (const [index, message] of messages.entries()) {
    for (const [place, call] of records(message.tool_calls).entries()) {
      if (!isSigned(call.id)) continue;
      const signature = call.extra_content?.google?.thought_signature;
      if (signature === digest(call.id) || SKIP_SIGNATURES.includes(signature)) continue;
      const param = `messages[${index}].tool_calls[${place}].extra_content`;
      const problem = signature ? "has a corrupted" : "is missing a";
      return badRequest(`Function call ${problem} thought_signature. Send '${param}' back as it came.`, { param });
    }
  }
  return null;
}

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

function envelope(reply: MockReply, object: string): AnyJson {
  return { id: `chatcmpl-${reply.serial}`, object, created: MOCK_CREATED, model: reply.model };
}

function finishReason({ isTruncated, calls, habit }: MockReply): string {
  return isTruncated ? "length" : calls.length && habit !== "stop-with-calls" ? "tool_calls" : "stop";
}

function mockUsage({ usage, habit }: MockReply): AnyJson {
  return habit === "no-usage" ? undefined : renderUsage(usage, "prompt_tokens", "completion_tokens");
}

/** A call's id is empty if the reply leaves it out. */
function callsOf(reply: MockReply): RenderedCall[] {
  const calls = mockCalls(reply, "call");
  const [first] = calls;
  if (first && reply.habit === "extra-fields") first.id += SIGNED_MARK;
  if (first && reply.habit === "reused-ids") for (const call of calls) call.id = first.id;
  if (reply.habit === "missing-ids") for (const call of calls) call.id = "";
  return calls;
}

/** `text` is as much of the call's input as this message or chunk carries. */
function toolCall({ id, name, tool }: RenderedCall, text: string): AnyJson {
  const call: AnyJson = tool?.isCustom
    ? { id, type: "custom", custom: { name, input: text } }
    : { id, type: "function", function: { name, arguments: text } };
  const extra = extraContent(id);
  if (extra) call.extra_content = extra;
  if (!id) delete call.id;
  return call;
}

export function renderBody(reply: MockReply): AnyJson {
  const calls = callsOf(reply).map((call) => toolCall(call, call.json));
  const message: AnyJson = { role: "assistant", content: reply.text, refusal: null };
  if (calls.length) message.tool_calls = calls;
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(reply) }];
  return { ...envelope(reply, "chat.completion"), choices, usage: mockUsage(reply) };
}

export function renderStream(reply: MockReply, request: AnyJson): string[] {
  const { habit } = reply;
  const hasUsage = request.stream_options?.include_usage === true && habit !== "no-usage";
  const opening = `data: ${JSON.stringify(envelope(reply, "chat.completion.chunk")).slice(0, -1)},`;
  const frame = (choices: AnyJson[], usage: AnyJson = hasUsage ? null : undefined): string =>
    `${opening}${JSON.stringify({ choices, usage }).slice(1)}\n\n`;
  const chunk = (delta: AnyJson, finish_reason: string | null = null): string =>
    frame([{ index: 0, delta, finish_reason }]);

  let head = chunk({ role: "assistant", content: reply.text === null ? null : "" });
  const pieces = callsOf(reply).map((call, place): Piece => {
    const index = habit === "no-index" ? undefined : habit === "same-index" ? 0 : place;
    const open = chunk({ tool_calls: [{ index, ...toolCall(call, "") }] });
    const fragment = (text: string): string =>
      chunk({
        tool_calls: [
          call.tool?.isCustom ? { index, custom: { input: text } } : { index, function: { arguments: text } },
        ],
      });
    if (habit !== "interleaved") return [open, fragment(call.json)];
    const [early, late] = halves(call.json);
    head += open + fragment(early);
    return ["", fragment(late)];
  });
  if (reply.text !== null) pieces.push(["", chunk({ content: reply.text })]);
  const finish = chunk({}, finishReason(reply)).repeat(habit === "repeated-finish" ? 2 : 1);
  return stages(head, pieces, `${finish}${hasUsage ? frame([], mockUsage(reply)) : ""}data: [DONE]\n\n`);
}
