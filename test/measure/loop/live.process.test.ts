import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import { describe, expect, it } from "vitest";
import { progressLine } from "../../../src/cli/io.js";
import { run, serve } from "../../../src/index.js";
import { abreast, byStrategy, kindsOf, scratch, start } from "../../support/cli.js";
import { bundled, INSTANT, readLines } from "../../support/scenarios.js";
import {
  apiError,
  frame,
  KEY,
  live,
  MERIDIAN_CALLS,
  meridianModel,
  messageFrames,
  resultsIn,
  stub,
  withKeys,
} from "../../support/stub.js";

const ONE = ["--trials", 1, "--json"];
const PARALLEL = [...ONE, "--strategy", "parallel"];
const NOW = { "retry-after": "0" };
/** 1,000 tokens in at $2 a million, and 100 out at $10. */
const REQUEST_USD = 0.003;
const isSerial = ({ body }) => Boolean(body.tool_choice.disable_parallel_tool_use);

describe("a live trial", () => {
  it("holds two conversations for four strategies, and costs what the usage comes to", async () => {
    const cache = {
      cache_read_input_tokens: 5000,
      cache_creation_input_tokens: 300,
      cache_creation: { ephemeral_1h_input_tokens: 100 },
    };
    const server = await stub((body) => ({ ...meridianModel(body), usage: cache }));
    const { json, stderr } = await live(server, "run", ...ONE);
    const each = (1000 * 2 + 5000 * 0.2 + 200 * 2.5 + 100 * 4 + 100 * 10) / 1e6;
    expect(server.requests.map(({ body }) => body.stream)).toEqual(Array(6).fill(true));
    expect(json).toMatchObject({ source: "live", clock: "virtual", estimatedTokens: false });
    expect(json.spentUsd).toBeCloseTo(6 * each, 10);
    for (const row of json.results) {
      const requests = row.strategy === "serial" ? 4 : 2;
      expect(row).toMatchObject({
        inputTokens: 6300 * requests,
        outputTokens: 100 * requests,
        cachedTokens: 5000 * requests,
        cacheWriteTokens: 300 * requests,
      });
      expect(row.costUsd).toBeCloseTo(requests * each, 10);
    }
    const { batched, parallel } = byStrategy(json);
    expect([batched.toolMs, parallel.toolMs, batched.modelMs]).toEqual([8100, 3000, parallel.modelMs]);
    expect(stderr).toMatch(
      /^Plan: 1 trial in all, on claude-sonnet-5: 2 conversations, about 6 requests\.\nA model that never batches needs about 8 .*\nEstimated cost: \$0\.01/,
    );
  });

  it("has arms take turns at going first", async () => {
    const server = await stub();
    await live(server, "run", "--trials", 2, "--concurrency", 1);
    expect(server.requests.map(isSerial).map(Number).join("")).toBe("111100" + "001111");
  });

  it.each([
    ["anthropic", "claude-opus-5-6", "ANTHROPIC_BASE_URL"],
    ["openai-responses", "gpt-6-sol", "OPENAI_BASE_URL"],
    ["openai-chat", "llama", "OPENAI_BASE_URL"],
  ])("satisfies the strict mock over a socket on %s", async (_, model, variable) => {
    const server = await serve({ ...bundled("meridian-outage"), mock: INSTANT });
    const { json } = await live(
      { url: server.env[variable] },
      "run",
      "meridian-outage",
      "--model",
      model,
      ...ONE,
    ).finally(server.close);
    expect(json.results.map((row) => [row.correct, row.toolsPerResponse])).toEqual([
      [1, 1],
      ...Array(3).fill([1, 2.5]),
    ]);
  });

  it("sends thinking and unknown blocks back as they came, and results split if asked", async () => {
    const blocks = [
      { type: "thinking", thinking: "", signature: "c2ln", extra: [1] },
      { type: "from_the_future", data: "x" },
    ];
    const server = await stub((body) => ({ ...meridianModel(body), blocks }));
    const file = scratch().write("s.json", {
      ...bundled("meridian"),
      results: "split",
      effort: "low",
      cache: "1h",
      max_tokens: 999,
    });
    await live(server, "run", file, ...PARALLEL);
    const { messages, ...settings } = server.requests[1].body;
    expect(messages[1].content.slice(0, 2)).toEqual(blocks);
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "user", "user", "user"]);
    expect(settings).toMatchObject({
      max_tokens: 999,
      output_config: { effort: "low" },
      cache_control: { type: "ephemeral", ttl: "1h" },
    });
  });

  it("forces tools until every expected call is made, and puts the serial flag where the API takes it", async () => {
    const server = await stub();
    const file = scratch().write("s.json", { ...bundled("meridian"), tool_choice: { gather: "any", answer: "none" } });
    await live(server, "run", file, ...ONE, "--strategy", "serial");
    expect(server.requests.map(({ body }) => body.tool_choice)).toEqual([
      ...Array(3).fill({ type: "any", disable_parallel_tool_use: true }),
      { type: "none" },
    ]);
  });

  it("takes a ready-made client, and turns its retries off", async () => {
    const server = await stub((body, number) => (number ? meridianModel(body) : apiError(529, "Overloaded", NOW)));
    const client = new Anthropic({ apiKey: KEY, baseURL: server.url });
    const { results } = await run({
      live: true,
      client,
      trials: 1,
      strategies: ["eager"],
      out: [scratch().path("a.jsonl")],
    });
    expect(results).toMatchObject([{ strategy: "eager", trials: 1, retries: 1 }]);
  });

  it("shows trials, spend and time left", () => {
    expect(progressLine({ done: 5, total: 20, spentUsd: 0.25 }, 10_000, false)).toBe(
      `${"█".repeat(6)}${"░".repeat(18)} 5 of 20 trials · $0.25 spent · 30 s left`,
    );
  });
});

