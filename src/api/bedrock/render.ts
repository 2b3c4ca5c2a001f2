import type { AnyJson } from "../../base/json.js";
import { stopReasonOf } from "../anthropic/render.js";
import { mockCalls, type Piece, stages } from "../rendering.js";
import type { MockReply } from "../wire.js";

function metadata({ usage }: MockReply): AnyJson {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens } = usage;
  const written = [
    { ttl: "1h", inputTokens: cacheWrite1hTokens },
    { ttl: "5m", inputTokens: cacheWriteTokens - cacheWrite1hTokens },
  ];
  return {
    usage: {
      inputTokens: inputTokens - cacheReadTokens - cacheWriteTokens,
      outputTokens,
      totalTokens: inputTokens + outputTokens,
      cacheReadInputTokens: cacheReadTokens,
      cacheWriteInputTokens: cacheWriteTokens,
      cacheDetails: cacheWriteTokens ? written.filter((each) => each.inputTokens) : undefined,
    },
    metrics: { latencyMs: 0 },
  };
}

export function renderBody(reply: MockReply): AnyJson {
  const { thinking, text } = reply;
  const content = [
    ...(thinking ? [{ reasoningContent: { reasoningText: { text: "", signature: thinking } } }] : []),
    ...(text === null ? [] : [{ text }]),
    ...mockCalls(reply, "tooluse").map(({ id, name, input, isCut }) => ({
      toolUse: { toolUseId: id, name, input: isCut ? {} : input },
    })),
  ];
  return { output: { message: { role: "assistant", content } }, stopReason: stopReasonOf(reply), ...metadata(reply) };
}

const event = (name: string, payload: AnyJson): string => `data: ${JSON.stringify({ [name]: payload })}\n\n`;

export function renderStream(reply: MockReply): string[] {
  let blocks = 0;
  const block = (start: AnyJson, ...deltas: AnyJson[]): Piece => {
    const contentBlockIndex = blocks++;
    const middle = deltas.map((delta) => event("contentBlockDelta", { contentBlockIndex, delta })).join("");
    return [
      start ? event("contentBlockStart", { contentBlockIndex, start }) : "",
      middle + event("contentBlockStop", { contentBlockIndex }),
    ];
  };
  let head = event("messageStart", { role: "assistant" });
  if (reply.thinking)
    head += block(null, { reasoningContent: { text: "" } }, { reasoningContent: { signature: reply.thinking } })[1];
  const pieces = mockCalls(reply, "tooluse").map(({ id, name, json }) =>
    block({ toolUse: { toolUseId: id, name } }, { toolUse: { input: json } }),
  );
  if (reply.text !== null) pieces.push(block(null, { text: reply.text }));
  const tail = event("messageStop", { stopReason: stopReasonOf(reply) }) + event("metadata", metadata(reply));
  return stages(head, pieces, tail);
}
