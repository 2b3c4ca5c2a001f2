import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { costOf } from "../../src/api/cost.js";
import { APIS, pathOf, WIRES, wireAt } from "../../src/api/index.js";
import { priceList } from "../../src/api/prices.js";
import { ResponseReader } from "../../src/api/response.js";
import { estimateUsage } from "../../src/api/tokens.js";
import { plainUsage } from "../../src/api/usage.js";
import { RealClock } from "../../src/base/clock.js";
import { exchange } from "../../src/measure/loop/exchange.js";
import { describeCorpus, readCorpus } from "../support/corpus.js";
import { messageFrames, stub } from "../support/stub.js";

const streamReader = (wire, onCall) => new ResponseReader(wire.reader, true, { onCall });
const readResponse = (wire, text) =>
  new ResponseReader(wire.reader, !text.trimStart().startsWith("{")).feed(text).finish();
const chat = WIRES["openai-chat"];
const data = (event) => `data: ${JSON.stringify(event)}\n\n`;
const chatStream = (deltas, finish_reason = "tool_calls") =>
  [
    ...deltas.map((delta) => data({ choices: [{ index: 0, delta }] })),
    data({ choices: [{ index: 0, delta: {}, finish_reason }] }),
    "data: [DONE]\n\n",
  ].join("");
const callsIn = ({ reply }) =>
  reply.parts.filter((part) => part.type === "call").map(({ name, input }) => ({ name, input }));

function cutAt(text, points) {
  const edges = [0, ...points.map((point) => point % (text.length + 1)).sort((a, b) => a - b), text.length];
  return edges.slice(1).map((end, index) => text.slice(edges[index], end));
}

const calls = fc.array(
  fc.record({
    name: fc.constantFrom("a", "b"),
    input: fc
      .dictionary(
        fc.constantFrom("x", "y"),
        fc.oneof(
          fc.nat(),
          fc.string({ unit: fc.constantFrom("{", "}", '"', "\n", "東", "😀") }),
          fc.constant({ z: {} }),
        ),
      )
      .map((input) => ({ ...input })),
  }),
  { minLength: 1, maxLength: 4 },
);
const cuts = fc.array(fc.nat(), { maxLength: 12 });

/** Each call as deltas: a header, then its arguments in pieces. `label` gives the index and id that a server sends. */
function chatDeltas(list, points, label) {
  return list.map(({ name, input }, number) =>
    ["", ...cutAt(JSON.stringify(input), points)].map((piece, at) => ({
      tool_calls: [{ ...label(number, at === 0), function: { ...(at === 0 && { name }), arguments: piece } }],
    })),
  );
}
const interleaved = (lists) => lists[0].flatMap((_, at) => lists.map((list) => list[at]));

const STREAMS = {
  anthropic: [WIRES.anthropic, (list) => messageFrames({ calls: list }).join("")],
  "responses, interleaved": [
    WIRES["openai-responses"],
    (list, points) => {
      const events = list.map(({ name, input }, output_index) => {
        const item = { type: "function_call", call_id: `c${output_index}`, name, arguments: JSON.stringify(input) };
        const deltas = cutAt(item.arguments, points).map((delta) => ({
          type: "response.function_call_arguments.delta",
          output_index,
          delta,
        }));
        return [
          { type: "response.output_item.added", output_index, item: { ...item, arguments: "" } },
          ...deltas,
          { type: "response.output_item.done", output_index, item },
        ];
      });
      return [...interleaved(events), { type: "response.completed", response: { status: "completed", output: [] } }]
        .map(data)
        .join("");
    },
  ],
  ...Object.fromEntries(
    Object.entries({
      standard: (index, isFirst) => ({ index, ...(isFirst && { id: `c${index}` }) }),
      "all at index 0": (index, isFirst) => ({ index: 0, ...(isFirst && { id: `c${index}` }) }),
      "with no index": (index, isFirst) => (isFirst ? { id: `c${index}` } : {}),
      "with no id": (index) => ({ index, id: "" }),
      "with neither": () => ({}),
      "with one id and index for all": () => ({ index: 0, id: "call_0" }),
    }).map(([name, label]) => [
      `chat, ${name}`,
      [chat, (list, points) => chatStream(chatDeltas(list, points, label).flat())],
    ]),
  ),
  "chat, interleaved": [
    chat,
    (list, points) => chatStream(interleaved(chatDeltas(list, points, (index) => ({ index })))),
  ],
  "chat, interleaved at index 0": [
    chat,
    (list, points) =>
      chatStream(interleaved(chatDeltas(list, points, (index) => ({ index: 0, id: `c${index}` }))), "stop"),
  ],
};

