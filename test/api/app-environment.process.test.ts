import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { pathToFileURL } from "node:url";
import OpenAI from "openai";
import { describe, expect, it, onTestFinished } from "vitest";
import { serve } from "../../src/index.js";
import { ROOT, scratch, start } from "../support/cli.js";
import { INSTANT } from "../support/scenarios.js";
import { stub } from "../support/stub.js";

/** What an app is given, and where its requests, keys and secrets go. Each command runs in a folder of its own. */

const SCENARIO = { prompt: "Go.", tools: [{ name: "get_row", latency: 0 }], mock: INSTANT };
const OPENAI_SDK = pathToFileURL(`${ROOT}/node_modules/openai/index.mjs`);
const json = (body) => ({ headers: { "content-type": "application/json" }, text: JSON.stringify(body) });
const chatReply = (message = { content: "Done." }) =>
  json({ choices: [{ message: { role: "assistant", ...message }, finish_reason: "stop" }] });

/** The start of an app. `chat` and `claude` each send one request, with the key that the app has. */
const PRELUDE = `
  import { existsSync, writeFileSync } from "node:fs";
  if (existsSync(".env")) process.loadEnvFile(".env");
  const { env } = process;
  const hello = [{ role: "user", content: "Go." }];
  const post = (url, headers, body) =>
    fetch(url, { method: "POST", headers, body: JSON.stringify({ model: "m", messages: hello, ...body }) });
  const chat = (body, url = env.OPENAI_BASE_URL, key = env.OPENAI_API_KEY) =>
    post(url + "/chat/completions", { authorization: "Bearer " + key }, body);
  const claude = () => post(env.ANTHROPIC_BASE_URL + "/v1/messages", { "x-api-key": env.ANTHROPIC_API_KEY });
  const keep = (value) => writeFileSync("kept.json", JSON.stringify(value));
`;

async function withApp(source, args, { env = {}, dotenv, prefix = "" } = {}) {
  const { folder, path, write } = scratch();
  write("s.json", SCENARIO);
  write("app.mjs", PRELUDE + source);
  if (dotenv) write(".env", dotenv);
  const result = await start([...args, "--agent", `${prefix}"${process.execPath}" app.mjs`], { env, cwd: folder }).done;
  const read = (name) => readFileSync(path(name), "utf8");
  const said = (result.stdout + result.stderr).replace(/\s+/g, " ");
  return { code: result.code, said, read, kept: () => JSON.parse(read("kept.json")) };
}

const ON_MOCK = ["run", "s.json", "--trials", 1, "--strategy", "agent"];
const environmentWith = async (options) => (await withApp("keep(env)", ON_MOCK, options)).kept();
const each = (names, value) => Object.fromEntries(names.map((name) => [name, value]));

describe("an app against the mock", () => {
  it("has no provider's key from the shell or from .env, and keeps its settings and its tools' keys", async () => {
    const keys = ["AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AI_GATEWAY_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"];
    const tokens = ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY"];
    const kept = each(
      ["OPENAI_MODEL", "ANTHROPIC_MODEL", "OPENAI_API_VERSION", "GOOGLE_VERTEX_LOCATION", "STRIPE_API_KEY"],
      "own",
    );
    const env = await environmentWith({
      env: { ...each([...keys, ...tokens], "real-key"), ...kept },
      dotenv: "OPENROUTER_API_KEY=real-key\nexport GROQ_API_KEY='real-key'",
    });
    expect(JSON.stringify(env)).not.toContain("real-key");
    expect(env).toMatchObject({ ...kept, ...each([...keys, "OPENROUTER_API_KEY", "GROQ_API_KEY"], "mock") });
    expect(Object.keys(env).filter((name) => /MISTRAL|AZURE_OPENAI_ENDPOINT/.test(name))).toEqual([]);
  });

  it("has tracing off, and an exporter that ignores this does not reach the user's collector", async () => {
    const collector = await stub(() => json({}));
    const source = `
      const urls = [env.OTEL_EXPORTER_OTLP_ENDPOINT + "/v1/logs", env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT];
      keep({ ...env, statuses: await Promise.all(urls.map(async (url) => (await post(url)).status)) });`;
    const { kept } = await withApp(source, ON_MOCK, {
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OPENAI_AGENTS_DISABLE_TRACING: "1" },
      dotenv: `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${collector.url}\nLANGSMITH_TRACING=true`,
    });
    const off = { OPENAI_AGENTS_DISABLE_TRACING: "1", LANGSMITH_TRACING: "false", OTEL_SDK_DISABLED: "true" };
    expect(kept()).toMatchObject({ ...off, statuses: [200, 200] });
    expect(collector.requests).toEqual([]);
  });

  it("has abreast's address in the variables of LiteLLM, Mastra and the other hosts", async () => {
    const env = await environmentWith({
      dotenv: "ANTHROPIC_API_BASE=http://127.0.0.1:1\nAZURE_API_BASE=http://127.0.0.1:1",
    });
    const names = `ANTHROPIC_API_BASE AWS_BEDROCK_RUNTIME_ENDPOINT VERTEXAI_API_BASE GOOGLE_BASE_URL AZURE_API_BASE
      OPENROUTER_API_BASE OPENROUTER_BASE_URL ANTHROPIC_FOUNDRY_BASE_URL ANTHROPIC_AWS_BASE_URL AWS_BEDROCK_BASE_URL`;
    expect(env).toMatchObject(each(names.split(/\s+/), expect.stringContaining(env.ANTHROPIC_BASE_URL)));
  });

  it("is told that some clients cannot be redirected, if it fails without a request", async () => {
    const { said } = await withApp("process.exit(1)", ON_MOCK);
    expect(said).toMatch(/sent abreast no model request.*go-openai.*call the real API/);
  });
});

