import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Arm } from "../../src/analysis/arm.js";
import { rowOf } from "../../src/analysis/row.js";
import { parallelMs } from "../../src/analysis/trial/durations.js";
import { idealSpans } from "../../src/analysis/trial/ideal.js";
import { VirtualClock } from "../../src/base/clock.js";
import { executeCalls, gate, run } from "../../src/index.js";
import { Batch } from "../../src/schedule/batch.js";
import { abreast, byStrategy, kindsOf, scratch } from "../support/cli.js";
import { poolCases } from "../support/pool-cases.js";
import { lookups, quickOrder } from "../support/scenarios.js";

it.concurrent.each(poolCases(4))("$words: $kind", async ({ command, scenario, kind }) => {
  const rules = { pass_rate: "100%", drop_to: "0%" };
  const { verdict, results } = await gate({ scenarios: [scenario], agent: command, rules });
  expect([verdict, results.flatMap(kindsOf)]).toEqual(kind ? ["regressed", [kind]] : ["passed", []]);
});

/**
 * A request of 100 ms. Each call is [start, end], measured from the end of the response, and is a read unless it has a
 * third item. An agent sends its results at `answered`, and a log does not say when it did.
 */
function request(startMs, calls = [], { answered, ...more } = {}) {
  const endMs = startMs + 100;
  return {
    ...{ conversation: 0, parent: null, startMs, endMs, usage: null, costUsd: null },
    stop: calls.length ? "tool_use" : "end",
    answeredMs: answered && endMs + answered,
    calls: calls.map(([from, to, effect = "read"], index) => ({
      ...{ name: `t${index}`, effect, outcome: "ok", expected: null, readyMs: endMs },
      ...{ startMs: from === null ? null : endMs + from, endMs: from === null ? null : endMs + to },
    })),
    ...more,
  };
}

/** One conversation. Each round is its calls and the length of its wait. */
function chain(rounds, { startMs = 0, first = 0, isLog, ...more } = {}) {
  let now = startMs;
  return [...rounds, [[], 0]].map(([calls, waitMs], index) => {
    const made = request(now, calls, { answered: isLog ? undefined : waitMs || undefined, ...more });
    now += 100 + waitMs;
    return { ...made, parent: index ? first + index - 1 : null };
  });
}

function rowFor(requests, { strategy = "agent", ...more } = {}) {
  const arm = new Arm({ strategy }, null);
  arm.add(0, { requests, failure: null, retries: 0, retryWaitMs: 0, stallMs: 0, ...more });
  const row = rowOf(arm);
  return { ...row, kinds: kindsOf(row) };
}

const inPools = (count, size, ms) =>
  Array.from({ length: count }, (_, n) => [Math.floor(n / size) * ms, (Math.floor(n / size) + 1) * ms]);
const IN_TURN = [inPools(2, 1, 1000), 2000];

describe("the ideal of one conversation", () => {
  it.each([
    ["a sound loop", [[inPools(3, 3, 500), 520]], 700, []],
    ["a sleep", [[inPools(3, 3, 500), 4500]], 700, ["dead-time"]],
    ["a pause that a hand-over and 250 ms cover", [[inPools(3, 3, 500), 800]], 700, []],
    ["a pause of under a tenth", [[inPools(3, 3, 9800), 10_800]], 10_000, []],
    ["short sleeps that add up", Array(4).fill([inPools(1, 1, 100), 300]), 900, ["dead-time"]],
    ["a small pool", [[inPools(6, 2, 500), 1500]], 700, ["partly-serial"]],
    ["a pool of 8", [[inPools(24, 8, 500), 1500]], 700, []],
    ["reads in turn, which are one fault", [[inPools(3, 1, 500), 1500]], 700, ["ran-serially"]],
    ["reads in turn, with a sleep", [[inPools(3, 1, 500), 2500]], 700, ["ran-serially", "dead-time"]],
  ])("%s", (_, rounds, idealMs, kinds) => {
    expect(rowFor(chain(rounds))).toMatchObject({ idealMs, kinds });
  });

  it("says where the time went", () => {
    expect(rowFor(chain([[inPools(3, 3, 600), 4600]]))).toMatchObject({
      efficiency: expect.closeTo(800 / 4800, 9),
      idealMessage: "The agent took 4.80 s; 0.80 s would do; 4.00 s passed with nothing running.",
    });
    expect(rowFor(chain([[inPools(24, 8, 500), 1500]])).idealMessage).toContain("at most 8 calls at once");
  });

  it("allows more on a busy machine", () => {
    const kindsWith = (stallMs) => rowFor(chain([[inPools(3, 3, 500), 1100]]), { stallMs }).kinds;
    expect([kindsWith(0), kindsWith(200)]).toEqual([["dead-time"], []]);
  });

  it("has an efficiency of at most 1", () => {
    const early = [
      [-80, 420],
      [-40, 460],
    ];
    expect(rowFor(chain([[early, 460]]))).toMatchObject({ idealMs: 700, efficiency: 1 });
  });

  it("gives the needless stretches of each wait", () => {
    const calls = [
      [0, 500],
      [700, 1000],
    ];
    expect(idealSpans({ requests: chain([[calls, 1100]]) })).toEqual([
      { kind: "idle", request: 0, startMs: 600, endMs: 800 },
      { kind: "queued", request: 0, startMs: 800, endMs: 1100 },
      { kind: "idle", request: 0, startMs: 1100, endMs: 1200 },
    ]);
  });
});

