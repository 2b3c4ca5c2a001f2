import { existsSync, readFileSync, symlinkSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compare, gate, InputError, report, run } from "../../src/index.js";
import { abreast, scratch } from "../support/cli.js";
import { lookups } from "../support/scenarios.js";

async function saved(options, measure = run) {
  const file = scratch().path("run.jsonl");
  const { runFile: _, ...summary } = await measure({ ...options, out: [file] });
  return { file, summary, text: readFileSync(file, "utf8") };
}

describe("a run file", () => {
  it("gives the same results again", async () => {
    const { file, summary } = await saved({ scenarios: ["scenarios"], trials: 3 });
    expect(await report([file])).toEqual(summary);
  });

  it("keeps every whole trial when it is cut at any byte", async () => {
    const bytes = Buffer.from((await saved({ scenarios: ["cities"], trials: 4, strategies: ["eager"] })).text);
    const lineEnds = [...bytes.keys()].filter((at) => bytes[at] === 10);
    const { write } = scratch();
    const nearLineEnd = fc
      .tuple(fc.constantFrom(...lineEnds), fc.integer({ min: -1, max: 2 }))
      .map(([end, by]) => end + by);
    const property = fc.asyncProperty(fc.oneof(fc.nat(bytes.length), nearLineEnd), async (length) => {
      const file = write("cut.jsonl", bytes.subarray(0, length));
      const wholeLines = lineEnds.filter((end) => end <= length).length;
      if (!wholeLines) return (await report([file]).catch((error) => error)) instanceof InputError;
      expect((await report([file])).results[0].trials).toBe(wholeLines - 1);
      await run({ resume: file });
      expect(readFileSync(file).equals(bytes)).toBe(true);
    });
    await fc.assert(property, { seed: 2, numRuns: 60 });
  });

  it("gives a result or a clear error when any value in it is damaged", async () => {
    const { text } = await saved({ scenarios: ["order"], trials: 2 });
    const values = [...text.matchAll(/(?<=":)("[^"]*"|[\d.]+|null|true)(?=[,}])/g)];
    const { write, path } = scratch();
    const property = fc.asyncProperty(
      fc.constantFrom(...values),
      fc.constantFrom("null", "-1", "1e99", '"x"', "[]", "{}"),
      async (match, damage) => {
        const file = write(
          "bad.jsonl",
          text.slice(0, match.index) + damage + text.slice(match.index + match[0].length),
        );
        const { code, stderr } = await abreast("report", file, "--out", path("a.md"));
        expect([0, 2], stderr).toContain(code);
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 200 });
  });

  it("opens as editors and Windows save it", async () => {
    const { text, summary } = await saved({ scenarios: ["cities"], trials: 2 });
    expect(await report([scratch().write("a.jsonl", `\ufeff\r\n${text.replaceAll("\n", " \r\n\r\n")}`)])).toEqual(
      summary,
    );
  });

  it.each([
    ["a damaged line in the middle", (lines) => lines.with(1, "{oops"), ":2: this line is not a trial"],
    ["a repeated trial", (lines) => [...lines, lines[1]], "repeats trial 0"],
    ["a later format", (lines) => lines.with(0, lines[0].replace('"format":1', '"format":2')), "Upgrade abreast"],
    ["no header", (lines) => lines.slice(1), "is not a run file"],
    ["nothing", () => [], "is empty"],
  ])("with %s is refused", async (_, edit, message) => {
    const lines = (await saved({ trials: 2 })).text.trim().split("\n");
    await expect(report([scratch().write("a.jsonl", edit(lines).join("\n"))])).rejects.toThrow(message);
  });

  it("counts a trial that was retried once, and keeps nothing of the attempt that it replaced", async () => {
    const options = { scenarios: [lookups({ mock: { batch: "0%" } })], trials: 2, strategies: ["parallel"] };
    const { text, summary } = await saved(options);
    const [header, first, second] = text.trim().split("\n");
    const attempt = JSON.parse(first);
    Object.assign(attempt.traces.parallel, { failure: { kind: "unavailable", message: "Down." }, retries: 5 });
    const fileOf = (...lines) => scratch().write("a.jsonl", `${[header, ...lines].join("\n")}\n`);
    const failed = JSON.stringify(attempt);

    expect(summary.results[0].findings[0].trials).toBe(2);
    expect(await report([fileOf(failed, second, failed, first)])).toEqual(summary);
    expect((await report([fileOf(failed, second)])).results[0]).toMatchObject({ trials: 1, failed: 1, retries: 5 });
    expect((await run({ resume: fileOf(failed, second) })).results).toEqual(summary.results);
  });

  it("is written by one run at a time", async () => {
    const { path } = scratch();
    const outcomes = await Promise.allSettled([1, 2].map((seed) => run({ seed, trials: 500, out: [path("a.jsonl")] })));
    expect(outcomes).toMatchObject([
      { status: "fulfilled" },
      { reason: { message: expect.stringContaining("Another run is writing") } },
    ]);
    expect((await report([path("a.jsonl")])).results[0].trials).toBe(500);
  });

  it("does not replace a file that is something else", async () => {
    const file = scratch().write("transcript.jsonl", '{"mine":true}\n');
    await expect(run({ out: [file] })).rejects.toThrow("does not overwrite");
  });

  it.skipIf(!existsSync("/dev/full")).each(["a.jsonl", "a.json"])(
    "says so when the disk fills under %s",
    async (name) => {
      const { path } = scratch();
      symlinkSync("/dev/full", path(name));
      expect(await abreast("run", "--out", path(name))).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("the disk is full"),
      });
    },
  );
});

