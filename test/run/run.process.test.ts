import { existsSync, readFileSync } from "node:fs";
import { Socket } from "node:net";
import stringWidth from "string-width";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { run } from "../../src/index.js";
import { abreast, byStrategy, kindsOf, scratch, start } from "../support/cli.js";
import { INSTANT, lookups, readLines } from "../support/scenarios.js";

const column = (summary, read) => summary.results.map(read);
const walls = (summary) => column(summary, (row) => row.wallMs?.mean);

describe("the default run", () => {
  it("gives Meridian's four times, batching and tokens", async () => {
    const { json, code } = await abreast("run", "--json");
    const [tools, answer] = [3000 + 2600 + 2500, 2000 + 2600];
    expect(code).toBe(0);
    expect(json).toMatchObject({ format: 1, source: "mock", clock: "virtual", seed: 1, estimatedTokens: true });
    expect(walls(json)).toEqual([
      3 * 2400 + tools + answer,
      3200 + tools + answer,
      3200 + 3000 + answer,
      3200 + 2500 + answer,
    ]);
    expect(column(json, (row) => row.toolsPerResponse)).toEqual([1, 3, 3, 3]);
    expect(column(json, (row) => row.requests)).toEqual([4, 2, 2, 2]);
    expect(column(json, (row) => row.overlap)).toEqual([null, 0, 1, 1]);
    expect(column(json, (row) => row.toolMs)).toEqual([tools, tools, 3000, 2500]);
    const { serial, parallel } = byStrategy(json);
    expect(parallel).toMatchObject({
      modelMs: 3200 + answer,
      rounds: 1,
      minRounds: 1,
      correct: 1,
      failed: 0,
      findings: [],
    });
    expect(parallel.speedup.value).toBeCloseTo(19.9 / 10.8, 9);
    expect(parallel.inputTokens).toBeLessThan(serial.inputTokens);
    expect(parallel.costUsd).toBeCloseTo((parallel.inputTokens * 2 + parallel.outputTokens * 10) / 1e6, 12);
    expect(json.savings[0]).toMatchObject({ roundTripsMs: 4000, overlapMs: 5100, earlyStartMs: 500, totalMs: 9600 });
  });

  it("opens no socket and reads no key", async () => {
    const connect = vi.spyOn(Socket.prototype, "connect");
    const { env } = process;
    const read = [];
    process.env = new Proxy(env, { get: (target, name) => read.push(name) && target[name] });
    onTestFinished(() => {
      process.env = env;
      connect.mockRestore();
    });
    const summary = await run({ models: ["claude-sonnet-5", "gpt-6-sol", "llama"], trials: 1 });
    expect(column(summary, (row) => row.trials)).toEqual(Array(12).fill(1));
    expect(connect).not.toHaveBeenCalled();
    expect(read.filter((name) => /KEY|TOKEN$|PROFILE|SECRET/.test(String(name)))).toEqual([]);
  });

  it("colours a terminal only, and obeys NO_COLOR", async () => {
    const isColoured = async (io) => (await abreast("run", io)).stdout.includes("\x1b[");
    expect([
      await isColoured({}),
      await isColoured({ isTTY: true }),
      await isColoured({ isTTY: true, env: { NO_COLOR: "1" } }),
    ]).toEqual([false, true, false]);
  });

  it("keeps its exit code when the reader closes the pipe", async () => {
    const { child, done } = start(["run", "prompts"]);
    child.stdout.destroy();
    expect(await done).toMatchObject({ code: 0, stderr: "" });
  });
});

