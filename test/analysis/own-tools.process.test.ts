import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { Arm } from "../../src/analysis/arm.js";
import { SerialRuns } from "../../src/analysis/own-tools/serial-runs.js";
import { rowOf } from "../../src/analysis/row.js";
import { analyseTrial } from "../../src/analysis/trial/index.js";
import { Unchecked } from "../../src/analysis/unchecked.js";
import { gate } from "../../src/index.js";
import { agentCommand } from "../support/agent-cases.js";
import { abreast, scratch } from "../support/cli.js";
import { quickOrder, uniforms } from "../support/scenarios.js";
import { atOnce, inTurn, ordered, simulatedApp } from "../support/simulated-app.js";

/** Gates a simulated app, and returns what was found, what was not checked and how many further runs that took. */
async function judge(app, trials = 1) {
  const { scenario, run } = simulatedApp(app);
  const [serialRuns, unchecked] = [new SerialRuns(scenario), new Unchecked()];
  const result = { kinds: [], runs: 0 };
  const runAgain = async (kind) => {
    result.runs++;
    return run(kind === "alone");
  };
  for (let trial = 0; trial < trials; trial++) {
    const { agent } = await serialRuns.complete(run(), runAgain, { needsRow: Boolean(app.maxSteps), canTime: true });
    // The verdict must follow from what a run file holds.
    const { findings, trace } = analyseTrial(JSON.parse(JSON.stringify(agent)), "agent", scenario);
    result.kinds = [...new Set([...result.kinds, ...findings.map(({ kind }) => kind)])];
    unchecked.add(0, trace, scenario);
    // A gate ends at a fault.
    if (findings.length) break;
  }
  return {
    ...result,
    unchecked: unchecked.list(true),
    leftOut: [...unchecked.leftOut],
  };
}

const reads = (...times) => times.map((ms) => ({ effect: "read", ms }));
const writes = (...times) => times.map((ms) => ({ effect: "write", ms }));
const SUPPORT = [reads(700, 500, 600), writes(600, 300)];
const doubt = (pattern) => [expect.stringMatching(pattern)];

