import { costOf } from "../../api/cost.js";
import { type Api, WIRES } from "../../api/index.js";
import { plainName } from "../../api/models.js";
import type { PriceList } from "../../api/prices.js";
import { type ReadResponse, ResponseReader, stopOf, withOutputLimit } from "../../api/response.js";
import { partsOf } from "../../api/turns.js";
import type { ApiRequest, Call, Rejection, Reply, Send } from "../../api/wire.js";
import { type Clock, roundMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type AnyJson, isRecord } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import type { Setup } from "../../scenario/setup.js";
import type { NextTurn, TimedReply } from "./loop.js";

/** A conversation so far: its messages in the API's own form, and the response that is not yet among them. */
interface LoopHistory {
  messages: readonly AnyJson[];
  lastResponse?: AnyJson;
}

export const EMPTY_HISTORY: LoopHistory = { messages: [] };

/** Thinking counts against this limit, so it is generous. */
const DEFAULT_MAX_TOKENS = 8192;
const maxTokensCache = new WeakMap<Scenario, number>();

/** Leaves room for the thinking budget, and for all of the scenario's calls in one response. */
function defaultMaxTokens(scenario: Scenario): number {
  const callTokens = AnswerKey.of(scenario).calls.reduce(
    (sum, { tool, sample }) => sum + 50 + Buffer.byteLength(tool.name + JSON.stringify(sample)) / 2,
    0,
  );
  const thinking = scenario.thinking && "budget_tokens" in scenario.thinking ? scenario.thinking.budget_tokens : 0;
  return (thinking ?? 0) + Math.max(DEFAULT_MAX_TOKENS, Math.ceil(callTokens));
}

export interface Outgoing {
  messages: readonly AnyJson[];
  body: AnyJson;
  maxTokens: number;
}

export function nextRequest({ scenario, api }: Setup, history: LoopHistory, turn: NextTurn): Outgoing {
  const { client } = WIRES[api];
  const { results, toolChoice, parallelOff, style } = turn;
  const messages = history.lastResponse
    ? client.extend(history.messages, history.lastResponse, results, scenario.results === "split")
    : history.messages;
  const maxTokens = scenario.max_tokens ?? getOrAdd(maxTokensCache, scenario, () => defaultMaxTokens(scenario));
  const settings = { scenario, toolChoice, parallelOff, maxTokens, style, lastResponse: history.lastResponse };
  return { messages, maxTokens, body: client.buildRequest(settings, messages) };
}

function merged(base: AnyJson, more: AnyJson): AnyJson {
  if (!isRecord(base) || !isRecord(more)) return more;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(more).map(([key, value]) => [key, merged(base[key], value)])),
  };
}

/** The mock has no use for these, and would refuse the fields that only some servers know. */
export function withLiveFields(outgoing: Outgoing, { scenario: { temperature, extra = {} }, api }: Setup): Outgoing {
  const { samplingKey } = WIRES[api].client;
  const sampling = temperature === undefined ? {} : samplingKey ? { [samplingKey]: { temperature } } : { temperature };
  return { ...outgoing, body: merged(merged(outgoing.body, sampling), extra) };
}

/** A request of the built-in loop as the API would read it, and why the API would reject it. */
export function asReceived(api: Api, body: AnyJson): { request: ApiRequest; rejection: Rejection | null } {
  const { client, reader, mock } = WIRES[api];
  const request = reader.readRequest(body);
  return { request, rejection: mock.rejection(client.bodySent?.(body) ?? body, request, client.headers ?? {}) };
}

export interface Exchanged {
  reply: TimedReply;
  history: LoopHistory;
  received: ReadResponse;
  /** What was thrown while the response was read. */
  streamError: unknown;
}

export interface ExchangeOptions {
  send: Send;
  prices: PriceList;
  clock: Clock;
  onCall?: (call: Call) => void;
  onEvent?: () => void;
  signal?: AbortSignal;
}

/** Sends one request through the SDK. An error before a 2xx status is thrown, and a later one gives a `cut` reply. */
export async function exchange(
  { api, scenario }: Setup,
  { messages, body, maxTokens }: Outgoing,
  { send, prices, clock, onCall, onEvent, signal }: ExchangeOptions,
): Promise<Exchanged> {
  const startMs = clock.now();
  const elapsedMs = (): number => roundMs(clock.now() - startMs);
  const readyAfterMs: number[] = [];
  const { data, response } = await send(body, signal);
  const type = response.headers.get("content-type") ?? "";
  if (type.includes("text/html")) {
    await response.body?.cancel();
    throw new Error("the server answered with a web page. Check --base-url, and any proxy in between.");
  }
  // Some compatible servers and gateways send a plain body even when the request asks for a stream.
  const isStream = !type.includes("application/json");
  const reader = new ResponseReader(WIRES[api].reader, isStream, {
    onCall(call) {
      readyAfterMs.push(elapsedMs());
      onCall?.(call);
    },
  });
  let streamError: unknown;
  try {
    if (!isStream) reader.feed(await response.text());
    for await (const event of isStream ? data : []) {
      onEvent?.();
      reader.push(event);
    }
  } catch (error) {
    // The SDKs throw an error event instead of passing it on.
    const event = (error as AnyJson)?.error;
    if (event) reader.push({ type: "error", error: event.error ?? event });
    else streamError = error;
  }
  const received = reader.finish();
  received.reply = withOutputLimit(received.reply, maxTokens);
  if (streamError && received.reply.stop === "cut") received.reply.detail = messageOf(streamError);
  return {
    reply: timedReply(scenario, received.reply, prices, elapsedMs(), readyAfterMs),
    received,
    streamError,
    history: { messages, lastResponse: received.body },
  };
}

/** `readyAfterMs` has the calls that the stream showed early. The others are added, as ready at its end. */
export function timedReply(
  scenario: Scenario,
  said: Reply,
  prices: PriceList,
  durationMs: number,
  readyAfterMs: number[],
): TimedReply {
  const { model, detail, usage, parts } = said;
  const stop = stopOf(said);
  const servedModel = model && plainName(model) !== plainName(scenario.model) ? model : undefined;
  const costUsd = stop === "cut" ? null : costOf(usage, prices(scenario.model, model), prices);
  const calls = partsOf(parts, "call");
  while (stop === "tool_use" && readyAfterMs.length < calls.length) readyAfterMs.push(durationMs);
  const text = calls.length
    ? undefined
    : partsOf(parts, "text")
        .map((part) => part.text)
        .join("");
  return { durationMs, calls, readyAfterMs, stop, detail, usage, costUsd, servedModel, text };
}

export function rejectedReply(detail: string): TimedReply {
  return { durationMs: 0, calls: [], readyAfterMs: [], stop: "rejected", detail, usage: null, costUsd: null };
}
