import { GoogleGenAI } from "@google/genai";
import fc from "fast-check";
import { setupServer } from "msw/node";
import { describe, expect, it, onTestFinished } from "vitest";
import { costOf } from "../../src/api/cost.js";
import { defaultApi, WIRES, wireAt } from "../../src/api/index.js";
import { priceList } from "../../src/api/prices.js";
import { ResponseReader } from "../../src/api/response.js";
import { partsOf } from "../../src/api/turns.js";
import { plainUsage } from "../../src/api/usage.js";
import { run, serve } from "../../src/index.js";
import { createMock } from "../../src/msw.js";
import { byStrategy } from "../support/cli.js";
import { INSTANT, lookups } from "../support/scenarios.js";

const NAMES = ["get_stock", "get_customer", "get_quote"];
const TOOLS = [{ functionDeclarations: NAMES.map((name) => ({ name })) }];
const PROMPT = { role: "user", parts: [{ text: "Go." }] };
const model = (...parts) => ({ role: "model", parts });
const user = (...parts) => ({ role: "user", parts });
const resultFor = ({ functionCall: { id, name } }) => ({ functionResponse: { id, name, response: { output: "ok" } } });
const unsigned = ({ functionCall }) => ({ functionCall });

async function served(name) {
  const findings = [];
  const server = await serve(lookups({ mock: INSTANT }), { onFinding: ({ kind }) => findings.push(kind) });
  onTestFinished(() => server.close());
  const post = async (body, path = `models/${name}:generateContent`) =>
    (await fetch(`${server.url}/v1beta/${path}`, { method: "POST", body: JSON.stringify(body) })).json();
  const ask = (contents, more) => post({ contents, tools: TOOLS, ...more });
  return { post, ask, findings, calls: (await ask([PROMPT])).candidates[0].content.parts };
}

