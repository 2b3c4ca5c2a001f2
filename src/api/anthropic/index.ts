import { type AnyJson, records } from "../../base/json.js";
import { asObjectInput, declaredTools, resultGroups } from "../clients.js";
import { claudeTraits } from "../models.js";
import { ANTHROPIC } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { ConnectOptions, RequestSettings, Send, Wire, WireClient } from "../wire.js";
import { CODE_EXECUTION, historyRejection, rejection, renderBody, renderError, renderStream } from "./mock.js";
import { assemble, readReply, readRequest } from "./read.js";

/** The SDK's log would go to stdout, where the JSON output is. */
export const QUIET = { logLevel: "off", openTelemetry: false, webhookKey: null } as const;

export async function connect({ baseUrl, dummyKey, fetch, client }: ConnectOptions): Promise<Send> {
  let sdk = client;
  if (!sdk) {
    const { Anthropic } = await import("@anthropic-ai/sdk");
    sdk = new Anthropic({ ...QUIET, baseURL: baseUrl, apiKey: dummyKey, fetch });
  }
  return (body, signal) => sdk.messages.create(body, { maxRetries: 0, signal }).withResponse();
}

const STYLE_TOOLS = {
  script: { type: CODE_EXECUTION, name: "code_execution" },
  async: { type: "wait_20261101", name: "wait" },
};

export function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, parallelOff, maxTokens, style, lastResponse } = settings;
  const { cache, effort } = scenario;
  const choice = typeof toolChoice === "string" ? { type: toolChoice } : { type: "tool", name: toolChoice.tool };
  return {
    model: scenario.model,
    max_tokens: maxTokens,
    stream: true,
    system: scenario.system,
    tools: [
      ...declaredTools(scenario, "input_schema", style === "script" ? { allowed_callers: [CODE_EXECUTION] } : {}),
      ...(style ? [STYLE_TOOLS[style]] : []),
    ],
    container: lastResponse?.container?.id,
    tool_choice: parallelOff && toolChoice !== "none" ? { ...choice, disable_parallel_tool_use: true } : choice,
    thinking: scenario.thinking,
    output_config: effort && { effort },
    cache_control: cache ? { type: "ephemeral", ...(cache === "1h" && { ttl: cache }) } : undefined,
    messages: [{ role: "user", content: scenario.prompt }, ...history],
  };
}

export const extend: WireClient["extend"] = (history, body, results, split) => {
  const content = records(body.content).map((block) =>
    block.type === "tool_use" ? { ...block, input: asObjectInput(block.input) } : block,
  );
  const blocks = results.map(({ id, content, isError, isRunning }) => ({
    type: "tool_result",
    tool_use_id: id,
    content,
    ...(isError && { is_error: true }),
    ...(isRunning && { status: "running" }),
  }));
  return withResults(history, content, blocks, split);
};

export function withResults(
  history: readonly AnyJson[],
  content: AnyJson[],
  blocks: AnyJson[],
  split: boolean,
): AnyJson[] {
  const messages = resultGroups(blocks, split).map((group) => ({ role: "user", content: group }));
  return [...history, { role: "assistant", content }, ...messages];
}

export const anthropic: Wire = {
  provider: ANTHROPIC,
  path: /\/messages$/,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: {
    rejection,
    historyRejection,
    renderError,
    renderBody,
    renderStream,
    scripts: { isPython: true, idPrefix: "srvtoolu" },
    counter: { endpoint: "/messages/count_tokens", render: (input_tokens) => ({ input_tokens }) },
  },
  // "anthropic/claude-…" is a router's name for the model, on its Chat Completions endpoint.
  client: {
    connect,
    buildRequest,
    extend,
    hasStyle: (style, model) => claudeTraits(model)[style === "script" ? "runsScripts" : "takesLateResults"],
    headers: { "anthropic-version": "2026-10-21" },
    isDefaultFor: (model) => /^([a-z.]+\.)?claude-/.test(model),
  },
};
