import { ALL_WIRES, APIS } from "../api/index.js";
import { contextTokensOf } from "../api/models.js";
import { CachedContents, mockOtherResponse } from "../api/other-endpoints.js";
import { badRequest, overflowRejection } from "../api/rejections.js";
import { estimateUsage, partTokens } from "../api/tokens.js";
import { partsOf } from "../api/turns.js";
import type { ApiRequest, Rejection, WireMock } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { formatCount, listOf } from "../base/format.js";
import { isRecord, parseJson } from "../base/json.js";
import { present } from "../base/lists.js";
import { searchesIn } from "../mock/calls.js";
import { type Decision, decide } from "../mock/model.js";
import { type Draws, isAloneInTrial, listedStageTimes, scriptStageTimes, stageTimes } from "../mock/pacing.js";
import { checkUnlisted, describeMismatch, Mismatch, type Position, positionIn } from "../mock/position.js";
import type { Exchange } from "../observe/recorder.js";
import type { Scenario } from "../scenario/schema.js";
import { scriptOf, scriptsOf } from "../scenario/scripts.js";
import { portableName } from "../scenario/tool-names.js";
import {
  type Backend,
  errorResponse,
  type HttpRequest,
  type HttpResponse,
  jsonResponse,
  type ModelCall,
  rejectionResponse,
  webSocketRefusal,
} from "./backend.js";
import { asScript, unwrapped, withoutScripts } from "./client-scripts.js";

export interface MockOptions {
  seed: number;
  /** The default is the conversation's number. */
  trial?: number;
  /** For a serial run. */
  isAlone?: boolean;
  /** Sends every response at once, without its latencies. */
  isInstant?: boolean;
  /** Gets what differs, when the agent has left the scenario's conversations. That request is then rejected. */
  onMismatch?(difference: string): void;
  /** Gets the method and path of a request to an endpoint that the mock does not have. */
  onUnanswered?(endpoint: string): void;
}

function storedHistoryRejection(
  mock: WireMock,
  { request: { serverHistory }, parent }: Exchange,
): Rejection | null | undefined {
  if (!serverHistory || !("after" in serverHistory) || (parent && !parent.isContinued)) return null;
  return mock.historyRejection?.(serverHistory.after, parent ? "continued" : "unknown");
}

/** After an overflow, the latest batch is to blame if its results fill half of the context, and no single result does. */
function noteOversizedBatch({ request, results, recorded: { builder, traced } }: Exchange): void {
  const most = contextTokensOf(request.model);
  const sizes = present(results).map((result) => partTokens(result, request));
  const total = sizes.reduce((sum, tokens) => sum + tokens, 0);
  if (total < most / 2 || sizes.some((tokens) => tokens >= most / 2)) return;
  const evidence = `The ${sizes.length} results of one batch took about ${formatCount(total)} tokens, and ${request.model} takes ${formatCount(most)} in all, so the request was refused.`;
  builder.fault(traced, { kind: "oversized-batch", evidence });
}

/** Answers with the mock model, at the scenario's pace. It rejects what the real APIs reject, in their words. */
export class MockBackend implements Backend {
  readonly caches = new CachedContents();
  private requests = 0;
  private hasCutOff = false;

  constructor(
    private readonly scenario: Scenario,
    private readonly clock: Clock,
    private readonly options: MockOptions,
  ) {}

  view(request: ApiRequest): ApiRequest {
    return withoutScripts(request, this.scenario);
  }

  respond(call: ModelCall): HttpResponse {
    const { scenario, options } = this;
    const { http, wire, body, request, startMs, recording } = call;
    const { mock, reader } = wire;
    const recorded = recording?.exchange.recorded;
    const reject = (rejection: Rejection): HttpResponse => {
      recording?.recorder.reject(recording.exchange, `${rejection.status} ${rejection.message}`, startMs);
      return rejectionResponse(mock, rejection);
    };
    // The server that an app was recorded on may allow more in a tool's name than the providers do.
    const hasOddNames = scenario.recorded && request.tools.some(({ name }) => portableName(name) !== name);
    const checked = hasOddNames ? { ...body, tools: undefined } : body;
    const rejection =
      (recording && storedHistoryRejection(mock, recording.exchange)) ??
      mock.rejection(checked, request, http.headers, scenario.mock?.habit);
    if (rejection) return reject(rejection);

    const draws = { seed: options.seed, trial: options.trial ?? recorded?.conversation.number ?? 0 };
    const position = recorded ? recorded.position : positionIn(scriptOf(scenario), request);
    const round = position?.responses ?? 0;
    const reply = this.decide(call, position, draws);
    if (reply instanceof Mismatch) {
      options.onMismatch?.(reply.message);
      return reject(badRequest(describeMismatch(scenario, reply.message)));
    }
    const overflow = overflowRejection(request, reply.usage.inputTokens);
    if (overflow && recording) noteOversizedBatch(recording.exchange);
    if (overflow) return reject(overflow);
    const expected = reply.calls.map((each) => each.expected);
    // To say that it waits takes a model about as long as to write a call.
    const count = reply.isWaiting ? 1 : expected.length;
    const stages = reply.scriptWork
      ? scriptStageTimes(scenario, draws, round, count, reply.scriptWork)
      : ((position && listedStageTimes(position, expected)) ?? stageTimes(scenario, draws, round, count));
    const { scriptTool } = request;
    const script =
      scriptTool && reply.calls.some(({ expected }) => expected) && asScript(reply.calls, scriptTool, request);
    const sent = script ? { ...reply, calls: [script] } : reply;
    // A script is complete when its last call is.
    const dueMs = (script ? [stages[0] ?? 0, stages.at(-1) ?? 0] : stages).map((ms) => startMs + ms);
    const endMs = dueMs.at(-1) ?? startMs;
    const whole = recording || !request.stream ? mock.renderBody(sent, body) : undefined;
    if (recording) {
      const { recorder, exchange } = recording;
      const said = reader.readReply(whole);
      if (script) said.parts = unwrapped(said.parts);
      for (const [index, asked] of partsOf(said.parts, "call").entries())
        recorder.addCall(exchange, asked, (request.stream && dueMs[index + 1]) || endMs, reply.calls[index]);
      const { builder, traced } = exchange.recorded;
      if (reply.calls.length)
        builder.response(traced, {
          form: { api: request.api, stream: request.stream, ...(script && { inScript: true }) },
        });
      recorder.addReply(exchange, said, http.body.length, null);
    }
    if (!request.stream) return this.deliver(call, { type: "application/json" }, [JSON.stringify(whole)], [endMs]);
    return this.deliver(
      call,
      mock.binaryStream ?? { type: mock.streamType?.(http.url) ?? "text/event-stream" },
      mock.renderStream(sent, body, http.url),
      dueMs,
    );
  }

