import { ALL_WIRES, APIS } from "../api/index.js";
import { partsOf } from "../api/shared.js";
import { estimateUsage } from "../api/tokens.js";
import type { Rejection, WireMock } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { listOf } from "../base/format.js";
import { isRecord, parseJson } from "../base/json.js";
import { batchesInTrial, decide, roundOf, stageTimes } from "../mock/model.js";
import { ONE_AT_A_TIME, type Pacing } from "../mock/pacing.js";
import type { Exchange } from "../observe/recorder.js";
import type { Scenario } from "../scenario/schema.js";
import {
  type Backend,
  errorResponse,
  type HttpRequest,
  type HttpResponse,
  jsonResponse,
  type ModelCall,
} from "./backend.js";

export interface MockOptions {
  seed: number;
  /** The default is the conversation's number. */
  trial?: number;
  /** For a serial run. */
  pacing?: Pacing;
  /** Sends every response at once, without its latencies. */
  isInstant?: boolean;
}

function historyRejection(
  mock: WireMock,
  { request: { serverHistory }, parent }: Exchange,
): Rejection | null | undefined {
  if (!serverHistory || !("after" in serverHistory) || (parent && !parent.isContinued)) return null;
  return mock.historyRejection?.(serverHistory.after, parent ? "continued" : "unknown");
}

/** Answers with the mock model, at the scenario's pace. It rejects what the real APIs reject, in their words. */
export class MockBackend implements Backend {
  private requests = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly clock: Clock,
    private readonly options: MockOptions,
  ) {}

  respond(call: ModelCall): HttpResponse {
    const { scenario, options } = this;
    const { http, wire, body, request, startMs, recording } = call;
    const { mock, reader } = wire;
    if (!mock) return this.respondToOther(http);
    const rejection =
      (recording && historyRejection(mock, recording.exchange)) ?? mock.rejection(body, request, http.headers);
    if (rejection) {
      recording?.recorder.reject(recording.exchange, `${rejection.status} ${rejection.message}`, startMs);
      return jsonResponse(rejection.status, mock.renderError(rejection));
    }

    const conversation = recording?.exchange.recorded.conversation;
    const draws = { seed: options.seed, trial: options.trial ?? conversation?.number ?? 0 };
    const round = roundOf(request);
    // The ids in one conversation need only differ by round. Those of a server must differ across conversations.
    const serial = `mock${String(recording ? this.requests++ : round).padStart(6, "0")}`;
    const pacing = batchesInTrial(scenario, draws) ? options.pacing : { ...options.pacing, ...ONE_AT_A_TIME };
    const reply = decide(scenario, request, serial, pacing, conversation?.failures);
    const dueMs = stageTimes(scenario, draws, round, reply.calls.length).map((ms) => startMs + ms);
    const endMs = dueMs.at(-1) ?? startMs;
    const whole = recording || !request.stream ? mock.renderBody(reply, body) : undefined;
    if (recording) {
      const { recorder, exchange } = recording;
      const said = reader.readReply(whole);
      for (const [index, asked] of partsOf(said.parts, "call").entries())
        recorder.addCall(exchange, asked, (request.stream && dueMs[index + 1]) || endMs);
      recorder.addReply(exchange, said, http.body.length, null);
    }
    if (!request.stream) return this.deliver(call, "application/json", [JSON.stringify(whole)], [endMs]);
    return this.deliver(call, "text/event-stream", mock.renderStream(reply, body), dueMs);
  }

  respondToOther({ method, path, body }: HttpRequest): HttpResponse {
    const wire = ALL_WIRES.find(({ mock }) => mock?.counter && path.endsWith(mock.counter.endpoint));
    const message = `The mock does not answer ${method} ${path}. It answers the model requests of ${listOf(APIS)}, and serves /tools.`;
    if (!wire?.mock?.counter) return errorResponse(wire, 404, message);
    const sent = parseJson(body.toString());
    if (!isRecord(sent)) return errorResponse(wire, 400, "The request body is not a JSON object.");
    return jsonResponse(200, wire.mock.counter.render(estimateUsage(wire.reader.readRequest(sent), 0).inputTokens));
  }

  private deliver({ http, recording }: ModelCall, type: string, chunks: string[], dueMs: number[]): HttpResponse {
    const { clock, options } = this;
    const isDue = (index: number): boolean => options.isInstant || (dueMs[index] ?? 0) <= clock.now();
    const end = (text: string): string => {
      const recorded = recording?.exchange.recorded;
      recorded?.builder.response(recorded.traced, { endMs: clock.now() });
      return text;
    };
    const headers = { "content-type": type };
    if (isDue(chunks.length - 1)) return { status: 200, headers, body: end(chunks.join("")) };

    const signal = http.signal();
    signal.addEventListener("abort", () => recording?.recorder.expectAgain(recording.exchange, true));
    async function* paced(): AsyncGenerator<string> {
      for (const [index, chunk] of chunks.entries()) {
        if (!isDue(index)) await clock.sleepUntil(dueMs[index] ?? 0, signal);
        yield index === chunks.length - 1 ? end(chunk) : chunk;
      }
    }
    return { status: 200, headers, body: paced() };
  }
}
