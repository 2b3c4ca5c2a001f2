import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { gate, run } from "../../src/index.js";
import { abreast, kindsOf, scratch } from "../support/cli.js";
import { bundled, lookups, uniforms } from "../support/scenarios.js";
import { simulateGates } from "../support/simulated-gate.js";
import { apiError, live, meridianModel, stub } from "../support/stub.js";

const conversations = ({ requests }) => requests.filter(({ body }) => body.messages.length === 1).length;
const verdicts = (summary) => Object.fromEntries(summary.gate[0].checks.map(({ rule, verdict }) => [rule, verdict]));

describe("a live gate", () => {
  it("passes a model that always batches in 7 conversations", async () => {
    const server = await stub();
    const { code, json } = await live(server, "gate", "meridian", "--json");
    expect([code, json.verdict, conversations(server)]).toEqual([0, "passed", 7]);
    expect(json.results.map((row) => row.strategy)).toEqual(["parallel"]);
  });

  it("fails one that never does in 3, and explains itself", async () => {
    const server = await stub((body) => meridianModel(body, false));
    const { code, stdout, file } = await live(server, "gate", "meridian");
    expect([code, conversations(server)]).toEqual([1, 3]);
    for (const part of ["✗ pass_rate: 0 of 3 trials good", "95% interval", "Trial 0, a bad one", "not-batched", "Fix:"])
      expect(stdout).toContain(part);
    expect(await abreast("report", file, "--json")).toMatchObject({ code: 1, json: { verdict: "regressed" } });
  });

  it.each([
    ["a wrong key", () => apiError(401, "No"), []],
    ["a server that is down", () => apiError(500, "No", { "retry-after": "0" }), []],
    ["a budget that runs out", (body) => meridianModel(body), ["--max-cost", 0.02]],
    ["too few trials", (body) => meridianModel(body), ["--max-trials", 6]],
  ])("is inconclusive on %s", async (_, reply, flags) => {
    const { code, json } = await live(await stub(reply), "gate", "meridian", "--json", ...flags);
    expect([code, json.verdict]).toEqual([3, "inconclusive"]);
  });

  it("does not pass a cost rule on a model with no price", async () => {
    const file = scratch().write("s.json", {
      ...bundled("meridian"),
      model: "claude-unheard-of",
      gate: { cost: "<= $1" },
    });
    const server = await stub();
    const { code, json } = await live(server, "gate", file, "--json");
    expect([code, verdicts(json), conversations(server)]).toEqual([
      3,
      { pass_rate: "passed", cost: "inconclusive" },
      7,
    ]);
  });

  it("needs a source, a scenario, and a baseline of its own kind", async () => {
    expect(await abreast("gate", "meridian")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--live, --replay RUN, --agent COMMAND or --mock"),
    });
    expect((await abreast("gate", "--mock")).code).toBe(2);
    const baseline = scratch().path("mock.jsonl");
    await run({ out: [baseline] });
    const server = await stub();
    expect(await live(server, "gate", "meridian", "--baseline", baseline)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is a mock run"),
    });
    expect(await abreast("gate", "order", "--mock", "--baseline", baseline)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no completed trial of order"),
    });
    expect(server.requests).toEqual([]);
  });

  it("can be replayed, and is inconclusive when the recording is too short", async () => {
    const replay = async (trials) =>
      (await abreast("gate", "--replay", (await live(await stub(), "run", "--trials", trials)).file)).code;
    expect([await replay(7), await replay(4)]).toEqual([0, 3]);
  });
});

describe("rules", () => {
  // In parallel: 5,300 ms, against 9,300 ms in serial.
  it.each([
    [{ tools_per_response: ">= 3", rounds: "<= 1" }, "passed"],
    [{ tools_per_response: "> 3" }, "regressed"],
    [{ rounds: "< 1" }, "regressed"],
    [{ wall: "<= 5.3s" }, "passed"],
    [{ wall: "≤ 5299" }, "regressed"],
    [{ speedup: ">= 1.75x" }, "passed"],
    [{ speedup: ">= 1.76" }, "regressed"],
    [{ overlap: ">= 100%" }, "passed"],
    [{ tokens: "<= 100" }, "regressed"],
    [{ cost: "<= $0.05" }, "passed"],
  ])("%j: %s", async (rules, verdict) => {
    const summary = await gate({ scenarios: [lookups({ gate: rules })], mock: true });
    expect(summary.verdict).toBe(verdict);
    expect(summary.results.map((row) => row.strategy)).toEqual(rules.speedup ? ["serial", "parallel"] : ["parallel"]);
  });

  it("do not count the retries of failed tools as rounds lost", async () => {
    const scenario = bundled("long-loop");
    scenario.tools[0].fails = "once";
    expect((await gate({ scenarios: [scenario, "meridian-outage"], mock: true })).verdict).toBe("passed");
  });

  it("take a trial that runs out of requests for a bad one", async () => {
    expect((await gate({ scenarios: [lookups({ mock: { batch: 0 }, max_requests: 3 })], mock: true })).verdict).toBe(
      "regressed",
    );
  });

  it("are refused when the default number of trials could never pass them", async () => {
    // ln(0.05 / 0.99) / ln(0.95 / 0.99) is 72.4.
    await expect(
      gate({ scenarios: [lookups()], mock: true, rules: { pass_rate: "99%", drop_to: "95%" } }),
    ).rejects.toThrow("need 73 good trials");
  });

  it("fail the whole gate for one bad scenario, and take flags over the file", async () => {
    const file = scratch().write("s.json", lookups({ mock: { batch: 0 }, gate: { pass_rate: "50%" } }));
    const { code, json } = await abreast("gate", "order", file, "--mock", "--pass-rate", "100%", "--json");
    expect([code, json.gate.map((arm) => arm.verdict), json.results[1].trials]).toEqual([
      1,
      ["passed", "regressed"],
      1,
    ]);
    expect(kindsOf(json.results[1])).toEqual(["not-batched"]);
  });
});

