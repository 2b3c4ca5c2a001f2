import { canonical, digest } from "../base/json.js";
import type { ApiRequest, Part } from "./wire.js";

/** The mock signs its thinking blocks with the conversation before them, as the real API binds its own. */

const MARK = "mock";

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
    default:
      return "";
  }
}

/** Walks the history, giving each part with the signature that a thinking block in its place must have. */
export class Signer {
  private unsigned: string;

  constructor({ system, tools }: ApiRequest) {
    this.unsigned = system + canonical(tools);
  }

  pass(part: Part): void {
    this.unsigned += partText(part);
  }

  sign(): string {
    this.unsigned = digest(this.unsigned);
    return MARK + this.unsigned;
  }
}

export function isMockSignature(signature: string): boolean {
  return signature.startsWith(MARK);
}

export function nextSignature(request: ApiRequest): string {
  const signer = new Signer(request);
  for (const { parts } of request.turns) {
    for (const part of parts) {
      if (part.type === "thinking") signer.sign();
      signer.pass(part);
    }
  }
  return signer.sign();
}