describe("how a response ends", () => {
  it.each([
    ["max_tokens", "truncated"],
    ["model_context_window_exceeded", "truncated"],
    ["refusal", "refusal"],
    ["schema_enforcement_failed", "error"],
    ["something_new", "error"],
  ])("%s fails the trial, and its last call never runs", async (stop, kind) => {
    const server = await stub(() => ({
      stop,
      calls: [MERIDIAN_CALLS[0], { name: "get_site_weather", json: '{"site":"Riverside","d":"to' }],
    }));
    const { json, code, file } = await live(server, "run", ...ONE);
    expect([code, server.requests.length]).toEqual([3, 2]);
    for (const row of json.results)
      expect(row).toMatchObject({ trials: 0, failed: 1, wallMs: null, correct: 0, failures: [{ kind }] });
    const outcomes = Object.entries(readLines(file)[1].traces).map(([name, trace]) => [
      name,
      trace.requests[0].calls.map((call) => call.outcome),
    ]);
    const none = ["skipped", "skipped"];
    expect(Object.fromEntries(outcomes)).toEqual({
      serial: none,
      batched: none,
      parallel: none,
      eager: ["ok", "skipped"],
    });
  });

  it("pause_turn is sent again with no new user message, and stop_sequence finishes", async () => {
    const server = await stub(
      (body, number) => [{ stop: "pause_turn" }, meridianModel(body), { stop: "stop_sequence" }][number],
    );
    const { json } = await live(server, "run", ...ONE, "--strategy", "eager");
    expect(server.requests[1].body.messages.map(({ role }) => role)).toEqual(["user", "assistant"]);
    expect(json.results[0]).toMatchObject({ trials: 1, requests: 3, rounds: 1, correct: 1 });
  });
});

