import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { VirtualClock } from "../../../src/base/clock.js";
import { SkippingClock } from "../../../src/measure/agent/skipping.js";
import { abreast, kindsOf, scratch } from "../../support/cli.js";
import { lookups, quickOrder, readLines, uniforms } from "../../support/scenarios.js";
import { simulate } from "../../support/simulated-agent.js";
import { outcomeOf, randomCase, timedAgent, wallError } from "../../support/timed-cases.js";

describe("the skipping clock", () => {
  it("wakes every sleep at its own time and in order, and spends at most the quiet time on each", async () => {
    const times = fc.array(fc.integer({ min: 1, max: 9000 }), { minLength: 1, maxLength: 12 });
    const quiet = fc.constantFrom(20, 400, Number.POSITIVE_INFINITY);
    const property = fc.asyncProperty(times, quiet, async (dueMs, quietMs) => {
      const real = new VirtualClock();
      const clock = new SkippingClock(real, () => quietMs);
      const woken = [];
      await Promise.all(dueMs.map((ms) => clock.sleepUntil(ms).then(() => woken.push([ms, clock.now()]))));
      const sorted = dueMs.toSorted((a, b) => a - b);
      const realMs = sorted.reduce((sum, ms, place) => sum + Math.min(quietMs, ms - (sorted[place - 1] ?? 0)), 0);
      expect(woken).toEqual(sorted.map((ms) => [ms, ms]));
      expect([real.now(), clock.realMsSince(0), clock.skippedMs]).toEqual([realMs, realMs, sorted.at(-1) - realMs]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it("does not skip to a sleep that was cancelled", async () => {
    const real = new VirtualClock();
    const clock = new SkippingClock(real, () => 20);
    await clock.sleepUntil(1000);
    const cancel = new AbortController();
    void clock.sleepUntil(5000, cancel.signal);
    cancel.abort();
    await real.sleepUntil(400);
    expect([clock.skippedMs, clock.now()]).toEqual([980, 1380]);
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
      expect(real.skippedMs).toBeUndefined();
    }
    expect(Math.min(...Object.values(paths)), JSON.stringify(paths)).toBeGreaterThanOrEqual(2);
  });

  it("passes a sound agent in little more than one trial's time", async () => {
    const { verdict, results, tookMs, skippedMs, provenance, runs } = await gated({});
    const wallMs = 800 + 3000 + 1500 + 2;
    expect([verdict, runs, results[0].trials, results[0].wallMs.mean]).toEqual(["passed", 7, 7, wallMs]);
    expect(tookMs).toBeLessThan(wallMs + 7 * 300);
    // Each trial but the control run has five waits, and each is skipped after 20 ms.
    expect(skippedMs).toBe(6 * (5300 - 5 * 20));
    expect(provenance).toContain("that abreast skipped (31.2 s in all)");
  });

  it.each([
    ["a tool timeout", { timeout: 2500 }, /trial 0 the agent .* did not use a result/],
    ["a model timeout", { modelTimeout: 1200 }, /trial 0 the agent failed/],
    ["a deadline for the whole task", { deadline: 4000 }, /trial 0 the agent failed/],
    ["a rate limit that only a skip reaches", { interval: 3000 }, /trial 1 the agent paused/],
  ])("goes on in real time after %s, and says why", async (_, habits, why) => {
    const [quick, real] = [await gated(habits), await gated(habits, { clock: "real" })];
    expect([quick.results, quick.verdict, quick.notes]).toEqual([
      real.results,
      real.verdict,
      [expect.stringMatching(why)],
    ]);
  });

  it("fails an agent whose deadline for the whole task is longer than each wait", async () => {
    expect((await gated({ deadline: 4000 })).verdict).toBe("regressed");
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
    expect(notes).toEqual([expect.stringContaining(`in trial ${lengths.indexOf(longest)} the agent`)]);
  });

  it("does not confirm a fault in the messages", async () => {
    expect(await gated({ split: true })).toMatchObject({ verdict: "regressed", runs: 3, notes: [] });
  });

  it("leaves out the check for timeouts with --clock virtual, and says so", async () => {
    const { verdict, notes, clock } = await gated({ timeout: 2500 }, { clock: "virtual" });
    expect([verdict, clock, notes]).toEqual(["passed", "real", [expect.stringContaining("With --clock virtual")]]);
  });
});

describe("an agent's own tools", () => {
  const order = (more) => quickOrder({ mock: { first_token: 1000, per_call: 0, answer: 1000 }, ...more });
  const [reads, writes] = [
    ["get_stock", "get_customer", "get_quote"],
    ["create_invoice", "send_email"],
  ];
  const described = order({ tools: { send_email: { description: "Sends it." } } });

  it.each([
    ["has run a read by itself", { own: [...reads, ...writes] }, order(), /runs tools of its own/],
    ["describes a write in its own words", { own: writes, describes: true }, described, /did not take the definition/],
  ])("get no write without --allow-writes, if it %s", async (_, habits, scenario, why) => {
    const ownTools = [];
    await expect(simulate(habits, { scenarios: [scenario], ownTools })).rejects.toThrow(why);
    expect(ownTools.filter((name) => writes.includes(name))).toEqual([]);
  });

  it.each([
    ["all its tools", [...reads, ...writes], order()],
    ["a first response that writes", writes, order({ calls: writes.map((tool) => ({ tool })) })],
    ["only its writes", writes, order()],
  ])("run no more often than with --clock real, and get the same verdict, with %s", async (_, own, scenario) => {
    const run = async (clock) => {
      const ownTools = [];
      const summary = await simulate(
        { own },
        { scenarios: [scenario], command: "run", allowWrites: true, clock, ownTools },
      );
      expect(Boolean(summary.skippedMs)).toBe(!clock);
      return [ownTools, outcomeOf(summary)];
    };
    expect(await run(undefined)).toEqual(await run("real"));
  });

  it("skips only the model's time with --clock virtual, so own tools keep theirs", async () => {
    const options = { scenarios: [order()], command: "run", clock: "virtual", allowWrites: true };
    const { results, traces } = await simulate({ own: [...reads, ...writes] }, options);
    expect([results[1].toolMs, traces[0].agent.skippedMs]).toEqual([200 + 400 + 2, 4000 - 3 * 20]);
  });

  it("skips in a recorded scenario too", async () => {
    const options = { scenarios: [order({ recorded: true })], allowWrites: true };
    expect(await simulate({}, options)).toMatchObject({
      runs: 7,
      provenance: expect.stringContaining("skipped"),
    });
  });
});

describe("a loop with a fault that seldom shows", () => {
  const slow = { create_invoice: { latency: 300 }, send_email: { latency: 300 } };
  const inRuns = (numbers, habits) => (run) => (numbers.includes(run) ? habits : {});

  it.each([
    ["write-race", { race: true }],
    ["split-history", { split: true }],
  ])("fails the gate for one %s", async (kind, habits) => {
    const { verdict, gate } = await simulate(inRuns([4], habits), { scenarios: [quickOrder({ tools: slow })] });
    expect([verdict, gate[0].checks[0].problem]).toEqual(["regressed", `${kind} was seen in 1 of 7 trials`]);
  });

  it("fails the gate for reads that took turns once, if they are too long for a stall to explain", async () => {
    expect((await gated(inRuns([4], { serial: true }))).verdict).toBe("regressed");
  });

  it.each([
    [[4], "passed"],
    [[4, 8], "regressed"],
  ])("is not blamed for what one stall could cause: pauses in runs %j", async (numbers, verdict) => {
    const summary = await gated(inRuns(numbers, { interval: 6000 }), { clock: "real" });
    expect([summary.verdict, kindsOf(summary.results[0])]).toEqual([verdict, ["dead-time"]]);
  });

  it("is not seen in a sound agent when every hand-over is slow", async () => {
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
