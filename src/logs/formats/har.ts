import TinyQueue from "tinyqueue";
import { type AnyJson, asCount, asText, parseJson, records } from "../../base/json.js";
import { MIB } from "../../base/limits.js";
import { type LogFileContext, type LogFormat, timeOf } from "../format.js";
import { decodeBody, HttpLogReader, modelPath } from "../http-log.js";
import { ItemParser, STREAMED_BYTES } from "../json.js";

/** HTTP Archive 1.2, as browsers, proxies and Polly.JS write it. */

export const HAR_START = /^\{[^{[]*"log"\s*:\s*\{/;
const DISORDER_NOTE = `Some entries of a HAR are over ${STREAMED_BYTES / MIB} MiB away from their place in time, so conversations may be split. Sort the entries by startedDateTime.`;

function bodyOf(content: AnyJson, headers: unknown): string | Buffer {
  const text = asText(content?.text);
  const isBase64 = (content?.encoding ?? content?._encoding) === "base64";
  // Polly keeps a binary body as a JSON list of chunks: in base64 from version 6, and in hex before.
  const chunks: unknown = text.startsWith('["') ? parseJson(text) : undefined;
  if (!isBase64 && !Array.isArray(chunks) && !content?._isBinary) return text;
  const pieces = Array.isArray(chunks) ? chunks : [text];
  const bytes = Buffer.concat(pieces.map((piece) => Buffer.from(asText(piece), isBase64 ? "base64" : "hex")));
  const encoding = records(headers).find(({ name }) => asText(name).toLowerCase() === "content-encoding");
  return decodeBody(bytes, asText(encoding?.value));
}

/** Converters write a time of 0 when the time is unknown. */
function spanOf(entry: AnyJson): { startMs: number; endMs: number } | undefined {
  const [startMs, lengthMs] = [timeOf(entry?.startedDateTime), asCount(entry?.time)];
  return startMs !== null && lengthMs ? { startMs, endMs: startMs + lengthMs } : undefined;
}

function readEntry(http: HttpLogReader, entry: AnyJson, place: string): void {
  const { request, response } = entry ?? {};
  const path = modelPath(request?.method, request?.url);
  const sent = bodyOf(request.postData, request.headers);
  const received = bodyOf(response?.content, response?.headers);
  const times = { ...spanOf(entry), dateMs: timeOf(entry.startedDateTime) };
  http.add({ path, request: sent, response: received, status: Number(response?.status), ...times }, place);
}

function isOtherTraffic(entry: AnyJson): boolean {
  try {
    return !modelPath(entry?.request?.method, entry?.request?.url);
  } catch {
    // It is reported when its turn comes.
    return false;
  }
}

interface HeldEntry {
  /** As JSON outside the heap, because the heap may grow to several times what it holds. */
  entry: Buffer;
  number: number;
  startMs: number;
  bytes: number;
}

/** Reads a HAR's entries in the order of their times. Of a large file, it holds back only the latest few MiB to do so. */
class HarReader {
  count = 0;
  private readonly http: HttpLogReader;
  private readonly waiting = new TinyQueue<HeldEntry>([], (a, b) => a.startMs - b.startMs || a.number - b.number);
  private waitingBytes = 0;
  private latestAddedMs = 0;
  private latestReadMs = 0;

  constructor(
    private readonly file: LogFileContext,
    readonly place: string,
  ) {
    this.http = new HttpLogReader(file);
  }

  /** An entry without a time stays after the one before it. */
  add(entry: AnyJson, bytes = 0): void {
    this.count++;
    this.latestAddedMs = spanOf(entry)?.startMs ?? this.latestAddedMs;
    if (isOtherTraffic(entry)) return;
    this.waiting.push({
      entry: Buffer.from(JSON.stringify(entry)),
      number: this.count,
      startMs: this.latestAddedMs,
      bytes,
    });
    this.waitingBytes += bytes;
    while (this.waitingBytes > STREAMED_BYTES) this.readEarliest();
  }

  end(): void {
    while (this.waiting.length) this.readEarliest();
    this.http.end();
  }

  private readEarliest(): void {
    const { entry, number, startMs, bytes } = this.waiting.pop() as HeldEntry;
    if (startMs < this.latestReadMs) this.file.notes.add(DISORDER_NOTE);
    this.latestReadMs = startMs;
    this.waitingBytes -= bytes;
    const place = `${this.place} entry ${number}`;
    this.file.attempt(place, () => readEntry(this.http, JSON.parse(entry.toString()), place));
  }
}

/** Reads a file that is too large to parse whole. It may hold several HARs in a row. */
export async function streamHar(name: string, chunks: AsyncIterable<Buffer>, file: LogFileContext): Promise<void> {
  const parser = new ItemParser(name, "$.log.entries.*");
  let reader: HarReader | undefined;
  const endHar = (): void => {
    if (reader && !reader.count) file.skip(reader.place, "no HAR entries");
    reader?.end();
  };
  try {
    for await (const chunk of chunks) {
      for (const found of parser.write(chunk)) {
        if ("value" in found) reader?.add(found.value, found.bytes);
        else {
          endHar();
          reader = new HarReader(file, reader ? `${name}:${found.line}` : name);
        }
      }
    }
    parser.end();
  } finally {
    endHar();
  }
}

export const har: LogFormat = {
  name: "HAR",
  keys: ["log"],
  recognises: (value) => Array.isArray(value.log?.entries),
  reader: (file) => ({
    take({ log }, place) {
      const reader = new HarReader(file, place);
      for (const entry of log.entries) reader.add(entry);
      reader.end();
    },
  }),
};
