import { wireOfResponse } from "../../../api/shape.js";
import type { Usage } from "../../../api/usage.js";
import { type AnyJson, asText, isRecord, parseJson, records } from "../../../base/json.js";
import { countOf, usageOf } from "../../format.js";
import { unwrapped } from "./messages.js";
import { type Attributes, attributesOf, type Span, type SpanEvent, structured } from "./span.js";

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
interface Convention {
  operation(span: Span): Operation | undefined;
  model(span: Span): ModelFields;
  tool(span: Span): ToolFields;
}

function operationNamed(kind: unknown, model: RegExp): Operation | undefined {
  if (typeof kind !== "string") return undefined;
  const name = kind.toLowerCase();
  if (name === "tool" || name === "agent") return name;
  return model.test(name) ? "model" : /^(embedding|rerank)/.test(name) ? "other" : undefined;
}

/** For a convention in which every span has a kind, and that of a model request is "llm". */
function operationOfKind(kind: unknown): Operation | undefined {
  return operationNamed(kind, /^llm$/) ?? (kind ? "other" : undefined);
}

/** Reads a value that may be JSON text or plain text. JSON that was cut short is not captured at all. */
function payload(value: unknown): AnyJson {
  if (typeof value !== "string" || !/^\s*["[{]/.test(value)) return value;
  const parsed = parseJson(value);
  if (parsed !== undefined) return payload(parsed);
  return /^\s*\[*\s*\{\s*["']/.test(value) ? undefined : value;
}

/** Makes a list of the attributes `PREFIX.0.role`, `PREFIX.1.role` and so on, without `wrapper` in their names. */
function numbered(attributes: Attributes, prefix: string, wrapper = ""): Attributes[] {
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

function spanUsage(input: unknown, output: unknown, cacheRead?: unknown, cacheWrite?: unknown): Usage | undefined {
  const usage = usageOf(input, output, cacheRead, cacheWrite);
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
  return spanUsage(
    counts.prompt_tokens ??
      counts.promptTokens ??
      Number(counts.input_tokens ?? Number.NaN) + Number(read ?? 0) + Number(written ?? 0),
    counts.completion_tokens ?? counts.completionTokens ?? counts.output_tokens,
    details?.cache_read ?? details?.cached_tokens ?? read,
    details?.cache_creation ?? details?.cache_write_tokens ?? written,
  );
}

/**
 * OpenTelemetry's GenAI conventions. From version 1.37, messages are in `gen_ai.input.messages` and
 * `gen_ai.output.messages`. Before that, each was an event. Google's ADK and any-agent add attributes of their own.
 */

function eventBody({ body, attributes }: SpanEvent): AnyJson {
  const content = structured(body ?? attributes["gen_ai.event.content"]);
  return isRecord(content) ? content : attributes;
}

function messagesInEvents({ events, attributes }: Span): { sent: AnyJson[]; choices: AnyJson[] } {
  const [sent, choices]: [AnyJson[], AnyJson[]] = [[], []];
  // Older versions of pydantic-ai keep the events in an attribute.
  const inline = records(structured(attributes.events)).map((event) => ({
    name: event["event.name"],
    attributes: event,
  }));
  for (const event of events.concat(inline)) {
    const role = /^gen_ai\.(system|user|assistant|tool)\.message$/.exec(event.name)?.[1];
    if (role) sent.push({ ...eventBody(event), role });
    else if (event.name === "gen_ai.choice") choices.push(eventBody(event));
  }
  return { sent, choices };
}

function anyAgentOutput(output: unknown): unknown {
  const calls = records(structured(output)).filter((call) => call["tool.name"]);
  const tool_calls = calls.map((call) => ({ name: call["tool.name"], arguments: call["tool.args"] }));
  return output && { content: calls.length ? "" : asText(output), tool_calls };
}

/** Content may be on one of the span's events, under the same attribute names. */
const withEvents = ({ events, attributes }: Span): Attributes =>
  events.length ? Object.assign({}, ...events.map((event) => event.attributes), attributes) : attributes;

const genai: Convention = {
  operation({ attributes, name: spanName }) {
    const name = asText(attributes["gen_ai.operation.name"]);
    if (/^(chat|completion|text_completion|generate_content|responses?|call_llm)$/.test(name)) return "model";
    // ADK adds a span for a batch as a whole.
    if (name === "execute_tool") return spanName === "execute_tool (merged)" ? "other" : "tool";
    return name === "invoke_agent" ? "agent" : /^(embeddings|create_agent)$/.test(name) ? "other" : undefined;
  },
  model(span) {
    const attributes = withEvents(span);
    const { sent, choices } = messagesInEvents(span);
    const outputs = structured(attributes["gen_ai.output.messages"]);
    const reasons = attributes["gen_ai.response.finish_reasons"];
    const count = (...names: string[]): unknown =>
      names.map((name) => attributes[`gen_ai.usage.${name}`]).find((value) => value !== undefined);
    // Several choices are alternatives, but some instrumentations split a single response into several messages.
    const kept = attributes["gen_ai.request.choice.count"] > 1 ? 1 : undefined;
    const chosen = choices.slice(0, kept).map((choice) => payload(choice.message) ?? choice);
    return {
      model: attributes["gen_ai.request.model"] ?? attributes["gen_ai.response.model"],
      system: payload(attributes["gen_ai.system_instructions"]),
      tools: structured(attributes["gen_ai.tool.definitions"]),
      input:
        structured(attributes["gen_ai.input.messages"]) ??
        (sent.length ? sent : structured(attributes["gcp.vertex.agent.llm_request"])),
      output: records(outputs).length
        ? records(outputs).slice(0, kept)
        : chosen.length
          ? chosen
          : (structured(attributes["gcp.vertex.agent.llm_response"]) ?? anyAgentOutput(attributes["gen_ai.output"])),
      // Jaeger keeps a list as JSON text.
      finishReason: [payload(reasons) ?? (outputs?.[0] ?? choices[0])?.finish_reason].flat()[0],
      usage: spanUsage(
        count("input_tokens", "prompt_tokens"),
        count("output_tokens", "completion_tokens"),
        count("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
        count("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"),
      ),
      responseId: attributes["gen_ai.response.id"],
      previousResponseId: attributes["gen_ai.request.previous_response.id"],
    };
  },
  tool: ({ attributes }) => ({
    id: attributes["gen_ai.tool.call.id"],
    name: attributes["gen_ai.tool.name"],
    input:
      attributes["gen_ai.tool.call.arguments"] ??
      attributes["gen_ai.tool.args"] ??
      attributes["gcp.vertex.agent.tool_call_args"] ??
      attributes.tool_arguments,
    output:
      attributes["gen_ai.tool.call.result"] ??
      attributes["gen_ai.output"] ??
      attributes["gcp.vertex.agent.tool_response"] ??
      attributes.tool_response,
  }),
};

/** OpenInference numbers its messages, and also keeps the request and the response as they were. */

const openInferenceCall = (call: Attributes): Attributes => ({
  id: call.id,
  name: call["function.name"],
  arguments: call["function.arguments"],
});

function openInferenceMessages(attributes: Attributes, name: string): Attributes[] | undefined {
  const messages = numbered(attributes, name, "message.").map((message) => ({
    role: message.role,
    content: message.content ?? numbered(message, "contents", "message_content.").filter(({ text }) => text),
    tool_call_id: message.tool_call_id,
    tool_calls: numbered(message, "tool_calls", "tool_call.").map(openInferenceCall),
    function_call: message.function_call_name && {
      name: message.function_call_name,
      arguments: message.function_call_arguments_json,
    },
  }));
  return messages.length ? messages : undefined;
}

const openinference: Convention = {
  operation: ({ attributes }) => operationOfKind(attributes["openinference.span.kind"]),
  model({ attributes }) {
    const [request, response] = [structured(attributes["input.value"]), structured(attributes["output.value"])];
    const count = (name: string): unknown => attributes[`llm.token_count.${name}`];
    return {
      model: attributes["llm.request.model_name"] ?? attributes["llm.model_name"],
      tools: numbered(attributes, "llm.tools", "tool.").map((tool) => structured(tool.json_schema)),
      input: openInferenceMessages(attributes, "llm.input_messages") ?? request,
      // The numbered messages list hosted tools as calls, and an SDK drops some of them beyond 128 attributes.
      output: wireOfResponse(response)
        ? response
        : (openInferenceMessages(attributes, "llm.output_messages") ?? response),
      parameters: { ...structured(attributes["llm.invocation_parameters"]), ...(request?.model && request) },
      response,
      finishReason: attributes["llm.finish_reason"],
      usage: spanUsage(
        count("prompt"),
        count("completion"),
        count("prompt_details.cache_read"),
        count("prompt_details.cache_write"),
      ),
    };
  },
  tool: ({ attributes }) => ({
    id: attributes["tool.id"] ?? attributes["tool_call.id"],
    name: attributes["tool.name"],
    input: attributes["input.value"],
    output: attributes["output.value"],
  }),
};

/** OpenLLMetry's additions to the GenAI conventions: numbered messages, and spans for tools and agents. */

function openLlmetryMessages(attributes: Attributes, name: string): Attributes[] | undefined {
  // A message whose text was not captured may still have its role, and why it ended.
  const messages = numbered(attributes, name).map(
    (item): Attributes => ({ tool_calls: numbered(item, "tool_calls"), ...item }),
  );
  const hasContent = messages.some(({ content, tool_calls }) => content !== undefined || tool_calls.length);
  return hasContent ? messages : structured(attributes[name]);
}

const openllmetry: Convention = {
  operation: ({ attributes }) =>
    operationNamed(
      attributes["llm.request.type"] ?? attributes["traceloop.span.kind"],
      /^(chat|completion|responses?)$/,
    ),
  model: ({ attributes }) => ({
    tools: numbered(attributes, "llm.request.functions").map((tool) => ({
      ...tool,
      parameters: structured(tool.parameters ?? tool.input_schema),
    })),
    input: openLlmetryMessages(attributes, "gen_ai.prompt"),
    output: openLlmetryMessages(attributes, "gen_ai.completion"),
    finishReason: attributes["gen_ai.completion.0.finish_reason"] ?? attributes["llm.response.finish_reason"],
  }),
  tool({ attributes }) {
    // The input is what a decorated function was called with, or what LangChain's callback was.
    const input = structured(attributes["traceloop.entity.input"]);
    return {
      name: attributes["traceloop.entity.name"],
      input: input?.inputs ?? input?.input_str ?? (input?.args?.length ? input.args[0] : input?.kwargs),
      output: attributes["traceloop.entity.output"],
    };
  },
};

/** The Vercel AI SDK's own attributes, up to version 6. Version 7 has them as an option, beside the GenAI ones. */

const operationId = ({ attributes }: Span): string => asText(attributes["ai.operationId"]);

const vercel: Convention = {
  operation(span) {
    const id = operationId(span);
    if (!id) return undefined;
    if (/^ai\.(generate|stream)(Text|Object)/.test(id)) return /\.do(Generate|Stream)$/.test(id) ? "model" : "agent";
    return id === "ai.toolCall" ? "tool" : "other";
  },
  model(span) {
    const { attributes } = span;
    const content = attributes["ai.response.text"] ?? attributes["ai.response.object"];
    const calls = structured(attributes["ai.response.toolCalls"]);
    const count = (name: string): unknown => attributes[`ai.usage.${name}`];
    return {
      model: attributes["ai.model.id"],
      tools: [payload(attributes["ai.prompt.tools"])].flat().map(structured).filter(isRecord),
      input: structured(attributes["ai.prompt.messages"]),
      output: content === undefined && !calls ? undefined : { content: asText(content), tool_calls: calls },
      finishReason: attributes["ai.response.finishReason"],
      usage: spanUsage(
        count("inputTokens") ?? count("promptTokens"),
        count("outputTokens") ?? count("completionTokens"),
        count("inputTokenDetails.cacheReadTokens") ?? count("cachedInputTokens"),
        count("inputTokenDetails.cacheWriteTokens"),
      ),
      responseId: attributes["ai.response.id"],
      streamsTools: operationId(span) === "ai.streamText.doStream",
    };
  },
  tool: ({ attributes }) => ({
    id: attributes["ai.toolCall.id"],
    name: attributes["ai.toolCall.name"],
    input: attributes["ai.toolCall.args"],
    output: payload(attributes["ai.toolCall.result"]),
  }),
};

/** A LangSmith run. Sent through OpenTelemetry, it has its inputs and outputs in the older GenAI attributes. */
const langsmith: Convention = {
  operation: ({ attributes }) => operationOfKind(attributes["langsmith.span.kind"]),
  model: ({ attributes }) => ({
    model: attributes["langsmith.metadata.ls_model_name"],
    input: structured(attributes["langsmith.inputs"]),
    output: structured(attributes["langsmith.outputs"]),
    parameters: attributes["langsmith.parameters"],
    usage: usageIn(attributes["langsmith.usage"]),
  }),
  tool({ attributes }) {
    const input = structured(attributes["langsmith.inputs"] ?? attributes["gen_ai.prompt"]);
    return {
      id: attributes["langsmith.tool_call_id"],
      input: input?.input ?? input,
      output: attributes["langsmith.outputs"] ?? attributes["gen_ai.completion"],
    };
  },
};

const observed = ({ attributes }: Span, name: string): unknown => attributes[`langfuse.observation.${name}`];

/** Langfuse counts each token under one key, so `input` leaves out the cache, and `output` the reasoning. */
function usageInDetails(details: Attributes): Usage | undefined {
  const sum = (pattern: RegExp): number =>
    Object.keys(details)
      // These two kinds of key repeat tokens that others count.
      .filter((key) => pattern.test(key) && !/priority|ephemeral/.test(key))
      .reduce((total, key) => total + (countOf(details[key]) ?? 0), 0);
  const [read, written] = [sum(/cache_read|cached/), sum(/cache_(creation|write)/)];
  // Older SDKs did not take the details out of the two main counts, which the total shows.
  const isWhole = sum(/^(in|out)put$/) === countOf(details.total);
  return spanUsage(isWhole ? details.input : sum(/input/), isWhole ? details.output : sum(/output/), read, written);
}

const langfuse: Convention = {
  operation(span) {
    const type = asText(observed(span, "type")).toLowerCase();
    // Before it had types for them, an embedding was a generation, and a tool was a span that returned a tool message.
    if (type === "generation" && /embed/.test(asText(observed(span, "model.name")))) return "other";
    if (type === "span" && unwrapped(structured(observed(span, "output")))?.tool_call_id) return "tool";
    return operationNamed(type, /^generation$/);
  },
  model(span) {
    const details = attributesOf(observed(span, "usage_details"));
    return {
      model: observed(span, "model.name"),
      input: payload(observed(span, "input")),
      output: payload(observed(span, "output")),
      parameters: structured(observed(span, "model.parameters")),
      usage: usageIn(details) ?? usageInDetails(details),
    };
  },
  tool: (span) => ({ input: observed(span, "input"), output: observed(span, "output") }),
};

/** Each fact about a span comes from the first of these that has it. */
export const CONVENTIONS = [vercel, openinference, langsmith, genai, openllmetry, langfuse];

export function operationOf(span: Span): Operation | undefined {
  const { attributes } = span;
  // Logfire also sends a copy of a span when it starts.
  if (attributes["logfire.span_type"] === "pending_span") return "other";
  for (const convention of CONVENTIONS) {
    const operation = convention.operation(span);
    if (operation) return operation;
  }
  if (attributes["gen_ai.operation.name"] || attributes["llm.request.type"]) return undefined;
  return attributes["gen_ai.tool.name"] ? "tool" : attributes["gen_ai.request.model"] ? "model" : undefined;
}
