import { type AnyJson, asText, field, parseJson, records } from "../../base/json.js";
import { connectionError, declaredTools, NoCredentials, resultGroups, sendWith } from "../clients.js";
import { geminiTraits } from "../models.js";
import { GEMINI, GEMINI_ON_VERTEX, isCompatibleUrl } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { ConnectOptions, ModelSettings, RequestSettings, Send, Wire, WireClient, WireMock } from "../wire.js";
import { rejection, renderBody, renderError, renderStream, streamType } from "./mock.js";
import { assemble, readReply, readRequest } from "./read.js";

/** The built-in loop's client for generateContent. The Interactions API shares its SDK and its continuations. */

function thinkingProblem({ thinking, effort, model }: ModelSettings): string | undefined {
  if (thinking?.type === "between_tools") return `only Anthropic's API has that setting. Use "effort" for ${model}.`;
  if (thinking?.type === "disabled" && geminiTraits(model).checksSignatures)
    return `${model} always thinks. Remove it, or give a low "effort".`;
  const isSet = thinking?.type === "disabled" || thinking?.type === "enabled";
  return isSet && effort ? 'the API does not take that together with "effort". Remove one of them.' : undefined;
}

export const SHARED_CLIENT = { peer: "@google/genai", lacksParallelSwitch: () => true, thinkingProblem };

/**
 * A long response stops with a token, with which the same request is sent again. The SDK would do that unseen by the
 * budget, so the loop does it. Until the response has ended, the history ends with one of these.
 */
class Continuation {
  constructor(
    readonly token: string,
    /** How much of the history the first request had. */
    readonly sent: number,
  ) {}
}

/** The part of the history to send, and the token if the last response is to be continued. */
export function toSend(history: readonly AnyJson[]): { messages: readonly AnyJson[]; token?: string } {
  const last = history.at(-1);
  return last instanceof Continuation
    ? { messages: history.slice(0, last.sent), token: last.token }
    : { messages: history };
}

/** Adds a response and its results to the history. `token` is set if that response is to be continued. */
export function continued(history: readonly AnyJson[], added: AnyJson[], token: unknown): AnyJson[] {
  const messages = [...history.filter((entry) => !(entry instanceof Continuation)), ...added];
  return token ? [...messages, new Continuation(asText(token), toSend(history).messages.length)] : messages;
}

async function makeClient({ baseUrl, dummyKey, fetch }: ConnectOptions): Promise<AnyJson> {
  const { GoogleGenAI } = await import("@google/genai");
  const httpOptions = { baseUrl: baseUrl?.replace(/\/v1beta$/, ""), fetch };
  // The constructor logs which credentials it chose, partly to stdout, where the JSON output is.
  const { debug, warn } = console;
  Object.assign(console, { debug() {}, warn() {} });
  try {
    const sdk: AnyJson = new GoogleGenAI({ httpOptions, ...(dummyKey && { apiKey: dummyKey, vertexai: false }) });
    // Without a key it would search for a Google Cloud login, which only Vertex AI takes.
    if (!sdk.vertexai && !sdk.apiKey) throw new NoCredentials();
    return sdk;
  } finally {
    Object.assign(console, { debug, warn });
  }
}

/** For generateContent, the SDK keeps an error's body only in its message. */
function inCommonForm(thrown: AnyJson): Error {
  const error = parseJson(asText(thrown?.message).replace(/^got status: \w*\. /, ""))?.error;
  if (!error) return thrown;
  const { status } = thrown;
  const delay = records(error.details).find((detail) => detail.retryDelay)?.retryDelay;
  const headers = new Headers(delay ? { "retry-after": String(Number.parseFloat(delay)) } : {});
  return Object.assign(new Error(`${status} ${error.message}`), { status, error, headers });
}

/** `open` starts a streaming request. */
export async function connectGoogle(
  options: ConnectOptions,
  open: (sdk: AnyJson, body: AnyJson, signal?: AbortSignal) => Promise<AsyncIterable<AnyJson>>,
): Promise<Send> {
  const sdk = options.client ?? (await makeClient(options));
  const connected = async (body: AnyJson, signal?: AbortSignal): Promise<AsyncIterable<AnyJson>> => {
    try {
      return await open(sdk, body, signal);
    } catch (error) {
      throw signal?.aborted || (error instanceof TypeError && error.cause) ? connectionError(error) : error;
    }
  };
  return sendWith(connected, inCommonForm);
}

const connect: WireClient["connect"] = (options) =>
  connectGoogle(options, (sdk, { model, contents, generationConfig, ...rest }, abortSignal) => {
    const httpOptions = { retryOptions: { attempts: 1 } };
    const config = { ...generationConfig, ...rest, abortSignal, httpOptions, automaticContinuation: false };
    return sdk.models.generateContentStream({ model, contents, config });
  });

function thinkingConfig({ thinking, effort }: ModelSettings): AnyJson {
  if (thinking?.type === "disabled" || effort === "none") return { thinkingBudget: 0 };
  if (effort) return { thinkingLevel: effort.toUpperCase() };
  // With a budget of -1, the model decides.
  return thinking && { thinkingBudget: thinking.budget_tokens ?? -1 };
}

function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, maxTokens } = settings;
  const { messages, token } = toSend(history);
  const functionCallingConfig =
    typeof toolChoice === "string"
      ? { mode: toolChoice.toUpperCase() }
      : { mode: "ANY", allowedFunctionNames: [toolChoice.tool] };
  return {
    model: scenario.model,
    systemInstruction: scenario.system ? { parts: [{ text: scenario.system }] } : undefined,
    tools: [{ functionDeclarations: declaredTools(scenario, "parametersJsonSchema") }],
    toolConfig: { functionCallingConfig },
    generationConfig: { maxOutputTokens: maxTokens, thinkingConfig: thinkingConfig(scenario) },
    contents: [{ role: "user", parts: [{ text: scenario.prompt }] }, ...messages],
    continuationToken: token,
  };
}

const extend: WireClient["extend"] = (history, body, results, split) => {
  const { content, finishReason, continuationToken } = body.candidates[0];
  const calls = records(content.parts).flatMap((part) => part.functionCall ?? []);
  const parts = results.map(({ content: text, isError }, index) => {
    const { id, name } = calls[index];
    return { functionResponse: { id, name, response: isError ? { error: text } : { output: text } } };
  });
  const messages = resultGroups(parts, split).map((group) => ({ role: "user", parts: group }));
  return continued(history, [content, ...messages], finishReason === "CONTINUATION" && continuationToken);
};

const counter: WireMock["counter"] = {
  endpoint: ":countTokens",
  unwrap: (body) => field(body, "generateContentRequest"),
  render: (totalTokens) => ({ totalTokens }),
};

/** A name such as "google/gemini-…" means Chat Completions. */
const isDefaultFor = (model: string, baseUrl?: string): boolean =>
  /^((.*\/)?models\/)?gemini-/.test(model) && !isCompatibleUrl(baseUrl);

export const gemini: Wire = {
  provider: GEMINI,
  path: /\/(?:models|tunedModels)\/[^/]+:(?:streamG|g)enerateContent$/,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { rejection, renderError, renderBody, renderStream, streamType, counter },
  client: { ...SHARED_CLIENT, connect, buildRequest, extend, isDefaultFor, samplingKey: "generationConfig" },
};

export const geminiOnVertex: Wire = {
  ...gemini,
  provider: GEMINI_ON_VERTEX,
  path: /\/(?:publishers\/[^/]+\/models|endpoints)\/[^/]+:(?:streamG|g)enerateContent$/,
};
