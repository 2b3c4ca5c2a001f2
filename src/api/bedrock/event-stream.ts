import { EventStreamCodec } from "@smithy/eventstream-codec";
import { type AnyJson, asText, parseJson } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { decodeStream as decodeServerSent } from "../reading.js";
import type { Reader, WireMock } from "../wire.js";

/** Bedrock streams binary frames, in AWS's event stream encoding. */

export const STREAM_TYPE = "application/vnd.amazon.eventstream";
/** A frame begins with its length. */
const LENGTH_BYTES = 4;

const decoded = (bytes: Uint8Array): string => Buffer.from(bytes).toString();
const codec = new EventStreamCodec(decoded, (text) => Buffer.from(text));

/** An event as the AWS SDK gives it, under its name. An exception takes the form of the Messages API's error event. */
function eventIn(frame: Uint8Array): AnyJson {
  const { headers, body } = codec.decode(frame);
  const header = (name: string): string => asText(headers[`:${name}`]?.value);
  const payload = parseJson(decoded(body));
  if (header("message-type") === "event") return { [header("event-type")]: payload };
  const type = header("exception-type") || header("error-code");
  return { type: "error", error: { type, message: header("error-message") || errorMessage(payload) } };
}

/** `dataOf` gives the JSON text of an event. Nothing after a damaged frame is read, since its length may be wrong. */
export function frameDecoder(dataOf: (event: AnyJson) => string): Reader["decodeStream"] {
  return (onEvent) => {
    let pieces: Uint8Array[] = [];
    let size = 0;
    let wanted = LENGTH_BYTES;
    return {
      feed(bytes) {
        const piece = typeof bytes === "string" ? Buffer.from(bytes) : bytes;
        pieces.push(piece);
        size += piece.length;
        if (size < wanted) return;
        let rest = Buffer.concat(pieces);
        for (;;) {
          wanted = rest.length < LENGTH_BYTES ? LENGTH_BYTES : rest.readUInt32BE();
          if (rest.length < wanted) break;
          let event: AnyJson;
          try {
            event = eventIn(rest.subarray(0, wanted));
          } catch {
            wanted = Number.POSITIVE_INFINITY;
            break;
          }
          onEvent(dataOf(event));
          rest = rest.subarray(wanted);
        }
        [pieces, size] = [[rest], rest.length];
      },
      end() {},
    };
  };
}

/** Turns the mock's server-sent events into frames. `eventOf` gives the event, under its name, for an event's data. */
export function frameEncoder(eventOf: (data: string) => AnyJson): WireMock["binaryStream"] {
  const text = (value: string) => ({ type: "string", value }) as const;
  const encode = (stage: string): Buffer => {
    const frames: Uint8Array[] = [];
    decodeServerSent((data) => {
      for (const [name, payload] of Object.entries(eventOf(data))) {
        const headers = {
          ":event-type": text(name),
          ":content-type": text("application/json"),
          ":message-type": text("event"),
        };
        frames.push(codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) }));
      }
    }).feed(stage);
    return Buffer.concat(frames);
  };
  return { type: STREAM_TYPE, encode };
}
