import { contextTokensOf } from "./models.js";
import type { ApiRequest, Call, Part, Rejection, Turn } from "./wire.js";

/** What the mocks of several APIs have in common when they check a request. */

export function badRequest(message: string, more: Partial<Rejection> = {}): Rejection {
  return { status: 400, message, ...more };
}

/** The refusal of a request that is too long for its model, in the words that pi-ai 1.11.0 lists for each API. */
export function overflowRejection({ api, model }: ApiRequest, tokens: number): Rejection | undefined {
  const most = contextTokensOf(model);
  if (tokens <= most) return undefined;
  if (api === "anthropic") return badRequest(`prompt is too long: ${tokens} tokens > ${most} maximum`);
  if (api === "bedrock") return badRequest("Input is too long for requested model.");
  if (api.startsWith("gemini"))
    return badRequest(`The input token count (${tokens}) exceeds the maximum number of tokens allowed (${most}).`);
  return badRequest("Your input exceeds the context window of this model.", { code: "context_length_exceeded" });
}

/** Whether a result's content is text, content blocks or absent. Data that was never serialised is not valid. */
export function isResultContent(content: unknown): boolean {
  if (Array.isArray(content)) return content.every((block) => typeof block?.type === "string");
  return typeof content === "string" || content === undefined || content === null;
}

/** Where a history first breaks the rule that each call has one result. */
export interface Unpaired {
  /** The id of the call or result. */
  id: string;
  turn: number;
  part: number;
  /** The turn that made the latest call. */
  askedAt: number;
}

/** An API's rule for pairing calls with results, and its words for each fault. It allows a fault that has no words. */
export interface Pairing<Words> {
  /**
   * When a response's results are due.
   * - `at once`: before anything else is said.
   * - `before text`: before the user's next text, or the next response. Adjacent messages of one role count as one.
   * - `in one message`: together, in the user's next message.
   * - `in the end`: anywhere in the request.
   */
  due: "at once" | "before text" | "in one message" | "in the end";
  /** Pairs them by this key in place of their id. Calls with the same key then need one result each. */
  keyOf?(id: string): string;
  /** Whether a call's result may come in a later request. */
  mayWait?(call: Call): boolean;
  unanswered(at: Unpaired, ids: string[]): Words;
  unasked(at: Unpaired): Words;
  answeredTwice?(at: Unpaired): Words;
  /** Ids must differ in the whole history or, if results are due in one message, in each response. */
  reusedId?(at: Unpaired): Words;
}

/** Returns the API's words for the first fault in the pairing of a history's calls and results. */
export function pairingFault<Words>({ turns, waitTool }: ApiRequest, rule: Pairing<Words>): Words | undefined {
  const { due, keyOf } = rule;
  /** For each key, the number of results that are still due. */
  const open = new Map<string, number>();
  const [used, asked, running] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const at: Unpaired = { id: "", turn: 0, part: 0, askedAt: 0 };
  const unanswered = (): Words | undefined => (open.size ? rule.unanswered(at, [...open.keys()]) : undefined);

  const take = (part: Part, role: Turn["role"]): Words | undefined => {
    if (part.type !== "call" && part.type !== "result")
      return role === "user" && (due === "at once" || due === "before text") ? unanswered() : undefined;
    at.id = part.id;
    const key = keyOf?.(part.id) ?? part.id;
    const count = open.get(key) ?? 0;
    if (part.type === "call") {
      if (rule.reusedId && used.has(key)) return rule.reusedId(at);
      used.add(key);
      asked.add(key);
      if (!rule.mayWait?.(part)) open.set(key, keyOf ? count + 1 : 1);
      at.askedAt = at.turn;
      return undefined;
    }
    // With a wait tool, a result may say that its call is still running. The real result then comes later.
    if (!count && !running.has(key)) return asked.has(key) ? rule.answeredTwice?.(at) : rule.unasked(at);
    if (count > 1) open.set(key, count - 1);
    else open.delete(key);
    if (waitTool && part.isRunning) running.add(key);
    else running.delete(key);
    return undefined;
  };

  let speaker: Turn["role"] = "user";
  for (const [index, { role, parts }] of turns.entries()) {
    at.turn = index;
    const isNewResponse = role === "assistant" && speaker !== "assistant";
    if (due === "at once" ? role !== "user" : isNewResponse && due !== "in the end") {
      if (open.size) return unanswered();
      asked.clear();
    }
    if (role !== "system") speaker = role;
    let fault: Words | undefined;
    for (const [place, part] of parts.entries()) {
      at.part = place;
      const found = take(part, role);
      fault ??= found;
    }
    if (due === "in one message" && role === "user") {
      fault = unanswered() ?? fault;
      for (const keys of [used, asked]) keys.clear();
    }
    if (fault) return fault;
  }
  return due === "in one message" ? undefined : unanswered();
}
