import { type AnyJson, records } from "../../base/json.js";
import { isOpenAiModel } from "../models.js";
import { cacheOptions, connectOpenAi, effortOf, writeResult, writeToolChoice } from "../openai.js";
import { idRepairer } from "../shared.js";
import type { ConnectOptions, RequestSettings, Send, ToolResult } from "../wire.js";

export function connect(options: ConnectOptions): Promise<Send> {
  return connectOpenAi(options, (sdk) => sdk.chat.completions);
}

export function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, parallelOff, maxTokens } = settings;
  return {
    model: scenario.model,
    // OpenAI's reasoning models refuse the older name, and many compatible servers know no other.
    [isOpenAiModel(scenario.model) ? "max_completion_tokens" : "max_tokens"]: maxTokens,
    stream: true,
    stream_options: { include_usage: true },
    tools: scenario.tools.map(({ name, description, input_schema }) => ({
      type: "function",
      function: { name, description, parameters: input_schema },
    })),
    tool_choice: writeToolChoice(toolChoice, (name) => ({ function: { name } })),
    // Sent either way, because llama.cpp is serial unless it is told otherwise.
    parallel_tool_calls: !parallelOff,
    reasoning_effort: effortOf(scenario),
    prompt_cache_options: cacheOptions(scenario),
    messages: [
      ...(scenario.system ? [{ role: "system", content: scenario.system }] : []),
      { role: "user", content: scenario.prompt },
      ...history,
    ],
  };
}

export function extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[]): AnyJson[] {
  const { message } = body.choices[0];
  const repair = idRepairer(history.flatMap((earlier) => earlier.tool_call_id ?? []));
  const calls = records(message.tool_calls).map((call) => ({ ...call, id: repair(call.id) }));
  return [
    ...history,
    { ...message, tool_calls: calls },
    ...results.map((result, index) => ({ role: "tool", tool_call_id: calls[index]?.id, content: writeResult(result) })),
  ];
}