describe("bundled scenarios", () => {
  it.each(["anthropic", "openai-responses", "openai-chat"])(
    "all run correctly, with no finding, on %s",
    async (api) => {
      const names = (await abreast("list", "--json")).json.map(({ name }) => name).slice(0, -1);
      const summary = await run({ scenarios: names, api, trials: 2 });
      expect(names).toEqual([
        "chain",
        "cities",
        "dashboard",
        "fan-out",
        "long-loop",
        "meridian",
        "meridian-outage",
        "order",
        "prompts",
        "refund",
        "slow-tests",
      ]);
      expect(summary.results.filter((row) => row.correct !== 1 || row.failed || row.findings.length)).toEqual([]);
    },
  );

  it("fit 100 columns, with long names, wide letters and every column too", async () => {
    const tools = [
      { name: "a", latency: { median: "20min", p95: "3h" }, fails: "50%", returns: "x".repeat(400_000) },
      { name: "b", latency: 1 },
    ];
    const calls = [{ tool: "a" }, { tool: "b", after: "a" }];
    const variants = { ["長い名前 ".repeat(12)]: { mock: { batch: 0 } }, other: {} };
    const file = scratch().write("wide.json", lookups({ tools, calls, variants }));
    const { stdout } = await abreast("run", "scenarios", file, "--trials", 8);
    expect(stdout).toContain("correct");
    expect(stdout.split("\n").filter((line) => stringWidth(line) > 100)).toEqual([]);
  });

  it("keep the good result of an outage, and ask once more for the rest", async () => {
    const { parallel } = byStrategy(await run({ scenarios: ["meridian-outage"] }));
    expect(parallel).toMatchObject({
      rounds: 2,
      toolsPerResponse: 2.5,
      wallMs: { mean: 3200 + 4000 + 2800 + 4000 + 4600 },
    });
  });
});

describe("settings", () => {
  it("gives the same results for a seed, and others for another", async () => {
    const [first, again, other] = await Promise.all([7, 7, 8].map((seed) => run({ scenarios: ["cities"], seed })));
    expect(again).toEqual(first);
    expect(walls(other)).not.toEqual(walls(first));
  });

  it("has every arm of a trial meet the same tools", async () => {
    const { serial, batched } = byStrategy(await run({ scenarios: ["cities"] }));
    expect(serial.toolMs).toBeCloseTo(batched.toolMs, 6);
  });

  it("batches in about the share of trials that mock.batch gives", async () => {
    const { parallel } = byStrategy(await run({ scenarios: [lookups({ mock: { batch: "70%" } })], trials: 1000 }));
    expect((3 - parallel.rounds) / 2).toBeCloseTo(0.7, 1);
    expect(parallel.toolsPerResponse).toBeCloseTo(3 / parallel.rounds, 8);
    expect(kindsOf(parallel)).toEqual(["not-batched"]);
  });

  it("fails a trial that passes max_requests, and does not time it", async () => {
    const { serial, parallel } = byStrategy(await run({ scenarios: [lookups({ max_requests: 2 })], trials: 3 }));
    expect(serial).toMatchObject({
      trials: 0,
      failed: 3,
      wallMs: null,
      toolsPerResponse: null,
      failures: [{ kind: "max-requests" }],
    });
    expect(parallel).toMatchObject({ trials: 3, speedup: null });
  });

  it("calls nothing under tool_choice none, and says that is not correct", async () => {
    const { results } = await run({ scenarios: [lookups({ tool_choice: "none" })], trials: 1 });
    for (const row of results)
      expect(row).toMatchObject({ requests: 1, toolsPerResponse: null, correct: 0, wallMs: { mean: 1500, low: null } });
  });

  it("counts the dearer hidden prompt of a forced choice, while it holds", async () => {
    const input = async (tool_choice) =>
      byStrategy(await run({ scenarios: [lookups({ model: "claude-sonnet-5", tool_choice })] })).parallel.inputTokens;
    expect((await input("any")) - (await input("auto"))).toBe(474 - 354);
  });

  it("reads from the cache what the request before wrote", async () => {
    const { parallel } = byStrategy(
      await run({ scenarios: [lookups({ cache: true, system: "Be brief. ".repeat(400) })] }),
    );
    expect(parallel.cachedTokens).toBeGreaterThan(1000);
    expect(parallel.cachedTokens + parallel.cacheWriteTokens).toBe(parallel.inputTokens);
  });

  it("says when a failed write kept a strategy from work that serial did", async () => {
    const tools = [
      { name: "save", effect: "write", fails: "always", latency: 1 },
      { name: "read", latency: "10s" },
    ];
    expect((await run({ scenarios: [lookups({ tools })] })).notes).toEqual([expect.stringContaining("never ran")]);
  });

  it("says that the mock cannot compare prompts", async () => {
    const [ranking] = (await run({ scenarios: ["prompts"] })).rankings;
    expect(ranking.places.map((place) => place.variant)).toEqual([
      "none",
      "mild",
      "strong",
      "in-message",
      "split-results",
    ]);
    expect(ranking).toMatchObject({ winner: null, message: expect.stringContaining("cannot show a difference") });
  });

  it("runs a module's real functions on the real clock, and keeps what they print out of the JSON", async () => {
    const { write } = scratch();
    const source = `const n: number = 2;
      export default { prompt: "Go.", mock: ${JSON.stringify(INSTANT)}, tools: [
        { name: "double", run: async (): Promise<number> => { console.log("ran"); return n * 2; } },
        { name: "hang", timeout: "20ms", run: () => new Promise(() => setInterval(() => {}, 1000)) } ] };`;
    const { json, code, stderr } = await start(["run", write("real.ts", source), "--json", "--trials", 1]).done;
    expect([code, json.clock, stderr]).toEqual([0, "real", "ran\n".repeat(4)]);
    expect(byStrategy(json).parallel).toMatchObject({ scenario: "real", rounds: 2, correct: 1 });
  });
});

