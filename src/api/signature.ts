import { canonical, digest } from "../base/json.js";
import type { ApiRequest, Part } from "./wire.js";

/** Like the real API, the mock signs each thinking block with the history that comes before it. */

const MARK = "mock";
const DIGEST_LENGTH = digest("").length;
/** Longer text is replaced by its digest, which keeps the check of a long history linear. */
const MAX_TEXT_LENGTH = 2048;

/** Returns a part's content in a form that stays the same when a framework serialises it again. */
export function partText(part: Part): string {
  switch (part.type) {
    case "text":
      return part.text.trim();
    case "call":
      return part.id + part.name + canonical(part.input);
    case "result":
      return part.id + part.content;
    case "thinking":
      return part.signature;
    case "tools":
      return canonical(part.changes);
    default:
      return "";
  }
}

/**
 * Reads the history part by part, and can sign a thinking block at any point. A signature has two halves: the end of
 * the previous signature, and a digest of all earlier parts except thinking. So a loop may drop the earliest blocks,
 * but not one that lies between others.
 */
export class Signer {
  private readonly deferred = new Map<string, string>();
  private text: string;
  private link = "";

  constructor({ system, tools }: ApiRequest) {
    const shown: string[] = [];
    for (const tool of tools) {
      if (tool.isDeferred) this.deferred.set(tool.name, canonical(tool));
      else shown.push(canonical(tool));
    }
    // The API is not known to mind the order of the tools.
    this.text = system + shown.sort().join();
  }

  add(part: Part): void {
    if (part.type === "thinking") this.link = part.signature.slice(-DIGEST_LENGTH);
    else this.text += partText(part);
    // A deferred tool is not part of the conversation until it is called.
    if (part.type === "call") this.text += this.deferred.get(part.name) ?? "";
    if (part.type !== "thinking" && this.text.length > MAX_TEXT_LENGTH) this.text = digest(this.text);
  }

  sign(): string {
    return MARK + this.link + digest(this.text);
  }

  accepts(signature: string): boolean {
    // Earlier blocks may have been dropped, so the first remaining block may link to any signature.
    return signature.endsWith(this.sign().slice(MARK.length));
  }
}

export function isMockSignature(signature: string): boolean {
  return signature.startsWith(MARK);
}

export function nextSignature(request: ApiRequest): string {
  const signer = new Signer(request);
  for (const { parts } of request.turns) for (const part of parts) signer.add(part);
  return signer.sign();
}
