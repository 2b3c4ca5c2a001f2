import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { takeComplete } from "../anthropic/assemble.js";
import { readCall } from "../anthropic/read.js";
import { parseArguments } from "../reading.js";
import type { Assembler, Call } from "../wire.js";
import { asMessage } from "./as-messages.js";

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
