import { type AnyJson, records } from "../../base/json.js";
import { declaredTools } from "../clients.js";
import { connectGoogle, continued, SHARED_CLIENT, toSend } from "../gemini/index.js";
import { GEMINI, GEMINI_ON_VERTEX } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { RequestSettings, Wire, WireClient } from "../wire.js";
import { historyRejection, rejection, renderBody, renderError, renderStream } from "./mock.js";
import { assemble, readReply, readRequest } from "./read.js";

const connect: WireClient["connect"] = (options) =>
  connectGoogle(options, (sdk, body, signal) =>
    sdk.interactions.create({ ...body, automatic_continuation: false }, { maxRetries: 0, signal }),
  );

const thinkingProblem: WireClient["thinkingProblem"] = (scenario) =>
  scenario.thinking && scenario.thinking.type !== "adaptive"
    ? 'the Interactions API has only levels of thinking. Use "effort", or --api gemini.'
    : SHARED_CLIENT.thinkingProblem(scenario);

function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, maxTokens } = settings;
  const { messages, token } = toSend(history);
  const tool_choice =
    typeof toolChoice === "string" ? toolChoice : { allowed_tools: { mode: "any", tools: [toolChoice.tool] } };
  return {
    model: scenario.model,
    stream: true,
    store: false,
    system_instruction: scenario.system,
    tools: declaredTools(scenario, "parameters", { type: "function" }),
    generation_config: { max_output_tokens: maxTokens, thinking_level: scenario.effort, tool_choice },
    input: [{ type: "user_input", content: [{ type: "text", text: scenario.prompt }] }, ...messages],
    continuation_token: token,
  };
}

const extend: WireClient["extend"] = (history, body, results) => {
  const steps = records(body.steps);
  const calls = steps.filter(({ type }) => type === "function_call");
  const resultSteps = results.map(({ id, content, isError }, index) => ({
    type: "function_result",
    call_id: id,
    name: calls[index]?.name,
    result: content,
    ...(isError && { is_error: true }),
  }));
  return continued(
    history,
    [...steps, ...resultSteps],
    body.status === "requires_continuation" && body.continuation_token,
  );
};

export const geminiInteractions: Wire = {
  provider: GEMINI,
  path: /\/v1(?:alpha|beta)?\/interactions$/,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { rejection, historyRejection, renderError, renderBody, renderStream },
  client: {
    ...SHARED_CLIENT,
    connect,
    buildRequest,
    extend,
    thinkingProblem,
    isDefaultFor: () => false,
    samplingKey: "generation_config",
  },
};

export const interactionsOnVertex: Wire = {
  ...geminiInteractions,
  provider: GEMINI_ON_VERTEX,
  path: /\/(?:v1beta1|locations\/[^/]+)\/interactions$/,
};