describe("a model that goes off script", () => {
  it("gets a useful error for each kind of bad call, and is scored", async () => {
    const calls = [
      { name: "get_lunch", input: {} },
      { name: "get_site_weather", json: "{site: Riverside}" },
      { name: "get_site_weather", input: { site: 7 } },
      { name: "get_site_weather", input: { site: "Hilltop" } },
    ];
    const server = await stub((_, number) => ({ calls: number ? [] : calls }));
    const { json } = await live(server, "run", ...PARALLEL);
    expect(resultsIn(server.requests[1].body).map(({ is_error = false, content }) => [is_error, content])).toEqual([
      [true, expect.stringMatching(/no tool named "get_lunch".*get_project_status/)],
      [true, expect.stringContaining("must be a JSON object")],
      [true, expect.stringMatching(/site: .*string/)],
      [false, expect.stringContaining("dry")],
    ]);
    expect(json.results[0]).toMatchObject({ trials: 1, correct: 0 });
  });

  const [find, order, track] = bundled("chain").calls.map(({ tool, input }) => ({ name: tool, input }));
  const guess = { name: order.name, input: { customer_id: "cus_1" } };
  const [stock, customer, quote, invoice, email] = bundled("order").calls.map(({ tool, input }) => ({
    name: tool,
    input,
  }));
  const reads = [stock, customer, quote];
  it.each([
    ["chain", [[find, order], [track]], 0, ["early-call"]],
    ["chain", [[find, guess], [order], [track]], 1, ["early-call"]],
    ["chain", [[find], [guess], [order], [track]], 1, []],
    ["chain", [[find], [find], [order], [track]], 1, ["duplicate-call"]],
    ["order", [reads, [invoice], [email]], 1, ["not-batched"]],
    ["order", [reads, [invoice, email, stock]], 1, []],
    ["order", [reads, [invoice, email, email]], 0, ["duplicate-call"]],
    ["order", [reads, [invoice, email, { ...email, input: { to: "other@example.com" } }]], 0, []],
  ])("%s, script %#", async (scenario, script, correct, kinds) => {
    const { json } = await live(await stub((_, number) => ({ calls: script[number] })), "run", scenario, ...PARALLEL);
    expect([json.results[0].correct, kindsOf(json.results[0])]).toEqual([correct, kinds]);
  });

  it("blames the server, on the serial arm alone, when it ignores the flag", async () => {
    const { json } = await live(await stub((body) => meridianModel({ messages: body.messages })), "run", ...ONE);
    expect(json.results.map(kindsOf)).toEqual([["flag-ignored"], [], [], []]);
  });
});

describe("comparing prompts", () => {
  const prompts = () => {
    const { write } = scratch();
    return ["plain", "eager", "lazy", "twin"].map((name) => [
      "--system",
      write(`${name}.md`, name === "twin" ? "eager" : name),
    ]);
  };
  const model = (body) => (body.system === "lazy" ? {} : meridianModel(body, body.system === "eager"));

  it("names the prompt that batches, and never one that is quick because it skips calls", async () => {
    const { json } = await live(
      await stub(model),
      "run",
      ...prompts().slice(0, 3).flat(),
      "--strategy",
      "parallel",
      "--json",
    );
    expect(json.results.map((row) => [row.variant, row.toolsPerResponse])).toEqual([
      ["plain", 1],
      ["eager", 3],
      ["lazy", null],
    ]);
    expect(json.rankings[0]).toMatchObject({
      winner: { variant: "eager" },
      message: expect.stringContaining("The winner is eager"),
      places: [{ rank: 1 }, { variant: "plain", difference: "clear" }, { variant: "lazy", rank: null }],
    });
  });

  it("adds to the scenario's own system prompt with +, and replaces it without", async () => {
    const server = await stub();
    const extra = scratch().write("extra.md", "Batch.");
    const { json } = await live(
      server,
      "run",
      ...["own", `own+${extra}`, extra].flatMap((text) => ["--system", text]),
      ...PARALLEL,
    );
    const { system } = bundled("meridian");
    expect(json.results.map((row) => row.variant)).toEqual(["own", "own+extra", "extra"]);
    expect(new Set(server.requests.map(({ body }) => body.system))).toEqual(
      new Set([system, `${system}\n\nBatch.`, "Batch."]),
    );
  });

  it("calls a small difference between noisy arms noise", async () => {
    const scenario = {
      ...bundled("meridian"),
      variants: { a: { mock: { first_token: { min: "1s", max: "3s" } } }, b: { mock: { first_token: "2s" } } },
    };
    const [ranking] = (await run({ scenarios: [scenario], trials: 5 })).rankings;
    expect(ranking).toMatchObject({ winner: null, places: [{ difference: "best" }, { difference: "noise" }] });
  });
});

