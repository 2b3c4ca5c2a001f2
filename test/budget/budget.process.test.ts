import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { billingServer, PRICE, usdFor } from "../support/billing-server.js";
import { abreast, scratch } from "../support/cli.js";
import { bundled, uniforms } from "../support/scenarios.js";
import { apiError, frame, live, meridianModel, stub } from "../support/stub.js";

const PARALLEL = ["--strategy", "parallel", "--json"];
const AGENT = ["--agent", `"${process.execPath}" "${join(import.meta.dirname, "../support/plain-agent.mjs")}"`];
const node = (source) => ["--agent", `"${process.execPath}" --input-type=module -e '${source}'`];
const resume = (server, file, ...more) =>
  abreast("run", "--live", "--base-url", server.url, "--resume", file, "--json", ...more);
const quick = (more = {}) => {
  const tools = bundled("meridian").tools.map((tool) => ({ ...tool, latency: 1 }));
  return scratch().write("s.json", { ...bundled("meridian"), tools, ...more });
};
/** Each request costs 30 cents. */
const dear = () => billingServer(() => ({ input: 149_500, output: 100 }));

describe("--resume", () => {
  it("keeps the prices and the budget that were last given", async () => {
    const server = await stub((body) => ({ ...meridianModel(body), usage: { input_tokens: 49_500 } }));
    const prices = scratch().write("prices.json", { "claude-own": PRICE });
    const flags = ["--model", "claude-own", "--prices", prices, "--max-cost", 1, "--trials", 100];
    const { file } = await live(server, "run", ...flags, ...PARALLEL);
    // Each request costs 10 cents.
    const spent = [];
    for (const more of [[], ["--max-cost", 0.4], []]) spent.push((await resume(server, file, ...more)).json.spentUsd);
    expect([spent, server.requests.length]).toEqual([[1, 0.4, 0.4], 10 + 10 + 4 + 4]);
  });

  it("refuses to spend a budget that one trial has already used up", async () => {
    const server = await dear();
    const { code, json, file } = await live(server, "run", "--max-cost", 0.5, ...PARALLEL);
    expect([code, server.requests.length, json.stopped]).toEqual([
      3,
      1,
      expect.stringContaining("not enough for one trial"),
    ]);
    expect(await resume(server, file)).toMatchObject({ code: 2, stderr: expect.stringContaining("more than $0.50") });
    expect(server.requests).toHaveLength(1);
    expect((await resume(server, file, "--max-cost", 0.7)).json.results[0].trials).toBe(1);
  });

  it("is not needed to finish a trial that fits, however many were started", async () => {
    const { json } = await live(await dear(), "run", "--max-cost", 0.7, "--concurrency", 8, ...PARALLEL);
    expect(json.results[0].trials).toBe(1);
  });
});

describe("a model with no price", () => {
  it("is held to the budget by the model that its responses name", async () => {
    const server = await dear();
    const { json } = await live(server, "run", "--model", "claude-alias", "--trials", 100, ...PARALLEL);
    expect([server.requests.length, json.spentUsd]).toEqual([6, 1.8]);
    expect(json.results[0]).toMatchObject({ costUsd: 0.6, modelsCalled: ["claude-sonnet-5"] });
  });

  it("is refused under --max-cost", async () => {
    const server = await stub();
    const { code, stderr } = await live(server, "run", "--model", "claude-unheard-of", "--max-cost", 1);
    expect([code, server.requests.length, stderr]).toEqual([2, 0, expect.stringContaining("--prices")]);
  });

  it("stops an agent under --max-cost, once it has shown that it has none", async () => {
    const server = await stub();
    const source = `for (;;) await (await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body: JSON.stringify({ model: "own", messages: [] }) })).text();`;
    const { code, json } = await live(server, "run", ...node(source), "--max-cost", 1, "--json");
    expect([code, server.requests.length, json.stopped]).toEqual([
      3,
      1,
      expect.stringContaining("own has no known price"),
    ]);
  });
});

