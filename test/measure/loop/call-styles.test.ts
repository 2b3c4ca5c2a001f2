import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { run } from "../../../src/index.js";
import { asReceived } from "../../../src/measure/loop/exchange.js";
import { abreast, byStrategy, scratch } from "../../support/cli.js";
import { readLines, uniforms } from "../../support/scenarios.js";

const MOCK = { first_token: 700, per_call: 110, answer: 300, script_start: 170, script_pause: 90 };
const MODELS = ["claude-sonnet-5-6", "gpt-6-astra"];
const STRATEGIES = ["parallel", "programmatic", "background"];

function randomCalls(random) {
  return Array.from({ length: 1 + Math.floor(8 * random()) }, (_, index) => ({
    id: `c${index}`,
    tool: random() < 0.25 ? "set" : "get",
    input: { index },
    latency: 100 * Math.ceil(50 * random() ** 2),
    after: Array.from({ length: index }, (_, need) => `c${need}`).filter(() => random() < 0.3),
    needs_model: random() < 0.25,
  }));
}

const scenarioOf = (calls, model = MODELS[0]) => ({
  name: "s",
  prompt: "Go.",
  model,
  mock: MOCK,
  tools: [
    { name: "get", latency: 1, effect: "read" },
    { name: "set", latency: 1, effect: "write" },
  ],
  calls,
});

/** Adds when each call ends. A write waits for all earlier calls, and a read for earlier writes. */
function start(calls, atMs, ends) {
  for (const call of calls) {
    const before = [...ends].filter(([other]) => call.tool === "set" || other.tool === "set").map(([, ms]) => ms);
    ends.set(call, Math.max(atMs, ...before) + call.latency);
  }
}

const dueAt = (calls, ends, ms) =>
  calls.filter((call) => !ends.has(call) && call.after.every((id) => ends.get(calls[id.slice(1)]) <= ms));

function programmaticMs(calls) {
  const ends = new Map();
  let now = MOCK.first_token + MOCK.answer;
  while (ends.size < calls.length) {
    now += MOCK.first_token + MOCK.script_start;
    for (
      let group = dueAt(calls, ends, now);
      group.length;
      group = dueAt(calls, ends, now).filter((call) => !call.needs_model)
    ) {
      start(group, now, ends);
      now = Math.max(...ends.values()) + MOCK.script_pause;
    }
  }
  return now + calls.length * MOCK.per_call;
}

function backgroundMs(calls) {
  const ends = new Map();
  for (let now = 0; ; ) {
    const due = dueAt(calls, ends, now);
    const isWaiting = [...ends.values()].some((ms) => ms > now);
    if (!due.length && !isWaiting) return now + MOCK.first_token + MOCK.answer;
    const answeredMs = now + MOCK.first_token + (due.length || 1) * MOCK.per_call;
    start(due, answeredMs, ends);
    now = Math.max(answeredMs, Math.min(...[...ends.values()].filter((ms) => ms > now)));
  }
}

const pathMs = (calls, { latency, after }) =>
  latency + Math.max(0, ...after.map((id) => pathMs(calls, calls[id.slice(1)])));

describe.each(MODELS)("on %s", (model) => {
  test("each strategy takes the time that arithmetic gives, which is never under the critical path", async () => {
    const random = uniforms(31);
    for (let count = 0; count < 40; count++) {
      const calls = randomCalls(random);
      const rows = byStrategy(await run({ scenarios: [scenarioOf(calls, model)], strategies: STRATEGIES, trials: 1 }));
      const criticalMs = Math.max(...calls.map((call) => pathMs(calls, call)));
      for (const [strategy, ms] of Object.entries({
        programmatic: programmaticMs(calls),
        background: backgroundMs(calls),
      })) {
        const { wallMs, correct, findings, modelMs, toolMs } = rows[strategy];
        expect([wallMs.mean, modelMs + toolMs, correct, findings], `${strategy} ${JSON.stringify(calls)}`).toEqual([
          ms,
          ms,
          1,
          [],
        ]);
        expect(wallMs.mean).toBeGreaterThan(criticalMs);
      }
    }
  });

  test("a pause has no tokens, and a result that is only passed on costs none", async () => {
    const tokens = async (returns) => {
      const calls = [
        { id: "a", tool: "get", returns },
        { tool: "set", after: ["a"] },
      ];
      const file = scratch().path("r.jsonl");
      const rows = byStrategy(
        await run({ scenarios: [scenarioOf(calls, model)], strategies: STRATEGIES, trials: 1, out: [file] }),
      );
      expect(readLines(file)[1].traces.programmatic.requests[1].usage).toMatchObject({
        inputTokens: 0,
        outputTokens: 0,
      });
      expect(rows.programmatic).toMatchObject({ rounds: 1, requests: 3, toolsPerResponse: 2 });
      return [rows.programmatic.inputTokens, rows.parallel.inputTokens];
    };
    const [short, long] = [await tokens("x"), await tokens("x".repeat(5000))];
    expect(long[0]).toBe(short[0]);
    expect(long[1]).toBeGreaterThan(short[1] + 1000);
  });

  test("a failed write stops the next write, and both are tried again", async () => {
    const calls = [
      { tool: "set", input: { n: 1 }, fails: "once", latency: 100 },
      { tool: "set", input: { n: 2 }, latency: 100 },
    ];
    const file = scratch().path("r.jsonl");
    await run({ scenarios: [scenarioOf(calls, model)], strategies: STRATEGIES, trials: 1, out: [file] });
    for (const { requests } of Object.values(readLines(file)[1].traces))
      expect(requests.flatMap((each) => each.calls.flatMap(({ outcome }) => outcome ?? []))).toEqual([
        "error",
        "skipped",
        "ok",
        "ok",
      ]);
  });
});

