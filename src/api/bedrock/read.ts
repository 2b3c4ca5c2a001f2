import { type AnyJson, asText, isRecord, parseJson, records } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { modelInPath } from "../anthropic/platform.js";
import * as messages from "../anthropic/read.js";
import { readCall, takeComplete } from "../anthropic/read.js";
import { isClaude } from "../models.js";
import { parseArguments, textOf } from "../reading.js";
import type { ApiRequest, Assembler, Call, Reply } from "../wire.js";

/** Converse has the structure of the Messages API under other names, so it is translated, and then read as that. */

/** The AWS SDK gives binary data as bytes, and the wire has it in base64. */
const base64 = (data: unknown): unknown => (data instanceof Uint8Array ? Buffer.from(data).toString("base64") : data);

const resultText = (item: AnyJson): string => ("json" in item ? JSON.stringify(item.json) : asText(item.text));

function asBlock(block: AnyJson, role: unknown): AnyJson {
  const { toolUse, toolResult, reasoningContent, toolAddition, toolRemoval } = block;
  if (toolUse && toolUse.type !== "server_tool_use")
    return { type: "tool_use", id: toolUse.toolUseId, name: toolUse.name, input: toolUse.input };
  // A result in the model's own message is that of a tool which Bedrock ran.
  if (toolResult && role !== "assistant") {
    const content = records(toolResult.content).map(resultText).join("");
    return { type: "tool_result", tool_use_id: toolResult.toolUseId, content, is_error: toolResult.status === "error" };
  }
  if (reasoningContent) {
    const { reasoningText, redactedContent } = reasoningContent;
    return redactedContent
      ? { type: "redacted_thinking", data: base64(redactedContent) }
      : { type: "thinking", thinking: reasoningText?.text, signature: reasoningText?.signature };
  }
  const changed = toolAddition ?? toolRemoval;
  if (changed)
    return { type: toolAddition ? "tool_addition" : "tool_removal", tool: { type: "tool_reference", ...changed.tool } };
  const cited = block.citationsContent && textOf(block.citationsContent.content);
  const text = block.text ?? block.guardContent?.text?.text ?? cited;
  return text === undefined ? { type: "other" } : { type: "text", text };
}

/** A cache point follows the block that the Messages API would mark. */
function withCacheMarks(list: unknown, convert: (block: AnyJson) => AnyJson): AnyJson[] {
  return records(list).flatMap((block, index, all) => {
    const [converted, mark] = [!block.cachePoint && convert(block), all[index + 1]?.cachePoint];
    return !converted ? [] : mark ? { ...converted, cache_control: mark } : converted;
  });
}

export function asMessage({ role, content }: AnyJson): { role: unknown; content: AnyJson[] } {
  return { role, content: withCacheMarks(content, (block) => asBlock(block, role)) };
}

function asToolChoice(choice: AnyJson): AnyJson {
  if (!isRecord(choice)) return undefined;
  return choice.tool ? { type: "tool", name: choice.tool.name } : { type: choice.any ? "any" : "auto" };
}

function asOutputConfig(config: AnyJson): AnyJson {
  const schema = config?.textFormat?.structure?.jsonSchema?.schema;
  return { effort: config?.effort, format: schema && { type: "json_schema", schema: parseJson(schema) } };
}

export function asMessagesRequest(body: AnyJson, model: string): AnyJson {
  const { inferenceConfig: inference, toolConfig, additionalModelRequestFields: own } = body;
  return {
    max_tokens: inference?.maxTokens,
    temperature: inference?.temperature,
    top_p: inference?.topP,
    system: asMessage({ content: body.system }).content,
    messages: records(body.messages).map(asMessage),
    tools: withCacheMarks(
      toolConfig?.tools,
      ({ toolSpec: spec }) =>
        spec && { name: spec.name, description: spec.description, input_schema: spec.inputSchema?.json },
    ),
    tool_choice: asToolChoice(toolConfig?.toolChoice),
    // Bedrock hands these fields to the model as they are.
    ...(isRecord(own) && own),
    output_config: { ...asOutputConfig(body.outputConfig), ...own?.output_config },
    model,
  };
}

