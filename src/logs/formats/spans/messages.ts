import { parseArguments } from "../../../api/reading.js";
import { readMessage, wireOfResponse } from "../../../api/shape.js";
import type { Part, Turn } from "../../../api/wire.js";
import { type AnyJson, asText, field, isRecord, records, textOrJson } from "../../../base/json.js";
import { structured } from "./span.js";

/** Reads the messages in a span. Each instrumentation keeps them as its own framework or API has them. */

/** Stands for a result or for arguments that were left out. OpenInference writes this itself. */
export const NOT_CAPTURED = "__REDACTED__";

const ROLES: [RegExp, Turn["role"]][] = [
  [/^(assistant|ai|model|chatbot)(message(chunk)?)?$/i, "assistant"],
  [/^(system|developer)(message)?$/i, "system"],
  [/^(user|human|chat|generic)(message)?$/i, "user"],
];

/** The text of a tool's result, which may be wrapped in blocks. */
export function resultText(value: AnyJson): string {
  if (value === undefined || value === null) return NOT_CAPTURED;
  if (isRecord(value) && "type" in value && "value" in value) return textOrJson(value.value);
  if (!Array.isArray(value) || !value.every((block) => typeof block?.text === "string")) return textOrJson(value);
  return value.map(({ text }) => text).join("");
}

const callIdOf = (part: AnyJson): string => asText(field(part, "toolCallId") ?? field(part, "toolUseId") ?? part.id);

function callOf(call: AnyJson): Part {
  const named = call.function ?? call;
  const given = named.arguments ?? named.args ?? named.input;
  const name = asText(named.name ?? named.toolName);
  return { type: "call", id: callIdOf(call), name, input: given === undefined ? NOT_CAPTURED : parseArguments(given) };
}

function resultOf(part: AnyJson): Part {
  const content = resultText(part.response ?? part.result ?? part.output ?? part.content);
  const isError = part.is_error === true || part.status === "error" || /^error-/.test(asText(part.output?.type));
  return { type: "result", id: callIdOf(part), content, isError };
}

function partOf(part: AnyJson): Part {
  if (typeof part === "string") return { type: "text", text: part };
  // A tool that the provider ran is not a call.
  if (!isRecord(part) || part.builtin || part.providerExecuted) return { type: "other" };
  const type = asText(part.type);
  const call = /^tool[_-](call|use)$/.test(type) ? part : (field(part, "functionCall") ?? part.toolUse);
  if (call) return callOf(call);
  const isResult = /^tool[_-](call_response|result)$/.test(type);
  const result = isResult ? part : (field(part, "functionResponse") ?? part.toolResult);
  if (result) return resultOf(result);
  const text = /^(\w*text)?$/.test(type) && (part.text ?? part.content);
  return typeof text === "string" ? { type: "text", text } : { type: "other" };
}

function turnOf(message: AnyJson, author: string): Turn {
  const role = ROLES.find(([pattern]) => pattern.test(author))?.[1];
  const content = message.parts ?? message.content;
  // Some instrumentations write a list of blocks as JSON text.
  const blocks = (role && /^\[\s*\{/.test(asText(content)) && structured(content)) || content;
  const parts = [blocks ?? []].flat().map(partOf);
  if (!role) {
    // LangChain's integrations may give a result its tool's name as a role, and list tool definitions as messages.
    const inner = [structured(content)].flat().map(partOf);
    if (inner.some(({ type }) => type === "result")) return { role: "user", parts: inner };
    const isDefinition = !callIdOf(message) && isRecord(content) && (content.function ?? content.description);
    return { role: "user", parts: isDefinition ? [] : [resultOf({ ...message, content })] };
  }
  const listed = [field(message, "toolCalls"), message.additional_kwargs?.tool_calls, [message.function_call]]
    .map((list) => records(structured(list)))
    .find((list) => list.length);
  // LangChain lists the calls again that are already among the blocks.
  return { role, parts: listed ? [...parts.filter(({ type }) => type !== "call"), ...listed.map(callOf)] : parts };
}

/** LangChain serialises a message as a constructor with `kwargs`, or as a type with `data`. */
export function unwrapped(entry: AnyJson): AnyJson {
  if (isRecord(entry?.kwargs) && Array.isArray(entry.id)) return { type: entry.id.at(-1), ...entry.kwargs };
  return entry?.type && isRecord(entry.data) ? { type: entry.type, ...entry.data } : entry;
}

/** Finds the messages in a request, a response, a list or a single message. `role` is for those that have none. */
export function turnsIn(given: AnyJson, role: "user" | "assistant"): Turn[] {
  if (Array.isArray(given)) return given.flatMap((item) => turnsIn(item, role));
  if (typeof given === "string") return [{ role, parts: [partOf(given)] }];
  const entry = unwrapped(given);
  if (!isRecord(entry)) return [];
  if (entry.toolName && !entry.role) return [{ role, parts: [callOf(entry)] }];
  const type = asText(entry.type);
  const isMessage = /^(tool|function)(message)?$/i.test(type) || ROLES.some(([pattern]) => pattern.test(type));
  const author = asText(entry.role) || (isMessage && "content" in entry ? type : "");
  if (author) return [turnOf(entry, author)];
  const native = (wireOfResponse(entry) || type) && readMessage(entry);
  if (native) return [native];
  // Several generations or candidates are alternatives.
  const inner =
    entry.generations?.flat()[0] ??
    entry.candidates?.[0] ??
    entry.messages ??
    entry.message ??
    entry.contents ??
    entry[role === "user" ? "input" : "output"] ??
    (entry.content?.parts && entry.content);
  if (inner) return turnsIn(inner, role);
  if (entry.parts || "content" in entry || field(entry, "toolCalls")) return [turnOf(entry, role)];
  const part = partOf(entry);
  return part.type === "other" ? [] : [{ role, parts: [part] }];
}
