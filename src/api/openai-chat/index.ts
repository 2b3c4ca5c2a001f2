import { type AnyJson, records } from "../../base/json.js";
import { declaredTools } from "../clients.js";
import { isOpenAiModel } from "../models.js";
import {
  connectOpenAi,
  effortOf,
  idRepairer,
  renderError,
  sharedFields,
  thinkingProblem,
  writeResult,
} from "../openai/shared.js";
import { OPENAI } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { RequestSettings, ToolResult, Wire, WireClient } from "../wire.js";
import { rejection, renderBody, renderStream } from "./mock.js";
import { assemble, optionalUsage, readReply, readRequest } from "./read.js";

function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, maxTokens } = settings;
  return {
    ...sharedFields(settings, (name) => ({ function: { name } })),
    // OpenAI's reasoning models reject "max_tokens", but many compatible servers know only that name.
    [isOpenAiModel(scenario.model) ? "max_completion_tokens" : "max_tokens"]: maxTokens,
    stream_options: { include_usage: true },
    tools: declaredTools(scenario, "parameters").map((tool) => ({ type: "function", function: tool })),
    reasoning_effort: effortOf(scenario),
    messages: [
      ...(scenario.system ? [{ role: "system", content: scenario.system }] : []),
      { role: "user", content: scenario.prompt },
      ...history,
    ],
  };
}

function extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[]): AnyJson[] {
  const { message } = body.choices[0];
  const repair = idRepairer(history.flatMap((earlier) => earlier.tool_call_id ?? []));
  const calls = records(message.tool_calls).map((call) => ({ ...call, id: repair(call.id) }));
  return [
    ...history,
    { ...message, tool_calls: calls },
    ...results.map((result, index) => ({ role: "tool", tool_call_id: calls[index]?.id, content: writeResult(result) })),
  ];
}

const connect: WireClient["connect"] = (options) => connectOpenAi(options, (sdk) => sdk.chat.completions);

export const openAiChat: Wire = {
  provider: OPENAI,
  path: /\/chat\/completions$/,
  reader: { readRequest, readReply, decodeStream, assemble, optionalUsage },
  mock: { rejection, renderBody, renderStream, renderError },
  client: { buildRequest, extend, connect, thinkingProblem, isDefaultFor: () => false },
};
