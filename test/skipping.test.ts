import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { missRate, repeatsNeeded } from "../src/analysis/gate/restarts.js";
import { testSettings } from "../src/analysis/gate/sequential.js";
import { VirtualClock } from "../src/base/clock.js";
import { RunStopped } from "../src/base/errors.js";
import { SkippingClock } from "../src/base/skipping-clock.js";
import { abreast, kindsOf, scratch } from "./support/cli.js";
import { lookups, quickOrder, readLines, uniforms } from "./support/scenarios.js";
import { simulate } from "./support/simulated-agent.js";
import { outcomeOf, randomCase, timedAgent, wallError } from "./support/timed-cases.js";

describe("the skipping clock", () => {
  it("wakes every sleep at its own time and in order, and spends at most the quiet time on each", async () => {
    const times = fc.array(fc.integer({ min: 1, max: 9000 }), { minLength: 1, maxLength: 12 });
    const quiet = fc.constantFrom(20, 400, Number.POSITIVE_INFINITY);
    const property = fc.asyncProperty(times, quiet, async (dueMs, quietMs) => {
      const real = new VirtualClock();
      const clock = new SkippingClock(real, { quietMs: () => quietMs });
      const woken = [];
      await Promise.all(dueMs.map((ms) => clock.sleepUntil(ms).then(() => woken.push([ms, clock.now()]))));
      const sorted = dueMs.toSorted((a, b) => a - b);
      const realMs = sorted.reduce((sum, ms, place) => sum + Math.min(quietMs, ms - (sorted[place - 1] ?? 0)), 0);
      expect(woken).toEqual(sorted.map((ms) => [ms, ms]));
      expect([real.now(), clock.realMsSince(0), clock.skippedMs]).toEqual([realMs, realMs, sorted.at(-1) - realMs]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it("does not skip while the other party is busy, or to a sleep that was cancelled", async () => {
    const real = new VirtualClock();
    const clock = new SkippingClock(real, { quietMs: () => 20, isBusy: () => real.now() < 300 });
    await clock.sleepUntil(1000);
    const cancel = new AbortController();
    void clock.sleepUntil(5000, cancel.signal);
    cancel.abort();
    await real.sleepUntil(400);
    expect([clock.skippedMs, clock.now()]).toEqual([700, 1100]);
  });
});

/** The model takes 800 ms and then 1,500 ms, and the tools take 3 s, 2 s and 1 s. */
const gated = (habits, options = {}) => simulate(habits, { scenarios: [lookups()], ...options });

describe("skipping an agent's waits", () => {
  it("gives the outcome and times of the real clock, for random scenarios and agents", async () => {
    const paths = { skipped: 0, fellBack: 0, regressed: 0 };
    for (let seed = 1; seed <= 14; seed++) {
      const { scenario, habits } = randomCase(seed, 400);
      const options = { scenarios: [scenario], seed, command: seed % 3 ? "gate" : "run" };
      const [quick, real] = [await simulate(habits, options), await simulate(habits, { ...options, clock: "real" })];
      const name = `seed ${seed}: ${JSON.stringify(habits)}`;
      expect(outcomeOf(quick), name).toEqual(outcomeOf(real));
      expect(wallError(quick, real), name).toBeLessThanOrEqual(1);
      paths[quick.skippedMs ? "skipped" : "fellBack"]++;
      if (quick.verdict === "regressed") paths.regressed++;
      expect(real).toMatchObject({ mostAtOnce: 1 });
      expect(real.skippedMs).toBeUndefined();
    }
    expect(Math.min(...Object.values(paths)), JSON.stringify(paths)).toBeGreaterThanOrEqual(2);
  });

  it("passes a sound agent in little more than its longest wait", async () => {
    const { verdict, results, tookMs, skippedMs, provenance } = await gated({});
    expect([verdict, results[0].trials, results[0].wallMs.mean]).toEqual(["passed", 7, 800 + 3000 + 1500 + 2]);
    expect(tookMs).toBeLessThan(4000);
    // Each trial has five waits, and each is skipped after 20 ms.
    expect(skippedMs).toBe(7 * (5300 - 5 * 20));
    expect(provenance).toContain("that abreast skipped (36.4 s in all)");
  });

  it("sees a serial loop in real time, with its trials side by side", async () => {
    const { verdict, results, tookMs, runs, mostAtOnce } = await gated({ serial: true });
    // The fourth run waits for the model.
    expect([verdict, kindsOf(results[0]), runs, mostAtOnce]).toEqual(["regressed", ["ran-serially"], 4, 4]);
    expect(tookMs).toBeLessThan(6000 + 1000);
  });

  it.each([
    ["a tool timeout", { timeout: 2500 }, /trial 0 that waited for its tools/],
    [
      "a model timeout",
      { modelTimeout: 1200 },
      /trial 0 that waited for the model failed, where the quick one completed/,
    ],
    ["a serial loop's model timeout", { serial: true, modelTimeout: 1200 }, /that waited for the model failed/],
    ["a timeout that a quick run shows", { serial: true, timeout: 2500 }, /did not use its result/],
    ["a rate limit", { interval: 3000 }, /trial \d in real time/],
  ])("goes back to real time for %s, and says why", async (_, habits, why) => {
    const [quick, real] = [await gated(habits), await gated(habits, { clock: "real" })];
    expect([quick.results, quick.verdict, quick.notes]).toEqual([
      real.results,
      real.verdict,
      [expect.stringMatching(why)],
    ]);
  });

  it.each([
    ["that a later call needs", quickOrder({ tools: { get_stock: { latency: 3000 } } })],
    ["that only the answer needs", lookups()],
  ])("names the agent's own timeout as the reason for losing a result %s", async (_, scenario) => {
    const [row] = (await simulate({ timeout: 2500 }, { scenarios: [scenario], clock: "real" })).results;
    expect([row.correct, row.mistakes[0].message]).toEqual([
      0,
      'It sent the model an error in place of the result of the call "get_stock", although the tool did not fail. If the loop has a timeout for tools, raise it.',
    ]);
  });

  it("finds a timeout that only the longest draw of one tool reaches", async () => {
    const tools = [
      { name: "slow", latency: 900 },
      { name: "varied", latency: { min: 100, max: 2000 } },
    ];
    const options = { scenarios: [lookups({ tools })], command: "run", trials: 12, strategies: ["agent"] };
    const lengths = (await simulate({}, options)).traces.map(({ agent }) => {
      const { startMs, endMs } = agent.requests[0].calls[1];
      return endMs - startMs;
    });
    const [longest, second] = lengths.toSorted((a, b) => b - a);
    const { notes } = await simulate({ timeout: (longest + second) / 2 }, options);
    expect(notes).toEqual([expect.stringContaining(`trial ${lengths.indexOf(longest)} that waited for its tools`)]);
  });

  it("does not blame an agent that cannot run beside a copy of itself", async () => {
    const habits = (_, others) => (others ? { split: true } : {});
    expect(await gated(habits)).toMatchObject({
      verdict: "passed",
      notes: [expect.stringContaining("--concurrency 1")],
    });
    expect(await gated(habits, { concurrency: 1 })).toMatchObject({ verdict: "passed", notes: [], mostAtOnce: 1 });
  });

  it("lets its runs end by themselves when it goes back to real time, so that they leave no lock behind", async () => {
    const habits = (_, others) => (others ? { modelTimeout: 1 } : {});
    expect(await gated(habits)).toMatchObject({
      verdict: "passed",
      notes: [expect.stringContaining("ran in real time")],
      killed: 0,
    });
  });

  it.each([[{ timeout: 2500 }], [{ modelTimeout: 1200 }]])("blames %j, and not the other runs", async (habits) => {
    const [note] = (await gated(habits)).notes;
    expect([note.includes("seems to have a timeout"), note.includes("--concurrency")]).toEqual([true, false]);
  });

  it("says how many unchecked trials an interrupt has dropped", async () => {
    const interrupt = new AbortController();
    const habits = (runs) => {
      if (runs === 1) queueMicrotask(() => interrupt.abort(new RunStopped("Stopped.")));
      return {};
    };
    const options = { concurrency: 1, signal: interrupt.signal };
    await expect(gated(habits, options)).rejects.toThrow("Stopped. That dropped 1 trial whose");
  });

  it("does not confirm a fault in the messages", async () => {
    expect(await gated({ split: true })).toMatchObject({ verdict: "regressed", runs: 3, notes: [] });
  });

  it("leaves out the check for timeouts with --clock virtual, and says so", async () => {
    const { verdict, notes, clock } = await gated({ timeout: 2500 }, { clock: "virtual" });
    expect([verdict, clock, notes]).toEqual(["passed", "real", [expect.stringContaining("With --clock virtual")]]);
  });
});

describe("tools that are real", () => {
  const order = (more) => quickOrder({ mock: { first_token: 1000, per_call: 0, answer: 1000 }, ...more });
  const [reads, writes] = [
    ["get_stock", "get_customer", "get_quote"],
    ["create_invoice", "send_email"],
  ];
  const writesIn = ({ ownTools }) => ownTools.filter((name) => writes.includes(name));

  it.each([
    ["all its tools", [...reads, ...writes], order(), 1],
    ["a first response that writes", writes, order({ calls: writes.map((tool) => ({ tool })) }), 0],
    ["only its writes", writes, order(), 1],
  ])("writes no more than on the real clock, with %s", async (_, own, scenario, keptQuickTrials) => {
    const options = { scenarios: [scenario], command: "run" };
    const [quick, real] = [await simulate({ own }, options), await simulate({ own }, { ...options, clock: "real" })];
    expect([writesIn(quick), outcomeOf(quick), quick.mostAtOnce]).toEqual([writesIn(real), outcomeOf(real), 1]);
    expect(quick.traces.filter(({ agent }) => agent.skippedMs)).toHaveLength(keptQuickTrials);
    expect(quick.notes.join().includes("Trial 0 was kept")).toBe(keptQuickTrials > 0);
  });

  it.each([
    ["reads", order({ calls: reads.map((tool) => ({ tool })) })],
    ["reads and writes", order()],
  ])("does not stop an agent in the middle of its own %s", async (_, scenario) => {
    const { killed, verdict } = await simulate({ own: [...reads, ...writes] }, { scenarios: [scenario] });
    const real = await simulate({ own: [...reads, ...writes] }, { scenarios: [scenario], clock: "real" });
    expect([killed, verdict]).toEqual([0, real.verdict]);
  });

  it("skips only the model's time with --clock virtual, so own tools keep theirs", async () => {
    const options = { scenarios: [order()], command: "run", clock: "virtual" };
    const { results, traces } = await simulate({ own: [...reads, ...writes] }, options);
    expect([results[1].toolMs, traces[0].agent.skippedMs]).toEqual([200 + 400 + 2, 4000 - 3 * 20]);
  });

  it("never skips in a recorded scenario", async () => {
    const options = { scenarios: [order({ recorded: true })], allowWrites: true };
    expect(await simulate({}, options)).toMatchObject({
      runs: 7,
      mostAtOnce: 1,
      provenance: expect.not.stringContaining("skipped"),
    });
  });
});

describe("the gate's error rates", () => {
  it("works out the chance of a miss", () => {
    // In seven trials, only seven good ones pass. In thirteen, so do twelve good ones and one bad among the first seven.
    expect(missRate(testSettings({ max_trials: 7 }))).toBeCloseTo(0.6 ** 7, 12);
    expect(missRate(testSettings({ max_trials: 13 }))).toBeCloseTo(0.6 ** 7 + 7 * 0.4 * 0.6 ** 12, 12);
  });

  it("keeps a quick test and its restart together within the stated misses", () => {
    const rules = fc.record({
      pass_rate: fc.constantFrom(0.8, 0.9, 0.95, 0.99),
      drop_to: fc.constantFrom(0, 0.3, 0.5, 0.6, 0.7),
      misses: fc.constantFrom(0.01, 0.05, 0.2),
    });
    const property = fc.property(rules, (each) => {
      const settings = testSettings(each);
      const missed = missRate(settings);
      expect(missed * settings.dropTo ** repeatsNeeded(settings) + missed).toBeLessThanOrEqual(settings.misses);
    });
    fc.assert(property, { seed: 1 });
  });

  it("restarts the whole test when a flaky agent fails only in a further run", async () => {
    const { verdict, notes, runs } = await gated((run) => (run === 9 ? { serial: true } : {}));
    expect([verdict, runs, notes]).toEqual(["passed", 10 + 7, [expect.stringContaining("had ran-serially")]]);
  });

  it("judges a sound agent alike when every hand-over is slow", async () => {
    const next = uniforms(5);
    const { verdict, results } = await gated({}, { delayMs: () => 1 + 45 * next() });
    expect([verdict, results[0].trials, kindsOf(results[0])]).toEqual(["passed", 7, []]);
  });
});

it("skips for a real process, and saves what report and --resume need", async () => {
  const { write, path } = scratch();
  const tools = lookups().tools.map((tool) => ({ ...tool, latency: "9min" }));
  const scenario = write("s.json", lookups({ tools, gate: { pass_rate: "100%", drop_to: "0%" } }));
  const flags = ["gate", scenario, "--agent", timedAgent({}), "--json"];
  const { json } = await abreast(...flags, "--clock", "virtual", "--out", path("run.jsonl"));
  const [header, { traces }] = readLines(path("run.jsonl"));
  expect([json.verdict, header.clock, json.skippedMs]).toEqual(["passed", "real", Math.round(traces.agent.skippedMs)]);
  expect(json.results[0].wallMs.mean).toBeGreaterThan(9 * 60_000);
  const { verdict, provenance, notes, results } = json;
  expect((await abreast("report", path("run.jsonl"), "--json")).json).toMatchObject({
    verdict,
    provenance,
    notes,
    results,
  });
  expect((await abreast(...flags, "--resume", path("run.jsonl"))).json).toMatchObject({ verdict, provenance, results });
  expect((await abreast(...flags, "--resume", path("run.jsonl"), "--clock", "real")).code).toBe(2);
});
