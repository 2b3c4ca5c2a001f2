import { isUtf8 } from "node:buffer";
import { METHODS } from "node:http";
import { errorMessage } from "../api/errors.js";
import { pathOf, wireAt } from "../api/index.js";
import { ResponseReader } from "../api/response.js";
import { firstEvent, wireOfRequest, wireOfResponse } from "../api/shape.js";
import type { Reply, Wire } from "../api/wire.js";
import { DECOMPRESSORS } from "../base/compression.js";
import { codeOf } from "../base/errors.js";
import { clip } from "../base/format.js";
import { type AnyJson, asText, isRecord, parseJson, records } from "../base/json.js";
import { LIMITS, MIB } from "../base/limits.js";
import { Recorder } from "../observe/recorder.js";
import { LogConversation, OpenConversations } from "./conversation.js";
import { isGzip, type LogFileContext, Unreadable } from "./format.js";

/** A stream of binary frames begins with a length, whose first byte is 0. No JSON or server-sent event does. */
function isBinaryStream(body: unknown): boolean {
  return Buffer.isBuffer(body) ? body[0] === 0 : typeof body === "string" && body.startsWith("\0");
}

/** Decodes a body that was stored as bytes. It gives text, unless the body is a binary stream. */
export function decodeBody(stored: Buffer, contentEncoding: string): string | Buffer {
  const bytes = decompressed(stored, contentEncoding);
  return isBinaryStream(bytes) ? bytes : bytes.toString();
}

/** Some recorders decompress the body but keep its Content-Encoding header. */
function decompressed(bytes: Buffer, contentEncoding: string): Buffer {
  if (isUtf8(bytes)) return bytes;
  const encoding = isGzip(bytes) ? "gzip" : contentEncoding.trim().toLowerCase();
  if (!DECOMPRESSORS.has(encoding)) return bytes;
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) throw new Unreadable("a zstd body, which needs Node 22.15 or later");
  try {
    return decompressor.whole(bytes, { maxOutputLength: LIMITS.bodyBytes });
  } catch (error) {
    const isTooLarge = codeOf(error) === "ERR_BUFFER_TOO_LARGE";
    throw new Unreadable(
      isTooLarge
        ? `a body that unpacks to over the limit of ${LIMITS.bodyBytes / MIB} MiB`
        : `damaged ${encoding} data`,
    );
  }
}

/** One request and its response. A body is text, binary frames, parsed JSON, or a stream's parsed events. */
interface HttpEntry {
  /** This is `undefined` if the log has no URLs. The API is then recognised from the bodies. */
  path: string | undefined;
  request: unknown;
  response: unknown;
  status: number;
  startMs?: number | null;
  endMs?: number | null;
  /** When it was sent, even if its duration is unknown. */
  dateMs?: number | null;
}

const ERROR_LENGTH = 300;

/** The path of an HTTP request, if it may be a model request. */
export function modelPath(method: unknown, url: unknown): string | undefined {
  if (typeof url !== "string") throw new Unreadable("no URL");
  const [wire, verb] = [wireAt(pathOf(url)), asText(method).toUpperCase()];
  if (wire && !METHODS.includes(verb)) throw new Unreadable("no known HTTP method");
  return wire && verb === "POST" ? pathOf(url) : undefined;
}

function parsedBody(body: unknown): AnyJson {
  if (Buffer.isBuffer(body)) return undefined;
  return typeof body === "string" ? parseJson(body.trim()) : body;
}

function loggedReply({ reader }: Wire, text: unknown, body: AnyJson): Reply {
  if (isRecord(body)) return reader.readReply(body);
  const [stream, events] = [new ResponseReader(reader, true), records(body)];
  for (const event of events) stream.push(event);
  if (events.length) return stream.finish().reply;
  if (typeof text === "string" && firstEvent(text)) return stream.feed(text).finish().reply;
  if (isBinaryStream(text)) {
    const read = stream.feed(text as Buffer | string).finish();
    if (read.events) return read.reply;
    throw new Unreadable("a binary stream that is damaged, as it is when it is saved as text");
  }
  throw new Unreadable(text ? "a response that is neither JSON nor a stream" : "no response body");
}

/** Turns requests and their responses into conversations, which it tells apart by their histories. */
export class HttpLogReader {
  private readonly conversations: OpenConversations<LogConversation>;
  private readonly recorder: Recorder;
  private place = "";

  constructor(file: LogFileContext) {
    this.conversations = new OpenConversations((place) => new LogConversation(file, place));
    this.recorder = new Recorder({
      isLog: true,
      traceFor: (conversation) => [this.conversations.get(conversation, this.place).trace, 0],
      transcriptFor: (conversation) => this.conversations.get(conversation, this.place),
    });
  }

  add(entry: HttpEntry, place: string): void {
    const { path, status, response, startMs = null, endMs = null, dateMs } = entry;
    const [sent, received] = [parsedBody(entry.request), parsedBody(response)];
    const opening = Array.isArray(received) ? received[0] : (received ?? firstEvent(asText(response)));
    const shaped = wireOfResponse(opening) ?? wireOfRequest(sent);
    // Chat, mail and survey services can have paths that end like those of a model API.
    if (path && !shaped && entry.request && !sent?.model) return;
    const wire = path ? wireAt(path) : shaped;
    if (!wire) throw new Unreadable("bodies of no known API");
    if (!(status >= 100)) throw new Unreadable("no response");
    const reply = status >= 200 && status < 300 ? loggedReply(wire, response, received) : null;

    this.place = place;
    const exchange = this.recorder.begin(wire.reader.readRequest(isRecord(sent) ? sent : {}, path), startMs);
    Object.assign(exchange.step ?? {}, { place, dateMs, status: reply ? undefined : `HTTP ${status}` });
    if (reply) {
      const sentBytes = asText(entry.request).length || (JSON.stringify(sent)?.length ?? 0);
      this.recorder.addReply(exchange, reply, sentBytes, endMs);
    } else {
      const message = isRecord(received) ? errorMessage(received) : asText(received ?? response);
      this.recorder.reject(exchange, `HTTP ${status}: ${clip(message, ERROR_LENGTH)}`, endMs);
    }
  }

  end(): void {
    this.conversations.closeAll();
  }
}
