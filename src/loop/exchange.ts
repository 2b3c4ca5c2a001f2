import { WIRES } from "../api/index.js";
import { withoutDate } from "../api/models.js";
import { costOf, type PriceList } from "../api/prices.js";
import { type ReadResponse, ResponseReader, stopOf } from "../api/response.js";
import { partsOf } from "../api/shared.js";
import type { Call, Send } from "../api/wire.js";
import { type Clock, roundMs } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { AnyJson } from "../base/json.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Setup } from "../scenario/matrix.js";
import type { Scenario } from "../scenario/schema.js";
import type { NextTurn, TimedReply } from "./loop.js";

/** Where a conversation stands: its history in the API's own form, and the response not yet added to it. */
export interface LoopHistory {
  history: readonly AnyJson[];
  lastResponse?: AnyJson;
}

export const EMPTY_HISTORY: LoopHistory = { history: [] };

/** Thinking counts against this, so it is generous. */
const DEFAULT_MAX_TOKENS = 8192;
const defaultMaxTokens = new WeakMap<Scenario, number>();

function maxTokensOf(scenario: Scenario): number {
  let tokens = scenario.max_tokens ?? defaultMaxTokens.get(scenario);
  if (tokens === undefined) {
    const calls = AnswerKey.of(scenario).calls.map(
      ({ tool, sample }) => 50 + Buffer.byteLength(tool.name + JSON.stringify(sample)) / 2,
    );
    const thinking =
      scenario.thinking && "budget_tokens" in scenario.thinking ? (scenario.thinking.budget_tokens ?? 0) : 0;
    tokens = thinking + Math.max(DEFAULT_MAX_TOKENS, Math.ceil(calls.reduce((sum, each) => sum + each, 0)));
    defaultMaxTokens.set(scenario, tokens);
  }
  return tokens;
}

export interface Outgoing {
  history: readonly AnyJson[];
  body: AnyJson;
}

export function nextRequest(
  { scenario, api }: Setup,
  parallelOff: boolean,
  soFar: LoopHistory,
  turn: NextTurn,
): Outgoing {
  const { client } = WIRES[api];
  const isSplit = scenario.results === "split";
  const history = soFar.lastResponse
    ? client.extend(soFar.history, soFar.lastResponse, turn.results, isSplit)
    : soFar.history;
  const settings = { scenario, toolChoice: turn.toolChoice, parallelOff, maxTokens: maxTokensOf(scenario) };
  return { history, body: client.buildRequest(settings, history) };
}

export interface ExchangeOptions {
  send: Send;
  prices: PriceList;
  clock: Clock;
  onCall?: (call: Call) => void;
  onEvent?: () => void;
  signal?: AbortSignal;
}

/** One request through the SDK. It throws what the SDK throws before a 2xx; after one, a break is a `cut` answer. */
export async function exchange(
  { api, scenario }: Setup,
  { history, body }: Outgoing,
  { send, prices, clock, onCall, onEvent, signal }: ExchangeOptions,
): Promise<{ answer: TimedReply; transcript: LoopHistory; received: ReadResponse }> {
  const startMs = clock.now();
  const elapsedMs = (): number => roundMs(clock.now() - startMs);
  const readyAfterMs: number[] = [];
  const { data, response } = await send(body, signal);
  const type = response.headers.get("content-type") ?? "";
  if (type.includes("text/html")) {
    await response.body?.cancel();
    throw new Error("the server answered with a web page. Check --base-url, and any proxy in between.");
  }
  // Some compatible servers and gateways answer in one piece although a stream was asked for.
  const isStream = !type.includes("application/json");
  const reader = new ResponseReader(WIRES[api].reader, isStream, {
    onCall(call) {
      readyAfterMs.push(elapsedMs());
      onCall?.(call);
    },
  });
  let breakage: string | undefined;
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
    else breakage = messageOf(error);
  }
  const received = reader.finish();
  if (breakage && received.reply.stop === "cut") received.reply.detail = breakage;
  const durationMs = elapsedMs();
  const { model, detail, usage, parts } = received.reply;
  const stop = stopOf(received.reply);
  const servedModel = model && withoutDate(model) !== withoutDate(scenario.model) ? model : undefined;
  const costUsd = stop === "cut" ? null : costOf(usage, prices(scenario.model, model), prices);
  const calls = partsOf(parts, "call");
  while (stop === "tool_use" && readyAfterMs.length < calls.length) readyAfterMs.push(durationMs);
  return {
    answer: { durationMs, calls, readyAfterMs, stop, detail, usage, costUsd, servedModel },
    received,
    transcript: { history, lastResponse: received.body },
  };
}

export function rejectedReply(detail: string): TimedReply {
  return { durationMs: 0, calls: [], readyAfterMs: [], stop: "rejected", detail, usage: null, costUsd: null };
}