describe.each(Object.entries(STREAMS))("a stream: %s", (_, [wire, write]) => {
  it("gives the same calls however it is split, and announces each once, whole and in order", () => {
    const property = fc.property(calls, cuts, cuts, (list, points, chunks) => {
      const announced = [];
      const reader = streamReader(wire, ({ name, input }) => announced.push({ name, input }));
      for (const chunk of cutAt(write(list, points), chunks)) reader.feed(chunk);
      const received = reader.finish();
      expect([received.reply.stop, callsIn(received), announced]).toEqual(["tool_use", list, list]);
    });
    fc.assert(property, { seed: 11, numRuns: 200 });
  });

  it("announces only whole calls when it is cut anywhere", () => {
    const property = fc.property(calls, cuts, fc.nat(), (list, points, at) => {
      const announced = [];
      const reader = streamReader(wire, ({ name, input }) => announced.push({ name, input }));
      reader.feed(cutAt(write(list, points), [at])[0]);
      if (reader.finish().reply.stop !== "cut") expect(announced).toEqual(list);
      expect(announced).toEqual(list.slice(0, announced.length));
    });
    fc.assert(property, { seed: 12, numRuns: 200 });
  });
});

describe("Chat Completions history", () => {
  it("repairs missing and repeated ids, and keeps the fields it does not know", () => {
    const signed = { extra_content: { google: { thought_signature: "sig" } } };
    const call = (id, more) => ({ tool_calls: [{ id, function: { name: "a", arguments: "{}" }, ...more }] });
    const details = (text) => ({
      reasoning_details: [{ type: "reasoning.text", index: 0, text }],
      channel: "analysis",
    });
    const { body } = readResponse(
      chat,
      chatStream([details("One "), details("two"), call("", signed), call("used"), call("new")]),
    );
    const results = ["1", "2", "3"].map((content, index) => ({ content, isError: index === 2 }));
    const [, message, ...answers] = chat.client.extend([{ role: "tool", tool_call_id: "used" }], body, results);
    const ids = message.tool_calls.map(({ id }) => id);
    expect(message).toMatchObject({ ...details("One two"), tool_calls: [signed, {}, { id: "new" }] });
    expect(new Set(["", "used", ...ids]).size).toBe(5);
    expect(answers).toEqual(
      ["1", "2", "Error: 3"].map((content, index) => ({ role: "tool", tool_call_id: ids[index], content })),
    );
  });

  it("runs nothing after length", () => {
    const announced = [];
    const reader = streamReader(chat, (call) => announced.push(call));
    reader.feed(
      chatStream([{ tool_calls: [{ index: 0, id: "a", function: { name: "a", arguments: "{}" } }] }], "length"),
    );
    expect([reader.finish().reply.stop, announced]).toEqual(["truncated", []]);
  });
});

