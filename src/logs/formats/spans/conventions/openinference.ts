import { wireOfResponse } from "../../../../api/shape.js";
import { type Attributes, structured } from "../span.js";
import { type Convention, numbered, operationOfKind, usageOf } from "./convention.js";

/** OpenInference numbers its messages, and also keeps the request and the response as they were. */

const callOf = (call: Attributes): Attributes => ({
  id: call.id,
  name: call["function.name"],
  arguments: call["function.arguments"],
});

function messagesUnder(attributes: Attributes, name: string): Attributes[] | undefined {
  const messages = numbered(attributes, name, "message.").map((message) => ({
    role: message.role,
    content: message.content ?? numbered(message, "contents", "message_content.").filter(({ text }) => text),
    tool_call_id: message.tool_call_id,
    tool_calls: numbered(message, "tool_calls", "tool_call.").map(callOf),
    function_call: message.function_call_name && {
      name: message.function_call_name,
      arguments: message.function_call_arguments_json,
    },
  }));
  return messages.length ? messages : undefined;
}

export const openinference: Convention = {
  operation: ({ attributes }) => operationOfKind(attributes["openinference.span.kind"]),
  model({ attributes }) {
    const [request, response] = [structured(attributes["input.value"]), structured(attributes["output.value"])];
    const count = (name: string): unknown => attributes[`llm.token_count.${name}`];
    return {
      model: attributes["llm.request.model_name"] ?? attributes["llm.model_name"],
      tools: numbered(attributes, "llm.tools", "tool.").map((tool) => structured(tool.json_schema)),
      input: messagesUnder(attributes, "llm.input_messages") ?? request,
      // The numbered messages list hosted tools as calls, and an SDK drops some of them beyond 128 attributes.
      output: wireOfResponse(response) ? response : (messagesUnder(attributes, "llm.output_messages") ?? response),
      parameters: { ...structured(attributes["llm.invocation_parameters"]), ...(request?.model && request) },
      response,
      finishReason: attributes["llm.finish_reason"],
      usage: usageOf(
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