describe("the ideal of an app", () => {
  it("adds the savings of conversations that follow each other, and keeps the time between them", () => {
    const second = chain([IN_TURN], { startMs: 5000, first: 2, conversation: 1 });
    expect(rowFor([...chain([IN_TURN]), ...second])).toMatchObject({ wallMs: { mean: 7200 }, idealMs: 5200 });
  });

  it("does not add the savings of concurrent conversations", () => {
    const [[a, b], [c, d]] = [chain([IN_TURN]), chain([IN_TURN], { startMs: 50, first: 1, conversation: 1 })];
    expect(rowFor([a, c, b, d])).toMatchObject({ wallMs: { mean: 2250 }, idealMs: 1250 });
  });

  it("keeps the time between user turns", () => {
    const requests = [...chain([IN_TURN]), request(9000, [], { parent: 1, hasUserText: true })];
    expect(rowFor(requests)).toMatchObject({ idealMs: 8100, kinds: ["ran-serially"] });
  });

  it("shortens a call by what its sub-agent would save, as far as the other calls allow", () => {
    const [ask, answer] = chain([
      [
        [
          [0, 2200],
          [0, 1500],
        ],
        2200,
      ],
    ]);
    const sub = chain([IN_TURN], { startMs: 100, first: 1, conversation: 1 });
    const conversations = [{ role: "main" }, { role: "main", startedBy: { request: 0, call: 0 } }];
    expect(rowFor([ask, ...sub, answer], { conversations })).toMatchObject({ wallMs: { mean: 2400 }, idealMs: 1700 });
  });

  it("does not call a guardrail's request dead time", () => {
    const [ask, answer] = chain([[[[1000, 1500]], 1500]]);
    const guard = request(100, [], { conversation: 1, endMs: 1100 });
    const conversations = [{ role: "main" }, { role: "side" }];
    expect(rowFor([ask, guard, answer], { conversations })).toMatchObject({ idealMs: 1700, kinds: [] });
  });
});

describe("the ideal of a log", () => {
  const logRow = (rounds) => rowFor(chain(rounds, { isLog: true }), { strategy: "log" });
  const paused = (...pauses) => pauses.map((ms) => [[[ms, ms + 100]], ms + 100]);

  it("takes uneven pauses for a person's, and equal ones for a sleep", () => {
    expect(logRow(paused(1000, 2300, 1500))).toMatchObject({ efficiency: 1, kinds: [] });
    expect(logRow(paused(1000, 1004, 1002))).toMatchObject({ idealMs: 700, kinds: ["dead-time"] });
  });

  it("is unknown unless every call has times", () => {
    expect(logRow([IN_TURN, [[[null]], 500]])).toMatchObject({ idealMs: null, efficiency: null, idealMessage: null });
  });
});

