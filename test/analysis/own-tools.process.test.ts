import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { Arm } from "../../src/analysis/arm.js";
import { SerialRuns, SoloTimes } from "../../src/analysis/own-tools/serial-runs.js";
import { rowOf } from "../../src/analysis/row.js";
import { analyseTrial } from "../../src/analysis/trial/index.js";
import { Unchecked } from "../../src/analysis/unchecked.js";
import { gate } from "../../src/index.js";
import { renderTerminal } from "../../src/report/formats/terminal.js";
import { agentCommand } from "../support/agent-cases.js";
import { abreast, scratch } from "../support/cli.js";
import { reportOfArm } from "../support/outputs.js";
import { quickOrder, uniforms } from "../support/scenarios.js";
import { atOnce, inTurn, ordered, simulatedApp } from "../support/simulated-app.js";

/** Gates a simulated app, and returns what was found, what was not checked and how many serial runs that took. */
async function judge(app, trials = 1) {
  const { scenario, run } = simulatedApp(app);
  const [serialRuns, unchecked] = [new SerialRuns(scenario), new Unchecked()];
  const result = { kinds: [], runs: 0, rows: 0 };
  const runPaced = async (pacing) => {
    result.runs++;
    return run(pacing);
  };
  for (let trial = 0; trial < trials; trial++) {
    const { agent, serial } = await serialRuns.complete(run(), runPaced, { needsWholeRun: false, canTime: true });
    // The verdict must follow from what a run file holds.
    const { findings, trace } = analyseTrial(JSON.parse(JSON.stringify(agent)), "agent", scenario);
    result.kinds = [...new Set([...result.kinds, ...findings.map(({ kind }) => kind)])];
    result.rows += serial ? 1 : 0;
    unchecked.add(0, trace, scenario);
  }
  return {
    ...result,
    unchecked: unchecked.list(true),
    leftOut: [...unchecked.leftOut],
    suspect: unchecked.suspectTrials,
  };
}

const reads = (...times) => times.map((ms) => ({ effect: "read", ms }));
const writes = (...times) => times.map((ms) => ({ effect: "write", ms }));
const SUPPORT = [reads(700, 500, 600), writes(600, 300)];
const doubt = (pattern) => [expect.stringMatching(pattern)];

