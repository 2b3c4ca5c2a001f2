import { type AnyJson, asCount, asText, records } from "../../base/json.js";
import { readSettings, readUsage } from "../openai.js";
import { addToTurn, errorMessage, parseArguments, parseFreeText, textOf, textParts } from "../shared.js";
import type { ApiRequest, Call, Part, Reply, Turn } from "../wire.js";

export function readCall({ id, function: named, custom }: AnyJson): Call {
  const input = custom ? parseFreeText(custom.input) : parseArguments(named?.arguments);
  return { id: asText(id), name: asText((custom ?? named)?.name), input };
}

function assistantParts(message: AnyJson): Part[] {
  const calls = [
    ...records(message.tool_calls),
    ...(message.function_call ? [{ function: message.function_call }] : []),
  ];
  return [...textParts(message.content), ...calls.map((call): Part => ({ type: "call", ...readCall(call) }))];
}

export function readRequest(body: AnyJson): ApiRequest {
  const turns: Turn[] = [];
  let system = "";
  for (const message of records(body.messages)) {
    const { role, content } = message;
    if (role === "assistant") turns.push({ role, parts: assistantParts(message) });
    else if (role === "tool" || role === "function") {
      addToTurn(turns, "user", [
        { type: "result", id: asText(message.tool_call_id), content: textOf(content), isError: false },
      ]);
    } else if (role === "user") addToTurn(turns, role, textParts(content));
    else if (turns.length) turns.push({ role: "system", parts: textParts(content) });
    else system += textOf(content);
  }
  const maxTokens = asCount(body.max_completion_tokens ?? body.max_tokens);
  return {
    api: "openai-chat",
    ...readSettings(body),
    system,
    turns,
    maxTokens,
    thinks: false,
    serverHistory: null,
    isStored: false,
  };
}

/** OpenAI's reasons for a normal end, and the names that compatible servers give to the same. */
const NORMAL_END = /^(stop(_sequence)?|(tool|function)_calls?|tool_use|end(_turn)?|eos(_token)?|completed?)$/i;

export function readReply(body: AnyJson): Reply {
  const [choice] = records(body.choices);
  const usage = body.usage ?? body.x_groq?.usage;
  const reply = {
    id: asText(body.id) || null,
    model: asText(body.model) || null,
    parts: assistantParts(choice?.message ?? {}),
    usage: readUsage(usage?.prompt_tokens, usage?.completion_tokens, usage?.prompt_tokens_details, body.service_tier),
  };
  const reason = choice?.finish_reason;
  const detail = `finish_reason ${reason}`;
  if (body.error || reason === "error")
    return { ...reply, stop: "cut", detail: body.error ? errorMessage(body) : detail };
  if (!choice) return { ...reply, stop: "error", detail: "it has no choices" };
  if (/^(length|model_length|max_tokens)$/i.test(asText(reason))) return { ...reply, stop: "truncated", detail };
  if (reason === "content_filter" || choice.message?.refusal) return { ...reply, stop: "refusal", detail };
  if (reason && !NORMAL_END.test(asText(reason))) return { ...reply, stop: "error", detail };
  // Several servers, OpenAI's among them, have sent "stop" together with calls.
  return { ...reply, stop: reply.parts.some((part) => part.type === "call") ? "tool_use" : "end" };
}
