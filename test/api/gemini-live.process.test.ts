import { readFileSync } from "node:fs";
import { GoogleGenAI } from "@google/genai";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { run } from "../../src/index.js";
import { ANSWER } from "../support/api.js";
import { billingServer, usdFor } from "../support/billing-server.js";
import { abreast, byStrategy, scratch } from "../support/cli.js";
import { GEMINI_MODEL, GEMINI_USD, geminiError, geminiModel, SIGNATURE } from "../support/gemini.js";
import { bundled } from "../support/scenarios.js";
import { frame, KEY, live, MERIDIAN_CALLS, stub } from "../support/stub.js";

const ONE = ["run", "--model", GEMINI_MODEL, "--trials", 1];
const LEFT_OUT = `no switch that makes ${GEMINI_MODEL} call one tool at a time, so serial and the speed-up over it are left out`;
const read = (file) => readFileSync(file, "utf8");

beforeEach(() => {
  for (const name of ["GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"])
    vi.stubEnv(name, undefined);
  for (const name of ["GEMINI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"]) vi.stubEnv(name, KEY);
});
afterEach(() => void vi.unstubAllEnvs());

function gptModel({ input, parallel_tool_calls }) {
  const left = MERIDIAN_CALLS.slice(input.filter(({ type }) => type === "function_call_output").length);
  const calls = left.slice(0, parallel_tool_calls ? undefined : 1).map(({ name, input: args }) => ({
    type: "function_call",
    call_id: `call_${name}`,
    name,
    arguments: JSON.stringify(args),
  }));
  const output = calls.length ? calls : [ANSWER];
  const response = { status: "completed", output, usage: { input_tokens: 1000, output_tokens: 100 } };
  return { text: frame({ type: "response.completed", response }) };
}

describe("three providers in one live run", () => {
  async function compare(...flags) {
    const [claude, gpt, gemini] = [await billingServer(), await stub(gptModel), await stub(geminiModel)];
    vi.stubEnv("ANTHROPIC_BASE_URL", claude.url);
    vi.stubEnv("OPENAI_BASE_URL", `${gpt.url}/v1`);
    vi.stubEnv("GOOGLE_GEMINI_BASE_URL", gemini.url);
    const models = ["claude-sonnet-5", "gpt-6-sol", GEMINI_MODEL].flatMap((model) => ["--model", model]);
    const { path } = scratch();
    const result = await abreast("run", "--live", ...models, "--out", path("run.jsonl"), "--json", ...flags);
    const billed = claude.total() + gpt.requests.length * usdFor(1000, 100) + gemini.requests.length * GEMINI_USD;
    return { ...result, json: result.json, billed, servers: [claude, gpt, gemini], gemini, path };
  }

  it("ranks them, pays what the servers billed, and says in every output why Gemini has no serial row", async () => {
    const { code, json, billed, gemini, path } = await compare("--trials", 2);
    const strategiesOf = (model) => json.results.flatMap((row) => (row.model === model ? row.strategy : []));
    expect([code, json.rankings[0].places.map(({ rank }) => rank)]).toEqual([0, [1, 2, 3]]);
    expect(strategiesOf("claude-sonnet-5")).toEqual(["serial", "batched", "parallel", "eager"]);
    expect(strategiesOf(GEMINI_MODEL)).toEqual(["batched", "parallel", "eager"]);
    expect(json.results.filter((row) => row.model === GEMINI_MODEL && row.speedup)).toEqual([]);
    // Two trials of one conversation, of two requests.
    expect(gemini.requests).toHaveLength(4);
    expect(json.spentUsd).toBeCloseTo(billed, 9);

    const replayed = (await abreast("run", "--replay", path("run.jsonl"), "--json")).json;
    expect([replayed.results.length, replayed.provenance]).toEqual([4 + 4 + 3, expect.stringContaining(LEFT_OUT)]);

    const files = ["a.json", "a.csv", "a.md", "a.html", "a.xml", "a.trace.json"].map(path);
    const { stdout } = await abreast("report", path("run.jsonl"), ...files.flatMap((file) => ["--out", file]));
    for (const text of [stdout, ...files.map(read)]) expect(text.replace(/\s+/g, " ")).toContain(LEFT_OUT);
  });

  it("keeps all three under one budget", async () => {
    const { json, billed, servers } = await compare("--trials", 100, "--max-cost", 0.3);
    expect(json.stopped).toMatch(/budget/);
    expect(json.spentUsd).toBeCloseTo(billed, 9);
    expect(billed).toBeLessThanOrEqual(0.3);
    expect(servers.map(({ requests }) => requests.length > 0)).toEqual([true, true, true]);
  });
});

