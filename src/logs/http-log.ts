import { METHODS } from "node:http";
import { wireAt } from "../api/index.js";
import { finishStream, readResponse } from "../api/response.js";
import { firstEvent, wireOfRequest, wireOfResponse } from "../api/shape.js";
import { errorMessage, partsOf } from "../api/shared.js";
import { toolsOnOffer } from "../api/tools-on-offer.js";
import type { Reply, Turn, Wire } from "../api/wire.js";
import { clip } from "../base/format.js";
import { asText, isRecord, parseJson, records, type UncheckedJson } from "../base/json.js";
import { Recorder } from "../observe/recorder.js";
import { type Reading, Unreadable } from "./format.js";

/** One request and its response. A body is text, parsed JSON, or a stream's parsed events. */
export interface HttpExchange {
  /** `undefined` where the log has no URLs, and so the bodies must tell. */
  wire: Wire | undefined;
  request: unknown;
  response: unknown;
  status: number;
  startMs?: number | null;
  endMs?: number | null;
}

const ERROR_LENGTH = 300;

/** The API that an HTTP request is for, if it may be a model request. */
export function modelWire(method: unknown, url: unknown): Wire | undefined {
  if (typeof url !== "string") throw new Unreadable("no URL");
  const [wire, verb] = [wireAt(url), asText(method).toUpperCase()];
  if (wire && !METHODS.includes(verb)) throw new Unreadable("no known HTTP method");
  return verb === "POST" ? wire : undefined;
}

function parsed(body: unknown): UncheckedJson {
  return typeof body === "string" ? parseJson(body.trim()) : body;
}

function readReply(wire: Wire, text: unknown, body: UncheckedJson): Reply {
  if (isRecord(body)) return wire.readReply(body);
  if (records(body).length) {
    const assembler = wire.assemble();
    for (const event of records(body)) assembler.push(event);
    return finishStream(wire, assembler).reply;
  }
  if (typeof text === "string" && firstEvent(text)) return readResponse(wire, text).reply;
  throw new Unreadable(text ? "a response that is neither JSON nor a stream" : "no response body");
}

export function textIn(turns: readonly Turn[], role: Turn["role"]): string {
  return turns
    .flatMap((turn) => (turn.role === role ? partsOf(turn.parts, "text") : []))
    .map(({ text }) => text)
    .join("\n\n");
}

/** Turns requests and their responses into conversations, which it tells apart by their histories. */
export class HttpLogReader {
  private readonly recorder: Recorder;

  constructor(private readonly reading: Reading) {
    this.recorder = new Recorder({ prices: reading.prices });
  }

  add(recorded: HttpExchange, place: string): void {
    const { status, response, startMs = null, endMs = null } = recorded;
    const [sent, received] = [parsed(recorded.request), parsed(response)];
    const opening = Array.isArray(received) ? received[0] : (received ?? firstEvent(asText(response)));
    const shaped = wireOfResponse(opening) ?? wireOfRequest(sent);
    // Chat, mail and survey services have paths that end as a model's do.
    if (recorded.wire && !shaped && recorded.request && !sent?.model) return;
    const wire = recorded.wire ?? shaped;
    if (!wire) throw new Unreadable("bodies of no known API");
    if (!(status >= 100)) throw new Unreadable("no response");
    const reply = status >= 200 && status < 300 ? readReply(wire, response, received) : null;

    const exchange = this.recorder.begin(wire.readRequest(isRecord(sent) ? sent : {}), startMs);
    const { request, parent, added, results, recorded: logged } = exchange;
    const sentBytes = asText(recorded.request).length || (JSON.stringify(sent)?.length ?? 0);
    if (reply) this.recorder.answer(exchange, reply, sentBytes);
    else {
      const words = isRecord(received) ? errorMessage(received) : asText(response);
      this.recorder.reject(exchange, `HTTP ${status}: ${clip(words, ERROR_LENGTH)}`, endMs);
    }
    logged.traced.endMs = endMs;
    logged.traced.model ||= reply?.model ?? "";
    // The recorder would keep every request; the conversation hands them on as it goes.
    logged.conversation.trace.requests.length = 0;

    this.reading.found();
    const conversation = this.reading.conversations.get(logged.conversation, place);
    for (const [index, call] of parent?.owner.traced.calls.entries() ?? []) {
      const result = results[index];
      if (result !== undefined) conversation.keepResult(call, result);
    }
    conversation.setting({ system: request.system, tools: toolsOnOffer(request) });
    conversation.addUserText(textIn(parent ? added : request.turns, "user"));
    conversation.add(logged.traced, place);
  }
}