describe("faults", () => {
  const opening = () => messageFrames({ calls: MERIDIAN_CALLS }).slice(0, 5).join("");
  it.each([
    ["429", () => apiError(429, "Slow down", { "retry-after-ms": "1" })],
    ["500", () => apiError(500, "Oops", NOW)],
    ["a dropped connection", (response) => void response.destroy()],
    [
      "a connection dropped mid-stream",
      (response) => void response.writeHead(200).write(opening(), () => response.destroy()),
    ],
    [
      "an error inside a 200",
      () => ({
        text: opening() + frame({ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }),
      }),
    ],
    ["a stream that ends early", () => ({ text: opening() })],
  ])("%s is retried and counted", async (_, fault) => {
    const server = await stub((body, number, response) => (number ? meridianModel(body) : fault(response)));
    const { json } = await live(server, "run", ...PARALLEL);
    expect(json.results[0]).toMatchObject({
      trials: 1,
      retries: 1,
      requests: 2,
      toolsPerResponse: 3,
      toolMs: 3000,
      inputTokens: 2000,
    });
  });

  it("keeps the time lost to one request in four out of every wall time, and shows it", async () => {
    const WAIT_MS = 200;
    const overloaded = apiError(529, "Overloaded", { "retry-after-ms": String(WAIT_MS) });
    const server = await stub((body, number) => (number % 4 === 1 ? overloaded : meridianModel(body)));
    const startedAt = performance.now();
    const { json } = await live(server, "run", "--trials", 3, "--concurrency", 1, "--json");
    const elapsedMs = performance.now() - startedAt;
    const { serial, parallel } = byStrategy(json);
    const waitedMs = serial.retryWaitMs + parallel.retryWaitMs;
    expect([server.requests.length, serial.retries + parallel.retries]).toEqual([24, 6]);
    expect(waitedMs).toBeGreaterThanOrEqual(6 * WAIT_MS);
    // On a machine of any speed, the waits and the measured times can only both fit if they do not overlap.
    expect(3 * (serial.wallMs.mean - 8100 + parallel.wallMs.mean - 3000) + waitedMs).toBeLessThan(elapsedMs);
    expect(json.notes.join()).toContain("6 retries");
  });

  it("gives up after five retries, and on each of the two conversations after three such failures", async () => {
    const server = await stub(() => apiError(503, "Down", NOW));
    const { code, json } = await live(server, "run", "--trials", 50, "--concurrency", 1, "--json");
    expect([code, server.requests.length]).toEqual([3, 2 * 3 * 6]);
    expect(json.stopped).toContain("it kept failing. 503 Down");
  });

  it.each([
    [401, 1, "Check ANTHROPIC_API_KEY"],
    [404, 1, "Check the model's name"],
    [400, 2, "the cause"],
  ])("stops at once on a %i, with the cause", async (status, requests, cause) => {
    const server = await stub(() => apiError(status, "the cause"));
    const { code, stdout } = await live(server, "run", "--trials", 50);
    expect([code, server.requests.length]).toEqual([3, requests]);
    expect(stdout.replace(/\s+/g, " ")).toContain(cause);
  });

  it("takes a web page for a wrong address, not for a fault to retry", async () => {
    const server = await stub(() => ({ headers: { "content-type": "text/html" }, text: "<h1>Log in</h1>" }));
    const { json } = await live(server, "run", "--json");
    expect([server.requests.length, json.spentUsd, json.stopped]).toEqual([
      1,
      0,
      expect.stringContaining("a web page"),
    ]);
  });

  it("lets the other models go on when one is unknown", async () => {
    const server = await stub((body) =>
      body.model === "claude-nope" ? apiError(404, "model: claude-nope") : meridianModel(body),
    );
    const { json } = await live(
      server,
      "run",
      "--model",
      "claude-nope",
      "--model",
      "claude-opus-5",
      "--strategy",
      "parallel",
      "--json",
    );
    expect(json.results.map((row) => row.trials)).toEqual([0, 5]);
  });

  it.each([
    ["claude-opus-5", "ANTHROPIC_API_KEY"],
    ["gpt-6-sol", "OPENAI_API_KEY"],
  ])("says that %s needs %s", async (model, variable) => {
    const server = await stub();
    const { code, stdout } = await start(["run", "--live", "--base-url", server.url, "--model", model]).done;
    expect([code, server.requests.length]).toEqual([3, 0]);
    expect(stdout).toContain(variable);
  });

  it("refuses a response past the size limit", async () => {
    const text = frame({ type: "ping", padding: "x".repeat(1 << 20) }).repeat(33);
    const server = await stub(() => ({ text }));
    const { json } = await live(server, "run", ...PARALLEL);
    expect([server.requests.length, json.results[0].failures[0].message]).toEqual([
      1,
      expect.stringContaining("limit of 32 MiB"),
    ]);
  });
});

