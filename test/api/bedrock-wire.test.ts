import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { defaultApi, WIRES } from "../../src/api/index.js";
import { ResponseReader } from "../../src/api/response.js";
import { serve } from "../../src/index.js";
import { analyzeLines } from "../support/api.js";
import { converseStream } from "../support/aws.js";
import { abreast, kindsOf, scratch } from "../support/cli.js";
import { describeSamples, SAMPLES } from "../support/corpus.js";
import { harOf } from "../support/logs.js";
import { quickOrder } from "../support/scenarios.js";

const CLAUDE = "global.anthropic.claude-sonnet-5-6";
const NOVA = "us.amazon.nova-2-lite-v1:0";

async function mock() {
  const server = await serve(quickOrder());
  onTestFinished(() => server.close());
  return (path, body) => fetch(server.url + path, { method: "POST", body: JSON.stringify(body) });
}

function requestsIn(file) {
  const text = readFileSync(join(SAMPLES, file), "utf8");
  const pathOf = (url) => url.replace(/^https:\/\/[^/]+/, "");
  if (file.endsWith(".har"))
    return JSON.parse(text).log.entries.map(({ request, response }) => [
      pathOf(request.url),
      JSON.parse(request.postData.text),
      response.status,
    ]);
  const cassette = parse(text, { logLevel: "error" });
  return (cassette.interactions ?? cassette.http_interactions).map(({ request, response }) => [
    pathOf(request.uri),
    request.parsed_body ?? JSON.parse(request.body.string ?? request.body),
    response.status.code,
  ]);
}

describeSamples("recorded traffic of Bedrock and Vertex", (expected) => {
  const files = Object.keys(expected).filter((file) => file.startsWith("bedrock/"));

  it.each(files)("%s gives its totals, and no false finding", async (file) => {
    const { code, json } = await abreast("analyze", join(SAMPLES, file), "--json");
    expect(json.totals).toMatchObject(expected[file]);
    expect([code, json.skipped.count, json.results.flatMap(kindsOf)]).toEqual([0, 0, []]);
  });

  it.each(files)("the mock gives each request in %s the real API's status", async (file) => {
    const post = await mock();
    const requests = requestsIn(file);
    expect(requests.length).toBe(expected[file].responses + expected[file].errors);
    for (const [path, body, status] of requests) {
      const response = await post(path, body);
      expect(response.status, await response.text()).toBe(status);
    }
  });
});

const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const use = (toolUseId, input = {}) => ({ toolUse: { toolUseId, name: "get_stock", input } });
const result = (toolUseId, more = {}) => ({ toolResult: { toolUseId, content: [{ text: "ok" }], ...more } });
const toolConfig = { tools: [{ toolSpec: { name: "get_stock", inputSchema: { json: { type: "object" } } } }] };
const PROMPT = user({ text: "Go." });
const answering = (...messages) => ({ toolConfig, messages: [PROMPT, assistant(use("a"), use("b")), ...messages] });
const withOwn = (fields, more = {}) => ({
  toolConfig,
  messages: [PROMPT],
  additionalModelRequestFields: fields,
  ...more,
});