describe("the mock", () => {
  it.each([
    ["gemini-4-neon", true, true, true],
    ["gemini-2.5-flash", false, true, false],
    ["gemini-2.0-flash", false, false, false],
  ])("as %s: ids %s, signs the first call %s, insists on it %s", async (name, hasIds, signs, insists) => {
    const { ask, calls } = await served(name);
    expect(calls.map((part) => "id" in part.functionCall)).toEqual(Array(3).fill(hasIds));
    expect(calls.map((part) => "thoughtSignature" in part)).toEqual([signs, false, false]);
    const { error } = await ask([PROMPT, model(...calls.map(unsigned)), user(...calls.map(resultFor))]);
    expect(error?.status).toBe(insists ? "INVALID_ARGUMENT" : undefined);
  });

  const signedAs = (thoughtSignature) => (calls) => [
    PROMPT,
    model(...calls.with(0, { ...calls[0], thoughtSignature })),
    user(...calls.map(resultFor)),
  ];
  const whole = (calls, results = calls.map(resultFor)) => [PROMPT, model(...calls), user(...results)];

  it.each([
    ["the word that skips the check", signedAs("skip_thought_signature_validator"), undefined],
    ["that word as bytes", signedAs(btoa("skip_thought_signature_validator")), undefined],
    ["no signature before the user's last words", (calls) => [...whole(calls.map(unsigned)), PROMPT], undefined],
    ["a signature that was changed", signedAs("AAAA"), /^Corrupted thought signature/],
    ["a missing result", (calls) => whole(calls, calls.slice(1).map(resultFor)), /number of function response parts/],
    ["results with no calls", (calls) => [PROMPT, user(...calls.map(resultFor))], /response turn comes immediately/],
    ["calls with no prompt", (calls) => whole(calls).slice(1), /call turn comes immediately/],
    [
      "call, result, call, result",
      (calls) => [PROMPT, ...calls.flatMap((call) => [model(call), user(resultFor(call))])],
      /missing a thought_signature.*get_customer` , position 4/,
    ],
    [
      "a result that is text",
      (calls) => whole(calls, [{ functionResponse: { name: "get_stock", response: "ok" } }]),
      /contents\[2\].parts\[0\].function_response.response.*Struct/,
    ],
    ["a result with no name", (calls) => whole(calls, [{ functionResponse: { response: {} } }]), /cannot be empty/],
    ["no contents", () => [], /contents is not specified/],
  ])("judges %s", async (_, contentsOf, refusal) => {
    const { ask, calls } = await served("gemini-4-neon");
    expect((await ask(contentsOf(calls))).error?.message).toEqual(refusal && expect.stringMatching(refusal));
  });

  it("refuses another API's switch, a bad name and an unknown interaction, and counts tokens", async () => {
    const { ask, post } = await served("gemini-4-neon");
    expect((await ask([PROMPT], { parallel_tool_calls: false })).error.message).toContain('"parallel_tool_calls"');
    const tools = [{ functionDeclarations: [{ name: "a b" }] }];
    expect((await ask([PROMPT], { tools })).error.message).toContain("Invalid function name");
    const orphan = { model: "gemini-4-neon", input: "Go.", previous_interaction_id: "v1_lost" };
    expect((await post(orphan, "interactions")).error.code).toBe("not_found");
    const counted = await post({ contents: [PROMPT], tools: TOOLS }, "models/gemini-4-neon:countTokens");
    expect(counted.totalTokens).toBe((await ask([PROMPT])).usageMetadata.promptTokenCount);
  });

  it("gives equal texts equal embeddings, of the length asked for", async () => {
    const { post } = await served("gemini-4-neon");
    const requests = ["a", "b", "a"].map((text) => ({ content: { parts: [{ text }] }, outputDimensionality: 64 }));
    const [a, b, again] = (await post({ requests }, "models/gemini-embedding-2:batchEmbedContents")).embeddings;
    expect([a.values.length, again]).toEqual([64, a]);
    expect(b).not.toEqual(a);
  });

  it("answers the SDK through msw, on Google's own hosts", async () => {
    const server = setupServer(...(await createMock(lookups({ mock: INSTANT }))).handlers);
    server.listen({ onUnhandledRequest: "error" });
    onTestFinished(() => server.close());
    const tools = NAMES.map((name) => ({ type: "function", name }));
    for (const vertexai of [false, true]) {
      const ai = new GoogleGenAI({ apiKey: "dummy", vertexai });
      const request = { model: "gemini-4-neon", contents: "Go.", config: { tools: TOOLS } };
      expect((await ai.models.generateContent(request)).functionCalls.map(({ name }) => name)).toEqual(NAMES);
      const { steps } = await ai.interactions.create({ model: request.model, input: "Go.", tools });
      expect(steps.map(({ name, type }) => name ?? type)).toEqual(["thought", ...NAMES]);
    }
  });

  it.each(["gemini", "gemini-interactions"])("runs serial on %s by making one call at a time", async (api) => {
    const scenario = lookups({
      model: "gemini-4-neon",
      tools: NAMES.map((name) => ({ name, latency: 0 })),
      mock: INSTANT,
    });
    for (const clock of ["virtual", "real"]) {
      const summary = await run({ scenarios: [scenario], api, clock, trials: 1 });
      const { serial, eager } = byStrategy(summary);
      expect([serial.requests, eager.requests, serial.correct, eager.correct]).toEqual([4, 2, 1, 1]);
      expect(summary.provenance).toContain("so only the mock can run serial");
    }
  });
});

describe("the readers", () => {
  const { reader } = WIRES.gemini;

  it("pair results with calls by id, or else by name and order", () => {
    const call = fc.record({ name: fc.constantFrom("f", "g"), hasId: fc.boolean(), echoesId: fc.boolean() });
    const property = fc.property(fc.array(call, { minLength: 1 }), (asked) => {
      const calls = asked.map(({ name, hasId }, n) => ({ functionCall: { name, id: hasId ? `id${n}` : undefined } }));
      const results = asked.map(({ name, echoesId }, n) => ({
        functionResponse: { name, id: echoesId ? calls[n].functionCall.id : undefined, response: { output: `${n}` } },
      }));
      const sorted = results.toSorted((a, b) => b.functionResponse.name.localeCompare(a.functionResponse.name));
      const [, said, sent] = reader.readRequest({ contents: [PROMPT, model(...calls), user(...sorted)] }).turns;
      const answers = new Map(sent.parts.map(({ id, content }) => [id, content]));
      expect(said.parts.map(({ id }) => answers.get(id))).toEqual(asked.map((_, n) => `${n}`));
    });
    fc.assert(property, { seed: 17 });
  });

  it("join the arguments that Vertex AI streams value by value", () => {
    const pieces = [
      { name: "book", willContinue: true },
      { partialArgs: [{ jsonPath: "$.city", stringValue: "Zü", willContinue: true }], willContinue: true },
      { partialArgs: [{ jsonPath: "$.city", stringValue: "rich" }], willContinue: true },
      { partialArgs: [{ jsonPath: "$.rooms[0].beds", numberValue: 0 }], willContinue: true },
      { partialArgs: [{ jsonPath: "$['sea view']", boolValue: false }], willContinue: true },
      { partialArgs: [{ jsonPath: "$.__proto__.polluted", boolValue: true }], willContinue: true },
      {},
      { name: "pay", args: { usd: 5 } },
    ];
    const announced = [];
    const stream = new ResponseReader(reader, true, { onCall: (call) => announced.push(structuredClone(call.input)) });
    for (const functionCall of pieces) stream.push({ candidates: [{ content: model({ functionCall }) }] });
    stream.push({ candidates: [{ finishReason: "STOP" }] });
    const inputs = [{ city: "Zürich", rooms: [{ beds: 0 }], "sea view": false }, { usd: 5 }];
    expect(partsOf(stream.finish().reply.parts, "call").map(({ input }) => input)).toEqual(inputs);
    expect([announced, {}.polluted]).toEqual([inputs, undefined]);
  });

  it.each([
    [{ candidates: [{ finishReason: "MAX_TOKENS" }] }, "truncated"],
    [{ candidates: [{ finishReason: 2 }] }, "truncated"],
    [{ candidates: [{ finish_reason: "SAFETY" }] }, "refusal"],
    [{ promptFeedback: { blockReason: "OTHER" } }, "refusal"],
    [{ candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] }, "error"],
    [{ candidates: [{ finishReason: "CONTINUATION" }] }, "pause"],
    [{ error: { code: 503, message: "Overloaded." } }, "cut"],
  ])("read the ending of %j, plain and streamed", (body, stop) => {
    const stream = new ResponseReader(reader, true).feed(`data: ${JSON.stringify(body)}\n\n`);
    expect([reader.readReply(body).stop, stream.finish().reply.stop]).toEqual([stop, stop]);
  });

  it.each(["gemini", "gemini-interactions"])("of %s never throw on a body of the wrong shape", (api) => {
    const names = `contents parts role functionCall functionResponse response candidates content tools parameters items
      functionDeclarations partialArgs jsonPath usageMetadata properties input steps type step delta index event_type
      interaction generation_config tool_choice allowed_tools result text`.split(/\s+/);
    const words = ["model", "function_call", "function_result", "model_output", "step.start", "step.stop", "$.a[0]"];
    const { record } = fc.letrec((tie) => ({
      record: fc.dictionary(fc.constantFrom(...names), tie("value"), { maxKeys: 8 }),
      value: fc.oneof({ maxDepth: 4 }, fc.constantFrom(null, 0, 1, true, ...words), tie("record"), tie("list")),
      list: fc.array(tie("value"), { maxLength: 3 }),
    }));
    const wire = WIRES[api];
    const property = fc.property(fc.array(record, { minLength: 1, maxLength: 3 }), (bodies) => {
      const stream = new ResponseReader(wire.reader, true);
      for (const body of bodies) {
        wire.mock.rejection(body, wire.reader.readRequest(body), {});
        expect(wire.reader.readReply(body).parts).toBeInstanceOf(Array);
        stream.push(body);
      }
      expect(stream.finish().reply.stop).toBe("cut");
    });
    fc.assert(property, { seed: 17, numRuns: 200 });
  });
});

describe("names and prices", () => {
  it("send a request on to the host of its API and location", () => {
    const hostOf = (path) => {
      const { defaultUrl } = wireAt(path).provider;
      return new URL(typeof defaultUrl === "string" ? defaultUrl : defaultUrl({ path })).host;
    };
    const inCloud = (location, end) => hostOf(`/v1beta1/projects/p/locations/${location}/${end}`);
    expect(hostOf("/v1beta/models/m:generateContent")).toBe("generativelanguage.googleapis.com");
    expect(inCloud("global", "publishers/google/models/m:generateContent")).toBe("aiplatform.googleapis.com");
    expect(inCloud("us-east5", "endpoints/1:streamGenerateContent")).toBe("us-east5-aiplatform.googleapis.com");
    expect(inCloud("eu", "interactions")).toBe("aiplatform.eu.rep.googleapis.com");
  });

  it("give Gemini models their own API, unless a router names them", () => {
    const models = ["gemini-4-neon", "models/gemini-4-neon", "google/gemini-4-neon"];
    expect(models.map((name) => defaultApi(name))).toEqual(["gemini", "gemini", "openai-chat"]);
    expect(defaultApi("gemini-4-neon", "https://generativelanguage.googleapis.com/v1beta/openai/")).toBe("openai-chat");
  });

  const ARN = "arn:aws:bedrock:us-east-1:123456789012";
  it.each([
    ["models/gemini-4-neon", undefined, 3 + 15],
    ["projects/p/locations/global/publishers/google/models/gemini-4-neon", undefined, 3 + 15],
    ["claude-haiku-4-5@20251001", undefined, 1 + 5],
    ["publishers/anthropic/models/claude-sonnet-5@default", undefined, 2 + 10],
    ["global.anthropic.claude-haiku-4-5-20251001-v1:0", undefined, 1 + 5],
    [`${ARN}:inference-profile/global.anthropic.claude-opus-4-6-v1`, undefined, 5 + 25],
    ["us.anthropic.claude-haiku-4-5-20251001-v1:0", undefined, 1.1 + 5.5],
    ["eu.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5-20251001", 1.1 + 5.5],
    [`${ARN}:application-inference-profile/a1b2`, "claude-haiku-4-5", 1.1 + 5.5],
    ["us-gov.anthropic.claude-haiku-4-5-20251001-v1:0", undefined, 1.2 + 6],
    ["us.anthropic.claude-sonnet-4-20250514-v1:0", undefined, 3 + 15],
    [`${ARN}:application-inference-profile/a1b2`, undefined, null],
    ["us.amazon.nova-pro-v1:0", undefined, null],
  ])("price %s, served as %s", (name, servedAs, perMillion) => {
    const usd = costOf(plainUsage(1000, 1000), priceList()(name, servedAs));
    expect(usd).toEqual(perMillion && expect.closeTo(perMillion / 1000, 12));
  });

  it("take the user's price for a region's name as it is", () => {
    const name = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
    expect(priceList({ [name]: { input: 7, output: 9 } })(name, "claude-haiku-4-5")).toEqual({ input: 7, output: 9 });
  });

  it.each([
    [{ serviceTier: "flex" }, 0.5 * 2],
    [{ trafficType: "ON_DEMAND_PRIORITY" }, 1.8 * 2],
    [{ trafficType: "ON_DEMAND" }, 2],
    [{ trafficType: "PROVISIONED_THROUGHPUT" }, null],
    [{ toolUsePromptTokenCount: 1000 }, 2 + 2],
    [{ promptTokenCount: 300_000 }, 300 * 4],
  ])("price the input of a response with %j", (more, thousandths) => {
    const { usage } = WIRES.gemini.reader.readReply({ usageMetadata: { promptTokenCount: 1000, ...more } });
    const usd = costOf(usage, priceList()("gemini-3.1-pro-preview"));
    expect(usd).toEqual(thousandths && expect.closeTo(thousandths / 1000, 12));
  });
});