describe("the budget", () => {
  it("stops a 200-trial run within one request of --max-cost, keeps its trials, and says how to go on", async () => {
    const server = await stub();
    const { code, json, file } = await live(
      server,
      "run",
      "--trials",
      200,
      "--max-cost",
      "0.05",
      "--concurrency",
      16,
      "--json",
    );
    expect([code, server.requests.length]).toEqual([3, Math.floor(0.05 / REQUEST_USD)]);
    expect([json.results[0].trials, readLines(file).length]).toEqual([2, 3]);
    expect(json.stopped).toContain(`--resume ${file}`);
  });

  it("is two dollars by default, and holds when requests cost far more than planned", async () => {
    const server = await stub((body) => ({ ...meridianModel(body), usage: { input_tokens: 149_500 } }));
    const { code } = await live(server, "run", "--trials", 200, "--concurrency", 16);
    expect([code, server.requests.length]).toEqual([3, Math.floor(2 / 0.3)]);
  });

  it("caps requests to an unpriced model, whose cost is unknown until it is given a price", async () => {
    const server = await stub();
    const unpriced = ["run", "--model", "claude-unheard-of", "--json"];
    const { code, json } = await live(server, ...unpriced, "--trials", 200);
    expect([code, server.requests.length, json.spentUsd, json.results[0].costUsd]).toEqual([3, 200, null, null]);
    const prices = scratch().write("prices.yaml", "claude-unheard-of: { input: 7, output: 30 }");
    expect((await live(server, ...unpriced, "--trials", 1, "--prices", prices)).json.results[0].costUsd).toBeCloseTo(
      4 * 0.01,
      10,
    );
  });
});

