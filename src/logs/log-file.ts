import type { ReadStats } from "../analysis/log/summarise.js";
import { FileError, messageOf } from "../base/errors.js";
import { decodeText, eachLine, type Line } from "../base/files.js";
import { plural } from "../base/format.js";
import { isRecord, parseJson } from "../base/json.js";
import { MIB } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { OpenConversations } from "./conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, Unreadable } from "./format.js";
import { cassette, readYamlCassette } from "./formats/cassette.js";
import { har } from "./formats/har.js";
import { FORMATS, KNOWN_FORMATS, mayBeLog } from "./formats/index.js";
import { HAR_START, readLargeHar } from "./formats/large-har.js";
import { messages } from "./formats/messages.js";
import { pairs } from "./formats/pairs.js";
import type { LogInput } from "./inputs.js";
import { eachValue, ItemParser } from "./json.js";
import { ARCHIVE, describeUnknown, NOT_UTF8, obstacleIn } from "./left-out.js";
import { layoutOf, type Opened, open } from "./open.js";
import { inPlace, temporaryCopy } from "./rereadable.js";

export const LISTED_SKIPS = 20;

/** A smaller JSON file is parsed whole, which is quicker. */
export const STREAMED_BYTES = 16 * MIB;

/** Lists in other formats are recognised, or put in order, as a whole. */
function startsListOfPairs(name: string, { start, head }: Opened): boolean {
  const first = /^\[\s*\{/.test(start)
    ? new ItemParser(name, "$.*").write(head).find((found) => "value" in found)
    : undefined;
  return isRecord(first?.value) && FORMATS.find((format) => format.recognises(first.value)) === pairs;
}

/** It is apart from `LogFile`, which a closed file's reader would otherwise keep alive until a full collection. */
class Progress {
  /** How many times the file is read through. */
  passes = 1;
  readonly add = (bytes: number): void => this.onRead?.(bytes / this.passes);

  constructor(private readonly onRead?: (bytes: number) => void) {}
}

/** The file is not a log of model traffic. A damaged log gives a plain `FileError`. */
export class NoTraffic extends FileError {}

/** Reads one file, handing each value in it to the reader of its format. */
export class LogFile implements LogFileContext {
  readonly skipped: ReadStats["skipped"] = { count: 0, first: [] };
  /** The formats in which traffic was found. */
  readonly formats = new Set<string>();
  readonly notes = new Set<string>();
  repeats = 0;
  size = 0;
  /** The format of the latest value that had one. */
  format: LogFormat | undefined;
  /** A short description of the file, set if it holds no traffic. */
  description = "";
  private readonly readers = new Map<LogFormat, LogReader>();

  constructor(
    readonly conversations: OpenConversations,
    private readonly isFirstSeen: (id: string) => boolean,
  ) {}

  isNew(id: string): boolean {
    const isNew = this.isFirstSeen(id);
    if (!isNew) this.repeats++;
    return isNew;
  }

  found(): void {
    if (this.format) this.formats.add(this.format.name);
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

  async read(source: LogInput, onRead?: (bytes: number) => void): Promise<void> {
    const { name } = source;
    const progress = new Progress(onRead);
    const opened = await open(source, progress.add);
    const { head, start } = opened;
    const obstacle = obstacleIn(name, head, start);
    try {
      const layout = !obstacle && (source.isNamed || mayBeLog(start)) ? layoutOf(start) : undefined;
      if (layout === "lines") await this.readLines(name, opened.chunks);
      else if (layout === "yaml") {
        this.format = cassette;
        readYamlCassette(decodeText(await opened.whole(), name), name, this);
      } else if (layout === "json") await this.readJson(source, opened, progress);
    } finally {
      await opened.close();
      for (const [format, reader] of this.readers) {
        this.format = format;
        reader.end?.();
      }
      this.conversations.closeAll();
    }
    if (this.formats.size) return;
    this.description = this.format ? `${this.format.name} with no model traffic` : (obstacle ?? describeUnknown(head));
    if (source.isStdin && !head.length)
      throw new NoTraffic(
        `${name} is empty. Name a log, or run abreast analyze --local for those of your coding agents.`,
        this.description,
      );
    if (obstacle && obstacle !== ARCHIVE) throw new NoTraffic(`${name} is ${obstacle}.`, this.description);
    throw new NoTraffic(`${name} ${this.whyNoTraffic()}. ${KNOWN_FORMATS}`, this.description);
  }

  private readLines(name: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const visit = ({ text, bytes, number, offset }: Line): void => {
      this.size = offset;
      // A line that was abridged in the wrong place is no longer JSON.
      this.take(parseJson(text) ?? parseJson(bytes.toString().trim()), `${name}:${number}`);
    };
    return eachLine(name, chunks, visit, (bytes) => this.format?.abridge?.(bytes) ?? bytes.toString());
  }

  private async readJson({ name, bytes }: LogInput, opened: Opened, progress: Progress): Promise<void> {
    const isLarge = await opened.exceeds(STREAMED_BYTES);
    if (isLarge && HAR_START.test(opened.start)) {
      [this.format, progress.passes] = [har, 2];
      const again = bytes === null || opened.isUnpacked ? temporaryCopy(name) : inPlace(name);
      const onReread = (share: number): void => progress.add(share * (bytes ?? 0));
      await readLargeHar(name, opened.chunks, again, this, onReread).finally(again.close);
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

  private whyNoTraffic(): string {
    const [first] = this.skipped.first;
    if (this.description === ARCHIVE) return `is ${ARCHIVE}. Unpack it first`;
    if (this.description === NOT_UTF8) return `is ${NOT_UTF8}. Unpack it, or save it as UTF-8`;
    if (!this.format) return `is ${this.description}`;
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
