import { truncateSync } from "node:fs";
import { cachedDataVersionTag, setFlagsFromString } from "node:v8";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InputError } from "../../src/base/errors.js";
import { LIMITS } from "../../src/base/limits.js";
import { analyze } from "../../src/index.js";
import { ItemParser, STREAMED_BYTES } from "../../src/logs/json.js";
import { scratch, start } from "../support/cli.js";
import { harEntry, harOf, loop, TRIP, TRIP_TOTALS, WRITERS } from "../support/logs.js";

const PATH = "$.log.entries.*";

function itemsOf(bytes, chunkBytes) {
  const [parser, found] = [new ItemParser("a.har", PATH), []];
  for (let at = 0; at < bytes.length; at += chunkBytes)
    found.push(...parser.write(bytes.subarray(at, at + chunkBytes)));
  parser.end();
  return found.filter((each) => "value" in each);
}

describe("the items of a JSON file", () => {
  const text = fc.string({ unit: fc.constantFrom(...'a"\\\n{}[],:é東🌨\u2028', "\ud83c") });
  const entry = fc.dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 3 });
  const file = fc
    .record({
      entries: fc.array(entry, { maxLength: 5 }),
      other: entry,
      indent: fc.constantFrom(0, 2, "\t"),
      bom: fc.constantFrom("", "\ufeff"),
      lineEnd: fc.constantFrom("\n", "\r\n"),
      isAscii: fc.boolean(),
    })
    .map(({ entries, other, indent, bom, lineEnd, isAscii }) => {
      const escaped = (unit) => (isAscii ? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}` : unit);
      const har = { log: { pages: [{ entries: [other] }], entries, comment: other } };
      const json = JSON.stringify(har, null, indent).replace(/[^\0-~]/g, escaped);
      return { entries: JSON.parse(json).log.entries, bytes: Buffer.from(bom + json.replaceAll("\n", lineEnd)) };
    });
  const chunkBytes = fc.integer({ min: 3, max: 200 });

  it("are found, with their sizes, wherever the chunks end", () => {
    const property = fc.property(file, chunkBytes, ({ entries, bytes }, size) => {
      const items = itemsOf(bytes, size);
      expect(items.map(({ value }) => value)).toEqual(entries);
      for (const { value, bytes } of items)
        expect(bytes).toBeGreaterThanOrEqual(Object.keys(value).join("").length + 2);
      expect(items.reduce((sum, item) => sum + item.bytes, 0)).toBeLessThan(bytes.length);
    });
    fc.assert(property, { seed: 19, numRuns: 300 });
  });

  it("are refused if the file is cut anywhere, with the line of the cut", () => {
    const property = fc.property(file, chunkBytes, fc.nat(), ({ bytes }, size, at) => {
      const cut = bytes.subarray(0, 4 + (at % (bytes.length - 4)));
      expect(() => itemsOf(cut, size)).toThrow(`cut short at line ${cut.toString().split("\n").length},`);
    });
    fc.assert(property, { seed: 19, numRuns: 200 });
  });

  it("are refused after damage exactly if JSON.parse refuses the file", () => {
    const junk = fc.constantFrom(...'",:[]{}x0\\\n\0');
    const property = fc.property(file, chunkBytes, fc.nat(), junk, ({ bytes }, size, at, character) => {
      const damaged = Buffer.from(bytes);
      damaged.write(character, 4 + (at % (bytes.length - 4)));
      try {
        JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(damaged));
      } catch {
        return void expect(() => itemsOf(damaged, size)).toThrow(InputError);
      }
      itemsOf(damaged, size);
    });
    fc.assert(property, { seed: 19, numRuns: 300 });
  });

  it.each([
    ['{"time": PRIVATE}\n', "a.har is not valid JSON at line 3, after entry 1. If it was cut short, save it again."],
    ['{"time" "PRIVATE"}\n', "a.har is not valid JSON at line 3, after entry 1. If it was cut short, save it again."],
    ['{"time": NaN\n}', "a.har is not valid JSON, because it has NaN at line 3, after entry 1. Write null instead."],
    ["{},\n", "a.har is not valid JSON, because it has a trailing comma at line 3, after entry 2. Remove it."],
    ['"Z\xfcrich"', "a.har is not UTF-8 text. Save it as UTF-8."],
  ])("name the place of %j, and quote nothing", (second, message) => {
    const bytes = Buffer.from(`{"log": {"entries": [\n{},\n${second}]}}`, "latin1");
    expect(() => itemsOf(bytes, 100)).toThrow(expect.objectContaining({ name: "InputError", message }));
  });

  it("are each held to a limit", () => {
    const parser = new ItemParser("a.har", PATH);
    parser.write(Buffer.from('{"log": {"entries": [{}, {'));
    expect(() => parser.write(Buffer.alloc(LIMITS.entryBytes, " "))).toThrow(
      "a.har: entry 2 is larger than the limit of 128 MiB",
    );
  });
});

describe("a file too large to be parsed whole", () => {
  const enlarged = (text) => text + " ".repeat(STREAMED_BYTES);
  const other = { startedDateTime: TRIP[3].timestamp, time: 5, request: { method: "GET", url: "https://a.invalid/" } };
  const [a, b, c, d] = TRIP.map((pair) => harEntry(pair));
  const HAR = harOf([c, other, null, a, d, b]);

  it.each([
    ["a HAR that is out of order", HAR, 1, 1],
    ["a compact HAR with a BOM", `\ufeff${JSON.stringify(JSON.parse(HAR))}`, 1, 1],
    ["HARs in a row", `${HAR}\n${HAR}\n`, 2, 2],
    ["a list of pairs", JSON.stringify([...TRIP, 7]), 1, 1],
    ["a list of messages", WRITERS.messages(TRIP), 1, 0],
  ])("gives what a small one gives, for %s", async (_, text, trips, skipped) => {
    const { write } = scratch();
    const small = await analyze([write("log", text)]);
    expect([small.totals.responses, small.conversationCount, small.skipped.count]).toEqual([4 * trips, trips, skipped]);
    // The reader of a large file cannot know, at its first HAR, that another follows.
    const expected = JSON.stringify(small).replaceAll("log:1 entry", "log entry");
    expect(await analyze([write("log", enlarged(text))])).toEqual(JSON.parse(expected));
  });

  it("leaves the flags of the program that called the library as they were", async () => {
    setFlagsFromString("--heap-growing-percent=50");
    // The tag is derived from V8's flags.
    const tag = cachedDataVersionTag();
    await analyze([scratch().write("log", enlarged(HAR))]);
    expect(cachedDataVersionTag()).toBe(tag);
  });

  it("is read from gzip and from a pipe", async () => {
    const packed = await analyze([scratch().write("log.gz", gzipSync(enlarged(HAR), { level: 1 }))]);
    expect([packed.totals, packed.conversationCount]).toEqual([TRIP_TOTALS, 1]);
    const { json } = await start(["analyze", "--json"], { input: enlarged(HAR) }).done;
    expect([json.totals, json.conversationCount]).toEqual([TRIP_TOTALS, 1]);
  });

  it("says so if its entries are too far out of order to be sorted, and still counts them", async () => {
    const heavy = (entry) => ({ ...entry, comment: " ".repeat(STREAMED_BYTES) });
    const { totals, notes } = await analyze([scratch().write("log", harOf([heavy(c), a, b, d]))]);
    expect([totals, notes[0]]).toEqual([TRIP_TOTALS, expect.stringContaining("Sort the entries by startedDateTime")]);
  });

  it("counts up to the cut if it is cut short in a folder, and says where that is", async () => {
    const { folder, write } = scratch();
    const place = write("b.har", enlarged(HAR.slice(0, -1)));
    const { totals, skipped } = await analyze([folder]);
    const reason = `it is not valid JSON, because it is cut short at line ${HAR.split("\n").length}, after entry 6`;
    expect([totals, skipped.first.at(-1)]).toEqual([TRIP_TOTALS, { place, reason }]);
  });
});

describe("a conversation with more text than is held at once", () => {
  const megabyte = " ".repeat(2 ** 20);
  const reads = (count) => Array.from({ length: count }, (_, index) => [["Read", { path: `f${index}` }, megabyte]]);

  it("keeps its totals and its date, and what the user asked for", async () => {
    const text = WRITERS.transcript(loop("Read them one at a time.", reads(40)));
    const { conversations, trend, results, candidates, notes } = await analyze([scratch().write("log", text)]);
    expect(conversations.map(({ responses, toolCalls }) => [responses, toolCalls])).toEqual([[41, 40]]);
    expect([trend.map((day) => day.conversations), results[0].trials, candidates]).toEqual([[1], 2, []]);
    expect(notes.join()).toContain("too much text to hold");
  });
});

it("starts its threads from the built command", async () => {
  const { folder, write } = scratch();
  write("log.jsonl", WRITERS.transcript(loop("Go.", [[["Read", { path: "a" }]]])));
  // Sparse files make the folder large enough for threads, and take no room.
  for (let file = 0; file < 4; file++) truncateSync(write(`${file}.bin`, ""), 30 * 2 ** 20);
  const fourCores = scratch().write("cores.cjs", 'require("node:os").availableParallelism = () => 4;');
  const env = { NODE_OPTIONS: `--require "${fourCores}"` };
  const { code, json, stderr } = await start(["analyze", folder, "--json"], { env }).done;
  expect([code, json.totals.responses], stderr).toEqual([0, 2]);
});
