import { type AnyJson, records } from "../../base/json.js";
import { declaredTools } from "../clients.js";
import { effortOf, idRepairer, sharedFields, writeResult } from "../openai/client.js";
import type { RequestSettings, ToolResult } from "../wire.js";
import { isClientCall } from "./read.js";

export function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, maxTokens } = settings;
  const effort = effortOf(scenario);
  return {
    ...sharedFields(settings, (name) => ({ name })),
    max_output_tokens: maxTokens,
    instructions: scenario.system,
    // If "strict" were omitted, the API would rewrite the schema and make every field required.
    tools: declaredTools(scenario, "parameters", { type: "function", strict: false }),
    reasoning: effort && { effort },
    input: [{ role: "user", content: scenario.prompt }, ...history],
  };
}

export function extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[]): AnyJson[] {
  const repair = idRepairer(history.flatMap((earlier) => earlier.call_id ?? []));
  const output = records(body.output).map((item) =>
    isClientCall(item) ? { ...item, call_id: repair(item.call_id) } : item,
  );
  const calls = output.filter(isClientCall);
  const resultItems = results.map((result, index) => ({
    type: "function_call_output",
    call_id: calls[index]?.call_id,
    output: writeResult(result),
  }));
  return [...history, ...output, ...resultItems];
}