describe("prices", () => {
  const price = priceList();
  it.each([
    ["claude-haiku-4-5-20251001", plainUsage(1e6, 1e6), 1 + 5],
    ["claude-haiku-5-5", plainUsage(100_000, 1e6), 0.01 + 0.5],
    ["claude-haiku-5-5", plainUsage(200_000, 1e6), 5 * (0.02 + 0.5)],
    ["claude-opus-5-6", { ...plainUsage(1e6, 0), priceFactor: 1.1 }, 4.4],
    [
      "gpt-6-sol",
      { ...plainUsage(30_000, 0), cacheReadTokens: 10_000, cacheWriteTokens: 10_000 },
      0.02 + 0.002 + 0.025,
    ],
  ])("%s, case %#", (model, usage, usd) => {
    expect(costOf(usage, price(model))).toBeCloseTo(usd, 10);
  });

  it("are unknown for an unknown model, or for a kind of token with no known price", () => {
    expect([price("constructor"), price("claude-sonnet-5-9")]).toEqual([null, null]);
    expect(costOf({ ...plainUsage(2000, 0), cacheReadTokens: 1024 }, { input: 2, output: 10 })).toBeNull();
  });
});

describeCorpus("recorded exchanges", (expected) => {
  const files = Object.keys(expected).filter((file) => file.startsWith("exchanges/"));
  const answeredIn = (file) =>
    JSON.parse(readCorpus(file))
      .log.entries.filter(({ request, response }) => wireAt(pathOf(request.url)) && response.status < 300)
      .map(({ request, response }) => ({
        wire: wireAt(pathOf(request.url)),
        url: request.url,
        body: JSON.parse(request.postData.text),
        content: response.content,
      }));

  it.each(files)("%s gives its calls and tokens through the real SDK", async (file) => {
    const entries = answeredIn(file);
    const server = await stub((_, number) => ({
      headers: { "content-type": entries[number].content.mimeType },
      text: entries[number].content.text,
    }));
    const totals = {
      responses: 0,
      toolResponses: 0,
      toolCalls: 0,
      inputTokens: null,
      outputTokens: null,
      errors: expected[file].errors,
    };
    for (const { wire } of entries) {
      const send = await wire.client.connect({ baseUrl: server.url, dummyKey: "none" });
      const { reply } = await exchange(
        { api: APIS.find((api) => WIRES[api] === wire), scenario: { model: "m" } },
        { messages: [], body: { model: "m", stream: true } },
        { send, prices: () => null, clock: new RealClock() },
      );
      totals.responses++;
      totals.toolResponses += Math.sign(reply.calls.length);
      totals.toolCalls += reply.calls.length;
      for (const kind of reply.usage ? ["inputTokens", "outputTokens"] : []) totals[kind] += reply.usage[kind];
      expect(reply.calls.filter(({ input }) => typeof input !== "object")).toEqual([]);
    }
    expect(totals).toEqual(expected[file]);
  });

  const whole = () =>
    files
      .flatMap(answeredIn)
      .map((entry) => ({ ...entry, request: entry.wire.reader.readRequest(entry.body) }))
      .filter(({ request }) => !request.serverHistory);

  it("the mock refuses no request that a real API answered", () => {
    expect(whole().length).toBeGreaterThan(200);
    expect(
      whole().flatMap(
        ({ wire, body, request }) => wire.mock.rejection(body, request, { "anthropic-version": "2023-06-01" }) ?? [],
      ),
    ).toEqual([]);
  });

  it.each([
    ["api.anthropic.com", /4-6|haiku-4-5/, 0.06],
    ["api.anthropic.com", /(opus|fable|sonnet)-5/, 0.1],
    ["api.openai.com", /gpt/, 0.25],
  ])("the mock's input estimate for %s %s has a median error under %f", (host, models, most) => {
    const errors = whole()
      .filter(
        ({ url, request, body }) =>
          url.includes(host) &&
          models.test(request.model) &&
          request.tools.length &&
          request.tools.length === body.tools.length,
      )
      .map(({ wire, request, content }) =>
        Math.abs(estimateUsage(request, 0).inputTokens / readResponse(wire, content.text).reply.usage?.inputTokens - 1),
      )
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    expect(errors[Math.floor(errors.length / 2)]).toBeLessThan(most);
  });
});