describe("an app on another host", () => {
  const azure = (options) => `
    const { AzureOpenAI } = await import("${OPENAI_SDK}");
    const reply = await new AzureOpenAI(${options}).chat.completions.create({ model: "shop", messages: hello });
    keep(reply.choices[0].finish_reason);`;
  const settings = (url) => ({
    AZURE_OPENAI_ENDPOINT: url,
    AZURE_OPENAI_API_KEY: "azure-key",
    OPENAI_API_VERSION: "v",
  });
  const WITH_ENDPOINT = "{ endpoint: env.AZURE_OPENAI_ENDPOINT }";

  it("reaches the mock with Azure's client", async () => {
    const real = await stub(() => chatReply());
    const { kept } = await withApp(azure(WITH_ENDPOINT), ON_MOCK, { env: settings(real.url) });
    expect([kept(), real.requests]).toEqual(["stop", []]);
  });

  it.each([
    [WITH_ENDPOINT, {}],
    ["", { OPENAI_API_KEY: "openai-key" }],
  ])("is recorded on its way to Azure, with the options %j and the variables %j", async (options, more) => {
    const real = await stub(() => chatReply());
    const { code } = await withApp(azure(options), ["record"], { env: { ...settings(real.url), ...more } });
    expect([code, ...real.requests.map(({ url, headers }) => [url, headers["api-key"]])]).toEqual([
      0,
      ["/openai/deployments/shop/chat/completions?api-version=v", "azure-key"],
    ]);
  });

  it.each(["OPENROUTER_API_BASE", "OPENAI_API_BASE"])("is recorded on its way to the %s of its .env", async (name) => {
    const real = await stub(() => chatReply());
    const { code } = await withApp(`await chat({}, env.${name})`, ["record"], { dotenv: `${name}=${real.url}/api/v1` });
    expect([code, real.requests.map(({ url }) => url)]).toEqual([0, ["/api/v1/chat/completions"]]);
  });
});

describe("--base-url", () => {
  const TWO_KEYS = { ANTHROPIC_API_KEY: "first-key", OPENAI_API_KEY: "second-key" };
  async function keysSent(source, env, args = ["record"]) {
    const server = await stub(() => chatReply());
    const result = await withApp(source, [...args, "--base-url", server.url], { env });
    return { ...result, keys: server.requests.map(({ headers }) => headers["x-api-key"] ?? headers.authorization) };
  }

  it.each([
    ["await claude(); await chat();", ["first-key"], undefined],
    ["await chat(); await claude();", [], undefined],
    [
      'await claude(); await post(env.OPENAI_BASE_URL + "/moderations", { authorization: "x" });',
      ["first-key"],
      undefined,
    ],
    ["await claude(); await chat();", ["first-key"], [...ON_MOCK, "--live"]],
  ])("never gets the second provider's key from an app that does %s", async (source, expected, args) => {
    const { code, said, keys } = await keysSent(source, TWO_KEYS, args);
    expect([code > 1, keys]).toEqual([true, expected]);
    expect(said).toMatch(/--base-url does not say which provider.*OPENAI_BASE_URL/);
  });

  it("may be a gateway that serves two APIs under one key", async () => {
    const { keys } = await keysSent("await chat(); await claude();", each(Object.keys(TWO_KEYS), "one-key"));
    expect(keys).toEqual(["Bearer one-key", "one-key"]);
  });

  it("is refused for the built-in loop on two providers' models", async () => {
    const server = await stub();
    const args = ["run", "--live", "--model", "claude-sonnet-5", "--model", "gpt-6-sol", "--base-url", server.url];
    const { code, stderr } = await start(args, { env: TWO_KEYS }).done;
    expect([code, server.requests, stderr]).toEqual([2, [], expect.stringContaining("OPENAI_BASE_URL")]);
  });
});

