import type { AnyJson } from "../../base/json.js";
import { type MockCall, mockCalls, namedFrame, type Piece, stages } from "../rendering.js";
import type { MockReply, Rejection } from "../wire.js";

const ERROR_TYPES: Record<number, string> = {
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  500: "api_error",
  502: "api_error",
};

export function renderError({ status, message, code }: Rejection): AnyJson {
  const type = ERROR_TYPES[status] ?? "invalid_request_error";
  return { type: "error", error: { type, message, details: code && { error_code: code } }, request_id: "req_mock" };
}

function callBlock({ id, name }: MockCall, input: unknown): AnyJson {
  return { type: "tool_use", id, name, input, caller: { type: "direct" } };
}

export function stopReasonOf({ isTruncated, calls }: MockReply): string {
  return isTruncated ? "max_tokens" : calls.length ? "tool_use" : "end_turn";
}

function message(reply: MockReply, content: AnyJson[]): AnyJson {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens } = reply.usage;
  return {
    id: `msg_${reply.serial}`,
    type: "message",
    role: "assistant",
    model: reply.model,
    content,
    stop_reason: stopReasonOf(reply),
    stop_sequence: null,
    stop_details: null,
    usage: {
      input_tokens: inputTokens - cacheReadTokens - cacheWriteTokens,
      cache_creation_input_tokens: cacheWriteTokens,
      cache_read_input_tokens: cacheReadTokens,
      cache_creation: {
        ephemeral_5m_input_tokens: cacheWriteTokens - cacheWrite1hTokens,
        ephemeral_1h_input_tokens: cacheWrite1hTokens,
      },
      output_tokens: outputTokens,
    },
  };
}

export function renderBody(reply: MockReply): AnyJson {
  return message(reply, [
    ...(reply.thinking ? [{ type: "thinking", thinking: "", signature: reply.thinking }] : []),
    ...(reply.text === null ? [] : [{ type: "text", text: reply.text }]),
    ...mockCalls(reply, "toolu").map((call) => callBlock(call, call.isCut ? {} : call.input)),
  ]);
}

const MESSAGE_STOP = namedFrame({ type: "message_stop" });

export function renderStream(reply: MockReply): string[] {
  let index = 0;
  const block = (content_block: AnyJson, ...deltas: AnyJson[]): Piece => {
    const open = namedFrame({ type: "content_block_start", index, content_block });
    const middle = deltas.map((delta) => namedFrame({ type: "content_block_delta", index, delta })).join("");
    return [open, middle + namedFrame({ type: "content_block_stop", index: index++ })];
  };
  const start = message(reply, []);
  const { stop_reason, usage } = start;
  const delta = { stop_reason, stop_sequence: null, stop_details: null };
  const tail = namedFrame({ type: "message_delta", delta, usage }) + MESSAGE_STOP;
  start.stop_reason = null;
  usage.output_tokens = 1;
  let head = namedFrame({ type: "message_start", message: start });
  if (reply.thinking) {
    const signature = { type: "signature_delta", signature: reply.thinking };
    head += block({ type: "thinking", thinking: "", signature: "" }, signature).join("");
  }
  const json = (partial_json: string): AnyJson => ({ type: "input_json_delta", partial_json });
  const pieces = mockCalls(reply, "toolu").map((call) => block(callBlock(call, {}), json(""), json(call.json)));
  if (reply.text !== null) pieces.push(block({ type: "text", text: "" }, { type: "text_delta", text: reply.text }));
  return stages(head, pieces, tail);
}
