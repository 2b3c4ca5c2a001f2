import { codingAgentNamed } from "../api/coding-agents.js";
import { edited, isEditable, type RequestEdits } from "../api/edits.js";
import { frameworkOf } from "../api/frameworks/fixes.js";
import { pathOf, wireAt } from "../api/index.js";
import type { PriceList } from "../api/prices.js";
import type { ApiRequest } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type AnyJson, isRecord, nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import { DEFAULT_SEED } from "../base/random.js";
import type { RecordedConversation } from "../observe/conversation.js";
import { type Exchange, Recorder, type RecorderOptions } from "../observe/recorder.js";
import { Scripting } from "../observe/scripting.js";
import type { Scenario } from "../scenario/schema.js";
import { TraceBuilder } from "../trace/builder.js";
import { type Backend, errorResponse, type HttpRequest, type HttpResponse, type ModelCall } from "./backend.js";
import { ServedTools, type ToolListeners } from "./served-tools.js";

/** A request wraps a call's input, or a tool's schema, in a few levels of its own. */
const MAX_NESTING = LIMITS.nesting + 8;
const TOOLS_PATH = /^\/tools(?:\/+([^/]*))?$/;

export interface Observation extends Pick<RecorderOptions, "onEnd" | "transcriptFor">, ToolListeners {
  /** A recording has none. */
  scenario?: Scenario;
  prices: PriceList;
  seed?: number;
  /**
   * With a trial's number, all conversations go in one trace. Without it, each conversation is a trial of its own,
   * together with its sub-agents.
   */
  trial?: number;
  edits?: RequestEdits;
  /** Gets the error if an edit cannot be made. */
  onStopped?(error: unknown): void;
  /** Gets each model request before it is answered. If it gives a message, the request is rejected with that. */
  onRequest(exchange: Exchange): string | undefined;
}

function withEdits(
  http: HttpRequest,
  given: AnyJson,
  request: ApiRequest,
  edits: RequestEdits,
): Pick<ModelCall, "http" | "body"> {
  const { body, url } = edited(given, http.url, request, edits);
  const bytes = Buffer.from(JSON.stringify(body));
  const headers = { ...http.headers, "content-length": String(bytes.length) };
  return { body, http: { ...http, url, path: pathOf(url), headers, body: bytes } };
}

/** The one entrance for model traffic: from `--agent`, `serve`, the msw handlers and the built-in loop. */
export class Gateway {
  readonly tools: ServedTools | undefined;
  /** The trace of all conversations, if they share one. */
  readonly trial: TraceBuilder;
  private readonly recorder: Recorder | undefined;

  constructor(
    private readonly backend: Backend,
    private readonly clock: Clock,
    private readonly observation?: Observation,
  ) {
    this.trial = new TraceBuilder(observation?.prices);
    if (!observation) return;
    const { scenario, prices, trial, seed = DEFAULT_SEED, onEnd, transcriptFor } = observation;
    const places = new WeakMap<RecordedConversation, [TraceBuilder, number]>();
    const ownTrace = (conversation: RecordedConversation): [TraceBuilder, number] =>
      getOrAdd(places, conversation, () => {
        const builder = conversation.startedBy?.recorded.builder ?? new TraceBuilder(prices);
        return [builder, builder.peek().conversations?.length ?? 0];
      });
    this.recorder = new Recorder({
      scripting: scenario && new Scripting(scenario, trial !== undefined),
      traceFor: trial === undefined ? ownTrace : ({ number }) => [this.trial, number],
      transcriptFor,
      onEnd,
    });
    this.tools = scenario && new ServedTools({ ...observation, scenario, seed }, this.recorder.runs, clock, backend);
  }

  handle(http: HttpRequest): HttpResponse | Promise<HttpResponse> {
    const { backend, recorder, tools } = this;
    const toolsPath = TOOLS_PATH.exec(http.path);
    if (tools && toolsPath) return tools.handle(http, toolsPath[1]);
    // An SDK that adds /v1 to a base URL which has it would get a 404 from the real API too.
    const wire = http.method === "POST" && !http.path.startsWith("/v1/v1/") ? wireAt(http.path) : undefined;
    if (!wire) return backend.respondToOther(http);

    const startMs = this.clock.now();
    const body = parseJson(http.body.toString());
    if (!isRecord(body)) return errorResponse(wire, 400, "The request body is not a JSON object.");
    if (nestsDeeperThan(body, MAX_NESTING))
      return errorResponse(wire, 400, `The request nests over ${MAX_NESTING} levels deep.`);
    const sent = wire.reader.readRequest(backend.caches.expand(body), http.path);
    if (!recorder) return backend.respond({ http, wire, body, request: sent, startMs });
    const agent = codingAgentNamed(http.headers["user-agent"]);
    const scenario = this.observation?.scenario;
    if (agent) sent.sender = { agent, allowsBuiltIns: !scenario || scenario.recorded === true };
    else sent.framework = frameworkOf(http.headers);
    const { edits, onStopped } = this.observation ?? {};
    let outgoing = { http, body };
    try {
      if (edits && isEditable(sent)) outgoing = withEdits(http, body, sent, edits);
    } catch (error) {
      onStopped?.(error);
      return errorResponse(wire, 400, messageOf(error));
    }
    if (outgoing.http !== http) sent.model = edits?.model ?? sent.model;
    const exchange = recorder.begin(backend.view?.(sent) ?? sent, startMs);
    const objection = this.observation?.onRequest(exchange);
    if (objection) return errorResponse(wire, 400, objection);
    return backend.respond({
      ...outgoing,
      wire,
      request: exchange.request,
      startMs,
      recording: { recorder, exchange },
    });
  }
}
