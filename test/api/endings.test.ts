import { describe, expect, it } from "vitest";
import { WIRES } from "../../src/api/index.js";
import { analyzeLines, chatPair, messagesPair, responsesPair, spanExport } from "../support/api.js";
import { use } from "../support/logs.js";

const failuresIn = async (entry) => (await analyzeLines([entry])).results[0].failures;

describe("a Chat Completions response", () => {
  it.each(["stop", "STOP", "end_turn", "eos", "eos_token", "stop_sequence", "", null])(
    "ends well with %j",
    async (reason) => {
      expect(await failuresIn(chatPair(reason))).toEqual([]);
    },
  );

  it.each(["insufficient_system_resource", "abort"])("fails with the unknown reason %s", async (reason) => {
    expect(await failuresIn(chatPair(reason))).toMatchObject([
      { kind: "error", message: expect.stringContaining(reason) },
    ]);
  });
});

describe("a Responses response", () => {
  const incomplete = (reason) => responsesPair({}, [], { status: "incomplete", incomplete_details: { reason } });

  it.each(["queued", "in_progress"])("is no failure while it is %s in the background", async (status) => {
    expect(
      await failuresIn(responsesPair({ background: true }, [], { status, background: true, usage: null })),
    ).toEqual([]);
  });

  it("is no failure if it was steered", async () => {
    expect(await failuresIn(incomplete("steered"))).toEqual([]);
  });

  it.each([
    ["max_output_tokens", true],
    ["max_messages", false],
    ["reasoning_deadline_exceeded", false],
  ])("gets advice on max_tokens only if that was the cause: %s", async (reason, isAdvised) => {
    const [{ message }] = await failuresIn(incomplete(reason));
    expect([message.includes(reason), message.includes("Raise max_tokens")]).toEqual([true, isAdvised]);
  });
});

describe("a Messages response", () => {
  const block = (index, content_block, more = {}) => [
    { type: "content_block_start", index, content_block },
    { type: "content_block_stop", index, ...more },
  ];
  const stream = (stop_reason, ...blocks) => [
    { type: "message_start", message: { ...messagesPair({}).response, content: [], stop_reason: null } },
    ...blocks.flat(),
    { type: "message_delta", delta: { stop_reason } },
    { type: "message_stop" },
  ];
  const dropped = block(0, use("a", "get_stock"), { incomplete: true });

  it("does not count an incomplete call, and may be resumed after a server timeout", async () => {
    const { totals, results } = await analyzeLines([
      { ...messagesPair({}), response: stream("server_timeout", dropped) },
    ]);
    expect([totals.toolCalls, results[0].failures]).toEqual([0, []]);
  });

  it("never starts an incomplete call early", () => {
    const started = [];
    const assembler = WIRES.anthropic.reader.assemble(({ name }) => started.push(name));
    for (const event of stream("tool_use", dropped, block(0, { type: "fallback" }), block(1, use("b", "get_quote"))))
      assembler.push(event);
    expect(started).toEqual(["get_quote"]);
  });

  it("is no failure if it only warmed the cache", async () => {
    const { request, response } = messagesPair({ content: [], stop_reason: "max_tokens" });
    expect(await failuresIn({ request: { ...request, max_tokens: 0 }, response })).toEqual([]);
  });
});

it("a span that finished with an error is a failure", async () => {
  expect(await failuresIn(spanExport({ "gen_ai.response.finish_reasons": "error" }))).toMatchObject([
    { kind: "error" },
  ]);
});
