import type { AnyJson } from "../../base/json.js";
import { MOCK_CREATED, renderUsage } from "../openai/render.js";
import { halves, type MockCall, mockCalls, type Piece, stages } from "../rendering.js";
import type { MockReply } from "../wire.js";
import { extraContent, SIGNED_MARK } from "./thought-signature.js";

function envelope(reply: MockReply, object: string): AnyJson {
  return { id: `chatcmpl-${reply.serial}`, object, created: MOCK_CREATED, model: reply.model };
}

function finishReason({ isTruncated, calls, habit }: MockReply): string {
  return isTruncated ? "length" : calls.length && habit !== "stop-with-calls" ? "tool_calls" : "stop";
}

function usageOf({ usage, habit }: MockReply): AnyJson {
  return habit === "no-usage" ? undefined : renderUsage(usage, "prompt_tokens", "completion_tokens");
}

/** A call's id is empty if the reply leaves it out. */
function callsOf(reply: MockReply): MockCall[] {
  const calls = mockCalls(reply, "call");
  const [first] = calls;
  if (first && reply.habit === "extra-fields") first.id += SIGNED_MARK;
  if (first && reply.habit === "reused-ids") for (const call of calls) call.id = first.id;
  if (reply.habit === "missing-ids") for (const call of calls) call.id = "";
  return calls;
}

/** `text` is as much of the call's input as this message or chunk carries. */
function toolCall({ id, name, tool }: MockCall, text: string): AnyJson {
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
  return { ...envelope(reply, "chat.completion"), choices, usage: usageOf(reply) };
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
  return stages(head, pieces, `${finish}${hasUsage ? frame([], usageOf(reply)) : ""}data: [DONE]\n\n`);
}
