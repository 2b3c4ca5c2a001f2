import { EventEmitter, once } from "node:events";
import type { IncomingMessage } from "node:http";
import { PassThrough, type Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import * as zlib from "node:zlib";
import { createParser } from "eventsource-parser";
import { stopOf } from "../api/answer.js";
import { errorCause } from "../api/errors.js";
import { mayBeBilled, readOtherResponse } from "../api/other-endpoints.js";
import { readPlain, streamReader } from "../api/response.js";
import { errorMessage } from "../api/shared.js";
import type { Wire } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { clip } from "../base/format.js";
import { asText, parseJson, type UncheckedJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import type { Secrets } from "../base/secrets.js";
import { type BilledRequest, billedOtherRequest, billedRequest, billedResponse } from "../budget/billing.js";
import type { Settle, TrialBudget } from "../budget/budget.js";
import type { Stalls } from "../budget/stalls.js";
import { MESSAGE_LENGTH, neverConnected } from "../loop/live/api-errors.js";
import { readBody } from "../mock/api.js";
import type { Exchange, Recorder } from "../observe/recorder.js";
import { type Incoming, sendError } from "./server.js";
import { endToEnd, forward, type Upstream } from "./upstream.js";

export interface ProxyOptions {
  recorder: Recorder;
  clock: Clock;
  budget: TrialBudget;
  secrets: Secrets;
  stalls: Stalls;
  upstream: Upstream;
  onRequest(exchange: Exchange): void;
  onStopped(error: unknown): void;
}

type Bill = Parameters<Settle>[0];

const DECODERS = new Map<unknown, () => Transform>([
  ["gzip", zlib.createUnzip],
  ["deflate", zlib.createUnzip],
  ["br", zlib.createBrotliDecompress],
]);

/** Reads a response to its end, as bytes and as text. Gives whether it came whole. */
async function receive(
  reply: IncomingMessage,
  onBytes: (bytes: Buffer) => void,
  onText: (text: string) => void,
): Promise<boolean> {
  let size = 0;
  const decoder = (DECODERS.get(reply.headers["content-encoding"])?.() ?? new PassThrough()).setEncoding("utf8");
  decoder
    .on("error", () => {})
    .on("data", (piece: string) => {
      size += piece.length;
      if (size > LIMITS.bodyBytes) decoder.destroy(new Error("the response is too large"));
      else onText(piece);
    });
  const decoded = new Promise((resolve) => decoder.once("close", resolve));
  try {
    for await (const chunk of reply) {
      if (decoder.errored) return false;
      decoder.write(chunk);
      onBytes(chunk);
    }
    return true;
  } catch {
    return false;
  } finally {
    decoder.end();
    await decoded;
  }
}

/** Passes an agent's traffic on under the budget, and records the model requests in it. */
export class RecordingProxy {
  private inFlight = 0;
  private readonly changes = new EventEmitter().setMaxListeners(0);
  /** A request that failed in a way that the agent may retry. */
  private failed: Exchange | undefined;

  constructor(private readonly options: ProxyOptions) {}

  /** Resolves when more is known of a response that is on its way; `undefined` if none is. */
  readonly whenKnown = (): Promise<void> | undefined =>
    this.inFlight ? once(this.changes, "change").then(() => {}) : undefined;

  /** An agent can exit on a stream's last event, before the response is recorded and paid for. */
  async whenIdle(): Promise<void> {
    while (this.inFlight) await this.whenKnown();
  }

  readonly answer = async (incoming: Incoming): Promise<void> => {
    const { secrets, recorder, clock, onRequest } = this.options;
    const { wire, body, request } = incoming;
    secrets.learn(Object.entries(request.headers));
    if (!wire) return this.passOn(incoming);
    const read = readBody(wire, body.toString());
    if ("status" in read) return sendError(incoming, read.status, read.message);
    this.discountRetry();
    const startMs = clock.now();
    const exchange = recorder.begin(read.sent, startMs);
    onRequest(exchange);
    await this.underBudget(incoming, billedRequest(exchange.request), async () => {
      if (this.inFlight === 1) clock.reset(startMs);
      try {
        return await this.record(incoming, wire, exchange, wire.optionalUsage?.ask(read.body));
      } catch (error) {
        if (incoming.response.destroyed) throw error;
        recorder.reject(exchange, secrets.redact(messageOf(error)), clock.now());
        exchange.recorded.traced.errorCause = "temporary";
        this.failed = exchange;
        throw error;
      }
    });
  };

  private async underBudget(incoming: Incoming, request: BilledRequest, send: () => Promise<Bill>): Promise<void> {
    const { budget, secrets, onStopped } = this.options;
    let settle: Settle;
    try {
      settle = await budget.admit(request);
    } catch (error) {
      onStopped(error);
      return sendError(incoming, 402, messageOf(error));
    }
    // The agent may have gone while the request waited.
    if (incoming.response.destroyed) return settle("free");
    this.inFlight++;
    try {
      settle(await send());
    } catch (error) {
      settle(neverConnected(error) ? "free" : { isComplete: false });
      if (incoming.response.headersSent) incoming.response.destroy();
      else await sendError(incoming, 502, secrets.redact(`abreast could not reach the API: ${messageOf(error)}`));
    } finally {
      this.inFlight--;
      this.changes.emit("change");
    }
  }

  /** For a request that is not a model request. */
  private async passOn(incoming: Incoming): Promise<void> {
    const { request, response, body } = incoming;
    const path = request.url?.split("?")[0] ?? "";
    const start = async (): Promise<IncomingMessage> => {
      const reply = await forward(incoming, this.options.upstream);
      response.writeHead(reply.statusCode ?? 502, endToEnd(reply));
      return reply;
    };
    if (!mayBeBilled(request.method, path)) return pipeline(await start(), response);
    const model = asText(parseJson(body.toString())?.model);
    return this.underBudget(incoming, billedOtherRequest(path, model, body.length), async () => {
      const reply = await start();
      const pieces: string[] = [];
      const isComplete = await receive(
        reply,
        (bytes) => response.write(bytes),
        (text) => pieces.push(text),
      );
      if (isComplete) response.end();
      else response.destroy();
      return response.statusCode < 300 ? { ...readOtherResponse(parseJson(pieces.join(""))), isComplete } : "free";
    });
  }

  /** Takes a failed request and the agent's back-off out of the trace, now that it is being tried again. */
  private discountRetry(): void {
    const { clock } = this.options;
    const recorded = this.failed?.recorded;
    this.failed = undefined;
    if (!recorded || this.inFlight || recorded.conversation.trace.requests.at(-1) !== recorded.traced) return;
    const { trace } = recorded.conversation;
    const startMs = recorded.traced.startMs ?? 0;
    trace.requests.pop();
    trace.retries++;
    trace.retryWaitMs += clock.now() - startMs;
    clock.reset(startMs);
  }

  /** `withUsage` is the request changed to ask for usage. The agent did not ask, so it does not get that event. */
  private async record(incoming: Incoming, wire: Wire, exchange: Exchange, withUsage?: UncheckedJson): Promise<Bill> {
    const { recorder, clock, secrets, stalls, upstream } = this.options;
    const { response } = incoming;
    const watch = stalls.watch(exchange.request.model);
    response.once("close", () => watch.stop(false));
    const reply = await forward(incoming, upstream, withUsage && JSON.stringify(withUsage));
    const status = reply.statusCode ?? 502;
    const isStream = status < 300 && String(reply.headers["content-type"]).includes("event-stream");
    const isEdited = isStream && withUsage !== undefined;
    const { "content-length": _, "content-encoding": __, ...editedHeaders } = endToEnd(reply);
    if (isStream) response.writeHead(status, isEdited ? editedHeaders : endToEnd(reply));
    const reader = streamReader(wire, (call) => {
      recorder.addCall(exchange, call, clock.now());
      this.changes.emit("change");
    });
    let events = 0;
    const splitter = createParser({
      onEvent({ data }) {
        events++;
        if (isEdited && !wire.optionalUsage?.isUsageEvent(parseJson(data)))
          response.write(`${data.replace(/^/gm, "data: ")}\n\n`);
      },
    });

    // A plain body is passed on only once it is recorded, or the agent's next request could overtake it.
    const buffered: Buffer[] = [];
    let text = "";
    let endMs = clock.now();
    const onBytes = (bytes: Buffer): void => {
      endMs = clock.now();
      watch.onData();
      if (!isStream) buffered.push(bytes);
      else if (!isEdited) response.write(bytes);
    };
    const isWhole = await receive(reply, onBytes, (piece) => {
      if (isStream) for (const each of [reader, splitter]) each.feed(piece);
      else text += piece;
    });
    if (withUsage && status >= 400 && status < 500 && wire.optionalUsage?.isRejected(text))
      return this.record(incoming, wire, exchange);

    const received = isStream ? reader.finish() : readPlain(wire, text);
    const { traced } = exchange.recorded;
    if (status < 300) {
      recorder.answer(exchange, received.reply, incoming.body.length);
      traced.endMs = endMs;
      if (traced.stop === received.reply.stop) traced.stop = stopOf(received.reply);
    } else {
      const detail = secrets.redact(`${status} ${errorMessage(received.body ?? text)}`);
      recorder.reject(exchange, clip(detail, MESSAGE_LENGTH), endMs);
    }
    if (status >= 300) traced.errorCause = errorCause(received.body, status);
    // If the agent hung up, the provider is not to blame.
    else if (traced.stop === "cut" && !response.destroyed) traced.errorCause = errorCause(received.body?.error);
    if (traced.errorCause === "temporary" || traced.stop === "cut") this.failed = exchange;
    if (!isStream) response.writeHead(status, endToEnd(reply));
    if (isWhole) response.end(Buffer.concat(buffered));
    else response.destroy();
    return status < 300 && traced.errorCause !== "account" ? billedResponse(received, events) : "free";
  }
}
