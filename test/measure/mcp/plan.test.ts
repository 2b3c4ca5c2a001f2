import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { MIXED, serverLine } from "../../../src/analysis/check/server.js";
import { draw } from "../../../src/base/random.js";
import { PLANNED_CALLS, ServerPlan } from "../../../src/measure/mcp/plan.js";

const INPUTS = Array.from({ length: 64 }, (_, id) => ({ id }));
const FREE = Number.POSITIVE_INFINITY;

/** A server made of arithmetic. `work` gives the time of each call, and `count` is how many it has had. */
function server({
  limit = FREE,
  work = () => 200,
  refuses = () => undefined,
  answer = ({ input }) => `Order of ${"abcdefgh"[input.id % 8]}`,
  holdsBack = false,
  late = () => 0,
} = {}) {
  const state = { count: 0 };
  state.send = async (calls) => {
    const slots = Array(Math.min(limit, calls.length)).fill(0);
    const answers = calls.map((call, index) => {
      const number = state.count++;
      const error = refuses(call, index, number);
      if (error) return { ms: 1, text: error, isError: true };
      const slot = slots.indexOf(Math.min(...slots));
      slots[slot] += work(call, number);
      return { ms: slots[slot] + late(number), text: answer(call, calls, number), isError: false };
    });
    const lastMs = Math.max(...answers.map(({ ms }) => ms));
    return holdsBack ? answers.map((each) => ({ ...each, ms: lastMs })) : answers;
  };
  return state;
}

const judging = (limit) => ({ overheadMs: 0, limit, showValues: () => "" });
async function check(settings, { inputs = INPUTS, declared = undefined } = {}) {
  const state = server(settings);
  const trial = await new ServerPlan(state.send, declared).ofTool("get", inputs);
  return { ...serverLine("get", trial, judging(declared)), calls: state.count };
}
const brief = ({ status, findings, limit }) => [findings[0]?.kind ?? status, limit ?? null];
const outcome = async (...args) => brief(await check(...args));
const busyBeyond = (limit, error) => (_, index) => (index >= limit ? error : undefined);
const lastOf = (_, calls) => `Order of ${"abcdefgh"[calls.at(-1).input.id % 8]}`;
const cache = (hitMs) => {
  const seen = new Set();
  return ({ input }) => (seen.has(input) ? hitMs : seen.add(input) && 200);
};