describe("own tools that no preload saw", () => {
  const onFiles = (...files) => files.map((file) => ({ effect: "write", ms: 400, file }));
  it.each([
    ["pass with one serial run when all is clear", { rounds: SUPPORT, loop: ordered }, [], [], 1],
    ["need no serial run when no batch ran", { rounds: [reads(500), writes(500)], loop: ordered }, [], [], 0],
    ["race", { rounds: SUPPORT, loop: atOnce }, ["write-race"], [], 3],
    [
      "take turns, and some are too quick to tell",
      { rounds: [reads(700, 500), reads(30, 20)], loop: inTurn },
      ["ran-serially"],
      doubt(/t1_0 and t1_1 overlap in the batches that gave no finding, because/),
      3,
    ],
    ["take turns", { rounds: SUPPORT, loop: inTurn }, ["ran-serially"], [], 3],
    ["have a small pool", { rounds: [reads(500, 500, 500, 500)], loop: () => 1000 }, ["partly-serial"], [], 3],
    ["have a pool of 8", { rounds: [reads(...Array(16).fill(500))], loop: () => 1000 }, [], [], 1],
    ["break the limit", { rounds: [reads(400, 400, 400)], loop: atOnce, limit: 2 }, ["over-limit"], [], 3],
    [
      "keep the limit in another order",
      { rounds: [reads(300, 300, 600)], loop: () => 600, limit: 2 },
      [],
      doubt(/max_conc/),
      1,
    ],
    ["write different files at once", { rounds: [onFiles("a", "b")], loop: atOnce }, [], [], 1],
    ["write different files in turn", { rounds: [onFiles("a", "b")], loop: inTurn }, [], [], 1],
    ["write one file at once", { rounds: [onFiles("a", "b", "a")], loop: atOnce }, ["write-race"], [], 3],
    ["are too quick", { rounds: [reads(30, 20, 10)], loop: inTurn }, [], doubt(/overlap, because .* too little/), 1],
    [
      "write in turn, in a slow loop",
      { rounds: [writes(600, 300)], loop: ordered, stepMs: 300 },
      [],
      doubt(/writes keep/),
      1,
    ],
    [
      "write in turn after a quick read, in a slow loop",
      { rounds: [reads(0), writes(600, 300)], loop: ordered, stepMs: 300 },
      [],
      [],
      1,
    ],
    ["race, in a slow loop", { rounds: [writes(600, 300)], loop: atOnce, stepMs: 300 }, ["write-race"], [], 3],
    [
      "start in turn while the response streams",
      { rounds: [writes(600, 300)], loop: () => 700, leadMs: 200 },
      [],
      [],
      1,
    ],
    [
      "race while the response streams",
      { rounds: [writes(600, 300)], loop: () => 400, leadMs: 200 },
      ["write-race"],
      [],
      3,
    ],
    ["could have done either", { rounds: [writes(600, 300)], loop: () => 600, leadMs: 300 }, [], doubt(/streams/), 1],
  ])("%s", async (_, app, kinds, unchecked, runs) => {
    expect(await judge(app, 7)).toMatchObject({ kinds, unchecked, runs });
  });

  it.each([
    ["write", atOnce],
    ["read", inTurn],
  ])("get no finding from a guess that they %s", async (effect, loop) => {
    const rounds = [[600, 300].map((ms) => ({ effect, ms, unsure: true }))];
    expect(await judge({ rounds, loop })).toMatchObject({
      kinds: [],
      unchecked: doubt(/t0_0 and t0_1 .*remove "unsure"/),
    });
  });

  it.each([
    [atOnce, ["write-race"]],
    [inTurn, []],
  ])("race if a write overlaps a call that could be a read or a write", async (loop, kinds) => {
    const rounds = [[...writes(600), { effect: "write", ms: 400, unsure: true }]];
    expect((await judge({ rounds, loop })).kinds).toEqual(kinds);
  });

  it("get no praise for the time that a race saved", async () => {
    const { scenario, run } = simulatedApp({ rounds: [writes(600, 300)], loop: atOnce });
    const options = { needsRow: false, canTime: true };
    const { agent } = await new SerialRuns(scenario).complete(run(), async (kind) => run(kind === "alone"), options);
    const arm = new Arm({ scenario: "app", model: "m", variant: "default", strategy: "agent" }, scenario);
    arm.add(0, agent);
    expect(rowOf(arm).idealMessage).toMatch(/^The agent took 2.60 s, but it ran calls together that had to wait/);
  });

  it.each([
    ["next turn", "cut short"],
    ["exit", "failed"],
  ])("are named if a step limit keeps them from being timed: %s", async (atLimit, why) => {
    const result = await judge({ rounds: SUPPORT, loop: atOnce, maxSteps: 4, atLimit });
    expect(result).toMatchObject({ kinds: [], unchecked: doubt(/own t1_0.*no serial run timed/), leftOut: [why] });
  });

  describe("with a sub-agent", () => {
    // Alone in a serial run it takes 1,700 ms, and in an ordinary run 900 ms.
    const sub = { effect: "read", ms: 900, serialMs: 1700, isLinked: true };
    const besideLock = (calls) => Math.max(inTurn(calls.slice(0, 3)), calls[3]?.ms ?? 0);
    it.each([
      ["overlap", [...reads(700, 500, 600), sub], ordered, []],
      ["take turns beside it", [...reads(700, 500, 600), sub], besideLock, ["ran-serially"]],
      ["write after it", [sub, ...writes(300)], ordered, []],
      ["write during it", [sub, ...writes(300)], atOnce, ["write-race"]],
    ])("%s", async (_, calls, loop, kinds) => {
      expect(await judge({ rounds: [calls], loop })).toMatchObject({ kinds, unchecked: [] });
    });

    it("are not judged if it is unknown which call started it", async () => {
      const rounds = [[{ ...sub, isLinked: false }, ...writes(300)]];
      expect(await judge({ rounds, loop: ordered })).toMatchObject({ kinds: [], unchecked: doubt(/own t0_0/) });
    });
  });

  const noisy = (seed, sigma) => {
    const random = uniforms(seed);
    return (ms) => ms * Math.exp(sigma * random.normal());
  };
  const shareOfGates = async (count, app, test) => {
    let found = 0;
    for (let index = 0; index < count; index++) if (test((await judge(app, 3)).kinds)) found++;
    return found / count;
  };

  it.each([0.1, 0.25, 0.56])(
    "get a false finding in under 1 gate of 100 if their logarithms vary by %f",
    async (sigma) => {
      const app = { rounds: SUPPORT, loop: ordered, vary: noisy(8, sigma) };
      expect(await shareOfGates(400, app, (kinds) => kinds.length)).toBeLessThan(0.01);
    },
  );

  it("get a false finding in under 1 gate of 100 if only one write varies", async () => {
    const vary = noisy(9, 0.4);
    const app = { rounds: [writes(900, 200)], loop: ordered, vary: (ms) => (ms === 900 ? vary(ms) : ms) };
    expect(await shareOfGates(1500, app, (kinds) => kinds.length)).toBeLessThan(0.01);
  });

  it.each([
    [atOnce, "write-race"],
    [inTurn, "ran-serially"],
  ])("are still caught in most gates if they vary by 4 in 100 (%#)", async (loop, kind) => {
    const app = { rounds: SUPPORT, loop, vary: noisy(10, 0.04) };
    expect(await shareOfGates(100, app, (kinds) => kinds.includes(kind))).toBeGreaterThan(0.7);
  });
});