describe("a response that does not say what it used", () => {
  it.each([
    ["cut", "claude-sonnet-5", []],
    ["error", "claude-sonnet-5", []],
    ["dropped", "claude-sonnet-5", []],
    ["no usage", "gpt-6-sol", ["--api", "openai-chat"]],
  ])("is charged about its bill: %s", async (fault, model, flags) => {
    const server = await billingServer((number) => ({ output: 6000, fault: number === 0 && fault }));
    const file = quick({ model, effort: flags.length ? "none" : undefined });
    const { json } = await live(server, "run", file, ...flags, "--trials", 1, ...PARALLEL);
    expect(json.spentUsd / server.total()).toSatisfy((ratio) => ratio >= 1 && ratio < 1.25);
    expect(json.notes.join()).toContain("1 request that broke off or reported no usage");
  });

  it("is asked to by the proxy, and the agent does not see the answer", async () => {
    const server = await billingServer(() => ({ input: 1000, output: 6000 }));
    const { json } = await live(server, "run", quick({ model: "gpt-6-sol" }), ...AGENT, "--trials", 1, "--json");
    expect(json).toMatchObject({
      spentUsd: 2 * usdFor(1000, 6000),
      results: [{ trials: 1, retries: 0, outputTokens: 12_000 }],
    });
  });

  it("is sent again as it came if the server does not know that option", async () => {
    const text = 'data: {"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}\n\n';
    const server = await stub((body) =>
      body.stream_options ? apiError(422, "Extra input: stream_options") : { text },
    );
    const { json } = await live(server, "run", quick({ model: "gpt-6-sol" }), ...AGENT, "--trials", 1, "--json");
    expect([server.requests.length, json.results[0].trials, json.results[0].retries]).toEqual([2, 1, 0]);
  });
});

describe("an error that no retry can mend", () => {
  const inStream = (error) => ({ text: frame({ type: "error", error }) });
  const failed = (code) => ({
    text: frame({ type: "response.failed", response: { status: "failed", error: { code, message: "No" } } }),
  });
  const quota = { type: "insufficient_quota", code: "credit_balance_exhausted", message: "No credit" };
  it.each([
    ["an empty account, in a stream", inStream(quota), 1, "rejected"],
    ["an empty account, as a 429", { ...apiError(429, ""), text: JSON.stringify({ error: quota }) }, 1, "rejected"],
    ["a blocked prompt", failed("invalid_prompt"), 2, "refusal"],
    ["a policy", failed("bio_policy"), 2, "refusal"],
    ["a bad request, in a stream", inStream({ type: "invalid_request_error", message: "No" }), 2, "error"],
  ])("is not retried: %s", async (_, reply, requests, kind) => {
    const server = await stub(() => reply);
    const { json } = await live(server, "run", "--model", "gpt-6-sol", "--trials", 2, "--concurrency", 1, ...PARALLEL);
    expect([server.requests.length, json.results[0].failures[0].kind]).toEqual([requests, kind]);
    if (kind === "rejected") expect(json.spentUsd).toBe(0);
  });
});

describe("an agent's requests to other endpoints", () => {
  const looping = (path, model) =>
    node(
      `for (let i = 0; i < 50; i++) await (await fetch(process.env.OPENAI_BASE_URL + "${path}", { method: "POST", body: JSON.stringify({ model: "${model}" }) })).text();`,
    );
  const json = (body) => () => ({ headers: { "content-type": "application/json" }, text: JSON.stringify(body) });

  it("are capped and named", async () => {
    const server = await stub(json({ data: [] }));
    const result = await live(
      server,
      "run",
      ...looping("/images/generations", "painter"),
      "--request-cap",
      5,
      "--json",
    );
    expect([server.requests.length, result.json.spentUsd]).toEqual([5, null]);
    expect(result.json.notes.join()).toContain("5 requests to /v1/images/generations");
  });

  it("are charged where they have a price", async () => {
    const server = await stub(json({ usage: { prompt_tokens: 5_000_000 } }));
    const result = await live(
      server,
      "run",
      ...looping("/embeddings", "text-embedding-3-small"),
      "--max-cost",
      0.35,
      "--json",
    );
    expect([server.requests.length, result.json.spentUsd]).toEqual([3, 0.3]);
  });
});

