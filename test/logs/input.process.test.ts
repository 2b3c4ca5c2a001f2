import { mkdirSync, readFileSync, truncateSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../src/base/limits.js";
import { analyze, InputError } from "../../src/index.js";
import { abreast, scratch, start } from "../support/cli.js";
import { analyzeText, harEntry, harOf, linesOf, loop, summaryOf, TRIP, TRIP_TOTALS, WRITERS } from "../support/logs.js";

const FORMATS = Object.keys(WRITERS);

describe.each(FORMATS)("%s as people save it", (format) => {
  const clean = WRITERS[format](TRIP);
  it.each([
    ["with a BOM and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    ["with blank lines", `\n\n${clean.replaceAll("\n", "\n\n")}\n \n`],
    ["with no last line end", clean.trimEnd()],
    ["in other scripts", clean.replaceAll("Snow", "Снег ثلج 🌨\u2028")],
  ])("%s", async (_, text) => {
    const { totals, skipped } = await summaryOf(text);
    expect([totals, skipped.count]).toEqual([TRIP_TOTALS, 0]);
  });
});

describe("what cannot be read", () => {
  it("skips, counts and locates torn lines", async () => {
    const lines = WRITERS.transcript(TRIP).trimEnd().split("\n");
    const text = [lines[0].slice(20), ...lines, lines[1].slice(0, 50)].join("\n");
    const { totals, skipped } = await summaryOf(text);
    expect(totals).toEqual(TRIP_TOTALS);
    expect(skipped.first.map(({ place }) => place.replace(/.*log/, ""))).toEqual([":1", `:${lines.length + 2}`]);
    expect((await analyzeText(text)).stdout).toMatch(/Skipped 2 unreadable entries: \S+log:1\s+\(not\s+JSON\)/);
  });

  it("skips one damaged interaction of a cassette", async () => {
    const { totals, skipped } = await summaryOf(WRITERS.cassette(TRIP).replace("version: 1", "- request: {body: 'cut"));
    expect([totals, skipped.first]).toEqual([
      TRIP_TOTALS,
      [{ place: expect.stringMatching(/log:34$/), reason: "not valid YAML" }],
    ]);
  });

  it("does not pass silently over a model request whose method is damaged", async () => {
    const { skipped } = await summaryOf(WRITERS.cassette(TRIP).replace("POST", "POST."));
    expect(skipped.first).toEqual([{ place: expect.stringMatching(/log:2$/), reason: "no known HTTP method" }]);
  });

  it("skips HAR entries with no response, a broken one, or one that unpacks past the limit", async () => {
    const bomb = gzipSync(Buffer.alloc(LIMITS.bodyBytes + 1, " "), { level: 1 }).toString("base64");
    const broken = [{ text: undefined }, { text: '{"id":' }, { text: bomb, encoding: "base64" }];
    const entries = [...TRIP.map((pair) => harEntry(pair)), ...broken.map((content) => harEntry(TRIP[3], content))];
    const { totals, skipped } = await summaryOf(harOf(entries));
    expect(totals).toEqual(TRIP_TOTALS);
    expect(skipped.first.map(({ place, reason }) => `${place.replace(/.*log /, "")}: ${reason}`)).toEqual([
      "entry 5: no response body",
      "entry 6: a response that is neither JSON nor a stream",
      "entry 7: a body that unpacks to over the limit of 32 MiB",
    ]);
  });

  it.each([
    ["prose", "Dear diary,\nnothing today.\n", "is in no known log format. The formats are HAR"],
    ["an empty file", "", "is empty"],
    ["other JSON", '{"name": "app"}', "is in no known log format"],
    [
      "the events of a stream",
      linesOf([{ type: "response.created" }, { choices: [{ delta: {} }] }]),
      "no known log format",
    ],
    ["a HAR of other traffic", harOf([]), "holds no model traffic. The formats are HAR"],
    ["a cut HAR", WRITERS.har(TRIP).slice(0, 300), "is not valid JSON at line"],
    ["UTF-16", Buffer.from(`\ufeff${WRITERS.har(TRIP)}`, "utf16le"), "is not UTF-8 text"],
  ])("refuses %s", async (_, text, words) => {
    const { code, stdout, stderr } = await analyzeText(text, "--json");
    expect([code, stdout]).toEqual([2, ""]);
    expect(stderr).toContain(words);
  });

  it("refuses a whole-file format past its limit", async () => {
    const file = scratch().write("large.json", '{\n"resourceSpans": [\n');
    truncateSync(file, LIMITS.wholeLogBytes + 1);
    await expect(analyze([file])).rejects.toThrow("large.json is larger than the limit of 256 MiB");
  });

  const damage = fc.oneof(
    fc.nat().map((at) => (text) => text.slice(0, at % text.length)),
    fc.tuple(fc.nat(), fc.nat(40), fc.constantFrom("", "\n", '"', "{", "]", "null", "\0", "- ", "é")).map(
      ([at, length, junk]) =>
        (text) =>
          text.slice(0, at % text.length) + junk + text.slice((at % text.length) + length),
    ),
    // Well-formed, with a value of another type in one place.
    fc.tuple(fc.nat(), fc.constantFrom("null", "7", "[]", "{}", "[null]", "true")).map(([at, value]) => (text) => {
      const values = [...text.matchAll(/(?<=": ?)("[^"\\]*"|\d+|\[[^[\]]*\]|\{[^{}]*\})/g)];
      const hit = values[at % values.length];
      return hit ? text.slice(0, hit.index) + value + text.slice(hit.index + hit[0].length) : text;
    }),
  );
  it.each(FORMATS)("gives a result or a clear error for damaged %s", async (format) => {
    const { write } = scratch();
    const clean = WRITERS[format](TRIP);
    const property = fc.asyncProperty(fc.array(damage, { minLength: 1, maxLength: 3 }), async (changes) => {
      const file = write(
        "log",
        changes.reduce((text, change) => change(text), clean),
      );
      const outcome = await analyze([file]).catch((error) => error);
      if (outcome instanceof Error) {
        expect(outcome).toBeInstanceOf(InputError);
        expect(outcome.message).toContain(file);
      } else {
        const { responses, toolResponses, toolCalls } = outcome.totals;
        expect(toolResponses).toBeLessThanOrEqual(Math.min(responses, toolCalls));
        expect(toolCalls).toBeLessThanOrEqual(TRIP_TOTALS.toolCalls);
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 150 });
  });
});

describe("where logs come from", () => {
  it("reads a folder's logs once each, and counts its other files", async () => {
    const { folder, path, write } = scratch();
    mkdirSync(path("deeper"));
    write("deeper/a.har", WRITERS.har(TRIP));
    write("b.yaml", WRITERS.cassette(TRIP));
    write("notes.md", "# Notes\n");
    write("package.json", { name: "app" });
    write("tsconfig.json", '{\n  "strict": true, // with a comment\n}');
    write("logo.png", Buffer.from([0x89, 0x50, 0, 0xff]));
    write("cut.har", WRITERS.har(TRIP).slice(0, 300));
    const { json } = await abreast("analyze", folder, path("b.yaml"), "--json");
    expect([json.totals.responses, json.files]).toMatchObject([8, { read: 2, passedOver: 4 }]);
    expect(json.skipped.first).toEqual([{ place: path("cut.har"), reason: expect.stringContaining("not valid JSON") }]);
  });

  it("refuses a folder with no log, and a path that is not there", async () => {
    const { folder, path } = scratch();
    expect(await abreast("analyze", folder)).toMatchObject({ code: 2, stderr: expect.stringContaining("The formats") });
    expect(await abreast("analyze", path("x"))).toMatchObject({ code: 2, stderr: expect.stringContaining("no such") });
  });

  it.each([
    [["-"], "har"],
    [[], "transcript"],
  ])("reads standard input, given %j", async (names, format) => {
    const { json } = await start(["analyze", ...names, "--json"], { input: WRITERS[format](TRIP) }).done;
    expect(json.totals).toEqual(TRIP_TOTALS);
  });
});

describe("outputs", () => {
  const KEY = "sk-ant-0123456789abcdef0123";
  const pairs = loop("PRIVATE prompt", [
    [["get_a", { q: `PRIVATE ${KEY}` }, "PRIVATE one"]],
    [["get_b", { q: 2 }, "PRIVATE two"]],
  ]);
  const refused = harEntry({ ...pairs[0], response: { error: { message: `PRIVATE ${KEY}` } } });
  refused.response.status = 401;
  const headers = [{ name: "set-cookie", value: "HEADER" }];
  const har = harOf([...pairs.map((pair) => harEntry(pair, {}, headers)), refused]);

  async function everyOutput(...flags) {
    const { path, write } = scratch();
    const { EXTENSIONS } = await import("../../src/report/outputs.js");
    const files = EXTENSIONS.filter((extension) => extension !== ".jsonl").map((extension) => path(`out${extension}`));
    const { code, stdout } = await abreast(
      "analyze",
      write("a.har", har),
      ...files.flatMap((file) => ["--out", file]),
      ...flags,
    );
    expect(code).toBe(0);
    return [stdout, ...files.map((file) => readFileSync(file, "utf8"))].join("\n");
  }

  it("hold no header and no message text", async () => {
    expect(await everyOutput()).not.toMatch(/PRIVATE|HEADER|sk-ant/);
  });

  it("hold inputs and errors with --text, but still no key", async () => {
    const text = await everyOutput("--text");
    expect(text).toContain("HTTP 401: PRIVATE [redacted]");
    expect(text).toContain('get_a {"q":"PRIVATE [redacted]"}');
    expect(text).not.toMatch(/HEADER|sk-ant/);
  });

  it("are never a run file, nor one of the logs", async () => {
    const { folder, path, write } = scratch();
    const log = write("log.json", linesOf(TRIP));
    expect((await abreast("analyze", log, "--out", path("a.jsonl"))).stderr).toContain("analyze does not make");
    expect((await abreast("analyze", log, "--out", log)).stderr).toContain("is also an input");
    expect((await abreast("analyze", folder, "--out", log)).stderr).toContain("is also an input");
  });

  it("may be written again into the folder that is read", async () => {
    const { folder, path, write } = scratch();
    write("log.json", linesOf(TRIP));
    for (const _ of [1, 2]) expect((await abreast("analyze", folder, "--out", path("out.json"))).code).toBe(0);
  });
});
