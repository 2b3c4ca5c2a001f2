import { join } from "node:path";
import fc from "fast-check";
import { afterEach, expect, it, vi } from "vitest";
import { SeenKeys } from "../../src/analysis/log/rows.js";
import { analyzeLogs } from "../../src/commands/analyze.js";
import { abreast, scratch } from "../support/cli.js";
import { CORPUS, describeSamples, SAMPLES } from "../support/corpus.js";
import { linesOf, loop, response, summaryOf, TRIP, transcriptLine, use, WRITERS } from "../support/logs.js";

afterEach(() => void vi.restoreAllMocks().useRealTimers());

const read = (paths, workers, options = {}) => analyzeLogs(paths, options, { workers });
const lookUps = (count) => Array.from({ length: count }, (_, index) => [["Read", { path: `file${index}` }]]);

it("gives the same report with workers as without, and counts repeated responses once", async () => {
  const { folder, write } = scratch();
  // Each session is resumed in the next two files, which repeat it and add two responses each.
  for (let file = 0; file < 30; file++) {
    const pairs = loop("Go.", lookUps(1 + 2 * (file % 3)), `${Math.floor(file / 3)}`);
    write(`${100 + file}.jsonl`, WRITERS.transcript(pairs) + (file % 7 ? "" : "{"));
  }
  write("115.md", "Notes");
  const options = { text: true, prices: { "claude-sonnet-5": { input: 1, output: 0 } }, write: ["Read"] };
  const alone = await read([folder], 0, options);
  expect(alone.summary).toMatchObject({ totals: { responses: 10 * 6 }, skipped: { count: 5 }, candidates: [] });
  expect(alone.summary.costUsd).toBeCloseTo((10 * (100 + 200 + 300 + 400 + 500 + 600)) / 1e6, 9);
  for (const workers of [1, 3]) expect(await read([folder], workers, options)).toEqual(alone);
});

it("counts only the new part of a run of reads that a copy of the session goes on with", async () => {
  const { folder, write } = scratch();
  const pairs = loop("Go.", lookUps(5));
  write("a.jsonl", WRITERS.transcript(pairs.slice(0, 2)));
  write("b.jsonl", WRITERS.transcript(pairs));
  const { totals, candidates } = (await read([folder], 1)).summary;
  // The second read has no result in the first file. The third, fourth and fifth have 300, 400 and 500 input tokens.
  expect(totals.responses).toBe(6);
  expect(candidates).toMatchObject([{ tools: ["Read", "Read", "Read"], roundTrips: 2, inputTokens: 400 + 500 }]);
});

it("tells new keys from those that it has seen, as a set does", () => {
  const property = fc.property(fc.array(fc.nat(3000), { minLength: 2000, maxLength: 3000 }), (numbers) => {
    const [keys, set] = [new SeenKeys(), new Set()];
    return numbers.every((number) => keys.add(`msg_${number}`) === set.size < set.add(number).size);
  });
  fc.assert(property, { seed: 1, numRuns: 5 });
});

it("reports the first bad file, whichever thread met it", async () => {
  const { write } = scratch();
  const paths = [write("a", WRITERS.pairs(TRIP)), write("b", "Notes"), write("c", "")];
  await expect(read(paths, 1)).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringContaining("b is in no"),
  });
});

it("reports its progress up to the size of the logs, and draws it only on a terminal", async () => {
  const { folder, write } = scratch();
  const texts = ["a", "b", "c"].map((tag) => WRITERS.pairs(loop("Go.", lookUps(2), tag)));
  for (const [index, text] of texts.entries()) write(`${index}`, text);
  const onProgress = vi.fn();
  await analyzeLogs([folder], {}, { workers: 1, onProgress });
  const size = texts[0].length;
  expect(onProgress.mock.calls).toEqual([1, 2, 3].map((files) => [files * size, 3 * size]));

  // The bar's timer is made to fire whenever the reader lets anything else run.
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const tick = () => vi.isFakeTimers() && vi.advanceTimersByTime(100) && setImmediate(tick);
  tick();
  expect((await abreast("analyze", folder, { isTTY: true })).stderr).toContain("1 of 1 MB");
  expect((await abreast("analyze", folder)).stderr).toBe("");
});

describeSamples("real logs", () => {
  it("give the same report with workers as without", async () => {
    const paths = [join(SAMPLES, "agents"), join(SAMPLES, "spans"), join(CORPUS, "claude-code")];
    expect(await read(paths, 1, { split: "2026-06-01" })).toEqual(await read(paths, 0, { split: "2026-06-01" }));
  });
});

it("joins the lines of a response, and the turns of a session, across many of other sessions", async () => {
  const line = (sessionId, id, call) => transcriptLine(0, response(id, [use(call, "Read")]), { sessionId });
  const others = Array.from({ length: 300 }, (_, index) => line(`other${index % 60}`, `msg_${index}`, "c"));
  const { totals, conversationCount } = await summaryOf(linesOf([line("s", "a", "x"), ...others, line("s", "a", "y")]));
  expect([totals.responses, totals.toolCalls, conversationCount]).toEqual([301, 302, 61]);
});

it("joins the lines of two responses that one session's file has in turn", async () => {
  const line = (id, call) => transcriptLine(0, response(id, [use(call, "Read")]));
  const { batchSizes } = await summaryOf(linesOf([line("a", "1"), line("b", "2"), line("a", "3"), line("b", "4")]));
  expect(batchSizes).toEqual([{ size: 2, responses: 2 }]);
});
