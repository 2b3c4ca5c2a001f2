import { type AnyJson, asText, isRecord, records } from "../../../../base/json.js";
import { type Attributes, type Span, type SpanEvent, structured } from "../span.js";
import { type Convention, payload, usageOf } from "./convention.js";

/**
 * OpenTelemetry's GenAI conventions. From version 1.37, messages are in `gen_ai.input.messages` and
 * `gen_ai.output.messages`. Before that, each was an event. Google's ADK and any-agent add attributes of their own.
 */

function bodyOf({ body, attributes }: SpanEvent): AnyJson {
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
    if (role) sent.push({ ...bodyOf(event), role });
    else if (event.name === "gen_ai.choice") choices.push(bodyOf(event));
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

export const genai: Convention = {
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
      usage: usageOf(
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
