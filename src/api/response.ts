import { createParser } from "eventsource-parser";
import { isRecord, parseJson, type UncheckedJson } from "../base/json.js";
import type { Assembler, Call, Reply, Wire } from "./wire.js";

export interface Received {
  /** The response as a plain request would have got it. */
  body: UncheckedJson;
  reply: Reply;
}

export function finishStream(wire: Wire, assembler: Assembler): Received {
  const { body, isComplete } = assembler.finish();
  const reply = wire.readReply(body);
  const isCut = !isComplete && reply.stop !== "cut";
  return { body, reply: isCut ? { ...reply, stop: "cut", detail: "the stream ended early" } : reply };
}

export function readPlain(wire: Wire, text: string): Received {
  const body = parseJson(text);
  if (isRecord(body)) return { body, reply: wire.readReply(body) };
  return { body, reply: { ...wire.readReply({}), stop: "cut", detail: "the body is not JSON" } };
}

/** Reads server-sent events from text that arrives in pieces of any size. */
export function streamReader(
  wire: Wire,
  onCall?: (call: Call) => void,
): { feed(text: string): void; finish(): Received } {
  const assembler = wire.assemble(onCall);
  const parser = createParser({
    onEvent({ data }) {
      const event = parseJson(data);
      if (isRecord(event)) assembler.push(event);
    },
  });
  return {
    feed: (text) => parser.feed(text),
    finish() {
      // Recorders trim the blank line that ends the last event.
      parser.feed("\n\n");
      return finishStream(wire, assembler);
    },
  };
}

/** Reads the whole body of a 2xx response, plain or streamed. */
export function readResponse(wire: Wire, text: string): Received {
  if (text.trimStart().startsWith("{")) return readPlain(wire, text);
  const reader = streamReader(wire);
  reader.feed(text);
  return reader.finish();
}
