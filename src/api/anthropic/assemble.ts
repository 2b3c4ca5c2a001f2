import { type AnyJson, asText, isRecord } from "../../base/json.js";
import { parseArguments } from "../reading.js";
import type { Assembler, Call } from "../wire.js";
import { readCall } from "./read.js";

interface OpenBlock {
  block: AnyJson;
  json: string;
}

function applyDelta(open: OpenBlock, delta: AnyJson): void {
  const { block } = open;
  const { type, ...fields } = delta;
  if (type === "input_json_delta") open.json += asText(delta.partial_json);
  else if (type === "citations_delta") block.citations = [...(block.citations ?? []), delta.citation];
  else if (type === "signature_delta") block.signature = delta.signature;
  else {
    for (const [field, piece] of Object.entries(fields)) {
      block[field] = typeof piece === "string" ? asText(block[field]) + piece : piece;
    }
  }
}

/** Unlike the SDK's helper, this never completes truncated JSON into an input that looks valid. */
function closed({ block, json }: OpenBlock): AnyJson {
  return json ? { ...block, input: parseArguments(json) } : block;
}

/**
 * Removes the calls that are known to be complete from the start of `unannounced`. A truncated call is stopped like any
 * other, so this must wait for a later event: the start of another block, or the response's stop reason.
 */
export function takeComplete<Block>(unannounced: Block[], stopped: ReadonlySet<unknown>, isLast: boolean): Block[] {
  const firstOpen = isLast ? -1 : unannounced.findIndex((block) => !stopped.has(block));
  return unannounced.splice(0, firstOpen < 0 ? unannounced.length : firstOpen);
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  let message: AnyJson = {};
  let isComplete = false;
  const blocks = new Map<unknown, OpenBlock>();
  const stopped = new Set<OpenBlock | undefined>();
  let unannounced: OpenBlock[] = [];

  const announce = (isLast: boolean): void => {
    for (const block of takeComplete(unannounced, stopped, isLast)) onCall?.(readCall(closed(block)));
  };

  return {
    push(event) {
      const open = blocks.get(event.index);
      if (event.type === "message_start") message = { ...event.message };
      else if (event.type === "content_block_start" && isRecord(event.content_block)) {
        announce(false);
        const started = { block: { ...event.content_block }, json: "" };
        blocks.set(event.index, started);
        if (onCall && started.block.type === "tool_use") unannounced.push(started);
      } else if (event.type === "content_block_delta" && open && isRecord(event.delta)) applyDelta(open, event.delta);
      else if (event.type === "content_block_stop" && event.incomplete === true) {
        // The API has dropped this block from the response, and may reuse its index for the next block.
        blocks.delete(event.index);
        unannounced = unannounced.filter((other) => other !== open);
      } else if (event.type === "content_block_stop") stopped.add(open);
      else if (event.type === "message_delta") {
        // Counts are cumulative, and null where they have not changed.
        const counts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        message = { ...message, ...event.delta, usage: { ...message.usage, ...Object.fromEntries(counts) } };
        if (message.stop_reason === "tool_use") announce(true);
      } else if (event.type === "message_stop") isComplete = true;
      else if (event.type === "error") message.error = event.error ?? event;
    },
    finish() {
      const early = Array.isArray(message.content) ? message.content : [];
      return { body: { ...message, content: [...early, ...[...blocks.values()].map(closed)] }, isComplete };
    },
  };
}
