import { TIER_ATTRIBUTES } from "../../../api/providers.js";
import { parseArguments } from "../../../api/reading.js";
import { wireOfResponse } from "../../../api/shape.js";
import { readToolList } from "../../../api/tool-list.js";
import { partsIn, textIn } from "../../../api/turns.js";
import { type Usage, withTier } from "../../../api/usage.js";
import type { Call, Part, Stop, Turn } from "../../../api/wire.js";
import { type AnyJson, asText } from "../../../base/json.js";
import type { Setting } from "../../../trace/transcript.js";
import { CONVENTIONS, usageIn } from "./conventions.js";
import { NOT_CAPTURED, resultText, turnsIn, unwrapped } from "./messages.js";
import { type Span, structured } from "./span.js";

/** Reads a model request, or a run of a tool, from spans of any convention. */

/** The first value that is not empty. */
function first<Fields, Value>(all: Fields[], read: (fields: Fields) => Value): Value | undefined {
  for (const fields of all) {
    const value: AnyJson = read(fields);
    if (value !== undefined && value !== null && value.length !== 0 && value !== NOT_CAPTURED) return value;
  }
  return undefined;
}

export interface Inference extends Setting {
  model: string;
  input: Turn[];
  /** `undefined` if the content was not captured. */
  output: Part[] | undefined;
  stop: Stop | undefined;
  usage: Usage | null;
  responseId: string;
  previousResponseId: string;
  streamsTools: boolean;
}

const STOPS: [RegExp, Stop][] = [
  [/^(tool|function)[_-](calls?|use)$/i, "tool_use"],
  [/^(length|max_(output_)?tokens)$/i, "truncated"],
  [/^error$/i, "error"],
  [/^(content[_-]filter|refusal)$/i, "refusal"],
  [/^(stop|end_turn|stop_sequence)$/i, "end"],
];

/** What a response says about itself, if a span has it as the API or LangChain gave it. */
function detailsOf(response: AnyJson): { id?: unknown; model?: unknown; usage?: Usage | null; reason?: unknown } {
  const reply = wireOfResponse(response)?.reader.readReply(response);
  const generation = [response?.generations].flat(2)[0];
  const message = unwrapped(generation?.message ?? response);
  const metadata = message?.response_metadata ?? response?.llm_output;
  const counts = message?.usage_metadata ?? metadata?.token_usage ?? response?.llmOutput?.tokenUsage ?? response?.usage;
  return {
    id: reply?.id ?? metadata?.id,
    model: reply?.model ?? metadata?.model_name ?? metadata?.model,
    usage: reply?.usage ?? usageIn(counts),
    reason: response?.choices?.[0]?.finish_reason ?? metadata?.finish_reason ?? metadata?.stop_reason,
  };
}

/** Reads one request from the spans that describe it, the most trusted first. */
export function inferenceOf(spans: Span[]): Inference {
  const all = spans.flatMap((span) => CONVENTIONS.map((convention) => convention.model(span)));
  const responses = all.flatMap(({ response, output }) => (response || output ? [detailsOf(response ?? output)] : []));
  const parameter = (name: string): AnyJson =>
    first(all, ({ parameters, input }) => parameters?.[name] ?? input?.[name]);
  const input = first(all, (fields) => turnsIn(fields.input, "user")) ?? [];
  const output = first(all, (fields) => turnsIn(fields.output, "assistant"));
  const system = first(all, (fields) => fields.system) ?? parameter("system") ?? parameter("instructions");
  const reason = asText(first(all, (fields) => fields.finishReason) ?? first(responses, ({ reason }) => reason));
  const reported = first(responses, ({ usage }) => usage);
  const usage = first(all, (fields) => fields.usage) ?? reported;
  const tier = first(spans, ({ attributes }) => first(TIER_ATTRIBUTES, (name) => attributes[name])) ?? reported?.tier;
  const responseId = asText(first(all, (fields) => fields.responseId) ?? first(responses, ({ id }) => id));
  // The Responses API has no finish reason, and OpenLLMetry makes up "tool_call" for hosted tools too.
  const isMadeUp = output !== undefined && reason === "tool_call" && responseId.startsWith("resp_");
  return {
    model: asText(first(all, ({ model }) => model) ?? parameter("model") ?? first(responses, ({ model }) => model)),
    system: textIn(input, "system") || textIn([{ role: "system", parts: partsIn(turnsIn(system, "user")) }], "system"),
    tools: first(all, ({ tools }) => readToolList(tools)) ?? readToolList(parameter("tools")),
    input,
    output: output && partsIn(output),
    stop: isMadeUp ? undefined : STOPS.find(([pattern]) => pattern.test(reason))?.[1],
    usage: usage ? withTier(usage, tier) : null,
    responseId,
    previousResponseId: asText(
      first(all, (fields) => fields.previousResponseId ?? fields.response?.previous_response_id) ??
        parameter("previous_response_id"),
    ),
    streamsTools: all.some((fields) => fields.streamsTools),
  };
}

export interface Execution extends Call {
  result: string;
}

export function executionOf(span: Span): Execution {
  const all = CONVENTIONS.map((convention) => convention.tool(span));
  const [input, output] = [first(all, (fields) => fields.input), first(all, (fields) => fields.output)];
  // A LangChain tool returns a message, which is often the only place that has the call's id.
  const returned = structured(output);
  const message = unwrapped(returned?.output ?? returned);
  return {
    id: asText(first(all, ({ id }) => id) ?? message?.tool_call_id),
    name: asText(first(all, ({ name }) => name)) || span.name,
    input: input === undefined ? NOT_CAPTURED : parseArguments(input),
    result: resultText(message?.tool_call_id ? message.content : output),
  };
}
