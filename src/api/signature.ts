import { canonical, digest } from "../base/json.js";
import type { ApiRequest, Part } from "./wire.js";

/** The mock signs its thinking blocks with the conversation before them, as the real API binds its own. */

const MARK = "mock";
const DIGEST_LENGTH = digest("").length;
/** Longer text is replaced by its digest, which keeps the check of a long history linear. */
const MAX_TEXT_LENGTH = 2048;

/** What a part says, in a form that survives a framework writing it out again. */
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
 * Walks the history, to sign a thinking block in any place. A signature has two halves: the end of the one before it,
 * and a digest of all that came before but thinking. So the earliest blocks may be dropped, but none between others.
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

  pass(part: Part): void {
    if (part.type === "thinking") this.link = part.signature.slice(-DIGEST_LENGTH);
    else this.text += partText(part);
    // A deferred tool is no part of the conversation until it is used.
    if (part.type === "call") this.text += this.deferred.get(part.name) ?? "";
    if (part.type !== "thinking" && this.text.length > MAX_TEXT_LENGTH) this.text = digest(this.text);
  }

  sign(): string {
    return MARK + this.link + digest(this.text);
  }

  accepts(signature: string): boolean {
    // The first block that is left may have followed any other.
    return signature.endsWith(this.sign().slice(MARK.length));
  }
}

export function isMockSignature(signature: string): boolean {
  return signature.startsWith(MARK);
}

export function nextSignature(request: ApiRequest): string {
  const signer = new Signer(request);
  for (const { parts } of request.turns) for (const part of parts) signer.pass(part);
  return signer.sign();
}