describe.each(["gemini", "gemini-interactions"])("--live on %s", (api) => {
  const once = (server, ...flags) => live(server, ...ONE, "--api", api, "--json", ...flags);

  it("counts thinking as output and the cache as input, and sends the signature back", async () => {
    const server = await stub(geminiModel);
    const { json } = await once(server);
    const row = byStrategy(json).parallel;
    expect([row.inputTokens, row.cachedTokens, row.outputTokens, row.correct]).toEqual([2000, 800, 300, 1]);
    expect(row.costUsd).toBeCloseTo(2 * GEMINI_USD, 9);
    const { url, headers, bytes } = server.requests[1];
    const path = api === "gemini" ? `models/${GEMINI_MODEL}:streamGenerateContent?alt=sse` : "interactions";
    expect([url, headers["x-goog-api-key"]]).toEqual([`/v1beta/${path}`, KEY]);
    expect(bytes.toString().split(SIGNATURE)).toHaveLength(2);
  });

  /** A response with some text, which the model has not finished. */
  function unfinished() {
    const candidates = [
      {
        content: { role: "model", parts: [{ text: "So" }] },
        finishReason: "CONTINUATION",
        continuationToken: "bW9yZQ==",
      },
    ];
    const interaction = { id: "v1_long", status: "requires_continuation", continuation_token: "bW9yZQ==" };
    const event = api === "gemini" ? { candidates } : { event_type: "interaction.completed", interaction };
    return { text: `data: ${JSON.stringify(event)}\n\n` };
  }

  it("continues a long response itself, by sending the same request with its token", async () => {
    const server = await stub((body, number, ...rest) => (number ? geminiModel(body, number, ...rest) : unfinished()));
    const row = byStrategy((await once(server)).json).parallel;
    const [first, second, third] = server.requests.map(({ body }) => body);
    const token = api === "gemini" ? "continuationToken" : "continuation_token";
    expect(second).toEqual({ ...first, [token]: "bW9yZQ==" });
    expect([row.requests, row.correct, third[token]]).toEqual([3, 1, undefined]);
  });

  it("counts each continuation against the cap on requests", async () => {
    const server = await stub((_, number) => (number < 5 ? unfinished() : geminiError(400, "INVALID_ARGUMENT", "No.")));
    await live(server, "run", "--model", "gemini-unpriced", "--api", api, "--trials", 1, "--request-cap", 2);
    expect(server.requests).toHaveLength(2);
  });

  it("retries a rate limit and a dropped connection itself, with no retries of the SDK's", async () => {
    const limit = geminiError(429, "RESOURCE_EXHAUSTED", "Slow down.", [{ retryDelay: "0s" }]);
    const server = await stub((body, number, response, request) =>
      number > 1 ? geminiModel(body, number, response, request) : number ? void response.destroy() : limit,
    );
    const row = byStrategy((await once(server)).json).parallel;
    expect([row.retries, row.correct, server.requests.length]).toEqual([2, 1, 4]);
  });

  it("stops at a wrong key, pays nothing and does not show it", async () => {
    const server = await stub(() => geminiError(400, "INVALID_ARGUMENT", `API key not valid: ${KEY}`));
    const { json, stdout, file } = await once(server);
    expect([json.spentUsd, server.requests.length]).toEqual([0, 1]);
    expect(json.stopped).toContain("400 API key not valid: [redacted]");
    expect(stdout + read(file)).not.toContain(KEY);
  });
});

