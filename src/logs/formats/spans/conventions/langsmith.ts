import { structured } from "../span.js";
import { type Convention, operationOfKind, usageIn } from "./convention.js";

/** A LangSmith run. Sent through OpenTelemetry, it has its inputs and outputs in the older GenAI attributes. */
export const langsmith: Convention = {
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