describe("the mock's refusals", () => {
  it.each([
    [
      "split results",
      answering(user(result("a")), user(result("b"))),
      /^Expected toolResult blocks at messages.2.content for the following Ids: b$/,
    ],
    [
      "a result too many",
      answering(user(result("a"), result("b"), result("b"))),
      /at messages.2.content exceeds the number of toolUse/,
    ],
    [
      "an empty failure",
      answering(user(result("a"), result("b", { content: [], status: "error" }))),
      /messages.2.content.1.toolResult cannot be empty/,
    ],
    [
      "a list as JSON",
      answering(user(result("a", { content: [{ json: [] }] }), result("b"))),
      /toolResult.content.0.json is invalid/,
    ],
    [
      "calls without tools",
      { ...answering(user(result("a"), result("b"))), toolConfig: undefined },
      /toolConfig field must be defined/,
    ],
    ["a blank prompt", { messages: [user({ text: "" })] }, /at messages.0.content.0 is blank/],
    [
      "a choice of none",
      { messages: [PROMPT], toolConfig: { ...toolConfig, toolChoice: { none: {} } } },
      /one of auto, any, tool/,
    ],
    [
      "two tool choices",
      withOwn({ tool_choice: { type: "auto" } }, { toolConfig: { ...toolConfig, toolChoice: { any: {} } } }),
      /conflicts with the existing field toolConfig.toolChoice.any/,
    ],
    [
      "a switch with no type",
      withOwn({ tool_choice: { disable_parallel_tool_use: true } }),
      /^The model returned the following errors: tool_choice/,
    ],
    [
      "text before the results",
      answering(user({ text: "Here." }, result("a"), result("b"))),
      /^The model returned the following errors: .*without `tool_result`/,
    ],
  ])("Converse refuses %s", async (_, body, message) => {
    const response = await (await mock())(`/model/${CLAUDE}/converse`, body);
    expect([response.status, response.headers.get("x-amzn-errortype")]).toEqual([400, "ValidationException"]);
    expect(await response.json()).toEqual({ message: expect.stringMatching(message) });
  });

  it("makes Claude's own checks only for Claude", async () => {
    const body = withOwn({ reasoningConfig: { type: "enabled" } });
    const post = await mock();
    const statusOf = async (model) => (await post(`/model/${encodeURIComponent(model)}/converse`, body)).status;
    expect([await statusOf(NOVA), await statusOf(CLAUDE)]).toEqual([200, 400]);
  });

  const INVOKE = `/model/${CLAUDE}/invoke`;
  const VERTEX = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5-6:rawPredict";
  const body = { anthropic_version: "2026-10-21", max_tokens: 100, messages: [{ role: "user", content: "Go." }] };
  it.each([
    [INVOKE, { anthropic_version: undefined }, "anthropic_version: Field required"],
    [INVOKE, { stream: true }, "stream: Extra inputs are not permitted"],
    [INVOKE, { model: CLAUDE }, "model: Extra inputs are not permitted"],
    [INVOKE, { tool_choice: { type: "any" } }, "not supported for this model"],
    [VERTEX, { anthropic_version: undefined }, "anthropic_version: Field required"],
  ])("%s refuses %j", async (path, change, message) => {
    const post = await mock();
    expect((await post(path, body)).status).toBe(200);
    const refusal = await (await post(path, { ...body, ...change })).json();
    expect(path === INVOKE ? refusal.message : refusal.error.message).toContain(message);
  });

  it("counts tokens on both platforms", async () => {
    const post = await mock();
    const converse = { messages: [user({ text: "x".repeat(3100) })] };
    // 3.1 bytes a token, and 4 tokens a turn.
    expect(await (await post(`/model/${CLAUDE}/count-tokens`, { input: { converse } })).json()).toEqual({
      inputTokens: 1004,
    });
    const messages = [{ role: "user", content: "x".repeat(3100) }];
    const invokeModel = { body: Buffer.from(JSON.stringify({ messages })).toString("base64") };
    const invoked = await post(`/model/${CLAUDE}/count-tokens`, { input: { invokeModel } });
    expect(await invoked.json()).toEqual({ inputTokens: 1004 });
    const counted = await post(VERTEX.replace(/claude.*:/, "count-tokens:"), { model: "claude-sonnet-5-6", messages });
    expect(await counted.json()).toEqual({ input_tokens: 1004 });
  });
});

