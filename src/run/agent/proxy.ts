import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { PassThrough, type Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import * as zlib from "node:zlib";
import { type Received, readPlain, streamReader } from "../../api/response.js";
import { errorMessage } from "../../api/shared.js";
import type { Wire } from "../../api/wire.js";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { parseJson } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import type { Secrets } from "../../base/secrets.js";
import { clip } from "../../base/words.js";
import { readBody } from "../../mock/api.js";
import { type Incoming, refuse } from "../../mock/server.js";
import type { Exchange, Recorder } from "../../observe/recorder.js";
import type { Budget, Settle } from "../live/budget.js";
import { isRetryableStatus, MESSAGE_LENGTH } from "../live/faults.js";

export interface ProxyOptions {
  recorder: Recorder;
  clock: Clock;
  budget: Budget;
  secrets: Secrets;
  /** Where each provider's requests go, as its SDK takes it. */
  upstream: { anthropic: string; openai: string };
  onRequest(exchange: Exchange): void;
  onStopped(error: unknown): void;
}

/** With a base URL, all traffic goes there, whichever API the agent turns out to speak. */
export function upstreamOf(baseUrl: string | undefined, isAnthropic: boolean): ProxyOptions["upstream"] {
  const { ANTHROPIC_BASE_URL, OPENAI_BASE_URL } = process.env;
  const base = baseUrl?.replace(/\/+$/, "");
  if (!base) {
    return {
      anthropic: ANTHROPIC_BASE_URL || "https://api.anthropic.com",
      openai: OPENAI_BASE_URL || "https://api.openai.com/v1",
    };
  }
  return { anthropic: base, openai: isAnthropic && !base.endsWith("/v1") ? `${base}/v1` : base };
}

const HOP_BY_HOP = /^(host|connection|keep-alive|transfer-encoding|upgrade|proxy-.*|expect|te)$/i;
const endToEnd = ({ headers }: IncomingMessage): IncomingMessage["headers"] =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));

const DECODERS = new Map<unknown, () => Transform>([
  ["gzip", zlib.createUnzip],
  ["deflate", zlib.createUnzip],
  ["br", zlib.createBrotliDecompress],
]);

/** Passes an agent's traffic on, byte for byte, and records the model requests in it. */
export class RecordingProxy {
  private inFlight = 0;
  private onChange: (() => void)[] = [];
  /** A request that failed in a way that the agent may retry. */
  private failed: Exchange | undefined;

  constructor(private readonly options: ProxyOptions) {}

  /** Resolves when more is known of a response that is on its way; `undefined` if none is. */
  readonly whenKnown = (): Promise<void> | undefined =>
    this.inFlight ? new Promise((resolve) => this.onChange.push(resolve)) : undefined;

  /** An agent can exit on a stream's last event, before the response is recorded and paid for. */
  async whenIdle(): Promise<void> {
    while (this.inFlight) await this.whenKnown();
  }

  readonly answer = async (incoming: Incoming): Promise<void> => {
    const { secrets, recorder, clock, budget, onRequest, onStopped } = this.options;
    const { wire, body, request } = incoming;
    secrets.learn(Object.entries(request.headers));
    if (!wire) {
      const reply = await this.forward(incoming);
      return pipeline(reply, incoming.response);
    }
    const read = readBody(wire, body.toString());
    if ("status" in read) return refuse(incoming, read.status, read.message);
    this.discountRetry();
    const startMs = clock.now();
    const exchange = recorder.begin(read.sent, startMs);
    onRequest(exchange);
    let settle: Settle;
    try {
      settle = await budget.admit(exchange.request);
    } catch (error) {
      onStopped(error);
      return refuse(incoming, 402, messageOf(error));
    }
    if (!this.inFlight) clock.reset(startMs);
    this.inFlight++;
    try {
      settle(await this.record(incoming, wire, exchange));
    } catch (error) {
      settle("unknown");
      recorder.reject(exchange, secrets.redact(messageOf(error)), clock.now());
      this.failed = exchange;
      if (incoming.response.headersSent) incoming.response.destroy();
      else await refuse(incoming, 502, secrets.redact(`abreast could not reach the API: ${messageOf(error)}`));
    } finally {
      this.inFlight--;
      this.changed();
    }
  };