function asMessagesResponse({ output, stopReason, usage, serviceTier, error }: AnyJson): AnyJson {
  const isFiltered = stopReason === "guardrail_intervened" || stopReason === "content_filtered";
  return {
    ...asMessage({ role: "assistant", content: output?.message?.content }),
    stop_reason: isFiltered ? "refusal" : stopReason,
    stop_details: isFiltered && { category: stopReason },
    error,
    usage: usage && {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.cacheReadInputTokens,
      cache_creation_input_tokens: usage.cacheWriteInputTokens,
      cache_creation: {
        ephemeral_1h_input_tokens: records(usage.cacheDetails).find(({ ttl }) => ttl === "1h")?.inputTokens,
      },
      service_tier: serviceTier?.type,
    },
  };
}

export const CONVERSE_PATH = /\/model\/([^/]+(?:\/[^/]+)?)\/converse(?:-stream)?$/;
const MODEL_AND_ACTION = /\/model\/([^/]+(?:\/[^/]+)?)\/[^/]+$/;

/** Without a path, the body is the input of an SDK's command, which names the model. */
export function readRequest(body: AnyJson, path?: string): ApiRequest {
  const model = modelInPath(MODEL_AND_ACTION, path) ?? body.modelId;
  const request = messages.readRequest(asMessagesRequest(body, model));
  return {
    ...request,
    api: "bedrock",
    stream: path?.endsWith("-stream") ?? true,
    // Other vendors' models may have a field of that name.
    misplacedFlag: isClaude(request.model) ? request.misplacedFlag : null,
  };
}

export function readReply(body: AnyJson): Reply {
  return messages.readReply(asMessagesResponse(body));
}

function applyDelta(block: AnyJson, { text, toolUse, toolResult, reasoningContent }: AnyJson): void {
  if (typeof text === "string") block.text = asText(block.text) + text;
  if (toolUse && block.toolUse) block.toolUse.input = asText(block.toolUse.input) + asText(toolUse.input);
  if (block.toolResult) block.toolResult.content = [...records(block.toolResult.content), ...records(toolResult)];
  if (!isRecord(reasoningContent)) return;
  const { redactedContent, signature, text: thought } = reasoningContent;
  const before = block.reasoningContent?.reasoningText;
  const reasoningText = { text: asText(before?.text) + asText(thought), signature: signature ?? before?.signature };
  block.reasoningContent = redactedContent ? { redactedContent } : { reasoningText };
}

function closed(block: AnyJson): AnyJson {
  const { toolUse } = block;
  return toolUse ? { toolUse: { ...toolUse, input: parseArguments(toolUse.input) } } : block;
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  const fields: AnyJson = {};
  const blocks = new Map<unknown, AnyJson>();
  const stopped = new Set<AnyJson>();
  const unannounced: AnyJson[] = [];

  const announce = (isLast: boolean): void => {
    for (const complete of takeComplete(unannounced, stopped, isLast)) {
      const [block] = asMessage({ content: [closed(complete)] }).content;
      if (block.type === "tool_use") onCall?.(readCall(block));
    }
  };
  // Only a tool's block has an event that starts it.
  const blockOf = ({ contentBlockIndex, start }: AnyJson): AnyJson =>
    getOrAdd(blocks, contentBlockIndex, () => {
      announce(false);
      const block = { ...(isRecord(start?.toolUse) && { toolUse: { ...start.toolUse } }) };
      if (block.toolUse) unannounced.push(block);
      return isRecord(start?.toolResult) ? { toolResult: { ...start.toolResult } } : block;
    });

  return {
    push({ contentBlockStart, contentBlockDelta, contentBlockStop, messageStop, metadata, error }) {
      if (contentBlockStart) blockOf(contentBlockStart);
      if (isRecord(contentBlockDelta?.delta)) applyDelta(blockOf(contentBlockDelta), contentBlockDelta.delta);
      if (contentBlockStop) stopped.add(blocks.get(contentBlockStop.contentBlockIndex));
      Object.assign(fields, messageStop, metadata, error && { error });
      if (messageStop?.stopReason === "tool_use") announce(true);
    },
    finish() {
      const message = { role: "assistant", content: [...blocks.values()].map(closed) };
      return { body: { ...fields, output: { message } }, isComplete: fields.stopReason !== undefined };
    },
  };
}