  private decide({ request, recording }: ModelCall, position: Position | undefined, draws: Draws): Decision | Mismatch {
    const { scenario, options } = this;
    const recorded = recording?.exchange.recorded;
    try {
      if (!position) checkUnlisted(scenario, request);
      const { habit, unknown_tool: unknownTool, cut_off: cutOff } = scenario.mock ?? {};
      // A loop may send the same request again, and must then get a whole response.
      const cutsCall =
        !this.hasCutOff && cutOff !== undefined && position?.responses === cutOff - 1 + searchesIn(request);
      const reply = decide(position, request, {
        // The ids in one conversation need only differ by round. Those of a server must differ across conversations.
        number: recorded ? this.requests++ : (position?.responses ?? 0),
        isAlone: isAloneInTrial(scenario, draws, options.isAlone),
        isSide: recorded?.conversation.info.role === "side",
        hasOwnSchemas: recorded !== undefined,
        habit,
        unknownTool,
        cutsCall,
      });
      this.hasCutOff ||= cutsCall && reply.isTruncated;
      return reply;
    } catch (error) {
      if (error instanceof Mismatch) return error;
      throw error;
    }
  }

  respondToOther(http: HttpRequest): HttpResponse {
    const { method, path, body } = http;
    const refusal = webSocketRefusal(http);
    if (refusal) {
      this.options.onUnanswered?.(`a WebSocket handshake to ${path}`);
      return refusal;
    }
    const wire = ALL_WIRES.find(({ mock }) => mock.counter && path.endsWith(mock.counter.endpoint));
    const sent = parseJson(body.toString());
    if (!wire?.mock.counter) {
      const models = [...new Set(scriptsOf(this.scenario).map(({ scenario }) => scenario.model))];
      const answer = mockOtherResponse(method, path, sent, models);
      this.caches.note(path, sent, answer);
      if (answer) return jsonResponse(200, answer);
      this.options.onUnanswered?.(`${method} ${path}`);
      const message = `The mock does not answer ${method} ${path}. It answers the model requests of ${listOf(APIS)}, and serves /tools.`;
      return errorResponse(wire, 404, message);
    }
    if (!isRecord(sent)) return errorResponse(wire, 400, "The request body is not a JSON object.");
    const { unwrap, render } = wire.mock.counter;
    const request = wire.reader.readRequest(unwrap?.(sent) ?? sent, path);
    return jsonResponse(200, render(estimateUsage(request, 0).inputTokens));
  }

  private deliver(
    { http, recording }: ModelCall,
    { type, encode = (text) => text }: { type: string; encode?(text: string): string | Buffer },
    chunks: string[],
    dueMs: number[],
  ): HttpResponse {
    const { clock, options } = this;
    const isDue = (index: number): boolean => options.isInstant || (dueMs[index] ?? 0) <= clock.now();
    const end = (text: string): string => {
      recording?.recorder.end(recording.exchange, clock.now());
      return text;
    };
    const headers = { "content-type": type };
    if (isDue(chunks.length - 1)) return { status: 200, headers, body: encode(end(chunks.join(""))) };

    const signal = http.signal();
    signal.addEventListener("abort", () => recording?.recorder.expectAgain(recording.exchange, true));
    async function* paced(): AsyncGenerator<string | Buffer> {
      for (const [index, chunk] of chunks.entries()) {
        if (!isDue(index)) await clock.sleepUntil(dueMs[index] ?? 0, signal);
        yield encode(index === chunks.length - 1 ? end(chunk) : chunk);
      }
    }
    return { status: 200, headers, body: paced() };
  }
}
