import { type AnyJson, asText, records } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { readSettings, readUsage } from "../openai/read.js";
import { normalReply, parseArguments, parseFreeText, textOf, textParts, withAnswerFormat } from "../reading.js";
import { addToTurn } from "../turns.js";
import type { ApiRequest, Call, Part, Reply } from "../wire.js";

export function readCall({ id, function: named, custom }: AnyJson): Call {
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
