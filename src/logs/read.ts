import type { ListenerFactory } from "../analysis/log/listener.js";
import { describeLeftOut, describeSkipped, type ReadStats } from "../analysis/log/summarise.js";
import type { PriceList } from "../api/prices.js";
import { FileError } from "../base/errors.js";
import { plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { OpenConversations } from "./conversation.js";
import { KNOWN_FORMATS } from "./formats/index.js";
import type { LogInput } from "./inputs.js";
import { listLeftOut, type SkippedFile } from "./left-out.js";
import { LISTED_SKIPS, LogFile, NoTraffic } from "./log-file.js";
import { hashOf, SeenIds } from "./seen-ids.js";

/** What became of some files. */
export interface FilesRead extends Omit<ReadStats, "files"> {
  leftOut: SkippedFile[];
}

interface Reading {
  listenerFor: ListenerFactory;
  prices: PriceList;
  /** Whether no log has had a response with this id before. */
  isNew(id: string): boolean;
  onRead?(bytes: number): void;
}

export function addRead(total: FilesRead, later: FilesRead): void {
  for (const log of later.logs) total.logs.push(log);
  for (const file of later.leftOut) total.leftOut.push(file);
  for (const format of later.formats) total.formats.add(format);
  for (const note of later.notes) total.notes.add(note);
  total.repeats += later.repeats;
  total.skipped.count += later.skipped.count;
  total.skipped.first = [...total.skipped.first, ...later.skipped.first].slice(0, LISTED_SKIPS);
}

async function readFile(source: LogInput, { listenerFor, prices, isNew, onRead }: Reading): Promise<FilesRead> {
  const conversations = new OpenConversations((place) => listenerFor(place, file.format?.name), prices);
  const file: LogFile = new LogFile(conversations, isNew);
  try {
    await file.read(source, onRead);
  } catch (error) {
    if (source.isNamed || !(error instanceof FileError)) throw error;
    const hasLogFormat = file.format !== undefined;
    if (!(error instanceof NoTraffic)) file.skip(source.name, error.reason);
    // A log in which every entry is damaged is reported as damaged, and not as an unrelated file.
    else if (!hasLogFormat || !file.skipped.count)
      return { ...nothingRead(), leftOut: [{ place: source.name, reason: error.reason, hasLogFormat }] };
  }
  const { formats, notes, repeats, skipped } = file;
  return { logs: formats.size ? [source.name] : [], leftOut: [], formats, notes, repeats, skipped };
}

function nothingRead(): FilesRead {
  return { logs: [], leftOut: [], formats: new Set(), notes: new Set(), repeats: 0, skipped: { count: 0, first: [] } };
}

/** Sends each conversation in the sources to a listener from `listenerFor`. Some of the sources may not be logs. */
export async function readFiles(sources: readonly LogInput[], reading: Reading): Promise<FilesRead> {
  const read = nothingRead();
  for (const source of sources) addRead(read, await readFile(source, reading));
  return read;
}

/** Fails unless one of the `count` files was a log. */
export function statsOf({ leftOut, ...read }: FilesRead, count: number): ReadStats {
  const files = { read: read.logs.length, passedOver: leftOut.length, leftOut: listLeftOut(leftOut) };
  if (files.read) return { files, ...read };
  const problem = `Found no model traffic in the ${plural(count, "file")} there.`;
  throw new NoTraffic(
    present([problem, describeSkipped(read.skipped), describeLeftOut(files), KNOWN_FORMATS]).join(" "),
    "it holds no model traffic",
  );
}

/** Reads all the sources in this thread. */
export async function readLogs(
  sources: readonly LogInput[],
  listenerFor: ListenerFactory,
  prices: PriceList,
): Promise<ReadStats> {
  const seen = new SeenIds();
  return statsOf(
    await readFiles(sources, { listenerFor, prices, isNew: (id) => seen.add(hashOf(id)) }),
    sources.length,
  );
}
