import fc from "fast-check";
import OpenAI from "openai";
import { describe, expect, it } from "vitest";
import { HABITS, habitApplies } from "../../src/api/habits.js";
import { APIS, WIRES } from "../../src/api/index.js";
import { ResponseReader } from "../../src/api/response.js";
import { partsOf } from "../../src/api/turns.js";
import { plainUsage } from "../../src/api/usage.js";

const CALLS = [
  { name: "get_stock", input: { sku: "A1" } },
  { name: "get_stock", input: { sku: "B2" } },
  { name: "get_quote", input: {} },
];
const BLANK = { serial: "mock1", model: "m", thinking: null, text: null, isTruncated: false, usage: plainUsage(9, 3) };
const replyWith = (habit, calls = CALLS) => ({ ...BLANK, calls, habit });
const bodyOf = (stream) => ({ model: "m", stream, stream_options: { include_usage: true } });
const eventsOf = (stages) => [...stages.join("").matchAll(/^data: (\{.*)/gm)].map(([, data]) => JSON.parse(data));

function rendered(api, stream, reply) {
  const { mock } = WIRES[api];
  return stream ? mock.renderStream(reply, bodyOf(true)) : [JSON.stringify(mock.renderBody(reply, bodyOf(false)))];
}

function readBack(api, stream, reply) {
  const announced = [];
  const reader = new ResponseReader(WIRES[api].reader, stream, { onCall: (call) => announced.push(call) });
  const encode = (stream && WIRES[api].mock.binaryStream?.encode) || String;
  for (const stage of rendered(api, stream, reply)) reader.feed(encode(stage));
  return { ...reader.finish(), announced };
}

const plain = (calls) => calls.map(({ name, input }) => ({ name, input }));
const input = fc.dictionary(fc.constantFrom("a", "b"), fc.oneof(fc.json(), fc.string({ unit: "grapheme" })));
const anyCalls = fc.array(fc.record({ name: fc.constantFrom("f", "g"), input }), { minLength: 1, maxLength: 4 });

describe.each(APIS.flatMap((api) => [false, true].map((stream) => [api, stream])))("%s, stream %s", (api, stream) => {
  it.each(HABITS)("shows %s only where it applies, and reads it back", (habit) => {
    const applies = habitApplies(habit, WIRES[api].reader.readRequest(bodyOf(stream)));
    const [usual, odd] = [undefined, habit].map((which) => rendered(api, stream, replyWith(which)));
    expect(odd.join("") !== usual.join("")).toBe(applies);
    expect(odd).toHaveLength(stream ? 1 + CALLS.length : 1);
    const property = fc.property(anyCalls, (calls) => {
      const { reply, announced } = readBack(api, stream, replyWith(habit, calls));
      expect(plain(partsOf(reply.parts, "call"))).toEqual(plain(calls));
      expect(plain(announced)).toEqual(stream ? plain(calls) : []);
      expect(reply.stop).toBe("tool_use");
      expect(reply.usage?.inputTokens).toBe(applies && habit === "no-usage" ? undefined : 9);
    });
    fc.assert(property, { seed: 13, numRuns: 25 });
  });

  it("sends raw arguments wherever they are text", () => {
    const calls = ["", '{"sku": '].map((rawArguments) => ({ ...CALLS[0], rawArguments }));
    const inputs = partsOf(readBack(api, stream, replyWith(undefined, calls)).reply.parts, "call").map((c) => c.input);
    const areObjects = api.startsWith("gemini") || (!api.startsWith("openai") && !stream);
    expect(inputs).toEqual(areObjects ? [{ sku: "A1" }, { sku: "A1" }] : [{}, '{"sku": ']);
  });
});

describe("on the wire", () => {
  const chunks = (habit) => eventsOf(rendered("openai-chat", true, replyWith(habit))).flatMap(({ choices }) => choices);
  const deltas = (habit) => chunks(habit).flatMap(({ delta }) => delta.tool_calls ?? []);
  const openings = (habit, field) => deltas(habit).flatMap((delta) => (delta.type ? [delta[field]] : []));
  const reasons = (habit) => chunks(habit).flatMap(({ finish_reason }) => finish_reason ?? []);

  it("each habit is what its name says", () => {
    expect(deltas("interleaved").flatMap((d) => (d.function.arguments ? d.index : []))).toEqual([0, 1, 2, 0, 1, 2]);
    expect(openings("same-index", "index")).toEqual([0, 0, 0]);
    expect(openings("no-index", "index")).toEqual([undefined, undefined, undefined]);
    expect(openings("missing-ids", "id")).toEqual([undefined, undefined, undefined]);
    expect(openings("reused-ids", "id")).toEqual(Array(3).fill("call_mock1_0"));
    expect(openings("extra-fields", "extra_content").map(Boolean)).toEqual([true, false, false]);
    expect([reasons("stop-with-calls"), reasons("repeated-finish")]).toEqual([["stop"], ["tool_calls", "tool_calls"]]);
  });

  it("interleaved Responses events are numbered in order, and the SDK joins them", async () => {
    const stages = rendered("openai-responses", true, { ...replyWith("interleaved"), thinking: "signature" });
    const events = eventsOf(stages);
    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    expect(events.flatMap((event) => (event.delta ? event.output_index : []))).toEqual([1, 2, 3, 1, 2, 3]);
    const joined = [];
    await new OpenAI({ apiKey: "mock", fetch: async () => new Response(stages.join("")) }).responses
      .stream({ model: "m", input: "Go." })
      .on("response.function_call_arguments.delta", ({ output_index, snapshot }) => {
        joined[output_index - 1] = snapshot;
      })
      .done();
    expect(joined).toEqual(CALLS.map((call) => JSON.stringify(call.input)));
  });
});

describe("the next request", () => {
  const { reader, mock, client } = WIRES["openai-chat"];
  const results = CALLS.map(() => ({ id: "", content: "ok", isError: false }));
  const history = (habit) => client.extend([], readBack("openai-chat", true, replyWith(habit)).body, results, false);
  const rejection = (messages) => {
    const body = { model: "m", messages: [{ role: "user", content: "Go." }, ...messages] };
    return mock.rejection(body, reader.readRequest(body), {});
  };

  it.each(HABITS)("of the built-in loop is accepted after %s", (habit) => expect(rejection(history(habit))).toBeNull());

  it.each([
    [undefined, /is missing a thought_signature.*messages\[1\]\.tool_calls\[0\]/],
    [{ google: { thought_signature: "other" } }, /corrupted/],
  ])("is rejected if its signature has become %j", (extra_content, message) => {
    const messages = history("extra-fields");
    messages[0].tool_calls[0].extra_content = extra_content;
    expect(rejection(messages)).toMatchObject({ status: 400, message: expect.stringMatching(message) });
  });
});