it("lets other trials pass a stalled first stream, says so, and sends it again", async () => {
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "performance"],
    shouldAdvanceTime: true,
  });
  onTestFinished(() => void vi.useRealTimers());
  const server = await stub((body, number, response) =>
    number ? meridianModel(body) : void response.writeHead(200).write(": \n\n"),
  );
  const running = live(server, "run", "--trials", 3, ...PARALLEL);
  const until = async (count) => {
    while (server.requests.length < count) await new Promise((resolve) => setImmediate(resolve));
  };
  await until(1);
  await vi.advanceTimersByTimeAsync(5_000);
  await until(1 + 2 * 2);
  for (let seconds = 0; seconds < 100 && server.requests.length < 6; seconds++) await vi.advanceTimersByTimeAsync(1000);
  const { json, stderr } = await running;
  expect([json.results[0].trials, stderr]).toEqual([3, expect.stringContaining("has had no data for 10 s")]);
});

describe("against a server that misbehaves at random", () => {
  const FAULTS = ["overloaded", "cut", "error", "dropped", "no usage"];
  const COMMANDS = [
    ["run", "--trials", 500],
    ["gate", "--drop-to", "90%", "--max-trials", 500],
  ];
  it.each(Array.from({ length: 16 }, (_, index) => index + 1))("the budget holds, with the seed %i", async (seed) => {
    const random = uniforms(seed * 7919);
    const pick = (options) => options[Math.floor(random() * options.length)];
    const isAgent = seed % 4 === 0;
    const server = await billingServer(() => ({
      output: Math.ceil(8000 * random() ** 2),
      fault: random() < 0.2 && pick(FAULTS),
    }));
    // An alias has no price of its own, so it runs under the default budget.
    const model = isAgent ? "gpt-6-sol" : pick(["claude-sonnet-5", "claude-alias", "router/auto"]);
    const maxCost = /alias|auto/.test(model) ? undefined : 0.3 + Math.round(random() * 30) / 100;
    const [command, ...flags] = COMMANDS[Math.floor(seed / 4) % 2];
    const args = [
      command,
      quick({ model }),
      ...flags,
      ...(isAgent ? AGENT : []),
      "--concurrency",
      pick([1, 3, 8]),
      "--json",
    ];

    const check = ({ json }) => {
      expect(server.total()).toBeLessThanOrEqual((maxCost ?? 2) + server.flights.max * Math.max(0, ...server.bills));
      if (json.spentUsd !== null) expect(json.spentUsd).toBeGreaterThanOrEqual(0.95 * server.total());
      server.bills.length = 0;
    };
    const first = await live(server, ...args, ...(maxCost ? ["--max-cost", maxCost] : []));
    expect(first.json.stopped).toContain("(--max-cost) ran out");
    check(first);
    const sent = server.requests.length;
    const again = await abreast(...args, "--live", "--base-url", server.url, "--resume", first.file);
    if (first.json.stopped.includes("not enough")) expect([again.code, server.requests.length]).toEqual([2, sent]);
    else check(again);
  });
});

it("keeps to the budget when a server reports that its responses used no tokens", async () => {
  const server = await stub((body) => ({ ...meridianModel(body), usage: { input_tokens: 0, output_tokens: 0 } }));
  const { json } = await live(server, "run", "--max-cost", 0.2, "--trials", 50, "--strategy", "parallel", "--json");
  expect(json.stopped).toContain("(--max-cost) ran out");
  expect(json.notes.join()).toContain("reported no usage");
  expect(server.requests.length).toBeLessThan(25);
});
