import { setImmediate } from "node:timers/promises";
import { parseJson } from "../../base/json.js";
import type { LogFileContext } from "../format.js";
import { ItemParser } from "../json.js";
import { NumberList } from "../number-list.js";
import type { Rereadable } from "../rereadable.js";
import { HarEntries } from "./har.js";

export const HAR_START = /^\{[^{[]*"log"\s*:\s*\{/;
/** How long to read before letting timers run, such as the one that draws the progress bar. */
const BUSY_MS = 50;

/** The entries may be in any order. So it first notes when and where each one is, and then reads them again in order. */
export async function readLargeHar(
  name: string,
  chunks: AsyncIterable<Buffer>,
  bytes: Rereadable,
  reading: LogFileContext,
  onReread: (share: number) => void,
): Promise<void> {
  const parser = new ItemParser(name, "$.log.entries.*");
  const hars: { line: number; entries: HarEntries; first: number }[] = [];
  const [starts, ends] = [new NumberList(), new NumberList()];
  for await (const chunk of chunks) {
    bytes.keep?.(chunk);
    for (const found of parser.write(chunk)) {
      if ("line" in found) hars.push({ line: found.line, entries: new HarEntries(), first: starts.length });
      else if (hars.at(-1)?.entries.add(found.value)) {
        starts.push(found.start);
        ends.push(found.end);
      }
    }
  }
  parser.end();

  let pausedAt = performance.now();
  for (const { line, entries, first } of hars) {
    const place = hars.length > 1 ? `${name}:${line}` : name;
    if (hars.length > 1 && !entries.count) reading.skip(place, "no HAR entries, in a file of HARs");
    const entryAt = (index: number): unknown =>
      parseJson(bytes.read(starts.at(first + index), ends.at(first + index)).toString());
    for (const _ of entries.read(reading, place, entryAt)) {
      onReread(1 / starts.length);
      if (performance.now() - pausedAt < BUSY_MS) continue;
      await setImmediate();
      pausedAt = performance.now();
    }
  }
}
