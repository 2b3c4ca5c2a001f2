import { type AnyJson, asCount, asText, parseJson, records } from "../../base/json.js";
import { type LogFileContext, type LogFormat, timeOf } from "../format.js";
import { decodeBody, HttpLogReader, modelPath } from "../http-log.js";
import { NumberList } from "../number-list.js";

/** HTTP Archive 1.2, as browsers, proxies and Polly.JS write it. */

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

/** Puts a HAR's entries in the order of their times. It keeps two numbers for each, and not the entry. */
export class HarEntries {
  count = 0;
  private latestMs = 0;
  private readonly numbers = new NumberList();
  private readonly timesMs = new NumberList();

  /** Returns whether the entry is to be read. One without a time stays after the entry before it. */
  add(entry: AnyJson): boolean {
    this.count++;
    this.latestMs = spanOf(entry)?.startMs ?? this.latestMs;
    if (isOtherTraffic(entry)) return false;
    this.numbers.push(this.count);
    this.timesMs.push(this.latestMs);
    return true;
  }

  /** Reads an entry at each step. `entryAt` counts only the entries that are to be read. */
  *read(reading: LogFileContext, file: string, entryAt: (index: number) => unknown): Generator<void> {
    const { numbers, timesMs } = this;
    const http = new HttpLogReader(reading);
    const indexes = new Uint32Array(numbers.length).map((_, index) => index);
    for (const index of indexes.sort((a, b) => timesMs.at(a) - timesMs.at(b))) {
      const place = `${file} entry ${numbers.at(index)}`;
      reading.attempt(place, () => readEntry(http, entryAt(index), place));
      yield;
    }
  }
}

export const har: LogFormat = {
  name: "HAR",
  keys: ["log"],
  recognises: (value) => Array.isArray(value.log?.entries),
  reader: (reading) => ({
    take({ log }, file) {
      const entries = new HarEntries();
      const wanted = (log.entries as unknown[]).filter((entry) => entries.add(entry));
      Array.from(entries.read(reading, file, (index) => wanted[index]));
    },
  }),
};
