import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, it, vi } from "vitest";
import { gate, run } from "../../../src/index.js";
import { AGENT_CASES, agentCommand } from "../../support/agent-cases.js";
import { abreast, byStrategy, kindsOf, scratch, start } from "../../support/cli.js";
import { bundled, quickOrder } from "../../support/scenarios.js";
import { apiError, KEY, live, meridianModel, messageFrames, stub, withKeys } from "../../support/stub.js";

/** One trial settles a gate that tolerates no bad trial and looks only for total failure. */
const ONE_TRIAL = { pass_rate: "100%", drop_to: "0%" };
const node = (source) => `"${process.execPath}" --input-type=module -e '${source}'`;
const isAlive = (pid) => {
  try {
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
};

it.concurrent.each(AGENT_CASES)("$api agent $words: $kind", async ({ command, scenario, kind }) => {
  const { verdict, results } = await gate({ scenarios: [scenario], agent: command, rules: ONE_TRIAL });
  expect(
    results.map((row) => [row.strategy, kindsOf(row)]),
    results[0].failures[0]?.message,
  ).toEqual([["agent", kind ? [kind] : []]]);
  expect(verdict).toBe(kind ? "regressed" : "passed");
});

describe("run --agent", () => {
  it("gives a serial row too, and dummy keys in place of the user's", async () => {
    withKeys();
    const { path } = scratch();
    const agent = `echo "$ANTHROPIC_API_KEY $OPENAI_API_KEY $ABREAST_MODEL $ABREAST_PROMPT" > "${path("env")}"; ${agentCommand("anthropic")}`;
    const summary = await run({ scenarios: [quickOrder({ prompt: "$(exit 1) `x`" })], agent, trials: 1 });
    expect(summary).toMatchObject({ source: "mock", clock: "real" });
    expect(summary.results).toMatchObject([
      { strategy: "serial", requests: 6, toolsPerResponse: 1, correct: 1, findings: [] },
      { strategy: "agent", requests: 3, toolsPerResponse: 2.5, correct: 1, findings: [] },
    ]);
    expect(readFileSync(path("env"), "utf8")).toBe("mock mock claude-sonnet-5-6 $(exit 1) `x`\n");
  });

  it("leaves out the serial row if asked, and then cannot tell about the agent's own tools", async () => {
    const { results, notes } = await run({
      scenarios: [quickOrder()],
      agent: agentCommand("anthropic", "own=0"),
      allowWrites: true,
      strategies: ["agent"],
      trials: 1,
    });
    expect([results.map((row) => [row.strategy, row.overlap]), notes]).toEqual([
      [["agent", null]],
      [expect.stringContaining("Cannot tell")],
    ]);
  });

  it("fails an agent that runs a write twice, and says so", async () => {
    const summary = await gate({
      scenarios: [quickOrder()],
      agent: agentCommand("anthropic", "write-twice"),
      rules: ONE_TRIAL,
    });
    expect(summary.gate[0]).toMatchObject({
      verdict: "regressed",
      checks: [{ message: expect.stringContaining("executed-twice") }],
    });
    expect(summary.results[0].mistakes).toEqual([
      { message: "It ran the write create_invoice twice.", trial: 0, trials: 1 },
    ]);
  });

  it("is not upset by a password that is also a word of the scenario's or the trace's", async () => {
    withKeys();
    vi.stubEnv("DB_PASSWORD", "customer");
    vi.stubEnv("OTHER_SECRET", "tool_use");
    expect(
      (await gate({ scenarios: [quickOrder()], agent: agentCommand("anthropic"), rules: ONE_TRIAL })).verdict,
    ).toBe("passed");
  });

  it("counts the time around an agent's tools as waiting for them", async () => {
    const { results } = await run({
      scenarios: [quickOrder()],
      agent: agentCommand("anthropic"),
      strategies: ["agent"],
      trials: 1,
    });
    expect(results[0].modelMs + results[0].toolMs).toBeCloseTo(results[0].wallMs.mean, 2);
  });
});

describe("an agent that misbehaves", () => {
  const post = `await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", headers: { "anthropic-version": "x" }, body: JSON.stringify({ model: "m", max_tokens: 99, messages: [{ role: "user", content: "Hi" }] }) }).then((r) => r.text());`;
  it.each([
    ["cannot start", "no-such-command", 3, /status 127, and sent abreast no model request.*not found/s],
    ["does nothing", "true", 3, /sent abreast no model request/],
    ["crashes", node(`${post} console.error("first\\nboom"); process.exit(7)`), 1, /ended with status 7.*first\nboom/s],
    ["loops", node(`for (;;) ${post}`), 3, /over 50 side requests in a row/],
    ["prints without end", "yes on and on >&2", 3, /printed over 16 MiB.*on and on/s],
  ])("%s", async (_, agent, exitCode, message) => {
    const { code, json, stderr } = await abreast(
      "gate",
      scratch().write("s.json", quickOrder()),
      "--agent",
      agent,
      "--json",
    );
    expect([code, json.results[0].failures[0].message + stderr]).toEqual([exitCode, expect.stringMatching(message)]);
  });

  it("hangs, and is stopped with all that it started", async () => {
    const { path } = scratch();
    const agent = `trap "" TERM; sleep 1000 & echo $! > "${path("pid")}"; echo stuck >&2; wait`;
    const { code, stdout, stderr } = await abreast("run", "--agent", agent, "--agent-timeout", "1s");
    expect([code, stdout + stderr]).toEqual([3, expect.stringMatching(/made no request.*stuck/s)]);
    await vi.waitUntil(() => !isAlive(readFileSync(path("pid"), "utf8").trim()), 60_000);
  });

  it.each([
    ["too long", "x".repeat(2_000_000), "as long as ABREAST_PROMPT, which has 2,000,000 characters"],
    ["not text", "a\0b", "ABREAST_PROMPT would hold a NUL character"],
  ])("cannot be given a prompt that is %s for a variable", async (_, prompt, message) => {
    const scenarios = [{ prompt, tools: [{ name: "a", latency: 1 }], calls: [{ tool: "a" }] }];
    await expect(run({ scenarios, agent: "true" })).rejects.toThrow(message);
  });

  it("is stopped with all that it started on Ctrl-C", async () => {
    const { folder, path } = scratch();
    const { done } = start(["run", "--agent", "sleep 1000 & echo $! > pid; kill -INT $PPID; wait"], { cwd: folder });
    expect(await done).toMatchObject({ code: 3, stdout: expect.stringContaining("interrupted") });
    await vi.waitUntil(() => !isAlive(readFileSync(path("pid"), "utf8").trim()), 60_000);
  });
});

describe("--agent --live", () => {
  const scenario = () =>
    scratch().write("s.json", {
      ...bundled("meridian"),
      tools: bundled("meridian").tools.map((tool) => ({ ...tool, latency: 5 })),
    });
  const flags = (words = "stream") => ["run", scenario(), "--agent", agentCommand("anthropic", words), "--json"];

  it("records a compressed stream, finds the loop's fault, and leaves the agent's retry out", async () => {
    const headers = { "content-type": "text/event-stream", "content-encoding": "gzip" };
    const server = await stub((body, number) =>
      number
        ? { headers, text: gzipSync(messageFrames(meridianModel(body)).join("")) }
        : apiError(529, "Overloaded", { "retry-after-ms": "1" }),
    );
    const { json } = await live(server, ...flags("stream ran-serially"), "--trials", 1);
    expect(json.results).toMatchObject([
      { strategy: "agent", trials: 1, requests: 2, retries: 1, inputTokens: 2000, toolsPerResponse: 3, correct: 1 },
    ]);
    expect([kindsOf(byStrategy(json).agent), json.spentUsd]).toEqual([["ran-serially"], 0.006]);
    expect(server.requests[0].headers).toMatchObject({
      authorization: `Bearer ${KEY}`,
      "anthropic-version": "2026-10-21",
    });
  });

  it("passes bytes on unchanged, both ways", async () => {
    const { path } = scratch();
    const [sent, text] = ['{ "model":"gpt-6-sol",  "input":"東" }', '{"status":"completed",  "output":[], "n":1.0}'];
    const server = await stub(() => ({ headers: { "content-type": "application/json" }, text }));
    const source = `const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses?x=1", { method: "POST", body: ${JSON.stringify(sent)} });
      (await import("node:fs")).writeFileSync("${path("got")}", await reply.text());`;
    await live(server, "run", "--agent", node(source), "--trials", 1);
    expect([server.requests[0].url, server.requests[0].bytes.toString(), readFileSync(path("got"), "utf8")]).toEqual([
      "/v1/responses?x=1",
      sent,
      text,
    ]);
  });

  it("holds the agent to the budget", async () => {
    const server = await stub();
    const { code, json } = await live(server, ...flags(), "--trials", 50, "--max-cost", 0.01);
    expect([code, server.requests.length, json.results[0].trials]).toEqual([3, 3, 1]);
  });

  it("keeps a key that the server or the agent prints out of every output", async () => {
    const server = await stub(() => apiError(401, `Bad key ${KEY}`));
    for (const agent of [agentCommand("anthropic"), "echo $ANTHROPIC_API_KEY >&2"]) {
      const { code, stdout, stderr, file } = await live(server, "run", "--agent", agent);
      expect([code, stdout + stderr]).toEqual([3, expect.stringContaining("[redacted]")]);
      expect(stdout + stderr + readFileSync(file, "utf8")).not.toContain(KEY);
    }
  });
});