describe("outputs", () => {
  it("writes the JSON that it prints, and a run file of a header and a line for each trial", async () => {
    const { path } = scratch();
    const { stdout } = await abreast("run", "--trials", 3, "--json", "--out", path("a.json"), "--out", path("a.jsonl"));
    expect(readFileSync(path("a.json"), "utf8")).toBe(stdout);
    expect(readLines(path("a.jsonl"))).toMatchObject([
      { format: 1, source: "mock" },
      { trial: 0 },
      { trial: 1 },
      { trial: 2 },
    ]);
    expect(existsSync(path("a.jsonl.lock"))).toBe(false);
  });

  it.each([
    [["run", "--out", "no/such/folder/a.json"], "Cannot write no/such/folder/a.json: no such file or folder"],
    [["run", "--out", "no/such/folder/a.jsonl"], "Cannot write no/such/folder/a.jsonl"],
    [["run", "--out", "a.pdf"], "has no known extension"],
    [["run", "meridain"], 'Did you mean "meridian"?'],
    [["run", "--trials", "0"], "--trials is 0"],
    [["run", "--trials", "2.5"], '--trials is "2.5". Give a whole number'],
    [["run", "--trials", "2000000"], "from 1 to 1000000"],
    [["run", "--trials"], "trials"],
    [["run", "--seed", "1", "--seed", "2"], "--seed is given 2 times"],
    [["run", "--strategy", "fast"], "serial, batched, parallel, eager, programmatic or background"],
    [["run", "--variant", "nope"], "is not in any scenario"],
    [["run", "--system", "nope.md"], "Cannot read nope.md"],
    [["run", "--shard", "3/2"], '--shard is "3/2"'],
    [["run", "--base-url", "http://127.0.0.1:9"], "Add --live"],
    [["run", "--colour"], "Unknown argument: colour"],
    [["run", "dashboard", "--model", "claude-opus-5-6"], "dashboard.yaml:4: tool_choice is"],
    [["rnu"], "Did you mean run?"],
  ])("refuses %j", async (args, message) => {
    expect(await abreast(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });

  it("never writes over its own input", async () => {
    const { folder, write } = scratch();
    const [file, system] = [write("s.json", lookups()), write("mine.md", "Be brief.")];
    for (const source of [file, folder]) expect((await abreast("run", source, "--out", file)).code).toBe(2);
    expect((await abreast("run", "--system", `${system}+strong`, "--out", system)).code).toBe(2);
    expect((await abreast("run", write("t.json", lookups({ system_file: "mine.md" })), "--out", system)).code).toBe(2);
    expect(JSON.parse(readFileSync(file, "utf8"))).toEqual(lookups());
  });

  it.each([[[]], [["--help"]], [["run", "--help"]]])("shows examples in the help of %j", async (args) => {
    expect(await abreast(...args)).toMatchObject({ code: 0, stdout: expect.stringContaining("Examples:") });
  });
});
