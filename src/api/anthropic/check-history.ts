import { claudeTraits } from "../models.js";
import type { Pairing, Unpaired } from "../rejections.js";
import { isMockSignature, Signer } from "../signature.js";
import type { ApiRequest } from "../wire.js";

const blockPath = ({ turn, part }: Unpaired): string => `messages.${turn}.content.${part}`;

export const PAIRING: Pairing<string> = {
  due: "before text",
  unanswered: ({ askedAt }, ids) =>
    `messages.${askedAt}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ` +
    `${ids.join(", ")}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`,
  unasked: (at) =>
    `${blockPath(at)}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${at.id}. ` +
    "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
  answeredTwice: (at) =>
    `${blockPath(at)}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${at.id}`,
  reusedId: (at) => `${blockPath(at)}: \`tool_use\` ids must be unique`,
};

export function signatureProblem(request: ApiRequest, isPrefixChecked: boolean): string | null {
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
