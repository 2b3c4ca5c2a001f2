import type { AnyJson } from "../../base/json.js";
import { MOCK_CREATED, renderUsage } from "../openai.js";
import { type MockCall, mockCalls, type Piece, stages } from "../shared.js";
import type { MockReply } from "../wire.js";

function envelope(reply: MockReply, object: string): AnyJson {
  return { id: `chatcmpl-${reply.serial}`, object, created: MOCK_CREATED, model: reply.model };
}

function finishReason({ isTruncated, calls }: MockReply): string {
  return isTruncated ? "length" : calls.length ? "tool_calls" : "stop";
}

const usageOf = (reply: MockReply): AnyJson => renderUsage(reply.usage, "prompt_tokens", "completion_tokens");

/** `text` is as much of the call's input as this message or chunk carries. */
function toolCall({ id, name, tool }: MockCall, text: string): AnyJson {
  return tool?.isCustom
    ? { id, type: "custom", custom: { name, input: text } }
    : { id, type: "function", function: { name, arguments: text } };
}

export function renderBody(reply: MockReply): AnyJson {
  const calls = mockCalls(reply, "call").map((call) => toolCall(call, call.json));
  const message: AnyJson = { role: "assistant", content: reply.text, refusal: null };
  if (calls.length) message.tool_calls = calls;
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(reply) }];
  return { ...envelope(reply, "chat.completion"), choices, usage: usageOf(reply) };
}

export function renderStream(reply: MockReply, request: AnyJson): string[] {
  const hasUsage = request.stream_options?.include_usage === true;
  const opening = `data: ${JSON.stringify(envelope(reply, "chat.completion.chunk")).slice(0, -1)},`;
  const frame = (choices: AnyJson[], usage: AnyJson = hasUsage ? null : undefined): string =>
    `${opening}${JSON.stringify({ choices, usage }).slice(1)}\n\n`;
  const chunk = (delta: AnyJson, finish_reason: string | null = null): string =>
    frame([{ index: 0, delta, finish_reason }]);
  const pieces = mockCalls(reply, "call").map((call, index): Piece => {
    const { json, tool } = call;
    const input = tool?.isCustom ? { index, custom: { input: json } } : { index, function: { arguments: json } };
    return [chunk({ tool_calls: [{ index, ...toolCall(call, "") }] }), chunk({ tool_calls: [input] })];
  });
  if (reply.text !== null) pieces.push(["", chunk({ content: reply.text })]);
  const tail = `${chunk({}, finishReason(reply))}${hasUsage ? frame([], usageOf(reply)) : ""}data: [DONE]\n\n`;
  return stages(chunk({ role: "assistant", content: reply.text === null ? null : "" }), pieces, tail);
}