describe("a verdict", () => {
  const flags = ["--agent", agentCommand("anthropic"), "--pass-rate", "100%", "--drop-to", "0%"];

  it("names what it could not check in every output, and so does its saved run", async () => {
    const { path, write } = scratch();
    const file = write("s.json", quickOrder({ tools: { send_email: { unsure: true } } }));
    const { code, stdout } = await abreast("gate", file, ...flags, "--out", path("run.jsonl"));
    expect([code, stdout]).toEqual([
      3,
      expect.stringMatching(/could not check: whether send_email.*because it could not check 1 thing/s),
    ]);
    expect((await abreast("report", path("run.jsonl"), "--json")).json.gate[0].unchecked).toEqual(
      doubt(/^whether send_email/),
    );
    for (const name of ["a.md", "a.xml", "a.csv", "a.html"]) {
      await abreast("report", path("run.jsonl"), "--out", path(name));
      expect(readFileSync(path(name), "utf8"), name).toContain("whether send_email");
    }
  });

  it("has no serial row, and three trials with no interval, unless a rule asks for more", async () => {
    const gated = (rules) =>
      gate({ scenarios: [quickOrder({ gate: rules })], agent: agentCommand("anthropic", "own=0"), allowWrites: true });
    const [usual, strict] = await Promise.all([gated({}), gated({ pass_rate: "95%" })]);
    expect(usual.results.map(({ strategy, trials }) => [strategy, trials])).toEqual([["agent", 3]]);
    expect(usual.gate[0].checks[0].message).toBe("3 of 3 trials good: 100%.");
    expect(strict.results[0].trials).toBe(7);
  });
});

it("seldom passes a race that a noisy machine keeps it from proving", async () => {
  const random = uniforms(21);
  const vary = (ms) => ms + (random() < 0.15 ? 500 * random() : 10 * random());
  let passed = 0;
  for (let gate = 0; gate < 100; gate++) {
    const { kinds, unchecked } = await judge({ rounds: SUPPORT, loop: atOnce, vary }, 3);
    if (!kinds.length && !unchecked.length) passed++;
  }
  expect(passed).toBeLessThan(3);
});