describe("shards", () => {
  const matrix = { scenarios: ["cities", lookups({ mock: { batch: "60%" } })], models: ["claude-opus-5", "gpt-6-sol"] };
  const shards = (count, options, measure) =>
    Promise.all(
      Array.from(
        { length: count },
        async (_, index) => (await saved({ ...options, shard: { index: index + 1, count } }, measure)).file,
      ),
    );

  it("merge, in any order, to the results of the unsharded run", async () => {
    const files = (await shards(3, { ...matrix, trials: 7 })).reverse();
    const merged = scratch().path("all.jsonl");
    const { summary } = await saved({ ...matrix, trials: 7 });
    expect(await report(files, { out: [merged] })).toEqual(summary);
    expect(await report([merged])).toEqual(summary);
  });

  it("of a gate merge to its verdict, and never pass with one missing", async () => {
    const options = { scenarios: ["cities", "order", "chain"], mock: true };
    const files = await shards(2, options, gate);
    expect(await report(files)).toEqual((await saved(options, gate)).summary);
    expect(await abreast("report", files[0], "--json")).toMatchObject({ code: 3, json: { verdict: "inconclusive" } });
  });

  it("are refused when they overlap or do not match, and leave no half-merged file", async () => {
    const [[first], [, otherSeed], [, otherCount]] = await Promise.all([
      shards(2, {}),
      shards(2, { seed: 2 }),
      shards(3, {}),
    ]);
    const out = [scratch().path("all.jsonl")];
    await expect(report([first, first], { out })).rejects.toThrow("overlap");
    await expect(report([first, otherSeed], { out })).rejects.toThrow("seed: 1 → 2");
    await expect(report([first, otherCount], { out })).rejects.toThrow("shards: 2 → 3");
    expect(existsSync(out[0])).toBe(false);
  });
});

describe("compare", () => {
  const change = ({ changes }, measure) =>
    changes.find((each) => each.strategy === "parallel" && each.measure === measure);

  it("gives the change with its interval", async () => {
    const slower = lookups();
    slower.tools[0].latency = "4s";
    const summary = await compare([
      (await saved({ scenarios: [lookups()] })).file,
      (await saved({ scenarios: [slower] })).file,
    ]);
    expect(change(summary, "wallMs")).toMatchObject({
      before: 5300,
      after: 6300,
      isClear: true,
      ratio: { low: expect.closeTo(6300 / 5300, 9) },
    });
    expect(change(summary, "rounds").isClear).toBe(false);
    expect(summary.notes.join()).toContain("tools.get_stock.latency: 3000 → 4000");
  });

  it("says that there is no clear difference between two seeds", async () => {
    const files = await Promise.all(
      [1, 2].map(async (seed) => (await saved({ scenarios: ["cities"], seed, strategies: ["parallel"] })).file),
    );
    const { code, stdout } = await abreast("compare", ...files);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^cities .* shows no clear difference/);
    expect(stdout).not.toMatch(/worse|better/);
  });

  it("refuses runs that share nothing, and a single run", async () => {
    const files = await Promise.all(["cities", "order"].map(async (name) => (await saved({ scenarios: [name] })).file));
    await expect(compare(files)).rejects.toThrow("share no row");
    await expect(compare(files.slice(1))).rejects.toThrow("two run files");
  });
});
