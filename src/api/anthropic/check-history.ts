import { claudeTraits } from "../models.js";
import { isMockSignature, Signer } from "../signature.js";
import type { ApiRequest } from "../wire.js";

/** Checks calls, results and thinking blocks as the Messages API does. The messages are the API's own. */

export function pairingProblem({ turns, waitTool }: ApiRequest): string | null {
  const callIds = new Set<string>();
  const running = new Set<string>();
  let unanswered = new Set<string>();
  let answered = new Set<string>();
  let askedAt = 0;
  let isTextSeen = false;
  const missing = (): string =>
    `messages.${askedAt}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ` +
    `${[...unanswered].join(", ")}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`;

  // Adjacent messages of one role count as one turn, as the API's documentation says, so split results are accepted.
  let role = "";
  for (const [index, turn] of turns.entries()) {
    if (turn.role === "system") continue;
    if (turn.role === "assistant" && role !== "assistant") {
      if (unanswered.size) return missing();
      [unanswered, answered, isTextSeen] = [new Set(), new Set(), false];
    }
    role = turn.role;
    for (const [place, part] of turn.parts.entries()) {
      const at = `messages.${index}.content.${place}`;
      if (part.type === "call") {
        if (callIds.has(part.id)) return `${at}: \`tool_use\` ids must be unique`;
        callIds.add(part.id);
        unanswered.add(part.id);
        askedAt = index;
      } else if (part.type !== "result") isTextSeen ||= role === "user";
      else {
        if (unanswered.has(part.id)) {
          if (isTextSeen) return missing();
        } else if (!running.has(part.id)) return unwantedResult(at, part.id, answered.has(part.id));
        unanswered.delete(part.id);
        answered.add(part.id);
        if (waitTool && part.isRunning) running.add(part.id);
        else running.delete(part.id);
      }
    }
  }
  return unanswered.size ? missing() : null;
}

function unwantedResult(at: string, id: string, isRepeat: boolean): string {
  return isRepeat
    ? `${at}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${id}`
    : `${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}. ` +
        "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.";
}

export function thinkingProblem(request: ApiRequest, isPrefixChecked: boolean): string | null {
  const signer = isPrefixChecked && claudeTraits(request.model).checksPrefix ? new Signer(request) : null;
  const latest = request.turns.findLastIndex((turn) => turn.role === "assistant");
  for (const [index, turn] of request.turns.entries()) {
    for (const [place, part] of turn.parts.entries()) {
      if (part.type === "thinking") {
        const at = `messages.${index}.content.${place}`;
        const isOurs = isMockSignature(part.signature);
        // The mock's thinking block is empty and comes first, like a real one whose display is omitted.
        if (index === latest && (!part.signature || (isOurs && (part.text || place > 0)))) {
          return (
            `${at}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified. ` +
            "These blocks must remain as they were in the original response."
          );
        }
        if (signer && isOurs && !signer.accepts(part.signature)) {
          return (
            `${at}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation. ` +
            'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
          );
        }
      }
      signer?.add(part);
    }
  }
  return null;
}