describe("a baseline", () => {
  const noisy = (factor = 1) =>
    lookups().tools.map(({ name }) => ({ name, latency: { median: 1000 * factor, p95: 3000 * factor } }));
  const against = async (before, after, trials = 5, rules = {}) => {
    const { path } = scratch();
    await run({ scenarios: [before], trials, seed: 9, out: [path("base.jsonl")] });
    return gate({ scenarios: [after], mock: true, baseline: path("base.jsonl"), rules });
  };

  it.each([
    ["fixed latencies, from one trial", lookups(), 1],
    ["noisy latencies", lookups({ tools: noisy() }), 5],
    ["a model that never batched", lookups({ mock: { batch: 0 } }), 5],
    ["nothing to overlap", bundled("chain"), 5],
  ])("passes an equal run: %s", async (_, scenario, trials) => {
    expect(await against(scenario, scenario, trials)).toMatchObject({ verdict: "passed", gate: [{ changes: [] }] });
  });

  it("fails tools that are 60% slower, lists the change, and passes them under a wider tolerance", async () => {
    const pair = [lookups({ tools: noisy() }), lookups({ tools: noisy(1.6) })];
    const summary = await against(...pair);
    expect(verdicts(summary)).toMatchObject({
      pass_rate: "passed",
      "baseline toolMs": "regressed",
      "baseline rounds": "passed",
    });
    expect(summary.gate[0].checks.find(({ rule }) => rule === "baseline toolMs").estimate.value).toBeCloseTo(1.6, 4);
    expect(summary.gate[0].changes).toContain("tools.get_stock.latency.median: 1000 → 1600");
    expect((await against(...pair, 5, { tolerance: "70%" })).verdict).toBe("passed");
  });

  it("fails lost batching and more tokens, but only shows slower model requests", async () => {
    expect((await against(lookups(), lookups({ mock: { batch: 0 } }))).verdict).toBe("regressed");
    expect(verdicts(await against(lookups(), lookups({ system: "Words. ".repeat(500) })))["baseline tokens"]).toBe(
      "regressed",
    );
    const slower = await against(
      lookups(),
      lookups({ mock: { first_token: "1500ms", per_call: "300ms", answer: "3s" } }),
    );
    expect(slower.verdict).toBe("passed");
    expect(slower.gate[0].checks.at(-1)).toMatchObject({
      rule: "baseline modelMs",
      verdict: "shown",
      estimate: { value: expect.closeTo(3, 6) },
    });
  });
});

describe("simulated gates", () => {
  const GATES = 400;
  it("rarely fail an unchanged model, and take few conversations", async () => {
    const rates = await simulateGates(uniforms(1), GATES, { rate: 0.95 });
    expect(rates.regressed).toBeLessThanOrEqual(0.01);
    expect(rates.conversations).toBeLessThanOrEqual(11);
  });

  it("catch a drop to 60%", async () => {
    expect((await simulateGates(uniforms(2), GATES, { rate: 0.6 })).regressed).toBeGreaterThanOrEqual(0.94);
  });

  it("rarely fail identical arms against a noisy baseline, or with many arms", async () => {
    expect(
      (await simulateGates(uniforms(3), GATES, { rate: 0.95 }, { baseline: { rate: 0.95 } })).regressed,
    ).toBeLessThanOrEqual(0.01);
    expect((await simulateGates(uniforms(4), GATES, { rate: 0.95 }, { arms: 6 })).regressed).toBeLessThanOrEqual(0.01);
  });
});

it("writes JUnit and Markdown that carry the verdict", async () => {
  const { path, write } = scratch();
  await abreast(
    "gate",
    write("s.json", lookups({ mock: { batch: 0 } })),
    "--mock",
    "--out",
    path("a.xml"),
    "--out",
    path("a.md"),
  );
  expect(readFileSync(path("a.xml"), "utf8")).toMatch(/tests="1" failures="1".*not-batched/s);
  expect(readFileSync(path("a.md"), "utf8")).toMatch(/^## abreast\s+\*\*The gate failed/);
});

it("gives the whole reason for a bad trial, although a call's input holds a full stop", async () => {
  const tools = [{ name: "ask", effect: "read", latency: 1 }];
  const scenario = { name: "s", prompt: "Ask.", tools, calls: [{ tool: "ask", input: { who: "Dr. Who" } }] };
  const { path, write } = scratch();
  await gate({ scenarios: [scenario], mock: true, out: [path("good.jsonl")] });
  const missed = readFileSync(path("good.jsonl"), "utf8").replaceAll('Who"},"expected":"ask"', 'No"},"expected":null');
  const { json } = await abreast("report", write("bad.jsonl", missed), "--json");
  expect(json.gate[0].checks[0].problem).toMatch(
    /called ask\(who: "Dr. No"\), where ask\(who: "Dr. Who"\) was expected$/,
  );
});
