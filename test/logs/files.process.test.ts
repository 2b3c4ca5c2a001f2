import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../src/base/limits.js";
import { analyze } from "../../src/index.js";
import { scratch, start } from "../support/cli.js";
import { harOf, loop, WRITERS } from "../support/logs.js";

/** Two responses, of which the first has two calls. */
const PAIRS = loop("Go.", [[["get_stock"], ["get_quote"]]]);
const TOTALS = { responses: 2, toolCalls: 2 };
const LINES = WRITERS.pairs(PAIRS);

describe("gzip", () => {
  it.each(Object.keys(WRITERS))("is read around the format %s, named or in a folder", async (format) => {
    const { folder, write } = scratch();
    const file = write("log", gzipSync(WRITERS[format](PAIRS)));
    for (const path of [file, folder]) expect((await analyze([path])).totals).toMatchObject(TOTALS);
  });

  it("is read from standard input, to the end of its last member", async () => {
    const [first, second] = LINES.split("\n");
    const input = Buffer.concat([gzipSync(`${first}\n${"\n".repeat(3e6)}`, { level: 0 }), gzipSync(second)]);
    expect((await start(["analyze", "--json"], { input }).done).json.totals).toMatchObject(TOTALS);
  });

  it("is held to the limits once unpacked", async () => {
    const file = scratch().write("log.gz", gzipSync(LINES + "x".repeat(LIMITS.lineBytes + 1), { level: 1 }));
    await expect(analyze([file])).rejects.toThrow("the line is larger than the limit of 64 MiB");
  });

  it.each([
    ["cut short", gzipSync(LINES).subarray(0, -20)],
    ["cut short, far in", gzipSync(LINES + "\n".repeat(3e6), { level: 0 }).subarray(0, -20)],
    ["corrupt", gzipSync(LINES).fill(255, 10, 30)],
  ])("that is %s is refused if named, and skipped in a folder", async (_, bytes) => {
    const { folder, write } = scratch();
    const file = write("bad.gz", bytes);
    await expect(analyze([file])).rejects.toThrow(/bad\.gz is a damaged gzip file: .+\. Copy or compress it again\./);
    write("good.jsonl", LINES);
    const { first } = (await analyze([folder])).skipped;
    expect(first).toEqual([{ place: file, reason: expect.stringContaining("damaged gzip") }]);
  });
});

describe("the files that are left out", () => {
  const ARCHIVE = "an archive, or compressed other than with gzip";
  const tar = Buffer.concat([Buffer.from("log.jsonl"), Buffer.alloc(503), Buffer.from(LINES.repeat(3))]);
  const utf16 = Buffer.from(`\ufeff${LINES}`, "utf16le");

  it("are named with their reasons, likely logs first", async () => {
    const { folder, path, write } = scratch();
    const files = [
      ["u.json", utf16, "not UTF-8 text"],
      ["v.har", harOf([]), "HAR with no model traffic"],
      ["w.zip", Buffer.from("PK\u0003\u0004\u0000"), ARCHIVE],
      ["x.tar.gz", gzipSync(tar), ARCHIVE],
      ["y.jsonl", "", "empty"],
      ["a.md", "# Notes\n", "in no known log format"],
      ["b.png", Buffer.from([0x89, 0x50, 0xff]), "not UTF-8 text"],
      ["c.txt.gz", gzipSync("Notes"), "in no known log format"],
    ];
    for (const [name, content] of files) write(name, content);
    const note = `Skipped 8 files: ${path("u.json")} (not UTF-8 text), ${path("v.har")} (HAR with no model traffic), ${path("w.zip")} (${ARCHIVE}) and more.`;
    await expect(analyze([folder])).rejects.toThrow(note);
    write("good.jsonl", LINES);
    const summary = await analyze([folder]);
    const leftOut = files.map(([name, , reason]) => ({ place: path(name), reason }));
    expect(summary.files).toEqual({ read: 1, passedOver: 8, leftOut });
    expect(summary.notes).toContain(note);
  });

  it("are all counted, though only 100 are listed", async () => {
    const { folder, path, write } = scratch();
    for (let index = 0; index < 110; index++) write(`a${index}.md`, "# Notes\n");
    write("good.jsonl", LINES);
    write("z.jsonl", utf16);
    const { passedOver, leftOut } = (await analyze([folder])).files;
    expect([passedOver, leftOut.length, leftOut[0].place]).toEqual([111, 100, path("z.jsonl")]);
  });

  it("are refused with the same reason if named", async () => {
    await expect(analyze([scratch().write("logs.tar", tar)])).rejects.toThrow(`is ${ARCHIVE}. Unpack it first.`);
  });
});

describe("what cannot be opened in a folder", () => {
  it("is skipped if it is a link to itself", async () => {
    const { folder, path, write } = scratch();
    symlinkSync("a.jsonl", path("a.jsonl"));
    write("good.jsonl", LINES);
    const { totals, skipped } = await analyze([folder]);
    expect(totals).toMatchObject(TOTALS);
    expect(skipped.first).toEqual([{ place: path("a.jsonl"), reason: "cannot be read: its links form a loop" }]);
    await expect(analyze([path("a.jsonl")])).rejects.toThrow("its links form a loop");
  });

  // Nothing is closed to root.
  it.skipIf(process.getuid?.() === 0)("is skipped if it is a closed folder", async () => {
    const { folder, path, write } = scratch();
    mkdirSync(path("closed"), { mode: 0 });
    write("good.jsonl", LINES);
    const { skipped } = await analyze([folder]).finally(() => chmodSync(path("closed"), 0o700));
    expect(skipped.first).toEqual([{ place: path("closed"), reason: "cannot be read: permission denied" }]);
  });
});
