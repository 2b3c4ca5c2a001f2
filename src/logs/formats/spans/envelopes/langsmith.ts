import { asText } from "../../../../base/json.js";
import { structured } from "../span.js";
import { type Envelope, errorOf, msOf } from "./envelope.js";

/** LangSmith's runs, whole or as a post and a patch. Their ids are UUIDs, and a patch may not name its trace. */
export const langsmith: Envelope = {
  name: "LangSmith",
  keys: ["run_type", "dotted_order"],
  lists: ["runs", "child_runs", "post", "patch"],
  isSpan: (run) => Boolean((run.id ?? run.run_id) && (run.run_type || run.dotted_order || run.operation === "patch")),
  read(run) {
    const extra = structured(run.extra);
    const metadata = extra?.metadata ?? run.metadata ?? run.custom_metadata;
    return {
      id: String(run.id ?? run.run_id),
      parentId: String(run.parent_run_id ?? ""),
      traceId: String(run.trace_id ?? ""),
      name: asText(run.name),
      startMs: msOf(run.start_time),
      endMs: msOf(run.end_time),
      attributes: {
        "langsmith.span.kind": run.run_type === "chain" && !run.parent_run_id ? "agent" : run.run_type,
        "langsmith.inputs": run.inputs,
        "langsmith.outputs": run.outputs,
        "langsmith.parameters": extra?.invocation_params,
        "langsmith.metadata.ls_model_name": metadata?.ls_model_name,
        "langsmith.tool_call_id": extra?.tool_call_id,
        "langsmith.usage":
          metadata?.usage_metadata ??
          run.token_usage ??
          (run.prompt_tokens && {
            input_tokens: run.prompt_tokens,
            output_tokens: run.completion_tokens,
            input_token_details: run.prompt_token_details,
          }),
      },
      events: [],
      error: errorOf(run.error ? "error" : run.status, run.error),
    };
  },
};
