import type { ListenerFactory } from "../analysis/log/listener.js";
import { describeLeftOut, describeSkipped, type ReadStats } from "../analysis/log/summarise.js";
import type { PriceList } from "../api/prices.js";
import { InputError, messageOf } from "../base/errors.js";
import { decodeText, eachLine } from "../base/files.js";
import { plural } from "../base/format.js";
import { isRecord, parseJson } from "../base/json.js";
import { OpenConversations } from "./conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, Unreadable } from "./format.js";
import { cassette } from "./formats/cassette.js";
import { readYamlCassette } from "./formats/cassette-yaml.js";
import { FORMATS, KNOWN_FORMATS, mayBeLog } from "./formats/index.js";
import { type LogInput, open } from "./inputs.js";
import { layoutOf, parseWhole } from "./layout.js";
import { ARCHIVE, describeUnknown, isArchive, LeftOutList, NOT_UTF8 } from "./left-out.js";
import { SeenIds } from "./seen-ids.js";

const LISTED_SKIPS = 20;

/** A file that is no log of model traffic, as against a log that is damaged. */
export class NoTraffic extends InputError {}

function skip(skipped: ReadStats["skipped"], place: string, reason: string): void {
  if (++skipped.count <= LISTED_SKIPS) skipped.first.push({ place, reason });
}

/** What a refusal says of a file, without the way out. */
function reasonIn(error: InputError, name: string): string {
  return error.message.replace(name, "it").replace(/\. .*|\.$/s, "");
}

/** Reads one file, handing each value in it to the reader of its format. */
class LogFile implements LogFileContext {
  readonly conversations: OpenConversations;
  readonly skipped: ReadStats["skipped"] = { count: 0, first: [] };
  /** The formats in which traffic was found. */
  readonly formats = new Set<string>();
  repeats = 0;
  size = 0;
  /** The format of the latest value that had one. */
  format: LogFormat | undefined;
  /** What the file is, in a few words, if it proves to hold no traffic. */
  description = "";
  private readonly readers = new Map<LogFormat, LogReader>();

  constructor(
    listenerFor: ListenerFactory,
    prices: PriceList,
    readonly seen: SeenIds,
  ) {
    this.conversations = new OpenConversations(listenerFor, prices);
  }

  get isDamaged(): boolean {
    return this.format !== undefined && this.skipped.count > 0;
  }

  found(): void {
    if (this.format) this.formats.add(this.format.name);
  }

  repeated(): void {
    this.repeats++;
  }

  attempt(place: string, read: () => void): void {
    try {
      read();
    } catch (error) {
      // The readers guard each field, but JSON can nest deeper than the stack, or hold any type in any place.
      const isMisshapen = error instanceof RangeError || error instanceof TypeError;
      if (!(error instanceof Unreadable || isMisshapen)) throw error;
      skip(this.skipped, place, isMisshapen ? "not of the expected shape" : messageOf(error));
    }
  }

  async read(source: LogInput): Promise<void> {
    const { name } = source;
    const opened = await open(source);
    try {
      const head = opened.head.toString().trimStart();
      // Most lines of a tar of logs could be read, which would hide the loss of the rest.
      const isWorthReading = (source.isNamed || mayBeLog(head)) && !isArchive(name, opened.head);
      const layout = isWorthReading ? layoutOf(head) : undefined;
      if (layout === "lines") {
        await eachLine(name, opened.chunks, ({ text, number, offset }) => {
          this.size = offset;
          this.take(parseJson(text), `${name}:${number}`);
        });
      } else if (layout === "yaml") {
        this.format = cassette;
        readYamlCassette(decodeText(await opened.whole(), name), name, this);
      } else if (layout === "json") this.take(parseWhole(decodeText(await opened.whole(), name), name), name);
    } finally {
      await opened.close();
      for (const [format, reader] of this.readers) {
        this.format = format;
        reader.end?.();
      }
      this.conversations.closeAll();
    }
    if (this.formats.size) return;
    this.description = this.format ? `${this.format.name} with no model traffic` : describeUnknown(name, opened.head);
    throw new NoTraffic(`${name} ${this.lack()}. ${KNOWN_FORMATS}`);
  }

  private lack(): string {
    const [first] = this.skipped.first;
    if (this.description === ARCHIVE) return `is ${ARCHIVE}. Unpack it first`;
    if (this.description === NOT_UTF8) return `is ${NOT_UTF8}. Unpack it, or save it as UTF-8`;
    if (!this.format) return `is ${this.description}`;
    const damage = first ? `; ${plural(this.skipped.count, "entry", "entries")} could not be read` : "";
    return `holds no model traffic${damage}${first ? `, first ${first.place} (${first.reason})` : ""}`;
  }

  private take(value: unknown, place: string, isItem = false): void {
    this.attempt(place, () => {
      if (!isRecord(value) && !Array.isArray(value))
        throw new Unreadable(value === undefined ? "not JSON" : "no object");
      const format = FORMATS.find((each) => each.recognises(value));
      if (format) {
        const reader = this.readers.get(format) ?? format.reader(this);
        this.readers.set(format, reader);
        this.format = format;
        reader.take(value, place);
      } else if (Array.isArray(value) && !isItem) {
        for (const [index, item] of value.entries()) this.take(item, `${place} entry ${index + 1}`, true);
      }
    });
  }
}

/** Tells `listenerFor` of each conversation in the sources, of which some may be no logs. */
export async function readLogs(
  sources: readonly LogInput[],
  listenerFor: ListenerFactory,
  prices: PriceList,
): Promise<ReadStats> {
  const stats: ReadStats = {
    files: { read: 0, passedOver: 0, leftOut: [] },
    skipped: { count: 0, first: [] },
    logs: [],
    formats: new Set(),
    repeats: 0,
  };
  const seen = new SeenIds();
  const leftOut = new LeftOutList();
  for (const source of sources) {
    const file = new LogFile(listenerFor, prices, seen);
    try {
      await file.read(source);
    } catch (error) {
      if (source.isNamed || !(error instanceof InputError)) throw error;
      // A log whose every entry is damaged is no unrelated file.
      if (error instanceof NoTraffic && !file.isDamaged) {
        stats.files.passedOver++;
        leftOut.add({ place: source.name, reason: file.description }, file.format !== undefined);
        continue;
      }
      if (!(error instanceof NoTraffic)) skip(file.skipped, source.name, reasonIn(error, source.name));
    }
    if (file.formats.size) {
      stats.files.read++;
      stats.logs.push(source.name);
    }
    for (const format of file.formats) stats.formats.add(format);
    stats.repeats += file.repeats;
    stats.skipped.count += file.skipped.count;
    stats.skipped.first = [...stats.skipped.first, ...file.skipped.first].slice(0, LISTED_SKIPS);
  }
  stats.files.leftOut = leftOut.list();
  if (stats.files.read) return stats;
  const lack = `Found no model traffic in the ${plural(sources.length, "file")} there.`;
  throw new NoTraffic(
    [lack, describeSkipped(stats.skipped), describeLeftOut(stats.files), KNOWN_FORMATS].filter(Boolean).join(" "),
  );
}
