import { existsSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { gate, run } from "../../src/index.js";
import { agentCommand } from "../support/agent-cases.js";
import { appCommand } from "../support/app-model.js";
import { abreast, kindsOf, scratch } from "../support/cli.js";
import { bundled, INSTANT, lookups, quickOrder, readLines } from "../support/scenarios.js";
import { apiError, live, MERIDIAN_CALLS, meridianModel, resultsIn, stub } from "../support/stub.js";

const IN_TURN = ["--concurrency", 1, "--json"];
const flat = (text) => text.replace(/\s+/g, " ");

/** A model that does `odd` in the given conversations, which must run one at a time. */
function oddIn(numbers, odd) {
  let [conversation, isRetry] = [-1, false];
  return stub((body) => {
    if (body.messages.length === 1 && !isRetry) conversation++;
    const reply = numbers.includes(conversation) && odd(body);
    isRetry = reply?.isRetried?.();
    return reply || meridianModel(body);
  });
}

describe("a trial that fails", () => {
  const atEnd = (reply) => (body) => resultsIn(body).length > 0 && reply;
  it.each([
    ["is refused", () => ({ stop: "refusal" }), "refusal"],
    ["is cut at max_tokens", atEnd({ stop: "max_tokens" }), "truncated"],
    ["ends with an empty answer", atEnd({ blocks: [{ type: "text", text: " " }] }), "empty"],
    [
      "ends with nothing but thinking",
      atEnd({ blocks: [{ type: "thinking", thinking: "", signature: "c2ln" }] }),
      "empty",
    ],
    ["asks for tools and names none", atEnd({ stop: "tool_use", blocks: [{ type: "text", text: "" }] }), "empty"],
  ])("is bad if it %s", async (_, odd, kind) => {
    const { json } = await live(await oddIn([1, 4], odd), "gate", "meridian", "--max-trials", 9, ...IN_TURN);
    expect(json.verdict).toBe("inconclusive");
    expect(json.gate[0].checks[0].message).toContain("7 of 9 trials good");
    expect(json.results[0]).toMatchObject({ failed: 2, correct: expect.closeTo(7 / 9), failures: [{ kind }] });
  });

  it("is neither good nor bad, nor lowers correct, if the provider fails", async () => {
    const overloaded = apiError(429, "Slow down", { "retry-after": "3600" });
    const { json } = await live(await oddIn([1, 4], () => overloaded), "gate", "meridian", ...IN_TURN);
    expect(json).toMatchObject({ verdict: "passed", results: [{ trials: 7, failed: 2, correct: 1 }] });
    expect(json.gate[0].checks[0].message).toContain("leaves out 2 trials");
  });

  it.each([
    ["after its work", (agent) => `${agent}; exit 1`],
    ["before its first request", () => "exit 1"],
  ])("is bad if the agent crashes %s", async (_, crash) => {
    const { path } = scratch();
    const sound = agentCommand("anthropic");
    const agent = `echo >> "${path("runs")}"; case $(wc -l < "${path("runs")}") in 2|3) ${crash(sound)};; esac; ${sound}`;
    const summary = await gate({ scenarios: [quickOrder()], agent, rules: { max_trials: 4 } });
    expect(summary.gate[0].checks[0].message).toContain("2 of 4 trials good");
    expect(summary.results[0].correct).toBe(0.5);
  });

  it.each([
    [503, "unavailable", null],
    [400, "agent", 0],
  ])("is the provider's or the agent's when the agent gets a %i", async (status, kind, correct) => {
    const server = await stub(() => apiError(status, "No", { "x-should-retry": "false" }));
    const { json } = await live(server, "run", "--agent", agentCommand("anthropic"), "--trials", 1, "--json");
    expect(json.results[0]).toMatchObject({ correct, failures: [{ kind }] });
  });
});

it("does not count repeats towards tools_per_response", async () => {
  const file = scratch().write("s.json", { ...bundled("meridian"), gate: { tools_per_response: ">= 3" } });
  const server = await stub((body) => {
    const call = MERIDIAN_CALLS[resultsIn(body).length / 3];
    return { calls: call ? [call, call, call] : [] };
  });
  const { json } = await live(server, "gate", file, "--json");
  expect(json.verdict).toBe("regressed");
  expect(json.gate[0].checks[0].message).toContain("1.0 tools per response apart from repeated");
});

it("does not pass a token rule on the few trials that report usage", async () => {
  const file = scratch().write("s.json", { ...bundled("meridian"), gate: { tokens: "<= 5000" } });
  const server = await oddIn([0, 1, 2], (body) => ({ ...meridianModel(body), usage: { input_tokens: null } }));
  expect((await live(server, "gate", file, ...IN_TURN)).json.verdict).toBe("inconclusive");
});

/** Three reads, and then a chain of eight: 9 rounds at best, and 11 for a model that never batches. */
function readsThenChain(batch, readLatency = 100) {
  const reads = ["a", "b", "c"];
  const chain = Array.from({ length: 8 }, (_, index) => `step${index}`);
  return {
    name: "long",
    prompt: "Go.",
    tools: [
      ...reads.map((name) => ({ name, latency: readLatency })),
      ...chain.map((name) => ({ name, latency: "1s" })),
    ],
    calls: [
      ...reads.map((tool) => ({ tool })),
      ...chain.map((tool, index) => ({ tool, after: index ? [chain[index - 1]] : reads })),
    ],
    mock: { first_token: 900, per_call: 400, answer: 1000, batch },
  };
}

describe("a baseline", () => {
  const record = async (scenario) => {
    const file = scratch().path("base.jsonl");
    await run({ scenarios: [scenario], strategies: ["parallel"], out: [file] });
    return file;
  };

  it.each([
    [1, "regressed"],
    [0.7, "inconclusive"],
  ])("that batched in %f of its trials does not excuse a model that never does", async (batch, verdict) => {
    const baseline = await record(readsThenChain(batch));
    const verdictFor = async (scenario) =>
      (await gate({ scenarios: [scenario], mock: true, baseline, rules: { tolerance: "60%" } })).verdict;
    expect([await verdictFor(readsThenChain(0)), await verdictFor(readsThenChain(batch))]).toEqual([verdict, "passed"]);
  });

  it.each([
    ["19 of 20", lookups({ mock: { batch: 0.05 }, max_requests: 2 })],
    ["20 of 20", { ...bundled("chain"), name: "lookups", tool_choice: "none" }],
  ])("is refused if about %s trials failed or were not correct", async (_, scenario) => {
    const baseline = await record({ ...scenario, model: "claude-sonnet-5-6" });
    await expect(gate({ scenarios: [lookups()], mock: true, baseline })).rejects.toThrow(
      /(1\d|20) of 20 trials .* failed or were not correct/,
    );
  });

  it("says how many of its trials it leaves out", async () => {
    const baseline = await record(lookups({ mock: { ...lookups().mock, batch: 0.8 }, max_requests: 2 }));
    const failed = readLines(baseline).filter(({ traces }) => traces?.parallel.failure).length;
    const { notes } = await gate({ scenarios: [lookups()], mock: true, baseline });
    expect(notes.join()).toContain(`leaves out ${failed} of its 20 trials`);
  });
});

describe("the cost of not-batched", () => {
  it.each([
    // Two requests of 900 ms each are saved, and two of the three reads no longer add to the wait.
    ["parallel", 2 * 900 + 2 * 10_000],
    ["batched", 2 * 900],
    ["eager", 2 * 900 + 2 * 10_000],
  ])("is what batching saves in %s", async (strategy, savedMs) => {
    const { results } = await run({ scenarios: [readsThenChain(0, "10s")], strategies: [strategy], trials: 2 });
    expect(results[0].findings).toMatchObject([{ kind: "not-batched", costMs: savedMs }]);
  });

  it.each(["meridian", "order", "fan-out", "long-loop", "meridian-outage"])(
    "equals the difference between a mock that batches and one that does not: %s",
    async (name) => {
      const mock = { first_token: 700, per_call: 150, answer: 500 };
      const rows = async (batch) => {
        const scenario = { ...bundled(name), mock: { ...mock, batch } };
        return (await run({ scenarios: [scenario], strategies: ["batched", "parallel", "eager"], trials: 3 })).results;
      };
      const [never, always] = [await rows(0), await rows(1)];
      for (const [index, row] of never.entries()) {
        const { costMs } = row.findings.find(({ kind }) => kind === "not-batched");
        expect(costMs, row.strategy).toBeCloseTo(row.wallMs.mean - always[index].wallMs.mean, 1);
      }
    },
  );
});

describe("failures come first", () => {
  const headlineOf = (file) => /<h1>(.*?)<\/h1>/s.exec(readFileSync(file, "utf8"))[1].replace(/<.*?>/g, "");
  const saved = async (scenario, more = {}) => {
    const file = scratch().path("run.jsonl");
    await run({ scenarios: [scenario], strategies: ["parallel"], out: [file], ...more });
    return file;
  };
  const flaky = lookups({ mock: { ...lookups().mock, batch: 0.3 }, max_requests: 2 });
  const failedIn = (file) => readLines(file).filter(({ traces }) => traces?.parallel.failure).length;

  it("in a run's outputs", async () => {
    const { path } = scratch();
    const file = await saved(flaky);
    const { stdout } = await abreast("report", file, "--out", path("a.html"), "--out", path("a.md"));
    const sentence = `${failedIn(file)} of 20 trials failed.`;
    expect(stdout.startsWith(sentence)).toBe(true);
    expect(headlineOf(path("a.html"))).toBe(`${sentence} Times leave out the failed trials.`);
    expect(readFileSync(path("a.md"), "utf8").split("\n\n")[1]).toContain(sentence);
  });

  it("in a comparison", async () => {
    const { path } = scratch();
    const [before, after] = [await saved(lookups()), await saved(flaky)];
    const { json } = await abreast("compare", before, after, "--json", "--out", path("a.html"));
    expect(json.changes[0]).toMatchObject({ measure: "failed", before: 0, after: failedIn(after) / 20, isClear: true });
    expect(headlineOf(path("a.html"))).toMatch(/of 20 trials failed.* got worse .*failed trials went from 0%/);
  });

  it("and a comparison names a rise in cost", async () => {
    const { path } = scratch();
    const dearer = await saved(lookups({ system: "Words. ".repeat(2000) }));
    const { stdout } = await abreast("compare", await saved(lookups()), dearer, "--out", path("a.html"));
    for (const text of [headlineOf(path("a.html")), flat(stdout)]) expect(text).toMatch(/got worse .* cost went from/);
  });
});

it("names the model that an agent really called, and does not rank it against itself", async () => {
  const agent = `ABREAST_MODEL=claude-haiku-4-5 ${agentCommand("anthropic")}`;
  const args = ["--agent", agent, "--trials", 1];
  const variants = { opus: { model: "claude-opus-5" }, sonnet: { model: "claude-sonnet-5" } };
  const tools = bundled("meridian").tools.map((tool) => ({ ...tool, latency: 1 }));
  const file = scratch().write("s.json", { ...bundled("meridian"), tools, variants });
  const { json, file: saved } = await live(await stub(), "run", file, ...args, "--json");
  expect(json.results.map((row) => row.modelsCalled)).toEqual([["claude-haiku-4-5"], ["claude-haiku-4-5"]]);
  expect(json.rankings[0]).toMatchObject({ winner: null, places: [{ rank: null }, { rank: null }] });
  expect((await abreast("report", saved)).stdout).toContain("claude-haiku-4-5 (in place of claude-opus-5)");
});

it("finds that an agent runs its own tools serially, even if max_requests leaves no room for a serial run", async () => {
  const scenario = { ...bundled("meridian"), max_requests: 2, mock: { first_token: 0, per_call: 0, answer: 0 } };
  const { verdict, results } = await gate({
    scenarios: [scenario],
    agent: agentCommand("anthropic", "ran-serially own=300"),
    rules: { pass_rate: "100%", drop_to: "0%" },
  });
  expect([verdict, kindsOf(results.at(-1))]).toEqual(["regressed", ["ran-serially"]]);
});

it("is inconclusive, with no finding, if an agent's limit on turns leaves its own tools untimed", async () => {
  // Writes keep their order, so with one round of tools only the first can ever be sent alone.
  const tools = bundled("meridian").tools.map((tool) => ({ ...tool, effect: "write" }));
  const scenario = { ...bundled("meridian"), tools, mock: { first_token: 0, per_call: 0, answer: 0 } };
  const summary = await gate({
    scenarios: [scenario],
    agent: agentCommand("anthropic", "ran-serially own=5 two-turns"),
    allowWrites: true,
    rules: { pass_rate: "100%", drop_to: "0%" },
  });
  expect([summary.verdict, summary.results.flatMap(kindsOf)]).toEqual(["inconclusive", []]);
  expect(summary.gate[0].unchecked).toEqual([expect.stringContaining("no serial run timed them")]);
});

describe("what a gate could not check", () => {
  const once = ["--pass-rate", "100%", "--drop-to", "0%"];
  const racing = ["--agent", agentCommand("anthropic", "write-race own=0"), "--allow-writes", ...once];

  it("is no pass, in the exit code or in JUnit", async () => {
    const { path, write } = scratch();
    const { code } = await abreast("gate", write("s.json", quickOrder()), ...racing, "--out", path("a.xml"));
    expect([code, readFileSync(path("a.xml"), "utf8")]).toEqual([3, expect.stringMatching(/errors="1".*<error/s)]);
  });

  it.each([
    ["the flag", {}, ["--allow-unchecked"]],
    ["the scenario", { gate: { allow_unchecked: true } }, []],
  ])("is accepted by %s, also in the saved run, and is a skip in JUnit", async (_, more, flags) => {
    const { path, write } = scratch();
    const file = write("s.json", quickOrder(more));
    const { code } = await abreast("gate", file, ...racing, ...flags, "--out", path("run.jsonl"));
    const saved = await abreast("report", path("run.jsonl"), "--out", path("a.xml"));
    expect([code, saved.code]).toEqual([0, 0]);
    expect(readFileSync(path("a.xml"), "utf8")).toMatch(/name="could not check".*\s*<skipped/);
  });

  it("includes a recorded app that is never sent a batch", async () => {
    const calls = ["get_stock", "get_quote"].map((tool, index) => ({ tool, round: index + 1 }));
    const file = scratch().write("s.json", quickOrder({ recorded: true, calls }));
    const { code, json } = await abreast(
      "gate",
      file,
      "--agent",
      agentCommand("anthropic", "own=0"),
      ...once,
      "--json",
    );
    expect([code, json.gate[0].unchecked]).toEqual([3, [expect.stringContaining("no response asked it for several")]]);
  });
});

describe("a model that wastes calls", () => {
  const [customer, order, parcel] = bundled("chain").calls.map(({ tool, input }) => ({ name: tool, input }));
  const guess = { ...order, input: { customer_id: "buyer@example.com" } };

  it.each([
    ["guesses beside the call that it needs", [[customer, guess], [order], [parcel]], "early-call"],
    ["guesses in a response of its own", [[guess], [customer], [order], [parcel]], "early-call"],
    ["repeats a call", [[customer], [order, customer], [parcel]], "duplicate-call"],
  ])("has no good trial if it %s", async (_, rounds, kind) => {
    const file = scratch().write("s.json", { ...bundled("chain"), gate: { rounds: "<= 4" } });
    const server = await stub(({ messages }) => ({ calls: rounds[(messages.length - 1) / 2] }));
    const { json } = await live(server, "gate", file, "--json");
    expect([json.verdict, json.results[0].correct, kindsOf(json.results[0])]).toEqual(["regressed", 1, [kind]]);
  });
});

describe("a live agent's system prompt", () => {
  const agent = ["--agent", agentCommand("anthropic"), "--trials", 1];

  it("is not compared across variants that the agent ignores", async () => {
    const variants = { brief: { system: "Be brief." }, eager: { system: "Batch your calls." } };
    const file = scratch().write("s.json", { ...bundled("meridian"), variants });
    const server = await stub();
    const { code, stderr } = await live(server, "run", file, ...agent);
    expect([code, stderr, server.requests]).toEqual([2, expect.stringContaining("ABREAST_SYSTEM"), []]);
  });
});

it("sends no write to an app that never listed abreast's tools", async () => {
  const { path, write } = scratch();
  const tools = [{ name: "issue_refund", effect: "write", latency: 1 }];
  const file = write("s.json", { prompt: "Refund it.", tools, mock: INSTANT });
  const { code, stderr } = await abreast("gate", file, "--agent", appCommand(`log=${path("log")}`));
  expect([code, flat(stderr)]).toEqual([2, expect.stringMatching(/issue_refund, which writes.*--allow-writes/)]);
  expect(existsSync(path("log"))).toBe(false);
});