describe("--live on Gemini", () => {
  it("does not wait as long as an exhausted quota asks", async () => {
    const server = await stub(() => geminiError(429, "RESOURCE_EXHAUSTED", "Quota.", [{ retryDelay: "3600s" }]));
    const { stdout } = await live(server, ...ONE, "--json");
    expect(stdout).toContain("asked for a wait of 3600 s: 429 Quota.");
  });

  it("names the variable when there is no key, and sends nothing", async () => {
    vi.stubEnv("GEMINI_API_KEY", undefined);
    const server = await stub(geminiModel);
    const { json } = await live(server, ...ONE, "--json");
    expect([json.stopped, server.requests]).toEqual([expect.stringContaining("Set GEMINI_API_KEY"), []]);
  });

  it("takes a ready-made client for Vertex AI", async () => {
    const server = await stub(geminiModel);
    const cloud = { vertexai: true, project: "p", location: "eu", apiKey: KEY, httpOptions: { baseUrl: server.url } };
    const options = { live: true, client: new GoogleGenAI(cloud), models: [GEMINI_MODEL], trials: 1 };
    const summary = await run({ ...options, out: [scratch().path("run.jsonl")] });
    expect(summary.spentUsd).toBeCloseTo(2 * GEMINI_USD, 9);
    expect(server.requests[0].url).toMatch(/^\/v1beta1\/projects\/p\/locations\/eu\/publishers\/google\/models\//);
  });

  it.each([
    [["run", "--strategy", "serial"], {}, "Choose another --strategy."],
    [["gate"], { gate: { speedup: ">= 1.2" } }, "Remove its speedup rule"],
    [["run"], { thinking: false }, "always thinks"],
  ])("refuses %j with %j before anything is sent", async ([command, ...flags], more, advice) => {
    const server = await stub(geminiModel);
    const file = scratch().write("meridian.json", { ...bundled("meridian"), model: GEMINI_MODEL, ...more });
    const { code, stderr } = await live(server, command, file, ...flags);
    expect([code, stderr.replace(/\s+/g, " "), server.requests]).toEqual([2, expect.stringContaining(advice), []]);
  });
});

describe("record", () => {
  /** A loop with no SDK, which has its key in the query and repeats it in a result. */
  const APP = `
    const [variable, path] = process.argv.slice(2);
    const contents = [{ role: "user", parts: [{ text: "How is the job?" }] }];
    const names = ["get_project_status", "get_site_weather", "get_permit_state"];
    const tools = [{ function_declarations: names.map((name) => ({ name, parameters: { type: "OBJECT" } })) }];
    const key = ["in", "the", "query", "4711"].join("-");
    for (;;) {
      const request = { method: "POST", body: JSON.stringify({ contents, tools }) };
      const chunks = [await (await fetch(process.env[variable] + path + "?key=" + key, request)).json()].flat();
      const parts = chunks.flatMap((chunk) => chunk.candidates[0].content.parts);
      const calls = parts.flatMap((part) => part.functionCall ?? []);
      if (!calls.length) break;
      const results = calls.map(({ name }) => ({ functionResponse: { name, response: { output: "Asked with " + key } } }));
      contents.push({ role: "model", parts }, { role: "user", parts: results });
    }`;

  it.each([
    ["GOOGLE_GEMINI_BASE_URL", `/v1beta/models/${GEMINI_MODEL}:generateContent`],
    [
      "GOOGLE_VERTEX_BASE_URL",
      `/v1/projects/p/locations/global/publishers/google/models/${GEMINI_MODEL}:streamGenerateContent`,
    ],
  ])("records an app that uses %s, without its key, and the recording passes the gate", async (variable, route) => {
    const [server, { path, write }] = [await stub(geminiModel), scratch()];
    vi.stubEnv(variable, server.url);
    const agent = ["--agent", `node "${write("app.mjs", APP)}" ${variable} ${route}`];
    const { json, stdout } = await abreast("record", ...agent, "--out", path("app.yaml"), "--json");
    expect(json.totals).toMatchObject({ responses: 2, toolCalls: 3, inputTokens: 2000, outputTokens: 300 });
    expect(server.requests.map(({ url }) => url)).toEqual(Array(2).fill(`${route}?key=in-the-query-4711`));
    expect(stdout + read(path("app.yaml"))).not.toContain("in-the-query-4711");
    expect(read(path("app.yaml"))).toContain(`model: ${GEMINI_MODEL}`);
    const gate = await abreast(
      "gate",
      path("app.yaml"),
      ...agent,
      "--pass-rate",
      "100%",
      "--drop-to",
      "0%",
      "--allow-unchecked",
      "--json",
    );
    expect([gate.json.verdict, server.requests.length]).toEqual(["passed", 2]);
  });
});
