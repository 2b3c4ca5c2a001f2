import { type AnyJson, records } from "../../base/json.js";
import { cacheOptions, connectOpenAi, effortOf, writeResult, writeToolChoice } from "../openai.js";
import { idRepairer } from "../shared.js";
import type { ConnectOptions, RequestSettings, Send, ToolResult } from "../wire.js";
import { isClientCall } from "./read.js";

export function connect(options: ConnectOptions): Promise<Send> {
  return connectOpenAi(options, (sdk) => sdk.responses);
}

export function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, parallelOff, maxTokens } = settings;
  const effort = effortOf(scenario);
  return {
    model: scenario.model,
    max_output_tokens: maxTokens,
    stream: true,
    instructions: scenario.system,
    // Left out, "strict" would have the API rewrite the schema and make every field required.
    tools: scenario.tools.map(({ name, description, input_schema }) => ({
      type: "function",
      name,
      description,
      parameters: input_schema,
      strict: false,
    })),
    tool_choice: writeToolChoice(toolChoice, (name) => ({ name })),
    parallel_tool_calls: !parallelOff,
    reasoning: effort && { effort },
    prompt_cache_options: cacheOptions(scenario),
    input: [{ role: "user", content: scenario.prompt }, ...history],
  };
}

export function extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[]): AnyJson[] {
  const repair = idRepairer(history.flatMap((earlier) => earlier.call_id ?? []));
  const output = records(body.output).map((item) =>
    isClientCall(item) ? { ...item, call_id: repair(item.call_id) } : item,
  );
  const calls = output.filter(isClientCall);
  return [
    ...history,
    ...output,
    ...results.map((result, index) => ({
      type: "function_call_output",
      call_id: calls[index]?.call_id,
      output: writeResult(result),
    })),
  ];
}
