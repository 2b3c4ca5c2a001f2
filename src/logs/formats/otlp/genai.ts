import type { Setting } from "../../../analysis/log/listener.js";
import { type Usage, withTier } from "../../../api/prices.js";
import { TIER_ATTRIBUTES } from "../../../api/providers.js";
import { readMessage } from "../../../api/shape.js";
import { parseArguments, textIn } from "../../../api/shared.js";
import { readToolList } from "../../../api/tool-list.js";
import type { Call, Part, Stop, Turn } from "../../../api/wire.js";
import { type AnyJson, asCount, asText, isRecord, parseJson, records, textOrJson } from "../../../base/json.js";
import type { Attributes, Span, SpanEvent } from "./spans.js";

/**
 * Reads spans by OpenTelemetry's GenAI conventions. From version 1.37, messages are in `gen_ai.input.messages` and
 * `gen_ai.output.messages`. Before that, each was an event. OpenLLMetry puts them in numbered attributes.
 */

type Operation = "model" | "tool" | "agent";

export function operationOf({ attributes }: Span): Operation | undefined {
  const name = asText(attributes["gen_ai.operation.name"] ?? attributes["llm.request.type"]);
  if (/^(chat|completion|text_completion|generate_content|responses?)$/.test(name)) return "model";
  if (name === "execute_tool" || (!name && attributes["gen_ai.tool.name"])) return "tool";
  if (name === "invoke_agent") return "agent";
  return !name && attributes["gen_ai.request.model"] ? "model" : undefined;
}

interface Inference extends Setting {
  model: string;
  input: Turn[];
  /** `undefined` if the content was not captured. */
  output: Part[] | undefined;
  stop: Stop | undefined;
  usage: Usage | null;
}

/** An SDK that does not support structured values writes them as JSON text. */
const structured = (value: unknown): AnyJson => (typeof value === "string" ? parseJson(value) : value);

function readPart(part: AnyJson): Part {
  const id = asText(part.id);
  if (part.type === "text") return { type: "text", text: asText(part.content) };
  if (part.type === "tool_call")
    return { type: "call", id, name: asText(part.name), input: parseArguments(part.arguments) };
  if (part.type !== "tool_call_response") return { type: "other" };
  return { type: "result", id, content: textOrJson(part.response ?? part.result), isError: false };
}

function readTurn(message: AnyJson): Turn {
  const role = message.role === "assistant" || message.role === "system" ? message.role : "user";
  if (message.parts) return { role, parts: records(message.parts).map(readPart) };
  // The older forms are almost the same as Chat Completions messages.
  const calls = records(structured(message.tool_calls)).map((call) => ({
    id: call.id,
    function: call.function ?? call,
  }));
  const chat = { content: "", tool_call_id: message.id, ...message, tool_calls: calls.length ? calls : undefined };
  return { role, parts: readMessage(chat)?.parts ?? [] };
}

/** Makes a list of the attributes `PREFIX.0.role`, `PREFIX.1.role` and so on. */
function numbered(attributes: Attributes, prefix: string): Attributes[] {
  const items = new Map<number, Attributes>();
  for (const [key, value] of Object.entries(attributes)) {
    const [, index, field] = (key.startsWith(prefix) && /^\.(\d+)\.(.+)/.exec(key.slice(prefix.length))) || [];
    if (field) items.set(Number(index), { ...items.get(Number(index)), [field]: value });
  }
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
}

function messagesUnder(attributes: Attributes, name: string, olderName: string): AnyJson[] {
  const whole = records(structured(attributes[name] ?? attributes[olderName]));
  if (whole.length) return whole;
  return numbered(attributes, olderName).map((item) => ({ tool_calls: numbered(item, "tool_calls"), ...item }));
}

function bodyOf({ body, attributes }: SpanEvent): AnyJson {
  const content = structured(body ?? attributes["gen_ai.event.content"]);
  return isRecord(content) ? content : attributes;
}

function usageOf(attributes: Attributes): Usage | null {
  const count = (...names: string[]): number | null =>
    names.map((name) => asCount(Number(attributes[`gen_ai.usage.${name}`] ?? Number.NaN))).find((n) => n !== null) ??
    null;
  const [input, outputTokens] = [count("input_tokens", "prompt_tokens"), count("output_tokens", "completion_tokens")];
  if (input === null || outputTokens === null) return null;
  const cacheReadTokens = count("cache_read.input_tokens", "cache_read_input_tokens") ?? 0;
  const cacheWriteTokens =
    count("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens") ?? 0;
  const cached = cacheReadTokens + cacheWriteTokens;
  // The conventions count the cache in the input. A smaller input is an API's own figure, which leaves it out.
  const inputTokens = input < cached ? input + cached : input;
  const tier = TIER_ATTRIBUTES.map((name) => attributes[name]).find(Boolean);
  return withTier({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens: 0 }, tier);
}

function stopOf(reason: unknown): Stop | undefined {
  if (/^(tool|function)[_-](calls?|use)$/i.test(asText(reason))) return "tool_use";
  if (/^(length|max_tokens)$/i.test(asText(reason))) return "truncated";
  if (/^error$/i.test(asText(reason))) return "error";
  return /^(content_filter|refusal)$/i.test(asText(reason)) ? "refusal" : undefined;
}

export function inferenceOf(span: Span): Inference {
  // Content may be on one of the span's events, under the same attribute names.
  const attributes: Attributes = Object.assign({}, ...span.events.map((event) => event.attributes), span.attributes);
  const sent = messagesUnder(attributes, "gen_ai.input.messages", "gen_ai.prompt");
  const choices = messagesUnder(attributes, "gen_ai.output.messages", "gen_ai.completion");
  const hasAttributes = sent.length > 0 || choices.length > 0;
  for (const event of hasAttributes ? [] : span.events) {
    const role = /^gen_ai\.(system|user|assistant|tool)\.message$/.exec(event.name)?.[1];
    const body = bodyOf(event);
    if (role) sent.push({ ...body, role });
    else if (event.name === "gen_ai.choice") choices.push({ ...body, ...structured(body.message) });
  }
  const input = sent.map(readTurn);
  // Several choices are alternatives, but some instrumentations split a single response into several messages.
  const outputs = attributes["gen_ai.request.choice.count"] > 1 ? choices.slice(0, 1) : choices;
  const instructions: Turn = {
    role: "system",
    parts: records(structured(attributes["gen_ai.system_instructions"])).map(readPart),
  };
  const functions = numbered(attributes, "llm.request.functions").map((tool) => ({
    ...tool,
    parameters: structured(tool.parameters ?? tool.input_schema),
  }));
  return {
    model: asText(attributes["gen_ai.request.model"] ?? attributes["gen_ai.response.model"]),
    system: textIn([instructions, ...input], "system"),
    tools: readToolList(structured(attributes["gen_ai.tool.definitions"]) ?? functions),
    input,
    output: outputs.length ? outputs.flatMap((output) => readTurn({ ...output, role: "assistant" }).parts) : undefined,
    stop: stopOf([attributes["gen_ai.response.finish_reasons"] ?? choices[0]?.finish_reason].flat()[0]),
    usage: usageOf(attributes),
  };
}

export function executionOf({ attributes }: Span): Call & { result: string | undefined } {
  const result = attributes["gen_ai.tool.call.result"];
  return {
    id: asText(attributes["gen_ai.tool.call.id"]),
    name: asText(attributes["gen_ai.tool.name"]),
    input: parseArguments(attributes["gen_ai.tool.call.arguments"]),
    result: result === undefined ? undefined : textOrJson(result),
  };
}