test.each([
  [["programmatic", "--api", "openai-chat"], "The API openai-chat has no programmatic calls"],
  [["programmatic", "--model", "claude-haiku-4-5"], "claude-haiku-4-5 cannot make programmatic calls"],
  [["background", "--model", "claude-opus-4-7"], "claude-opus-4-7 cannot make background calls"],
  [["background", "--model", "gpt-5.5"], "gpt-5.5 cannot make background calls"],
])("--strategy %j is refused before any trial", async (args, message) => {
  expect(await abreast("run", "chain", "--strategy", ...args)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

describe("the mock refuses", () => {
  const caller = { type: "code_execution_20260120", tool_id: "s" };
  const result = { type: "tool_result", tool_use_id: "t", content: "ok" };
  const body = (more = {}, content = [result]) => ({
    model: MODELS[0],
    max_tokens: 100,
    container: "c",
    tools: [{ name: "get", allowed_callers: [caller.type] }],
    messages: [
      { role: "user", content: "Go." },
      { role: "assistant", content: [{ type: "tool_use", id: "t", name: "get", input: {}, caller }] },
      { role: "user", content },
    ],
    ...more,
  });

  test.each([
    ["nothing in a sound request", body(), undefined],
    ["no container", body({ container: undefined }), "container_id is required"],
    ["text beside the results", body({}, [result, { type: "text", text: "And?" }]), "only their final"],
    [
      "the switch for one call",
      body({ tool_choice: { type: "auto", disable_parallel_tool_use: true } }),
      "disable_parallel",
    ],
    ["a strict tool", body({ tools: [{ name: "get", strict: true, allowed_callers: [caller.type] }] }), "strict"],
    ["running with no wait tool", body({}, [{ ...result, status: "running" }]), "wait_20261101"],
    ["a status with is_error", body({}, [{ ...result, status: "failed", is_error: true }]), "cannot be sent together"],
  ])("%s", (_, request, words) => {
    expect(asReceived("anthropic", request).rejection?.message).toEqual(words && expect.stringContaining(words));
  });
});

test("the saving over parallel is split by cause, and the waterfall shows scripts and late calls", async () => {
  const page = scratch().path("r.html");
  const strategies = STRATEGIES.flatMap((name) => ["--strategy", name]);
  const { json } = await abreast("run", "slow-tests", ...strategies, "--json", "--out", page);
  // Parallel: 1.7 + 12 + 3 × 1.3 + 3 + 1.9 s. Background: 1.7 + 12 + 1.9 s, with one more request of 1.3 s.
  expect(json.savings[1]).toMatchObject({
    strategy: "background",
    comparedWith: "parallel",
    totalMs: 6900,
    roundTripsMs: -1300,
    waitingMs: 8200,
  });
  expect(readFileSync(page, "utf8")).toMatch(/class="bar request script".*class="bar call background/s);
  expect((await abreast("run", "slow-tests", ...strategies)).stdout).toMatch(
    /▄ the script goes on.*╞═╡ a call that outlives/s,
  );
});

test.each([
  // 5 × (0.9 − 0.2) − 0.3 − 0.2 s of 11.5 s.
  ["refund", ["The programmatic strategy would save about 26% of parallel's 11.5 s"]],
  ["slow-tests", ["The background strategy would save about 31% of parallel's 22.5 s"]],
  ["chain", []],
])("a mock run of %s names a strategy only if it saves over a fifth", async (name, starts) => {
  const { notes, results } = (await abreast("run", name, "--json")).json;
  expect(notes.map((note) => note.split(",")[0])).toEqual(starts);
  expect(results.map(({ strategy }) => strategy)).toEqual(["serial", "batched", "parallel", "eager"]);
});