describe("a live run file", () => {
  it("goes under reports/, resumes after a kill and a torn line, and repeats only what was in flight", async () => {
    const { folder } = scratch();
    const server = await stub((body, number) =>
      number === 33 ? void killed.child.kill("SIGKILL") : meridianModel(body),
    );
    const args = ["run", "--live", "--base-url", server.url];
    const options = { cwd: folder, env: { ANTHROPIC_API_KEY: KEY } };
    const killed = start([...args, "--trials", 10, "--concurrency", 1], options);
    await killed.done;
    const file = join(
      "reports",
      readdirSync(join(folder, "reports")).find((name) => name.endsWith(".jsonl")),
    );
    writeFileSync(join(folder, file), '{"setup":0,"trial":5,"tra', { flag: "a" });

    const { code, json } = await start([...args, "--resume", file, "--json"], options).done;
    expect([code, json.results[0].trials, server.requests.length]).toEqual([0, 10, 34 + 5 * 6]);
    expect(readLines(join(folder, file))).toHaveLength(11);
  });

  it("keeps and reports the finished trials on Ctrl-C", async () => {
    const server = await stub((body, number) =>
      number === 13 ? void running.child.kill("SIGINT") : meridianModel(body),
    );
    const running = start(["run", "--live", "--base-url", server.url, "--concurrency", 1, "--json"], {
      env: { ANTHROPIC_API_KEY: KEY },
    });
    const { code, json } = await running.done;
    expect([code, json.results[0].trials, json.stopped]).toEqual([3, 2, expect.stringContaining("--resume")]);
  });

  it("is never overwritten, and resumes only with the same settings and with --live", async () => {
    const server = await stub();
    const { file } = await live(server, "run", ...ONE);
    const before = readFileSync(file, "utf8");
    const again = ["run", "--live", "--base-url", server.url];
    const changed = scratch().write("m.json", { ...bundled("meridian"), name: "meridian", prompt: "Other." });
    for (const [args, message] of [
      [[...again, "--out", file], "does not overwrite"],
      [["run", "--out", file], "does not overwrite"],
      [[...again, "--resume", file, "--seed", 9], "seed: 1 → 9"],
      [[...again, "--resume", file, "--model", "claude-opus-5"], "other settings"],
      [[...again, "--resume", file, changed], "prompt:"],
      [["run", "--resume", file], 'source: "live" → "mock"'],
    ]) {
      expect(await abreast(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    }
    expect([readFileSync(file, "utf8"), server.requests.length]).toEqual([before, 6]);
  });

  it("says when only serial is refused, and on resume holds only that conversation", async () => {
    let isMended = false;
    const server = await stub((body) =>
      isSerial({ body }) && !isMended ? apiError(400, "No such flag") : meridianModel(body),
    );
    const { code, json, file } = await live(server, "run", "--trials", 2, "--json");
    expect([code, json.stopped]).toEqual([3, expect.stringContaining("serial was stopped")]);
    expect(json.results.map((row) => [row.trials, row.correct])).toEqual([[0, null], ...Array(3).fill([2, 1])]);
    isMended = true;
    server.requests.length = 0;
    expect((await abreast("run", "--live", "--base-url", server.url, "--resume", file)).code).toBe(0);
    expect(server.requests.map(isSerial)).toEqual(Array(8).fill(true));
    for (const args of [
      ["report", file],
      ["run", "--replay", file],
    ]) {
      expect((await abreast(...args, "--json")).json.results).toMatchObject(Array(4).fill({ trials: 2, failed: 0 }));
    }
  });

  it("redoes on resume the trials that a wrong key lost", async () => {
    const server = await stub((body, number) => (number ? meridianModel(body) : apiError(401, "Wrong key")));
    const { file } = await live(server, "run", "--trials", 2);
    withKeys();
    await abreast("run", "--live", "--base-url", server.url, "--resume", file);
    expect((await abreast("report", file, "--json")).json.results[0]).toMatchObject({ trials: 2, failed: 0 });
  });

  it.each([
    ["an error", (key) => apiError(401, `Bad key ${key}`)],
    ["a long error", (key) => apiError(400, `${"x".repeat(585)}${key}`)],
    ["a broken stream", (key) => ({ text: `event: message_start\ndata: ${key}\n\n` })],
    ["a tool call", (key) => ({ calls: [{ name: key, input: { [key]: key } }], stop: "max_tokens" })],
  ])("holds no key, nor does any output, when the server echoes it in %s", async (_, reply) => {
    const { folder } = scratch();
    const server = await stub((body, number, __, request) =>
      number ? meridianModel(body) : reply(request.headers.authorization.slice(7)),
    );
    const outputs = ["json", "md", "xml"].flatMap((extension) => ["--out", `out.${extension}`]);
    const env = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_LOG: "debug" };
    const { stdout, stderr } = await start(
      ["run", "--live", "--base-url", server.url, "--trials", 1, "--out", "run.jsonl", ...outputs],
      { cwd: folder, env },
    ).done;
    const written = readdirSync(folder).map((name) => readFileSync(join(folder, name), "utf8"));
    expect(server.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
    expect(written).toHaveLength(outputs.length / 2 + 1);
    expect([stdout, stderr, ...written].filter((text) => text.includes(KEY.slice(0, 10)))).toEqual([]);
  });
});

describe("replay", () => {
  const edited = (edit) => {
    const scenario = { ...bundled("meridian"), name: "meridian" };
    edit(scenario);
    return scratch().write("meridian.json", scenario);
  };

  it("gives the recording's results with no request, and answers what a faster tool would save", async () => {
    const server = await stub();
    const { json: recorded, file } = await live(server, "run", "--trials", 2, "--json");
    const { json: same } = await abreast("run", "--replay", file, "--json");
    expect([same.source, same.results, server.requests.length]).toEqual(["replay", recorded.results, 12]);
    const faster = edited((scenario) => Object.assign(scenario.tools[0], { latency: "1s" }));
    const { parallel } = byStrategy((await abreast("run", faster, "--replay", file, "--json")).json);
    expect(byStrategy(recorded).parallel.wallMs.mean - parallel.wallMs.mean).toBeCloseTo(3000 - 2600, 3);
  });

  it("refuses a changed prompt or tool, and fails a trial whose tools fare otherwise", async () => {
    const { file } = await live(await stub(), "run", ...ONE);
    const replay = (edit) => abreast("run", edited(edit), "--replay", file, "--json");
    expect(await replay((scenario) => Object.assign(scenario, { prompt: "Other." }))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("prompt:"),
    });
    expect((await replay((scenario) => Object.assign(scenario.tools[1], { description: "?" }))).stderr).toContain(
      "get_site_weather.description",
    );
    const { code, json } = await replay((scenario) => Object.assign(scenario.tools[0], { timeout: "1s" }));
    expect([code, json.results[2].failures[0].kind]).toEqual([3, "diverged"]);
  });
});
