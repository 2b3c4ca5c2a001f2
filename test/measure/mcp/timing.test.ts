import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { atExitOrSooner } from "../../../src/base/child-process.js";
import { draw } from "../../../src/base/random.js";
import { toolResult } from "../../../src/commands/check/server-results.js";
import { possibleSecretsOf, secretsOf } from "../../../src/measure/mcp/credentials.js";
import { chooseMixed, Examination, timeMixed } from "../../../src/measure/mcp/examine.js";
import { requestFor, shellWords } from "../../../src/measure/mcp/target.js";
import { madeUpInputs } from "../../../src/measure/mcp/tools.js";
import { schemaProblem } from "../../../src/scenario/inputs.js";

const INPUTS = Array.from({ length: 64 }, (_, id) => ({ id }));
const FREE = Number.POSITIVE_INFINITY;

/** A server made of arithmetic. `work` gives the time of each call, and `clockMs` adds up how long the check took. */
function server({ limit = FREE, work = () => 200, refuses = () => undefined, holdsBack = false, late = () => 0 } = {}) {
  const bench = {
    minMs: 50,
    clockMs: 0,
    count: 0,
    async send(calls) {
      const slots = Array(Math.min(limit, calls.length)).fill(0);
      const answers = calls.map((call, index) => {
        const number = bench.count++;
        const error = refuses(call, index, number);
        if (error) return { ms: 1, error };
        const slot = slots.indexOf(Math.min(...slots));
        slots[slot] += work(call, number);
        return { ms: slots[slot] + late(number) };
      });
      const lastMs = Math.max(...answers.map(({ ms }) => ms));
      bench.clockMs += lastMs;
      return holdsBack ? answers.map(() => ({ ms: lastMs })) : answers;
    },
  };
  return bench;
}

async function examine(bench, { inputs = INPUTS, likely = undefined, tool = "get" } = {}) {
  const examination = new Examination(bench, tool, inputs);
  return { examination, behaviour: await examination.run(likely) };
}
const behaviourOf = async (settings, options) => (await examine(server(settings), options)).behaviour;
const busyBeyond = (limit, error) => (_, index) => (index >= limit ? error : undefined);
const cache = (hitMs) => {
  const seen = new Set();
  return ({ input }) => (seen.has(input) ? hitMs : seen.add(input) && 200);
};

const KNOWN = [
  ["free", {}, { kind: "free" }],
  ["locked", { limit: 1 }, { kind: "serial" }],
  ["blocking", { limit: 1, holdsBack: true }, { kind: "serial" }],
  ["limited to two", { limit: 2 }, { kind: "limited", limit: 2 }],
  ["busy", { refuses: busyBeyond(1, "Busy") }, { kind: "busy", limit: 1, error: "Busy" }],
];

