import { type AnyJson, asText, digest, records } from "../../base/json.js";
import { SKIP_SIGNATURES } from "../gemini/shared-rules.js";
import { badRequest } from "../rejections.js";
import type { Rejection } from "../wire.js";

/** Gemini signs the first call of a response, and rejects a history that has lost the signature. */

/** The id of a call that the mock has signed ends with this, so the check needs no state. */
export const SIGNED_MARK = "_signed";

const isSigned = (id: unknown): boolean => asText(id).endsWith(SIGNED_MARK);

/** Returns the `extra_content` of the call with this id, if it has any. */
export function extraContent(id: string): AnyJson {
  return isSigned(id) ? { google: { thought_signature: digest(id) } } : undefined;
}

export function signatureRejection(messages: AnyJson[]): Rejection | null {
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