  private changed(): void {
    for (const wake of this.onChange.splice(0)) wake();
  }

  /** Takes a failed request and the agent's back-off out of the trace, now that it is being tried again. */
  private discountRetry(): void {
    const { clock } = this.options;
    const step = this.failed?.step;
    this.failed = undefined;
    if (!step || this.inFlight || step.conversation.trace.requests.at(-1) !== step.traced) return;
    const { trace } = step.conversation;
    const startMs = step.traced.startMs ?? 0;
    trace.requests.pop();
    trace.retries++;
    trace.retryWaitMs += clock.now() - startMs;
    clock.reset(startMs);
  }

  private async forward({ request, response, body, wire }: Incoming): Promise<IncomingMessage> {
    const { anthropic, openai } = this.options.upstream;
    const path = request.url?.startsWith("/") ? request.url : "/";
    const isAnthropic = wire ? wire.api === "anthropic" : "anthropic-version" in request.headers;
    // The Vercel AI SDK takes Anthropic's base URL to end in /v1, so the /v1 may be in the base, the path or neither.
    const url = isAnthropic
      ? anthropic.replace(/(\/v1)?\/*$/, "") + path.replace(/^(?=\/messages)/, "/v1")
      : openai.replace(/\/+$/, "") + path.replace(/^\/v1(?=\/)/, "");
    const headers = endToEnd(request);
    // Only encodings that can be read here are offered.
    const offered = String(headers["accept-encoding"] ?? "").split(/\s*,\s*/);
    if (offered.includes("zstd"))
      headers["accept-encoding"] = offered.filter((name) => name !== "zstd").join(", ") || "identity";
    const outgoing = (url.startsWith("https:") ? httpsRequest : httpRequest)(url, { method: request.method, headers });
    response.once("close", () => response.writableFinished || outgoing.destroy());
    const replied = once(outgoing, "response");
    // Once the response has begun, its own stream reports a break.
    outgoing.on("error", () => {}).end(body);
    const [reply] = (await replied) as [IncomingMessage];
    response.writeHead(reply.statusCode ?? 502, endToEnd(reply));
    return reply;
  }

  private async record(incoming: Incoming, wire: Wire, exchange: Exchange): Promise<Parameters<Settle>[0]> {
    const { recorder, clock, secrets } = this.options;
    const reply = await this.forward(incoming);
    const status = reply.statusCode ?? 502;
    const isStream = status < 300 && String(reply.headers["content-type"]).includes("event-stream");
    const reader = streamReader(wire, (call) => {
      recorder.addCall(exchange, call, clock.now());
      this.changed();
    });
    let text = "";
    let size = 0;
    const decoder = (DECODERS.get(reply.headers["content-encoding"])?.() ?? new PassThrough()).setEncoding("utf8");
    decoder
      .on("error", () => {})
      .on("data", (piece: string) => {
        size += piece.length;
        if (size > LIMITS.bodyBytes) decoder.destroy(new Error("the response is too large"));
        else if (isStream) reader.feed(piece);
        else text += piece;
      });
    const decoded = new Promise((resolve) => decoder.once("close", resolve));

    // A plain body is passed on only once it is recorded, or the agent's next request could overtake it.
    const held: Buffer[] = [];
    let isBroken = false;
    let endMs = clock.now();
    try {
      for await (const chunk of reply) {
        if (decoder.errored) throw decoder.errored;
        endMs = clock.now();
        decoder.write(chunk);
        if (isStream) incoming.response.write(chunk);
        else held.push(chunk);
      }
    } catch {
      isBroken = true;
    }
    decoder.end();
    await decoded;

    const received: Received = isStream ? reader.finish() : readPlain(wire, text);
    if (status < 300) {
      recorder.answer(exchange, received.reply, incoming.body.length);
      exchange.step.traced.endMs = endMs;
    } else {
      const detail = secrets.redact(`${status} ${errorMessage(parseJson(text) ?? text)}`);
      recorder.reject(exchange, clip(detail, MESSAGE_LENGTH), endMs);
    }
    if (status < 300 ? received.reply.stop === "cut" : isRetryableStatus(status)) this.failed = exchange;
    if (isBroken) incoming.response.destroy();
    else incoming.response.end(Buffer.concat(held));
    return status < 300 ? (received.reply.usage ?? "unknown") : "free";
  }
}
