import { type AnyJson, isRecord, parseJson, records } from "../base/json.js";
import { LIMITS, MIB } from "../base/limits.js";
import type { Assembler, Call, Reader, Reply, Stop } from "./wire.js";

export class ResponseTooLarge extends Error {
  override message = `the response is larger than the limit of ${LIMITS.bodyBytes / MIB} MiB`;
}

export interface ReadResponse {
  /** The body that a request without streaming would have got. It is the raw text if that is not JSON. */
  body: AnyJson;
  reply: Reply;
  /** The number of events in the stream. */
  events: number;
}

/** Reads one response, plain or streamed, for the built-in loop, the proxy and logs. */
export class ResponseReader {
  private readonly assembler: Assembler;
  private readonly decoder: ReturnType<Reader["decodeStream"]>;
  private readonly pieces: Uint8Array[] = [];
  private events = 0;

  /** `onEvent` gets the text of each event that `feed` decodes. */
  constructor(
    private readonly reader: Reader,
    private readonly isStream: boolean,
    { onCall, onEvent }: { onCall?: (call: Call) => void; onEvent?: (data: string) => void } = {},
  ) {
    this.assembler = reader.assemble(onCall);
    this.decoder = reader.decodeStream((data) => {
      this.push(parseJson(data));
      onEvent?.(data);
    });
  }

  /** Takes the body in pieces of any size. */
  feed(bytes: Uint8Array | string): this {
    if (this.isStream) this.decoder.feed(bytes);
    else this.pieces.push(typeof bytes === "string" ? Buffer.from(bytes) : bytes);
    return this;
  }

  /** Takes an event that an SDK or a log has already decoded. */
  push(event: unknown): void {
    this.events++;
    if (isRecord(event)) this.assembler.push(event);
  }

  finish(): ReadResponse {
    this.decoder.end();
    const text = Buffer.concat(this.pieces).toString();
    const whole = this.isStream ? undefined : (parseJson(text) ?? text);
    // Gemini sends a stream as a list, unless it is asked for server-sent events.
    for (const event of records(whole)) this.push(event);
    const isStream = this.isStream || this.events > 0;
    const { body, isComplete = isRecord(body) } = isStream ? this.assembler.finish() : { body: whole };
    const reply = this.reader.readReply(isRecord(body) ? body : {});
    if (!isComplete && reply.stop !== "cut")
      Object.assign(reply, { stop: "cut", detail: isStream ? "the stream ended early" : "the body is not JSON" });
    return { body, reply, events: this.events };
  }
}

/** On a server that hides truncation, the only sign of it is that the output took every token that was allowed. */
export function withOutputLimit(reply: Reply, maxTokens: number | null): Reply {
  if (!reply.hidesTruncation || reply.usage?.outputTokens !== maxTokens) return reply;
  return { ...reply, stop: "truncated", detail: `it used all ${maxTokens} output tokens` };
}

/** Returns how a complete response ended. A turn with no call and no text is "empty", and is not an answer. */
export function stopOf({ stop, parts }: Reply): Stop {
  if (stop !== "end" && stop !== "tool_use") return stop;
  return parts.some((part) => part.type === "call" || (part.type === "text" && part.text.trim())) ? stop : "empty";
}
