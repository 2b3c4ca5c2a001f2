import { type AnyJson, asText, isRecord, parseJson, records } from "../../base/json.js";
import type { Assembler, Call } from "../wire.js";
import { readCall, readReply } from "./read.js";

interface OpenCall extends Record<string, AnyJson> {
  id: string;
  function: { name: string; arguments: string };
}

/** These fields arrive in pieces. Others, such as `role`, arrive whole, and some servers repeat them in each chunk. */
const STREAMED_TEXT = new Set([
  "content",
  "refusal",
  "reasoning",
  "reasoning_content",
  "text",
  "summary",
  "arguments",
  "input",
]);

function mergeField(field: string, existing: AnyJson, piece: AnyJson): AnyJson {
  if (piece === null || piece === undefined || piece === "") return existing ?? piece;
  if (typeof piece === "string" && typeof existing === "string")
    return STREAMED_TEXT.has(field) ? existing + piece : piece;
  if (isRecord(piece) && isRecord(existing)) return merge(existing, piece);
  if (!existing || !(Array.isArray(piece) || Array.isArray(existing))) return structuredClone(piece);
  // Mistral's content switches between text and blocks. OpenRouter sends a reasoning entry's pieces under one index.
  const asList = (value: AnyJson): AnyJson[] => (Array.isArray(value) ? value : [{ type: "text", text: value }]);
  const list = asList(existing);
  for (const item of asList(piece)) {
    const last = list.at(-1);
    const isSameText = isRecord(last) && last.type === item?.type && last.index === item?.index && !item?.data;
    if (isSameText && last.type !== undefined) merge(last, item);
    else list.push(structuredClone(item));
  }
  return list;
}

function merge(target: Record<string, AnyJson>, delta: Record<string, AnyJson>): AnyJson {
  for (const [field, piece] of Object.entries(delta)) {
    if (field !== "__proto__") target[field] = mergeField(field, target[field], piece);
  }
  return target;
}

/** Joins the pieces of calls. Compatible servers may put every call at index 0, or omit or reuse an index or id. */
class CallCollector {
  readonly calls: OpenCall[] = [];
  private readonly byIndex = new Map<unknown, OpenCall>();
  private readonly byId = new Map<string, OpenCall>();

  add({ index, id: givenId, function: named, ...rest }: AnyJson): void {
    const [id, name] = [asText(givenId), asText(named?.name)];
    const piece = isRecord(named?.arguments) ? JSON.stringify(named.arguments) : asText(named?.arguments);
    const slot = index ?? null;
    let call = this.byId.get(`${slot} ${id}`) ?? (slot === null ? this.calls.at(-1) : this.byIndex.get(slot));
    const hasOtherId = Boolean(id && call?.id && id !== call.id);
    const hasOtherName = Boolean(name && call?.function.name && name !== call.function.name);
    const mayFollow = hasOtherId || piece.trimStart().startsWith("{");
    const startsNewJson = mayFollow && piece && call && isWholeObject(call.function.arguments);
    if (!call || hasOtherName || (hasOtherId && name) || startsNewJson) {
      // A new call without a name takes the name of the call before it, and its id too if it has none.
      const before = name ? undefined : call;
      const inherited = { name: before?.function.name ?? "", arguments: "" };
      call = { id: id || (before?.id ?? ""), type: "function", function: inherited };
      this.calls.push(call);
    }
    call.id ||= id;
    call.function.name ||= name;
    call.function.arguments += piece;
    merge(call, rest);
    this.byIndex.set(slot, call);
    if (id) this.byId.set(`${slot} ${id}`, call);
  }
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  const envelope: AnyJson = {};
  const message: AnyJson = { role: "assistant", content: null };
  const collector = new CallCollector();
  const { calls } = collector;
  let finishReason: unknown = null;
  let announced = 0;

  const body = (): AnyJson => ({
    ...envelope,
    choices: [{ finish_reason: finishReason, message: { ...message, ...(calls.length > 0 && { tool_calls: calls }) } }],
  });

  // No event marks the end of a call. A call is complete once its JSON is valid and the next call has begun.
  const announce = (): void => {
    const isOver = finishReason !== null && announced < calls.length && readReply(body()).stop === "tool_use";
    for (let call = calls[announced]; call; call = calls[++announced]) {
      if (!isOver && !(announced + 1 < calls.length && isWholeObject(call.function.arguments))) return;
      onCall?.(readCall(call));
    }
  };

  return {
    push(chunk) {
      for (const field of ["id", "model", "usage", "service_tier", "x_groq", "error"])
        envelope[field] = chunk[field] || envelope[field];
      const choice = records(chunk.choices).find(({ index }) => !index);
      const { tool_calls: deltas, ...fields } = choice?.delta ?? {};
      merge(message, fields);
      for (const delta of records(deltas)) collector.add(delta);
      finishReason = choice?.finish_reason || finishReason;
      if (onCall) announce();
    },
    finish: () => ({ body: body(), isComplete: finishReason !== null }),
  };
}

function isWholeObject(json: string): boolean {
  return json.trimEnd().endsWith("}") && isRecord(parseJson(json));
}