describe("one tool", () => {
  it.each(KNOWN)("is judged on a server that is %s, whatever the tool before it did", async (_, settings, expected) => {
    for (const likely of [undefined, ...KNOWN.map((each) => each[2])])
      expect(await behaviourOf(settings, { likely })).toEqual(expected);
  });

  it.each(KNOWN)("leaves 1.5 of 10 seconds for start-up, with ten tools of 200 ms that are %s", async (_, settings) => {
    const bench = server(settings);
    const examined = [];
    for (let index = 0; index < 10; index++) examined.push(await examine(bench, { likely: examined[0]?.behaviour }));
    await timeMixed(bench, chooseMixed(examined));
    expect(bench.clockMs).toBeLessThanOrEqual(8500);
  });

  it("has any limit below 8 found, although each answer comes up to a tenth late", async () => {
    const cases = [fc.integer({ min: 1, max: 12 }), fc.integer({ min: 60, max: 5000 }), fc.nat()];
    const property = fc.asyncProperty(...cases, async (limit, ms, seed) => {
      const late = (number) => 0.1 * ms * draw(`${seed} ${number}`)[0];
      const expected = limit === 1 ? { kind: "serial" } : limit < 8 ? { kind: "limited", limit } : { kind: "free" };
      expect(await behaviourOf({ limit, work: () => ms, late })).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("gives the speed-ups that a limit of two allows", async () => {
    const result = toolResult(await examine(server({ limit: 2 })), {}, 50);
    expect(result).toMatchObject({ status: "passed", aloneMs: 200, limit: 2, findings: [] });
    expect(result.groups).toEqual([2, 4, 8].map((size) => ({ size, ms: 100 * size, speedup: 2 })));
  });

  it.each([
    [1, { kind: "serial" }],
    [2, { kind: "limited", limit: 2 }],
  ])("has a limit of %i found, although every answer comes 60 ms late", async (limit, expected) => {
    expect(await behaviourOf({ limit, late: () => 60 })).toEqual(expected);
  });

  it.each([100, 120])("has no limit claimed if a lock covers %i of its 200 ms", async (lockedMs) => {
    expect(await behaviourOf({ limit: 1, work: () => lockedMs, late: () => 200 - lockedMs })).toEqual({
      kind: "partly",
    });
  });

  it("is not called busy for a rate limit, unless that is on calls at once", async () => {
    const kindFor = async (error) => (await behaviourOf({ refuses: busyBeyond(4, error) })).kind;
    expect(await kindFor("Too many requests: rate limit exceeded")).toBe("flaky");
    expect(await kindFor("Rate limit: at most 4 concurrent requests")).toBe("busy");
  });

  it("says so if it answers at once in a group, as a refusal without isError does", async () => {
    const bench = {
      minMs: 50,
      send: async (calls) => calls.map((_, index) => ({ ms: index ? 2 : 200 })),
    };
    expect(toolResult(await examine(bench), {}, 50).reason).toMatch(/only 2(\.0)? ms in a group.*isError/);
  });

  it("is not blamed for one stall, wherever that falls", async () => {
    for (let at = 0; at < 17; at++)
      expect(await behaviourOf({ late: (number) => (number === at ? 900 : 0) })).toEqual({ kind: "free" });
  });

  it("does not hide a lock behind a slow first call", async () => {
    expect(await behaviourOf({ limit: 1, work: (_, number) => (number ? 200 : 2000) })).toEqual({ kind: "serial" });
  });

  it("does not pass for overlap through a cache", async () => {
    const same = { inputs: [{}] };
    expect(await behaviourOf({ limit: 1, work: cache(1) }, same)).toEqual({ kind: "cached" });
    expect(await behaviourOf({ limit: 1, work: cache(1) }, { ...same, likely: { kind: "free" } })).toEqual({
      kind: "cached",
    });
    expect(await behaviourOf({ limit: 1, work: cache(60) }, same)).toEqual({ kind: "serial" });
    expect(await behaviourOf({ limit: 1, work: cache(1) })).toEqual({ kind: "serial" });
  });

  it("is skipped after one call if it is quick, or refuses its input", async () => {
    const [quick, picky] = [server({ work: () => 49 }), server({ refuses: () => "No such id" })];
    expect((await examine(quick)).behaviour).toEqual({ kind: "quick" });
    expect((await examine(picky)).behaviour).toEqual({ kind: "refused", error: "No such id" });
    expect([quick.count, picky.count]).toEqual([1, 1]);
  });

  it("is busy only if overlap is what it refuses", async () => {
    expect(await behaviourOf({ refuses: busyBeyond(4, "No.") })).toEqual({ kind: "busy", limit: 4, error: "No." });
    const quota = (_, __, number) => number >= 5 && "Too many requests";
    expect((await behaviourOf({ refuses: quota })).kind).toBe("flaky");
    expect((await behaviourOf({ refuses: ({ input }) => input.id > 0 && "It is locked" })).kind).toBe("flaky");
  });

  it.each([
    ["takes from 50 to 500 ms", (chance) => ({ work: (_, number) => 50 + 450 * chance(number) }), ["serial"]],
    ["fails 30% of calls", (chance) => ({ refuses: (_, __, number) => chance(number) < 0.3 && "Oops" }), ["busy"]],
    [
      "is locked, and varies",
      (chance) => ({ limit: 1, work: (_, number) => 50 + 450 * chance(number) }),
      ["free", "limited"],
    ],
  ])("is misjudged in under 1 of 100 checks if it %s", async (_, settingsFor, wrong) => {
    let misjudged = 0;
    for (let seed = 0; seed < 1000; seed++) {
      const { kind } = await behaviourOf(settingsFor((number) => draw(`${seed} ${number}`)[0]));
      if (wrong.includes(kind)) misjudged++;
    }
    expect(misjudged).toBeLessThan(10);
  });
});

describe("different tools", () => {
  const work = ({ tool }) => ({ a: 200, b: 300, slow: 5000 })[tool];
  const chosen = async () =>
    chooseMixed(await Promise.all(["slow", "a", "b"].map((tool) => examine(server({ work }), { tool }))));

  it.each([
    [{}, { kind: "overlapped", togetherMs: 300 }],
    [{ limit: 1 }, { kind: "serial", togetherMs: 500 }],
    [{ refuses: busyBeyond(1, "Busy") }, { kind: "busy", error: "Busy" }],
    [{ refuses: busyBeyond(1, "Rate limit exceeded") }, { kind: "unclear" }],
    [{ late: (number) => (number ? 0 : 900) }, { kind: "overlapped", togetherMs: 300 }],
    [{ limit: 1, work: () => 1 }, { kind: "unclear" }],
  ])("are compared with the sum of their times alone: %#", async (settings, expected) => {
    const mixed = await timeMixed(server({ work, ...settings }), await chosen());
    expect(mixed).toMatchObject({ tools: ["a", "b"], aloneMs: 500, ...expected });
  });
});

describe("made-up inputs", () => {
  const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

  it("differ in their text, and keep what sets the work", () => {
    const schema = object({ url: { type: "string", format: "uri" }, seconds: { type: "number" } });
    const inputs = madeUpInputs(schema);
    expect(new Set(inputs.map(({ url }) => url)).size).toBeGreaterThan(30);
    expect(new Set(inputs.map(({ seconds }) => seconds)).size).toBe(1);
    expect(inputs.filter((input) => schemaProblem(input, schema))).toEqual([]);
  });

  it("are as many as the schema allows", () => {
    expect(madeUpInputs(object({}))).toEqual([{}]);
    const inputs = madeUpInputs(object({ id: { type: "integer", minimum: 1, maximum: 3 } }));
    expect(inputs.map(({ id }) => id).sort()).toEqual([1, 2, 3]);
  });
});

it("splits a quoted command line back into its words, and leaves the rest to a shell", () => {
  const property = fc.property(fc.array(fc.stringMatching(/^[ -&(-~]*$/)), (words) => {
    expect(shellWords(words.map((word) => `'${word}'`).join(" "))).toEqual(words);
  });
  fc.assert(property, { seed: 1 });
  for (const line of ["a | b", "a $HOME", 'a "$HOME"', "a 'b", "cd x && y", "a ~/b"])
    expect(shellWords(line)).toBeNull();
});

it("redacts one cookie, a token without its scheme, and a key in a URL's path", () => {
  const headers = { Cookie: "sid=cookie-value; theme=dark", Authorization: "Token token-value" };
  const target = { url: "http://localhost/s/0123456789abcdef/mcp", headers };
  expect(secretsOf(target, possibleSecretsOf(target)).redact("cookie-value token-value /s/0123456789abcdef/mcp")).toBe(
    "[redacted] [redacted] /s/[redacted]/mcp",
  );
});

it("varies an optional search text if nothing else can vary, but not a cursor", () => {
  const count = (name) => madeUpInputs({ type: "object", properties: { [name]: { type: "string" } } }).length;
  expect([count("query") > 8, count("cursor")]).toEqual([true, 1]);
});

it("moves a URL's login to a header, even if it has a bare percent sign", () => {
  const { url, headers } = requestFor({ url: "http://ada:5%off%21@localhost/mcp", headers: {} });
  expect([url.href, headers.get("authorization")]).toEqual(["http://localhost/mcp", `Basic ${btoa("ada:5%off!")}`]);
});

it("adds at most one exit listener for any number of servers, and stops each once", () => {
  const [before, stopped] = [process.listenerCount("exit"), []];
  const stops = Array.from({ length: 20 }, (_, number) => atExitOrSooner(() => stopped.push(number)));
  expect(process.listenerCount("exit")).toBeLessThanOrEqual(before + 1);
  for (const stop of [...stops, ...stops]) stop();
  expect([stopped.length, process.listenerCount("exit")]).toEqual([20, before]);
});
