import { FileError, messageOf } from "../base/errors.js";
import { decodeText, eachLine } from "../base/files.js";
import { plural } from "../base/format.js";
import { isRecord, parseJson } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import type { Transcript } from "../trace/transcript.js";
import { type LogFileContext, type LogFormat, type LogReader, Unreadable } from "./format.js";
import { cassette, readYamlCassette } from "./formats/cassette.js";
import { HAR_START, har, streamHar } from "./formats/har.js";
import { FORMATS, KNOWN_FORMATS, mayBeLog } from "./formats/index.js";
import { messages } from "./formats/messages.js";
import { pairs } from "./formats/pairs.js";
import type { LogInput } from "./inputs.js";
import { eachValue, ItemParser, STREAMED_BYTES } from "./json.js";
import { layoutOf, type Opened, open } from "./open.js";
import { ARCHIVE, describeUnknown, type FileOutcome, LISTED_SKIPS, NOT_UTF8, obstacleIn } from "./outcomes.js";

/** Lists in other formats are recognised, or put in order, as a whole. */
function startsListOfPairs(name: string, { start, head }: Opened): boolean {
  const first = /^\[\s*\{/.test(start)
    ? new ItemParser(name, "$.*").write(head).find((found) => "value" in found)
    : undefined;
  return isRecord(first?.value) && FORMATS.find((format) => format.recognises(first.value)) === pairs;
}

/** Reads one file, handing each value in it to the reader of its format. */
class LogFile implements LogFileContext {
  readonly skipped: FileOutcome["skipped"] = { count: 0, first: [] };
  /** The formats in which traffic was found. */
  readonly formats = new Set<string>();
  readonly notes = new Set<string>();
  size = 0;
  /** The format of the latest value that had one. */
  format: LogFormat | undefined;
  private readonly readers = new Map<LogFormat, LogReader>();

  constructor(private readonly onTranscript: (transcript: Transcript) => void) {}

  addTranscript(transcript: Transcript): void {
    transcript.format = this.format?.name;
    if (this.format) this.formats.add(this.format.name);
    this.onTranscript(transcript);
  }

  skip(place: string, reason: string): void {
    if (++this.skipped.count <= LISTED_SKIPS) this.skipped.first.push({ place, reason });
  }

  attempt(place: string, read: () => void): void {
    try {
      read();
    } catch (error) {
      // The readers guard each field, but JSON can nest deeper than the stack, or hold any type in any place.
      const isMalformed = error instanceof RangeError || error instanceof TypeError;
      if (!(error instanceof Unreadable || isMalformed)) throw error;
      this.skip(place, isMalformed ? "not of the expected shape" : messageOf(error));
    }
  }

  /** Returns the problem with a file that holds no traffic, and throws that of a damaged one. */
  async read(source: LogInput, onRead?: (bytes: number) => void): Promise<FileOutcome["problem"]> {
    const { name } = source;
    const opened = await open(source, onRead);
    const { head, start } = opened;
    const obstacle = obstacleIn(name, head, start);
    try {
      const layout = !obstacle && (source.isNamed || mayBeLog(start)) ? layoutOf(start) : undefined;
      if (layout === "lines") await this.readLines(name, opened.chunks);
      else if (layout === "yaml") {
        this.format = cassette;
        readYamlCassette(decodeText(await opened.whole(), name), name, this);
      } else if (layout === "json") await this.readJson(name, opened);
    } finally {
      await opened.close();
      for (const [format, reader] of this.readers) {
        this.format = format;
        reader.end?.();
      }
    }
    if (this.formats.size) return undefined;
    const reason = this.format ? `${this.format.name} with no model traffic` : (obstacle ?? describeUnknown(head));
    const message =
      source.isStdin && !head.length
        ? `${name} is empty. Name a log, or run abreast analyze --local for those of your coding agents.`
        : obstacle && obstacle !== ARCHIVE
          ? `${name} is ${obstacle}.`
          : `${name} ${this.whyNoTraffic(reason)}. ${KNOWN_FORMATS}`;
    return { kind: "no-traffic", reason, message };
  }

  private readLines(name: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    return eachLine(name, chunks, ({ text, number, offset }) => {
      this.size = offset;
      this.take(parseJson(text), `${name}:${number}`);
    });
  }

  private async readJson(name: string, opened: Opened): Promise<void> {
    const isLarge = await opened.exceeds(STREAMED_BYTES);
    if (isLarge && HAR_START.test(opened.start)) {
      this.format = har;
      await streamHar(name, opened.chunks, this);
    } else if (isLarge && startsListOfPairs(name, opened)) await this.readList(name, opened.chunks);
    else eachValue(decodeText(await opened.whole(), name), name, (value, place) => this.take(value, place));
  }

  private async readList(name: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const parser = new ItemParser(name, "$.*");
    let count = 0;
    for await (const chunk of chunks)
      for (const found of parser.write(chunk))
        if ("value" in found) this.take(found.value, `${name} entry ${++count}`, true);
    parser.end();
  }

  private whyNoTraffic(reason: string): string {
    const [first] = this.skipped.first;
    if (reason === ARCHIVE) return `is ${ARCHIVE}. Unpack it first`;
    if (reason === NOT_UTF8) return `is ${NOT_UTF8}. Unpack it, or save it as UTF-8`;
    if (!this.format) return `is ${reason}`;
    if (!first) return "holds no model traffic";
    return `holds no model traffic; ${plural(this.skipped.count, "entry", "entries")} could not be read, first ${first.place} (${first.reason})`;
  }

  private take(value: unknown, place: string, isItem = false): void {
    this.attempt(place, () => {
      if (!isRecord(value) && !Array.isArray(value))
        throw new Unreadable(value === undefined ? "not JSON" : "not a JSON object");
      let format = FORMATS.find((each) => each.recognises(value));
      if (format === messages && this.format?.holdsMessages) format = this.format;
      // Such a log may have been made into a list, which is then read an item at a time.
      const first = Array.isArray(value) && value[0];
      if (isRecord(first) && FORMATS.some((each) => each.holdsMessages && each.recognises(first))) format = undefined;
      if (format) {
        this.format = format;
        getOrAdd(this.readers, format, () => format.reader(this)).take(value, place);
      } else if (Array.isArray(value) && !isItem) {
        for (const [index, item] of value.entries()) this.take(item, `${place} entry ${index + 1}`, true);
      }
    });
  }
}

/** Gives each transcript in a file to `onTranscript`. What is wrong with the file is in the result, and is not thrown. */
export async function readLogFile(
  input: LogInput,
  onTranscript: (transcript: Transcript) => void,
  onRead?: (bytes: number) => void,
): Promise<FileOutcome> {
  const file = new LogFile(onTranscript);
  const problem = await file.read(input, onRead).catch((error): FileOutcome["problem"] => {
    if (!(error instanceof FileError)) throw error;
    return { kind: "damaged", reason: error.reason, message: error.message };
  });
  const { formats, notes, skipped, format } = file;
  return { input, formats, notes, skipped, problem, hasLogFormat: format !== undefined };
}
