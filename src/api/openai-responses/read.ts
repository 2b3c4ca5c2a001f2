import { asCount, asText, type Loose, records } from "../../base/json.js";
import { isReasoningModel } from "../../models/catalog.js";
import { readSettings, readUsage } from "../openai.js";
import { addToTurn, errorMessage, parseArguments, textOf, textParts } from "../shared.js";
import type { ApiRequest, Call, Part, Reply, Turn } from "../wire.js";

/** The kinds of call that a client runs. Hosted tools, such as web search, have kinds of their own. */
const CLIENT_CALL = /^(function|custom_tool|computer|local_shell|shell|apply_patch)_call$/;

export function isClientCall(item: Loose): boolean {
  return CLIENT_CALL.test(item.type) && item.environment?.type !== "container_reference";
}

export function readCall(item: Loose): Call {
  const input =
    item.type === "function_call"
      ? parseArguments(item.arguments)
      : (item.input ?? item.action ?? item.operation ?? {});
  return { id: asText(item.call_id), name: asText(item.name) || item.type.replace(/_call$/, ""), input };
}

function readItem(entry: Loose): Turn {
  const item = asText(entry.id) || undefined;
  const type = asText(entry.type);
  const fromModel = (part: Part): Turn => ({ role: "assistant", parts: [{ ...part, item }] });
  if (isClientCall(entry)) return fromModel({ type: "call", ...readCall(entry) });
  if (type.endsWith("_output") && CLIENT_CALL.test(type.slice(0, -"_output".length))) {
    const id = asText(entry.call_id ?? entry.id);
    return { role: "user", parts: [{ type: "result", id, content: textOf(entry.output), isError: false }] };
  }
  if (type === "reasoning")
    return fromModel({ type: "thinking", text: "", signature: asText(entry.encrypted_content) });
  if (entry.role === "assistant") return fromModel({ type: "text", text: textOf(entry.content) });
  if (entry.role) return { role: entry.role === "user" ? "user" : "system", parts: textParts(entry.content) };
  return fromModel({ type: !type || type === "item_reference" ? "reference" : "other" });
}

export function readRequest(body: Loose): ApiRequest {
  const settings = readSettings(body);
  const turns: Turn[] = [];
  let system = textOf(body.instructions);
  for (const entry of typeof body.input === "string" ? [{ role: "user", content: body.input }] : records(body.input)) {
    const { role, parts } = readItem(entry);
    if (role === "system" && !turns.length) system += textOf(entry.content);
    else addToTurn(turns, role, parts);
  }
  const [after, conversation] = [asText(body.previous_response_id), asText(body.conversation?.id ?? body.conversation)];
  return {
    api: "openai-responses",
    ...settings,
    system,
    turns,
    maxTokens: asCount(body.max_output_tokens),
    thinks: isReasoningModel(settings.model) && body.reasoning?.effort !== "none",
    held: after ? { after } : conversation ? { conversation } : null,
    isStored: body.store !== false,
  };
}

export function readReply(body: Loose): Reply {
  const output = records(body.output);
  const { usage, status } = body;
  const reply = {
    id: asText(body.id) || null,
    model: asText(body.model) || null,
    parts: output.flatMap((item) => readItem(item).parts).filter((part) => part.type !== "result"),
    usage: readUsage(usage?.input_tokens, usage?.output_tokens, usage?.input_tokens_details, body.service_tier),
  };
  if (body.error || status === "failed") return { ...reply, stop: "cut", detail: errorMessage(body.error ?? status) };
  if (status === "incomplete") {
    const detail = asText(body.incomplete_details?.reason) || status;
    return { ...reply, stop: detail === "content_filter" ? "refusal" : "truncated", detail };
  }
  if (!Array.isArray(body.output) || (status && status !== "completed")) {
    return { ...reply, stop: "error", detail: `status ${status}` };
  }
  if (output.some((item) => records(item.content).some(({ type }) => type === "refusal")))
    return { ...reply, stop: "refusal" };
  return { ...reply, stop: reply.parts.some((part) => part.type === "call") ? "tool_use" : "end" };
}