describe("a stream of frames", () => {
  const callEvents = (input, contentBlockIndex) => [
    {
      contentBlockStart: { contentBlockIndex, start: { toolUse: { toolUseId: `id${contentBlockIndex}`, name: "a" } } },
    },
    ...[...JSON.stringify(input)].map((piece) => ({
      contentBlockDelta: { contentBlockIndex, delta: { toolUse: { input: piece } } },
    })),
    { contentBlockStop: { contentBlockIndex } },
  ];
  const usage = {
    inputTokens: 5,
    outputTokens: 7,
    cacheReadInputTokens: 100,
    cacheWriteInputTokens: 30,
    cacheDetails: [{ ttl: "1h", inputTokens: 20 }],
  };
  const streamOf = (inputs, stopReason = "tool_use") =>
    converseStream(...inputs.flatMap(callEvents), { messageStop: { stopReason } }, { metadata: { usage } }).text;
  const read = (pieces) => {
    const announced = [];
    const reader = new ResponseReader(WIRES.bedrock.reader, true, { onCall: ({ input }) => announced.push(input) });
    for (const piece of pieces) reader.feed(piece);
    return { ...reader.finish().reply, announced };
  };

  it("gives the same calls and usage wherever it is cut", () => {
    const inputs = fc.array(fc.record({ x: fc.string({ unit: fc.constantFrom("}", '"', "\n", "東", "😀") }) }), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.property(inputs, fc.array(fc.nat(), { maxLength: 20 }), (sent, cuts) => {
      const bytes = streamOf(sent);
      const edges = [0, ...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
      const reply = read(edges.slice(1).map((end, index) => bytes.subarray(edges[index], end)));
      expect([reply.stop, reply.announced, reply.parts.map(({ input }) => input)]).toEqual(["tool_use", sent, sent]);
      expect(reply.usage).toEqual({
        inputTokens: 135,
        outputTokens: 7,
        cacheReadTokens: 100,
        cacheWriteTokens: 30,
        cacheWrite1hTokens: 20,
      });
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it("never gives usage after a damaged byte", () => {
    const bytes = streamOf([{ x: 1 }]);
    const property = fc.property(fc.nat(bytes.length - 1), fc.integer({ min: 1, max: 255 }), (place, mask) => {
      const damaged = Buffer.from(bytes);
      damaged[place] ^= mask;
      expect(read([damaged]).usage).toBeNull();
    });
    fc.assert(property, { seed: 1 });
  });

  it.each([
    ["max_tokens", "truncated"],
    ["malformed_tool_use", "error"],
    ["guardrail_intervened", "refusal"],
  ])("does not announce the last call when it stops with %s", (stopReason, stop) => {
    expect(read([streamOf([{ x: 1 }, { x: 2 }], stopReason)])).toMatchObject({ stop, announced: [{ x: 1 }] });
  });

  it.each(["bedrock", "bedrock-invoke"])("ends at an exception on %s", (api) => {
    const text = (value) => ({ type: "string", value });
    const headers = { ":message-type": text("exception"), ":exception-type": text("throttlingException") };
    const frame = new EventStreamCodec(String, Buffer.from).encode({
      headers,
      body: Buffer.from('{"message":"Slow down."}'),
    });
    const { reply } = new ResponseReader(WIRES[api].reader, true).feed(frame).finish();
    expect(reply).toMatchObject({ stop: "cut", detail: "Slow down." });
  });

  it("is read from a HAR in base64, and is named as damaged if it was saved as text", async () => {
    const bytes = streamOf([{ x: 1 }, { x: 2 }]);
    const entry = (content) => ({
      request: {
        method: "POST",
        url: `https://host.invalid/model/${NOVA}/converse-stream`,
        postData: { text: JSON.stringify({ messages: [PROMPT] }) },
      },
      response: { status: 200, content },
    });
    const har = harOf([
      entry({ encoding: "base64", text: bytes.toString("base64") }),
      entry({ text: bytes.toString() }),
    ]);
    const { json } = await abreast("analyze", scratch().write("log.har", har), "--json");
    expect(json.totals).toMatchObject({ responses: 1, toolCalls: 2, inputTokens: 135 });
    expect(JSON.stringify(json.skipped)).toMatch(/"count":1.*binary stream that is damaged/);
  });
});

it("reads Converse from logs that have no URLs", async () => {
  const said = assistant(use("tooluse_a"), use("tooluse_b"));
  const response = { output: { message: said }, stopReason: "tool_use", usage: { inputTokens: 9, outputTokens: 4 } };
  const pairs = await analyzeLines([{ request: { modelId: NOVA, toolConfig, messages: [PROMPT] }, response }]);
  expect(pairs.totals).toMatchObject({ toolCalls: 2, inputTokens: 9 });
  const messages = [PROMPT, said, user(result("tooluse_a"), result("tooluse_b")), assistant({ text: "Done." })];
  expect((await analyzeLines([{ messages }])).totals).toMatchObject({ responses: 2, toolCalls: 2 });
});

it.each([
  [NOVA, "bedrock"],
  ["openai.gpt-oss-120b-1:0", "bedrock"],
  ["arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/abc", "bedrock"],
  [CLAUDE, "bedrock-invoke"],
  ["anthropic.claude-3-5-sonnet-20240620-v1:0", "bedrock-invoke"],
  ["anthropic.claude-sonnet-5-6", "bedrock-mantle"],
  ["claude-haiku-4-5@20251001", "vertex"],
  ["claude-sonnet-5-6", "anthropic"],
  ["qwen3.5-4b", "openai-chat"],
])("%s defaults to %s", (model, api) => expect(defaultApi(model)).toBe(api));

it("keeps Chat Completions for a Bedrock model at a compatible URL", () => {
  expect(defaultApi("openai.gpt-oss-120b", "https://host.invalid/openai/v1")).toBe("openai-chat");
});
