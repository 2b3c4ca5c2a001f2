import type { Usage } from "../../../../api/usage.js";
import { type AnyJson, isRecord, parseJson } from "../../../../base/json.js";
import { usageOf as loggedUsage } from "../../numbers.js";
import type { Attributes, Span } from "../span.js";

/** `other` is known to be none of the rest, such as an embedding. */
export type Operation = "model" | "tool" | "agent" | "other";

/** What a span says of a model request. Messages are in any form that `turnsIn` reads. */
interface ModelFields {
  model?: unknown;
  system?: unknown;
  tools?: unknown;
  input?: AnyJson;
  output?: AnyJson;
  /** The request's other parameters and the whole response, if the span has them beside the messages. */
  parameters?: AnyJson;
  response?: AnyJson;
  finishReason?: unknown;
  usage?: Usage;
  responseId?: unknown;
  previousResponseId?: unknown;
  /** The span stays open while the tools run, each of which starts as soon as its call has been streamed. */
  streamsTools?: boolean;
}

interface ToolFields {
  id?: unknown;
  name?: unknown;
  input?: unknown;
  output?: AnyJson;
}

/** The names and forms of one family of attributes. A span may follow several conventions at once. */
export interface Convention {
  operation(span: Span): Operation | undefined;
  model(span: Span): ModelFields;
  tool(span: Span): ToolFields;
}

export function operationNamed(kind: unknown, model: RegExp): Operation | undefined {
  if (typeof kind !== "string") return undefined;
  const name = kind.toLowerCase();
  if (name === "tool" || name === "agent") return name;
  return model.test(name) ? "model" : /^(embedding|rerank)/.test(name) ? "other" : undefined;
}

/** For a convention in which every span has a kind, and that of a model request is "llm". */
export function operationOfKind(kind: unknown): Operation | undefined {
  return operationNamed(kind, /^llm$/) ?? (kind ? "other" : undefined);
}

/** Reads a value that may be JSON text or plain text. JSON that was cut short is not captured at all. */
export function payload(value: unknown): AnyJson {
  if (typeof value !== "string" || !/^\s*["[{]/.test(value)) return value;
  const parsed = parseJson(value);
  if (parsed !== undefined) return payload(parsed);
  return /^\s*\[*\s*\{\s*["']/.test(value) ? undefined : value;
}

/** Makes a list of the attributes `PREFIX.0.role`, `PREFIX.1.role` and so on, without `wrapper` in their names. */
export function numbered(attributes: Attributes, prefix: string, wrapper = ""): Attributes[] {
  const items = new Map<number, Attributes>();
  for (const key in attributes) {
    const [, index, name] = (key.startsWith(prefix) && /^\.(\d+)\.(.+)/.exec(key.slice(prefix.length))) || [];
    if (!name?.startsWith(wrapper)) continue;
    const item = items.get(Number(index)) ?? Object.create(null);
    item[name.slice(wrapper.length)] = attributes[key];
    items.set(Number(index), item);
  }
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
}

export function usageOf(input: unknown, output: unknown, cacheRead?: unknown, cacheWrite?: unknown): Usage | undefined {
  const usage = loggedUsage(input, output, cacheRead, cacheWrite);
  if (!usage) return undefined;
  const cached = usage.cacheReadTokens + usage.cacheWriteTokens;
  // The conventions count the cache in the input. A smaller input is an API's own figure, which leaves it out.
  return usage.inputTokens < cached ? { ...usage, inputTokens: usage.inputTokens + cached } : usage;
}

/** Reads usage as LangChain has it, or as an API sent it. */
export function usageIn(counts: AnyJson): Usage | undefined {
  if (!isRecord(counts)) return undefined;
  const details = counts.input_token_details ?? counts.input_tokens_details ?? counts.prompt_tokens_details;
  const [read, written] = [counts.cache_read_input_tokens, counts.cache_creation_input_tokens];
  return usageOf(
    counts.prompt_tokens ??
      counts.promptTokens ??
      Number(counts.input_tokens ?? Number.NaN) + Number(read ?? 0) + Number(written ?? 0),
    counts.completion_tokens ?? counts.completionTokens ?? counts.output_tokens,
    details?.cache_read ?? details?.cached_tokens ?? read,
    details?.cache_creation ?? details?.cache_write_tokens ?? written,
  );
}