describe("one tool", () => {
  it.each([
    ["is free", {}, ["passed", null]],
    ["is locked", { limit: 1 }, ["server-serial", 1]],
    ["is locked, and takes 10 ms", { limit: 1, work: () => 10 }, ["server-serial", 1]],
    ["is locked, and too quick to tell", { limit: 1, work: () => 5 }, ["passed", null]],
    ["blocks", { limit: 1, holdsBack: true }, ["server-serial", 1]],
    ["is limited to two", { limit: 2 }, ["passed", 2]],
    ["is limited to two, and answers 60 ms late", { limit: 2, late: () => 60 }, ["passed", 2]],
    ["locks half of its work", { limit: 1, work: () => 100, late: () => 100 }, ["passed", null]],
    ["is locked, after a slow first call", { limit: 1, work: (_, n) => (n ? 200 : 2000) }, ["server-serial", 1]],
    ["is busy beyond one", { refuses: busyBeyond(1, "Busy") }, ["server-busy", 1]],
    ["limits calls at once", { refuses: busyBeyond(4, "Rate limit: 4 concurrent requests") }, ["server-busy", 4]],
    ["has a rate limit", { refuses: busyBeyond(4, "Too many requests: rate limit exceeded") }, ["skipped", null]],
    ["has a quota", { refuses: (_, __, number) => number >= 5 && "Too many requests" }, ["skipped", null]],
    ["takes only the plainest input", { refuses: ({ input }) => input.id > 0 && "It is locked" }, ["passed", null]],
    ["fails in groups, in 1 ms", { work: () => 1, refuses: busyBeyond(1, "Row detached") }, ["unsafe-overlap", null]],
    ["mixes up its answers, in 1 ms", { work: () => 1, answer: lastOf }, ["unsafe-overlap", null]],
    ["does less in a group", { work: (_, number) => (number > 3 && number < 25 ? 2 : 200) }, ["skipped", null]],
  ])("is judged if it %s", async (_, settings, expected) => {
    expect(await outcome(settings)).toEqual(expected);
  });

  it("gets no more calls than were announced", async () => {
    // 3 alone, groups of 2, 4, 8 and 8, 1 alone, and the first 3 together twice.
    expect([(await check({})).calls, PLANNED_CALLS.usual]).toEqual([32, 32]);
    expect((await check({ refuses: () => "No such id" })).calls).toBe(1);
    const seldom = { refuses: (_, index, number) => index > 0 && number < 40 && "Oops" };
    expect((await check(seldom)).calls).toBeLessThanOrEqual(PLANNED_CALLS.usual + PLANNED_CALLS.further);
  });

  it("may keep a declared limit by queueing or by refusing, but must still answer rightly", async () => {
    expect(await outcome({ limit: 1 }, { declared: 1 })).toEqual(["passed", 1]);
    expect(await outcome({ limit: 1 }, { declared: 4 })).toEqual(["server-serial", 1]);
    expect((await check({ refuses: busyBeyond(2, "Busy") }, { declared: 2 })).status).toBe("passed");
    expect((await check({ refuses: busyBeyond(1, "Busy") }, { declared: 1 })).status).toBe("passed");
    expect(await outcome({ refuses: busyBeyond(2, "Busy") }, { declared: 4 })).toEqual(["server-busy", 2]);
    expect(await outcome({ answer: lastOf }, { declared: 1 })).toEqual(["unsafe-overlap", null]);
  });

  it("has any limit below 8 found, although each answer comes up to a tenth late", async () => {
    const cases = [fc.integer({ min: 1, max: 12 }), fc.integer({ min: 60, max: 5000 }), fc.nat()];
    const property = fc.asyncProperty(...cases, async (limit, ms, seed) => {
      const late = (number) => 0.1 * ms * draw(`${seed} ${number}`)[0];
      const expected = [limit === 1 ? "server-serial" : "passed", limit < 8 ? limit : null];
      expect(await outcome({ limit, work: () => ms, late })).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("gives the speed-ups that a limit of two allows", async () => {
    const groups = [2, 4, 8].map((size) => ({ size, ms: 100 * size, speedup: 2 }));
    expect(await check({ limit: 2 })).toMatchObject({ aloneMs: 200, groups });
  });

  it("is not blamed for one stall, wherever that falls", async () => {
    for (let at = 0; at < 32; at++)
      expect(await outcome({ late: (number) => (number === at ? 2000 : 0) })).toEqual(["passed", null]);
  });

  it("does not pass for overlap through a cache", async () => {
    const same = { inputs: [{ id: 0 }] };
    expect((await check({ limit: 1, work: cache(1) }, same)).reason).toContain("A cache");
    expect(await outcome({ limit: 1, work: cache(60) }, same)).toEqual(["server-serial", 1]);
    expect(await outcome({ limit: 1, work: cache(1) })).toEqual(["server-serial", 1]);
  });

  it.each([
    ["takes from 50 to 500 ms", (chance) => ({ work: (_, number) => 50 + 450 * chance(number) }), "failed"],
    ["fails 30% of calls", (chance) => ({ refuses: (_, __, number) => chance(number) < 0.3 && "Oops" }), "failed"],
    [
      "answers at random",
      (chance) => ({ answer: (_, __, number) => (chance(number) < 0.3 ? "Rain" : "Sun") }),
      "failed",
    ],
    ["is locked, and varies", (chance) => ({ limit: 1, work: (_, number) => 50 + 450 * chance(number) }), "passed"],
  ])("is misjudged in under 1 of 100 checks if it %s", async (_, settingsFor, wrong) => {
    let misjudged = 0;
    for (let seed = 0; seed < 1000; seed++)
      if ((await check(settingsFor((number) => draw(`${seed} ${number}`)[0]))).status === wrong) misjudged++;
    expect(misjudged).toBeLessThan(10);
  });
});

it.each([
  [{}, "passed", [{ size: 2, ms: 300, speedup: 1.67 }]],
  [{ limit: 1 }, "server-serial", [{ size: 2, ms: 500, speedup: 1 }]],
  [{ refuses: busyBeyond(1, "Busy") }, "server-busy", undefined],
  [{ refuses: busyBeyond(1, "Rate limit exceeded") }, "skipped", undefined],
  [{ answer: (_, calls) => calls.at(-1).tool }, "unsafe-overlap", undefined],
])("compares different tools together with each of them alone: %#", async (settings, expected, groups) => {
  const { send } = server({ work: ({ tool }) => ({ a: 200, b: 300 })[tool], ...settings });
  const sets = INPUTS.slice(0, 5).map((input) => ["a", "b"].map((tool) => ({ tool, input })));
  const line = serverLine(MIXED, await new ServerPlan(send).ofTools(sets), judging());
  expect([brief(line)[0], line.groups]).toEqual([expected, groups]);
});
