import { type AnyJson, asCount, asText } from "../../base/json.js";
import { plainUsage, type Usage } from "../usage.js";

/** An agent may also send a provider requests that are not model requests, such as for images or embeddings. */

/** These are free: token counting, moderation, stored conversations, cancelling, and a client's own /api/ calls. */
const FREE =
  /\/(count[_-]tokens(:rawPredict)?|input_tokens|moderations|cancel)$|\/conversations(\/|$)|^\/api\/|:(count|compute)Tokens$/;

export function mayBeBilled(method: string | undefined, path: string): boolean {
  return method === "POST" && !FREE.test(path);
}

export function readOtherResponse(body: AnyJson): { model: string; usage: Usage | null } {
  const input = asCount(body?.usage?.input_tokens ?? body?.usage?.prompt_tokens);
  const output = asCount(body?.usage?.output_tokens ?? body?.usage?.completion_tokens) ?? 0;
  return { model: asText(body?.model), usage: input === null ? null : plainUsage(input, output) };
}
