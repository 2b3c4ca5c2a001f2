import { type AnyJson, records } from "../../base/json.js";
import { declaredTools } from "../clients.js";
import { gptVersion, isOpenAiModel } from "../models.js";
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
import type { RequestSettings, ToolResult, Wire, WireClient, WireMock } from "../wire.js";
import { historyRejection, rejection, renderBody, renderStream } from "./mock.js";
import { assemble, isClientCall, readReply, readRequest } from "./read.js";

const STYLE_FIELDS = { script: { allowed_callers: ["programmatic"] }, async: { async: true } };

function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, maxTokens, style } = settings;
  const effort = effortOf(scenario);
  return {
    ...sharedFields(settings, (name) => ({ name })),
    max_output_tokens: maxTokens,
    instructions: scenario.system,
    // If "strict" were omitted, the API would rewrite the schema and make every field required.
    tools: [
      ...declaredTools(scenario, "parameters", { type: "function", strict: false, ...(style && STYLE_FIELDS[style]) }),
      ...(style === "script" ? [{ type: "programmatic_tool_calling" }] : []),
    ],
    reasoning: effort && { effort },
    input: [{ role: "user", content: scenario.prompt }, ...history],
  };
}

function extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[]): AnyJson[] {
  const repair = idRepairer(history.flatMap((earlier) => earlier.call_id ?? []));
  const output = records(body.output).map((item) =>
    isClientCall(item) ? { ...item, call_id: repair(item.call_id) } : item,
  );
  const calls = output.filter(isClientCall);
  // A call that is still running gets no output yet.
  const resultItems = results.flatMap((result, index) => {
    const { call_id = result.id, caller } = calls[index] ?? {};
    return result.isRunning ? [] : { type: "function_call_output", call_id, output: writeResult(result), caller };
  });
  return [...history, ...output, ...resultItems];
}

const counter: WireMock["counter"] = {
  endpoint: "/responses/input_tokens",
  render: (input_tokens) => ({ object: "response.input_tokens", input_tokens }),
};

const connect: WireClient["connect"] = (options) => connectOpenAi(options, (sdk) => sdk.responses);

/** OpenAI lists no models for programs. They came with GPT-5.6. */
const hasStyle: WireClient["hasStyle"] = (style, model) => gptVersion(model) >= (style === "script" ? 5.6 : 6);

export const openAiResponses: Wire = {
  provider: OPENAI,
  path: /\/responses$/,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { rejection, historyRejection, renderBody, renderStream, renderError, counter },
  client: { buildRequest, extend, connect, thinkingProblem, hasStyle, isDefaultFor: isOpenAiModel },
};