describe("the scheduler", () => {
  const ms = fc.oneof(fc.constantFrom(100, 200), fc.integer({ min: 1, max: 3000 }));
  const effect = fc.constantFrom("read", "read", "write");
  const limits = fc.constantFrom(1, 2, 3, undefined);
  const resource = fc.constantFrom("a", "b", "c", undefined);
  const mustWait = (a, b) =>
    [a, b].some((call) => call.effect === "write") && (!a.resource || !b.resource || a.resource === b.resource);

  it("keeps calls on one resource in turn, wastes no slot, and takes the time that is worked out for it", async () => {
    const batches = fc.array(fc.record({ ms, effect, resource }), { minLength: 1, maxLength: 10 });
    const property = fc.asyncProperty(batches, limits, async (calls, limit = Number.POSITIVE_INFINITY) => {
      const clock = new VirtualClock();
      const batch = new Batch(clock, limit);
      for (const call of calls)
        batch.add({ ...call, run: () => clock.sleepUntil(clock.now() + call.ms).then(() => ({ outcome: "ok" })) });
      const done = await batch.finish();
      const runningAt = (at) => done.filter(({ startMs, endMs }) => startMs <= at && at < endMs).length;
      for (const [index, { startMs }] of done.entries()) {
        const awaited = done.filter((_, earlier) => earlier < index && mustWait(calls[earlier], calls[index]));
        const freeMs = Math.max(0, ...awaited.map(({ endMs }) => endMs));
        expect([startMs >= freeMs, runningAt(startMs) <= limit]).toEqual([true, true]);
        for (const at of [0, ...done.map(({ endMs }) => endMs)])
          if (at >= freeMs && at < startMs) expect(runningAt(at)).toBe(limit);
      }
      expect(parallelMs(calls, limit)).toBe(clock.now());
    });
    await fc.assert(property, { seed: 14, numRuns: 1000 });
  });

  it("gives every strategy that batches the ideal that parallel takes", async () => {
    const call = fc.record({
      latency: ms,
      path: resource,
      effect,
      round: fc.constantFrom(1, 2, 3),
      fails: fc.constantFrom(0, 0, "once"),
    });
    const property = fc.asyncProperty(fc.array(call, { minLength: 1, maxLength: 8 }), limits, async (calls, limit) => {
      const scenario = lookups({
        tools: calls.map(({ round: _, path: __, ...tool }, index) => ({
          name: `t${index}`,
          resource: "path",
          ...tool,
        })),
        calls: calls.map(({ round, path }, index) => ({ tool: `t${index}`, round, input: path ? { path } : {} })),
        max_concurrency: limit,
        gate: { efficiency: ">= 90%" },
      });
      const { batched, parallel, eager } = byStrategy(await run({ scenarios: [scenario], trials: 1 }));
      for (const row of [batched, parallel, eager]) expect(row.idealMs).toBeCloseTo(parallel.wallMs.mean, 3);
    });
    await fc.assert(property, { seed: 15, numRuns: 150 });
  });

  it("skips, after a failed write, only the calls that waited for it", async () => {
    const edit = {
      effect: "write",
      resource: "path",
      run: ({ fails }) => (fails ? Promise.reject(new Error("No.")) : "Done."),
    };
    const inputs = [{ path: "a", fails: true }, { path: "a" }, { path: "b" }, {}, { path: "c" }];
    const results = await executeCalls(
      inputs.map((input) => ({ id: "", name: "edit", input })),
      { edit },
    );
    const skipped = "Not executed: the earlier call to edit failed.";
    expect(results.map(({ content }) => content)).toEqual(["No.", skipped, "Done.", skipped, skipped]);
  });
});

describe("the efficiency rule", () => {
  const [{ command, scenario }] = poolCases(0.2).filter(({ kind }) => kind === "dead-time");

  it("passes the built-in loop", async () => {
    const summary = await gate({ scenarios: [lookups({ gate: { efficiency: ">= 99%" } })], mock: true });
    expect(summary.gate[0].checks[1]).toMatchObject({ rule: "efficiency", verdict: "passed", estimate: { value: 1 } });
  });

  it("measures an agent", async () => {
    const scenarios = [{ ...scenario, gate: { efficiency: ">= 99%", max_trials: 2 } }];
    const {
      gate: [{ checks }],
      results: [row],
    } = await gate({ scenarios, agent: command });
    expect(row.wallMs.mean - row.idealMs).toBeGreaterThan(199);
    expect(checks[1].estimate.value).toBeCloseTo(row.idealMs / row.wallMs.mean, 4);
  });
});

it("says in a run why a trial was not correct", async () => {
  const file = scratch().write("s.json", quickOrder({ tools: { get_stock: { fails: "always" } } }));
  const { stdout } = await abreast("run", file, "--strategy", "parallel", "--trials", 2);
  expect(stdout).toContain("2 of 2 trials not correct: It never called create_invoice.");
});
