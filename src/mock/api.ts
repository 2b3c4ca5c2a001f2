import { WIRES } from "../api/index.js";
import { badRequest, partsOf } from "../api/shared.js";
import { estimateUsage } from "../api/tokens.js";
import type { ApiRequest, Rejection, Wire } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { isRecord, nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import type { Exchange, Recorder } from "../observe/recorder.js";
import type { Scenario } from "../scenario/schema.js";
import { batchesInTrial, decide, roundOf, stageTimes } from "./model.js";

/** A response as timed events. The msw handlers and the loopback server only deliver it. */
export interface TimedResponse {
  status: number;
  contentType: string;
  /** Each is due at a time on the mock's clock. */
  chunks: { dueMs: number; text: string }[];
  /** To be called just before the last chunk goes out. */
  onEnd?: () => void;
}

export interface MockOptions {
  clock: Clock;
  seed: number;
  /** Default: the conversation's number. */
  trial?: number;
  /** Hands out one call at a time, whatever the request allows. */
  isOneAtATime?: boolean;
  /** For someone else's loop. It also lets the mock follow history that the server holds. */
  recorder?: Recorder;
  onRequest?: (exchange: Exchange) => void;
}

function jsonResponse(status: number, body: unknown, dueMs = 0): TimedResponse {
  return { status, contentType: "application/json", chunks: [{ dueMs, text: JSON.stringify(body) }] };
}

export function rejectionResponse(wire: Wire, rejection: Rejection): TimedResponse {
  return jsonResponse(rejection.status, wire.renderError(rejection));
}

/** A request wraps a call's input, or a tool's schema, in a few levels of its own. */
const REQUEST_NESTING = LIMITS.nesting + 8;

export function readBody(wire: Wire, text: string): { body: Record<string, unknown>; sent: ApiRequest } | Rejection {
  const body = parseJson(text);
  if (!isRecord(body)) return badRequest("The request body is not a JSON object.");
  if (nestsDeeperThan(body, REQUEST_NESTING))
    return badRequest(`The request nests over ${REQUEST_NESTING} levels deep.`);
  return { body, sent: wire.readRequest(body) };
}

/** Answers a request to count tokens, if that is what the URL is for. */
export function countTokens(url: string, text: string): TimedResponse | undefined {
  const wire = Object.values(WIRES).find(({ counter }) => counter && url.split("?")[0]?.endsWith(counter.endpoint));
  if (!wire?.counter) return undefined;
  const read = readBody(wire, text);
  if ("status" in read) return rejectionResponse(wire, read);
  return jsonResponse(200, wire.counter.render(estimateUsage(read.sent, 0).inputTokens));
}

function historyRejection(wire: Wire, { request, parent }: Exchange): Rejection | null {
  if (!request.serverHistory || !("after" in request.serverHistory)) return null;
  if (!parent) return wire.historyRejection(request.serverHistory.after, "unknown");
  return parent.isContinued ? wire.historyRejection(request.serverHistory.after, "continued") : null;
}

/** The mock of all three APIs. It refuses what they refuse, in their words. */
export class MockApi {
  private requests = 0;

  constructor(
    private readonly scenario: Scenario,
    readonly options: MockOptions,
  ) {}

  respond(wire: Wire, text: string, header: (name: string) => string | null | undefined): TimedResponse {
    const { clock, seed, recorder, onRequest } = this.options;
    const startMs = clock.now();
    const read = readBody(wire, text);
    if ("status" in read) return rejectionResponse(wire, read);
    const exchange = recorder?.begin(read.sent, startMs);
    const request = exchange?.request ?? read.sent;
    const rejection = (exchange && historyRejection(wire, exchange)) ?? wire.rejection(read.body, request, header);
    if (rejection && exchange) recorder?.reject(exchange, `${rejection.status} ${rejection.message}`, startMs);
    if (exchange) onRequest?.(exchange);
    if (rejection) return rejectionResponse(wire, rejection);

    const draws = { seed, trial: this.options.trial ?? exchange?.recorded.conversation.number ?? 0 };
    const round = roundOf(request);
    // One conversation's ids need only differ by round. A server's must differ across conversations.
    const serial = `mock${String(recorder ? this.requests++ : round).padStart(6, "0")}`;
    const isOneAtATime = this.options.isOneAtATime || !batchesInTrial(this.scenario, draws);
    const reply = decide(this.scenario, request, serial, isOneAtATime, exchange?.recorded.conversation.failures);
    const dueMs = stageTimes(this.scenario, draws, round, reply.calls.length).map((ms) => startMs + ms);
    const endMs = dueMs.at(-1) ?? startMs;
    const body = exchange || !request.stream ? wire.renderBody(reply, read.body) : undefined;
    const response: TimedResponse = request.stream
      ? {
          status: 200,
          contentType: "text/event-stream",
          chunks: wire.renderStream(reply, read.body).map((text, stage) => ({ dueMs: dueMs[stage] ?? endMs, text })),
        }
      : jsonResponse(200, body, endMs);
    if (!recorder || !exchange) return response;

    const said = wire.readReply(body);
    for (const [index, call] of partsOf(said.parts, "call").entries()) {
      recorder.addCall(exchange, call, (request.stream && dueMs[index + 1]) || endMs);
    }
    recorder.answer(exchange, said, text.length);
    response.onEnd = () => {
      exchange.recorded.traced.endMs = clock.now();
    };
    return response;
  }
}
