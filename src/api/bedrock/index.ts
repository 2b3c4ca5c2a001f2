import { Readable } from "node:stream";
import { type AnyJson, asText, parseJson, records } from "../../base/json.js";
import * as messages from "../anthropic/index.js";
import { asObjectInput, connectionError, sendWith } from "../clients.js";
import { isClaude } from "../models.js";
import { BEDROCK, isCompatibleUrl } from "../providers.js";
import type { ConnectOptions, ModelSettings, RequestSettings, Send, Wire, WireClient } from "../wire.js";
import { AWS_SDK, MOCK_REGION } from "./account.js";
import { frameDecoder, frameEncoder, STREAM_TYPE } from "./event-stream.js";
import { errors, isBedrockId, rejection, renderBody, renderStream } from "./mock.js";
import { assemble, CONVERSE_PATH, readReply, readRequest } from "./read.js";

/** The SDK's own handler opens HTTP/2 sockets, which the mock and the guards of a live run could not see. */
function handlerUsing(send: typeof fetch): AnyJson {
  return {
    async handle({ protocol, hostname, port, path, method, headers, body }: AnyJson, options: AnyJson) {
      const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}`;
      const response = await send(url, { method, headers, body, signal: options?.abortSignal }).catch((cause) => {
        throw connectionError(cause);
      });
      if (response.ok && !response.headers.get("content-type")?.includes(STREAM_TYPE)) {
        await response.body?.cancel();
        throw new Error("the server did not answer with a stream. Check --base-url, and any proxy in between.");
      }
      const stream = Readable.from(response.body ?? [], { objectMode: false });
      return { response: { statusCode: response.status, headers: Object.fromEntries(response.headers), body: stream } };
    },
  };
}

/** An error inside a stream has no status. */
function inCommonForm(error: AnyJson): unknown {
  if (error?.message === "Region is missing") return new Error("there is no AWS region. Set AWS_REGION.");
  const status = error?.$metadata?.httpStatusCode;
  if (!status && !error?.$fault) return error;
  const { name: type, message } = error;
  const headers = new Headers(error.$response?.headers);
  return Object.assign(new Error(`${status} ${message}`), { status, headers, error: { type, message } });
}

async function connect({ baseUrl, dummyKey, fetch: send = fetch, client }: ConnectOptions): Promise<Send> {
  const { BedrockRuntimeClient, ConverseStreamCommand } = await import("@aws-sdk/client-bedrock-runtime");
  const noAccount = dummyKey && {
    region: MOCK_REGION,
    token: { token: dummyKey },
    authSchemePreference: ["httpBearerAuth"],
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  };
  // The defaults mode "auto", which a user's settings could choose, asks the instance metadata service.
  const settings = { endpoint: baseUrl, maxAttempts: 1, defaultsMode: "standard" } as const;
  const sdk = client ?? new BedrockRuntimeClient({ ...settings, ...noAccount, requestHandler: handlerUsing(send) });
  return sendWith(
    async (body, abortSignal) => (await sdk.send(new ConverseStreamCommand(body), { abortSignal })).stream,
    inCommonForm,
  );
}

function lacksParallelSwitch(model: string): boolean {
  return !isClaude(model);
}

function thinkingProblem({ thinking, model }: ModelSettings): string | undefined {
  return thinking && !isClaude(model) ? "on Converse only Claude has that setting. Remove it." : undefined;
}

function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, parallelOff, maxTokens } = settings;
  const { model, system, thinking, effort, cache } = scenario;
  const tools = scenario.tools.map(({ name, description, input_schema }) => ({
    // An empty description is refused.
    toolSpec: { name, description: description || undefined, inputSchema: { json: input_schema } },
  }));
  // Claude's switch is part of its own tool choice, which may not stand beside that of Converse.
  const tool_choice = parallelOff && isClaude(model) ? messages.buildRequest(settings, []).tool_choice : undefined;
  const forced = typeof toolChoice === "string" ? { [toolChoice]: {} } : { tool: { name: toolChoice.tool } };
  const all = [{ role: "user", content: [{ text: scenario.prompt }] }, ...history];
  const cachePoint = { type: "default", ...(cache === "1h" && { ttl: cache }) };
  const last = all.at(-1);
  return {
    modelId: model,
    system: system ? [{ text: system }] : undefined,
    messages: cache ? all.with(-1, { ...last, content: [...last.content, { cachePoint }] }) : all,
    inferenceConfig: { maxTokens },
    // Some models refuse any tool choice, even "auto".
    toolConfig: { tools, toolChoice: tool_choice || toolChoice === "auto" ? undefined : forced },
    outputConfig: effort && { effort },
    additionalModelRequestFields: (thinking || tool_choice) && { thinking, tool_choice },
  };
}

const extend: WireClient["extend"] = (history, body, results, split) => {
  // The API refuses blank text, which models do send.
  const content = records(body.output?.message?.content).flatMap((block) => {
    const { toolUse, text } = block;
    if (text?.trim() === "") return [];
    return toolUse ? { toolUse: { ...toolUse, input: asObjectInput(toolUse.input) } } : block;
  });
  const blocks = results.map(({ id, content: text, isError }) => ({
    toolResult: { toolUseId: id, content: [{ text }], ...(isError && { status: "error" }) },
  }));
  return messages.withResults(history, content, blocks, split);
};

/** A request to count may also hold the body of an `invoke`. That is all in the model's own fields. */
function unwrap({ input }: AnyJson): AnyJson {
  const text = Buffer.from(asText(input?.invokeModel?.body), "base64").toString();
  return input?.converse ?? { additionalModelRequestFields: parseJson(text) };
}

/** Bedrock's Converse API. */
export const bedrock: Wire = {
  provider: BEDROCK,
  path: CONVERSE_PATH,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream: frameDecoder(JSON.stringify), assemble },
  mock: {
    ...errors,
    renderBody,
    renderStream,
    rejection,
    binaryStream: frameEncoder(parseJson),
    counter: { endpoint: "/count-tokens", unwrap, render: (inputTokens) => ({ inputTokens }) },
  },
  client: {
    connect,
    buildRequest,
    extend,
    lacksParallelSwitch,
    thinkingProblem,
    peer: AWS_SDK,
    samplingKey: "inferenceConfig",
    isDefaultFor: (model, baseUrl) => isBedrockId(model) && !isClaude(model) && !isCompatibleUrl(baseUrl),
  },
};
