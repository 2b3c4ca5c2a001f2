import { type AnyJson, asText, isRecord, parseJson, records } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { readSettings, readUsage } from "../openai/shared.js";
import { normalReply, parseArguments, parseFreeText, textOf, textParts, withAnswerFormat } from "../reading.js";
import { addToTurn } from "../turns.js";
import type { ApiRequest, Assembler, Call, Part, Reader, Reply } from "../wire.js";

/** Reads the requests, responses and streams of Chat Completions. */

function readCall({ id, function: named, custom }: AnyJson): Call {
  const input = custom ? parseFreeText(custom.input) : parseArguments(named?.arguments);
  return { id: asText(id), name: asText((custom ?? named)?.name), input };
}

function assistantParts(message: AnyJson): Part[] {
  const calls = records(message.tool_calls);
  if (message.function_call) calls.push({ function: message.function_call });
  return [...textParts(message.content), ...calls.map((call): Part => ({ type: "call", ...readCall(call) }))];
}

export function readRequest(body: AnyJson): ApiRequest {
  const request = readSettings("openai-chat", body, body.max_completion_tokens ?? body.max_tokens);
  const { turns } = request;
  for (const message of records(body.messages)) {
    const { role, content } = message;
    if (role === "assistant") turns.push({ role, parts: assistantParts(message) });
    else if (role === "tool" || role === "function") {
      const id = asText(message.tool_call_id);
      addToTurn(turns, "user", [{ type: "result", id, content: textOf(content), isError: false }]);
    } else if (role === "user") addToTurn(turns, role, textParts(content));
    else if (turns.length) turns.push({ role: "system", parts: textParts(content) });
    else request.system += textOf(content);
  }
  return withAnswerFormat(request, body.response_format);
}

/** The finish reasons for a normal end, from OpenAI and from compatible servers. */
const NORMAL_END = /^(stop(_sequence)?|(tool|function)_calls?|tool_use|end(_turn)?|eos(_token)?|completed?)$/i;

export function readReply(body: AnyJson): Reply {
  const [choice] = records(body.choices);
  const usage = readUsage(body.usage ?? body.x_groq?.usage, "prompt_tokens", "completion_tokens", body.service_tier);
  const reply = normalReply(body, assistantParts(choice?.message ?? {}), usage);
  const reason = choice?.finish_reason;
  const detail = `finish_reason ${reason}`;
  if (body.error) return { ...reply, stop: "cut", detail: errorMessage(body) };
  if (reason === "error") return { ...reply, stop: "cut", detail };
  if (!choice) return { ...reply, stop: "error", detail: "it has no choices" };
  if (/^(length|model_length|max_tokens)$/i.test(asText(reason))) return { ...reply, stop: "truncated", detail };
  if (reason === "content_filter" || choice.message?.refusal) return { ...reply, stop: "refusal", detail };
  return reason && !NORMAL_END.test(asText(reason)) ? { ...reply, stop: "error", detail } : reply;
}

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

/** A Chat Completions stream reports its usage only when it is asked to, in a last chunk that has no choices. */
export const optionalUsage: Reader["optionalUsage"] = {
  ask: (body) =>
    body.stream === true && body.stream_options?.include_usage !== true
      ? { ...body, stream_options: { ...body.stream_options, include_usage: true } }
      : undefined,
  isUsageEvent: (event) => Boolean(event?.usage) && !event.choices?.length,
  isRejected: (errorText) => /stream_options|include_usage/.test(errorText),
};