describe("an agent's own tools", () => {
  const onFiles = (...files) => files.map((file) => ({ effect: "write", ms: 400, file }));
  it.each([
    ["pass with one serial run when all is clear", { rounds: SUPPORT, loop: ordered }, [], [], 1],
    ["need no serial run when no batch ran", { rounds: [reads(500), writes(500)], loop: ordered }, [], [], 0],
    ["race", { rounds: SUPPORT, loop: atOnce }, ["write-race"], [], 2],
    [
      "take turns, and some are too quick to tell",
      { rounds: [reads(700, 500), reads(30, 20)], loop: inTurn },
      ["ran-serially"],
      doubt(/t1_0 and t1_1 overlap in the batches that gave no finding, because/),
      2,
    ],
    ["take turns", { rounds: SUPPORT, loop: inTurn }, ["ran-serially"], [], 2],
    ["have a small pool", { rounds: [reads(500, 500, 500, 500)], loop: () => 1000 }, ["partly-serial"], [], 2],
    ["have a pool of 8", { rounds: [reads(...Array(16).fill(500))], loop: () => 1000 }, [], [], 1],
    ["break the limit", { rounds: [reads(400, 400, 400)], loop: atOnce, limit: 2 }, ["over-limit"], [], 2],
    [
      "keep the limit in another order",
      { rounds: [reads(300, 300, 600)], loop: () => 600, limit: 2 },
      [],
      doubt(/max_conc/),
      1,
    ],
    ["write different files at once", { rounds: [onFiles("a", "b")], loop: atOnce }, [], [], 1],
    ["write different files in turn", { rounds: [onFiles("a", "b")], loop: inTurn }, [], [], 1],
    ["write one file at once", { rounds: [onFiles("a", "b", "a")], loop: atOnce }, ["write-race"], [], 2],
    ["are too quick", { rounds: [reads(30, 20, 10)], loop: inTurn }, [], doubt(/overlap, because .* too little/), 1],
    [
      "have an instant write, in a slow loop",
      { rounds: [writes(600, 0)], loop: ordered, stepMs: 300 },
      [],
      doubt(/writes keep/),
      4,
    ],
    ["write in turn, in a slow loop", { rounds: [writes(600, 300)], loop: ordered, stepMs: 300 }, [], [], 2],
    ["race, in a slow loop", { rounds: [writes(600, 300)], loop: atOnce, stepMs: 300 }, ["write-race"], [], 2],
    [
      "race, in a loop that the probe crashes",
      { rounds: SUPPORT, loop: atOnce, isFragile: true },
      ["write-race"],
      [],
      3,
    ],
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
      2,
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

  it("are drawn in the terminal, and get no praise for the time that a race saved", async () => {
    const { scenario, run } = simulatedApp({ rounds: [writes(600, 300)], loop: atOnce });
    const options = { needsWholeRun: false, canTime: true };
    const { agent } = await new SerialRuns(scenario).complete(run(), async (pacing) => run(pacing), options);
    const arm = new Arm({ scenario: "app", model: "m", variant: "default", strategy: "agent" }, scenario);
    arm.add(0, agent);
    expect(rowOf(arm).idealMessage).toMatch(/^The agent took 2.60 s, but it ran calls together that had to wait/);
    const starts = renderTerminal(reportOfArm(arm))
      .split("\n")
      .filter((line) => line.startsWith("  t0_") && line.includes("├"))
      .map((line) => line.indexOf("├╌"));
    expect(starts[0]).toBeGreaterThan(0);
    expect(starts).toEqual([starts[0], starts[0]]);
  });

  it.each([
    [atOnce, "next turn", ["write-race"], "cut short"],
    [ordered, "next turn", [], "cut short"],
    [atOnce, "exit", ["write-race"], "failed"],
    [ordered, "exit", [], "failed"],
  ])("are all timed under a step limit (%#)", async (loop, atLimit, kinds, why) => {
    const result = await judge({ rounds: SUPPORT, loop, maxSteps: 4, atLimit }, 3);
    expect(result).toMatchObject({ kinds, unchecked: [], rows: 0, leftOut: [why] });
  });

  it("are named if no run can time them, and are not tried in every trial", async () => {
    const result = await judge({ rounds: [reads(400, 400, 400)], loop: inTurn, maxSteps: 2, atLimit: "exit" }, 7);
    expect(result).toMatchObject({ kinds: [], unchecked: doubt(/own t0_1 and t0_2 .*no serial run timed/), runs: 2 });
  });

  describe.each([true, false])("with a sub-agent (linked: %s)", (isLinked) => {
    // Alone in a serial run it takes 1,700 ms, and in an ordinary run 900 ms.
    const sub = { effect: "read", ms: 900, serialMs: 1700, isLinked };
    const besideLock = (calls) => Math.max(inTurn(calls.slice(0, 3)), calls[3]?.ms ?? 0);
    it.each([
      ["overlap", [...reads(700, 500, 600), sub], ordered, []],
      ["take turns beside it", [...reads(700, 500, 600), sub], besideLock, ["ran-serially"]],
      ["write after it", [sub, ...writes(300)], ordered, []],
      ["write during it", [sub, ...writes(300)], atOnce, ["write-race"]],
    ])("%s", async (_, calls, loop, kinds) => {
      expect(await judge({ rounds: [calls], loop })).toMatchObject({ kinds, unchecked: [] });
    });
  });

  const noisy = (seed, sigma) => {
    const random = uniforms(seed);
    return (ms) => ms * Math.exp(sigma * random.normal());
  };
  const shareOfGates = async (count, app, test) => {
    let found = 0;
    for (let index = 0; index < count; index++) if (test((await judge(app, 7)).kinds)) found++;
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
  ])("are still caught if they vary by 4 in 100 (%#)", async (loop, kind) => {
    const app = { rounds: SUPPORT, loop, vary: noisy(10, 0.04) };
    expect(await shareOfGates(100, app, (kinds) => kinds.includes(kind))).toBeGreaterThan(0.95);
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

  it("has a serial run for each trial only if a rule needs it", async () => {
    const serialTrials = async (rules) => {
      const scenarios = [quickOrder({ gate: { ...rules, max_trials: 2 } })];
      return (await gate({ scenarios, agent: agentCommand("anthropic", "own=0"), allowWrites: true })).results[0]
        .trials;
    };
    expect(await Promise.all([serialTrials({}), serialTrials({ overlap: ">= 50%" })])).toEqual([1, 2]);
  });
});

describe("a slow loop that crashes on the probe", () => {
  it.each([
    [inTurn, [600, 300], 150, []],
    [inTurn, [600, 60], 250, []],
    [atOnce, [600, 300], 150, ["write-race"]],
  ])("%o with writes of %j ms and %i ms a step gets %j", async (loop, times, stepMs, kinds) => {
    expect((await judge({ rounds: [writes(...times)], loop, stepMs, isFragile: true }, 3)).kinds).toEqual(kinds);
  });
});

describe("a gate on a noisy machine", () => {
  /** How many of 100 gates find a fault, and how many more are kept from passing. */
  async function outcomes(loop, vary) {
    const counts = { found: 0, suspect: 0 };
    for (let gate = 0; gate < 100; gate++) {
      const { kinds, suspect } = await judge({ rounds: SUPPORT, loop, vary }, 7);
      if (kinds.length) counts.found++;
      else if (suspect >= 5) counts.suspect++;
    }
    return counts;
  }
  const random = uniforms(21);
  const stalls = (ms) => ms + (random() < 0.15 ? 500 * random() : 10 * random());

  it("seldom passes a race that it cannot prove", async () => {
    const { found, suspect } = await outcomes(atOnce, stalls);
    expect([found + suspect > 90, suspect > 0]).toEqual([true, true]);
  });

  it.each([stalls, (ms) => ms * Math.exp(0.3 * random.normal())])("seldom holds up a sound app: %#", async (vary) => {
    const { found, suspect } = await outcomes(ordered, vary);
    expect(found + suspect).toBeLessThan(3);
  });
});

it("times the calls of a sub-agent with no other sub-agent beside it", () => {
  const call = (id) => ({
    name: id,
    expected: id,
    effect: "read",
    outcome: "ok",
    sentBack: "result",
    startMs: null,
    endMs: null,
  });
  const request = (conversation, parent, startMs, ...ids) => ({
    conversation,
    parent,
    startMs,
    endMs: startMs + 1,
    calls: ids.map(call),
  });
  const trace = {
    requests: [request(0, null, 0, "ask"), request(1, null, 10, "a", "b"), request(1, 1, 500), request(0, 0, 600)],
    conversations: [
      { role: "main", name: "top" },
      { role: "main", name: "sub", startedBy: { request: 0, call: 0 } },
    ],
  };
  const { isAlone } = new SoloTimes(null).plan(trace, 0);
  expect([isAlone("sub", "a"), isAlone("top", "ask"), isAlone("top", "a")]).toEqual([true, true, false]);
});