it("passes a recording's requests through HTTPS_PROXY", async () => {
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void proxy.close());
  const { host } = new URL((await stub()).url);
  const env = { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}` };
  await withApp("await chat()", ["record", "--base-url", `https://${host}/v1`], { env });
  expect(tunnels).toEqual([host]);
});

it("removes the app's own secrets from a recorded scenario, in whatever form a tool returned them", async () => {
  const call = { id: "c1", type: "function", function: { name: "get_row", arguments: "{}" } };
  const model = await stub((_, number) => chatReply(number ? undefined : { tool_calls: [call] }));
  const source = `
    const tools = [{ type: "function", function: { name: "get_row" } }];
    const { message } = (await (await chat({ tools })).json()).choices[0];
    const values = [env.SHOP_SECRET, env.HOOK, env.DB_PASS, env.INLINE_TOKEN, new URL(env.DATABASE_URL).password];
    const content = JSON.stringify([...values, encodeURIComponent(env.SHOP_SECRET), env.TENANT_ID, env.REGION]);
    await chat({ tools, messages: [...hello, message, { role: "tool", tool_call_id: "c1", content }] });`;
  const { read } = await withApp(source, ["record", "--base-url", `${model.url}/v1`, "--text", "--out", "app.yaml"], {
    env: { DB_PASS: "hidden-1", DATABASE_URL: "postgres://shop:hidden-2@db/shop" },
    dotenv: `SHOP_SECRET='hidden "3"'\nHOOK=/hooks/hidden4aaaabbbbccccdddd\nTENANT_ID=t1aaaabbbbccccddddeeee\nREGION=west-europe`,
  });
  expect(read("app.yaml")).not.toContain("hidden");
  expect(read("app.yaml")).toMatch(/t1aaaabbbbccccddddeeee.*west-europe/s);
});

it("removes the secrets of .env and of the command from a run file", async () => {
  const source = `
    const tools = [{ type: "function", function: { name: "get_row" } }];
    await chat({ tools, model: env.SHOP_SECRET + env.INLINE_TOKEN });`;
  const { read } = await withApp(source, [...ON_MOCK, "--out", "run.jsonl"], {
    dotenv: "SHOP_SECRET=hidden-1",
    prefix: "INLINE_TOKEN=hidden-2 ",
  });
  expect([read("run.jsonl").includes("hidden"), read("run.jsonl").includes("[redacted]")]).toEqual([false, true]);
});

it("records and gates an app that keeps its tools in Gemini's cache", async () => {
  const model = await stub(({ tools, contents }) => {
    if (tools) return json({ name: "cachedContents/real" });
    const part = contents.length > 1 ? { text: "Done." } : { functionCall: { name: "get_row", args: {} } };
    return json({ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] });
  });
  const source = `
    const send = async (path, body) => (await post(env.GOOGLE_GEMINI_BASE_URL + "/v1beta/" + path, {}, body)).json();
    const { name } = await send("cachedContents", { tools: [{ functionDeclarations: [{ name: "get_row" }] }] });
    const ask = async (...contents) =>
      (await send("models/gemini-2.5-flash:generateContent", { cachedContent: name, contents })).candidates[0].content;
    const prompt = { role: "user", parts: [{ text: "Go." }] };
    const asked = await ask(prompt);
    await ask(prompt, asked, { role: "user", parts: [{ functionResponse: { name: "get_row", response: {} } }] });
    keep(asked.parts[0].functionCall.name);`;
  const { read } = await withApp(source, ["record", "--base-url", model.url, "--out", "app.yaml"]);
  const gated = await withApp(source, ON_MOCK.with(1, scratch().write("app.yaml", read("app.yaml"))));
  expect([gated.code, gated.kept()]).toEqual([0, "get_row"]);
});

describe("the mock", () => {
  async function served() {
    const server = await serve(SCENARIO);
    onTestFinished(() => server.close());
    return { url: server.url, client: new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "mock", maxRetries: 0 }) };
  }

  it("keeps a conversation that the app creates, and compacts a history to itself", async () => {
    const { client } = await served();
    const { id: conversation } = await client.conversations.create();
    const common = { model: "m", tools: [{ type: "function", name: "get_row" }], conversation };
    const input = [{ role: "user", content: "Go." }];
    const [{ call_id }] = (await client.responses.create({ ...common, input })).output;
    const result = { type: "function_call_output", call_id, output: "ok" };
    expect((await client.responses.create({ ...common, input: [result] })).output[0].type).toBe("message");
    expect((await client.responses.compact({ model: "m", input })).output).toEqual(input);
  });

  it("tells a WebSocket client to use HTTP", async () => {
    const { url } = await served();
    const headers = { connection: "upgrade", upgrade: "websocket" };
    const response = await new Promise((resolve) => get(`${url}/v1/responses`, { headers }, resolve));
    expect([response.statusCode, String(await response.toArray())]).toEqual([
      426,
      expect.stringContaining("WebSocket"),
    ]);
  });
});
