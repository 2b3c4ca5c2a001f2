import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { abreast, kindsOf, scratch } from "../support/cli.js";
import {
  ENDPOINT,
  harEntry,
  harOf,
  linesOf,
  logRecord,
  loop,
  otlpOf,
  response,
  result,
  span,
  summaryOf,
  TRIP,
  TRIP_TOTALS,
  transcriptLine,
  use,
  user,
  WRITERS,
} from "../support/logs.js";

const [FIRST] = TRIP;
const BODY = JSON.stringify(FIRST.response);
const ONE_CALL = { responses: 1, toolResponses: 1, toolCalls: 1, inputTokens: 100, outputTokens: 10, errors: 0 };

it.each(Object.keys(WRITERS))("reads the same conversation from %s", async (format) => {
  const summary = await summaryOf(WRITERS[format](TRIP));
  expect(summary.totals).toStrictEqual(TRIP_TOTALS);
  expect(summary.batchSizes).toEqual([
    { size: 1, responses: 2 },
    { size: 2, responses: 1 },
  ]);
  expect(summary.costUsd).toBeCloseTo((1000 * 2 + 40 * 10) / 1e6, 10);
  expect(summary.candidates.map(({ tools }) => tools)).toEqual([["get_weather", "get_weather"]]);
  const [row] = summary.results;
  expect(row).toMatchObject({ strategy: "log", trials: 1, requests: 4, rounds: 3, correct: null, findings: [] });
  const isTimed = format !== "cassette" && format !== "messages";
  expect([row.wallMs?.mean ?? null, row.modelMs, row.toolMs]).toEqual(
    isTimed ? [5500, 4000, 1500] : [null, null, null],
  );
});

describe("HAR", () => {
  const halves = (bytes, encoding) =>
    JSON.stringify([bytes.subarray(0, 7), bytes.subarray(7)].map((half) => half.toString(encoding)));
  it.each([
    ["base64", "", { encoding: "base64", text: Buffer.from(BODY).toString("base64") }],
    ["base64 under a stale header", "br", { encoding: "base64", text: Buffer.from(BODY).toString("base64") }],
    ["deflate", "deflate", { encoding: "base64", text: deflateSync(BODY).toString("base64") }],
    ["Polly's Brotli chunks", "br", { encoding: "base64", text: halves(brotliCompressSync(BODY), "base64") }],
    ["older Polly's hex chunks", "gzip", { _isBinary: true, text: halves(gzipSync(BODY), "hex") }],
  ])("reads a body in %s", async (_, value, content) => {
    const entry = harEntry(FIRST, content, [{ name: "Content-Encoding", value }]);
    expect((await summaryOf(harOf([entry]))).totals).toEqual(ONE_CALL);
  });

  it("puts entries in order of time, and leaves out what is no model request", async () => {
    const other = (changes) => ({ ...harEntry(FIRST), request: { ...harEntry(FIRST).request, ...changes } });
    const mail = harEntry({ request: { to: "someone" }, response: { queued: true } });
    const entries = [other({ method: "OPTIONS" }), other({ url: `${ENDPOINT}/count_tokens` }), mail];
    const summary = await summaryOf(harOf([...entries, ...TRIP.toReversed().map((pair) => harEntry(pair))]));
    expect([summary.totals, summary.conversationCount, summary.skipped.count]).toEqual([TRIP_TOTALS, 1, 0]);
  });

  it("tells interleaved conversations apart by their histories", async () => {
    const wide = loop("Other.", [[["get_a"], ["get_b"], ["get_c"]]], "b");
    const { conversations } = await summaryOf(linesOf([TRIP[0], wide[0], TRIP[1], wide[1], TRIP[2], TRIP[3]]));
    expect(conversations.map((each) => [each.responses, each.toolCalls])).toEqual([
      [4, 4],
      [2, 3],
    ]);
  });
});

describe("a call that comes back changed", () => {
  async function kindsAfter(input, echoed) {
    const pairs = structuredClone(loop("Go.", [[["get_a", input]]]));
    pairs[1].request.messages[1].content = [{ ...pairs[0].response.content[0], input: echoed }];
    return kindsOf((await summaryOf(linesOf(pairs))).results[0]);
  }

  it("is a finding, unless a recorder has only made its typography plain", async () => {
    expect(await kindsAfter({ q: "“it’s” — so…" }, { q: "other" })).toEqual(["altered-call"]);
    expect(await kindsAfter({ q: "“it’s” — so…" }, { q: `"it's" -- so...` })).toEqual([]);
  });
});

describe("cassettes", () => {
  const head = `interactions:\n- request:\n    method: post\n    uri: ${ENDPOINT}\n  response:\n`;
  it.each([
    ["vcrpy's old form for httpx", `${head}    content: '${BODY}'\n    status_code: 200\n`],
    ["a closing quote at the margin", `${head}    status: {code: 200}\n    body:\n      string: '${BODY}\n\n'\n`],
    [
      "Python's tags, and an alias of another interaction",
      `${head}    status: {code: 200}\n    headers:\n      ? !!python/object/apply:multidict.istr\n      - Date\n      : *id001\n    body: {string: !!python/unicode '${BODY}'}\n`,
    ],
    [
      "the one header that matters, among others",
      `${head}    headers:\n      Date:\n      - 'a\n\n'\n      Content-Encoding:\n      - br\n      Vary: [x]\n    status: {code: 200}\n    body:\n      string: !!binary ${brotliCompressSync(BODY).toString("base64")}\n`,
    ],
    [
      "a body with a line like the key of the headers",
      `${head}    status: {code: 200}\n    parsed_body:\n      headers:\n        a: b\n      ${stringify(JSON.parse(BODY)).replaceAll("\n", "\n      ")}\n`,
    ],
    ["an indented list", `${head}    status: {code: 200}\n    body: {string: '${BODY}'}\n`.replaceAll("\n", "\n  ")],
    [
      "Ruby's JSON",
      JSON.stringify({
        http_interactions: [
          {
            request: { method: "post", uri: ENDPOINT, body: { string: "" } },
            response: { status: { code: 200 }, body: { base64_string: gzipSync(BODY).toString("base64") } },
          },
        ],
      }),
    ],
  ])("reads %s", async (_, text) => {
    expect((await summaryOf(text)).totals).toEqual(ONE_CALL);
  });
});

describe("transcripts", () => {
  const piece = (ms, block, output_tokens, more?) => {
    const usage = { input_tokens: 3, cache_read_input_tokens: 90, cache_creation_input_tokens: 7, output_tokens };
    return transcriptLine(ms, { ...response("m1", [block], usage), stop_reason: null }, more);
  };
  const SESSION = [
    transcriptLine(0, user("Look.")),
    piece(100, use("t1", "Read"), 2),
    transcriptLine(150, user([result("t1")])),
    piece(200, { type: "server_tool_use", id: "s1", name: "web_search", input: {} }, 50),
    piece(300, use("t2", "Grep"), 40),
    piece(300, use("t2", "Grep"), 40),
    transcriptLine(400, { ...response("m2", []), model: "<synthetic>" }),
  ];
  const TOTALS = { responses: 1, toolResponses: 1, toolCalls: 2, inputTokens: 100, outputTokens: 50, errors: 0 };

  it("makes one response of the lines that share an id, with the largest usage", async () => {
    expect((await summaryOf(linesOf(SESSION))).totals).toEqual(TOTALS);
  });

  it("counts once the responses that a resumed session repeats", async () => {
    const { folder, write } = scratch();
    for (const name of ["first.jsonl", "resumed.jsonl"]) write(name, linesOf(SESSION));
    const { json } = await abreast("analyze", folder, "--json");
    expect([json.totals, json.files.read]).toEqual([TOTALS, 2]);
    expect(json.notes.join()).toContain("Left out 1 copy");
  });

  it("follows interleaved subagents by their parents", async () => {
    const side = (uuid, parentUuid, message) => transcriptLine(0, message, { isSidechain: true, uuid, parentUuid });
    const { conversations } = await summaryOf(
      linesOf([
        side("a0", null, user("A")),
        side("b0", null, user("B")),
        side("a1", "a0", response("ma", [use("1", "Read"), use("2", "Read")])),
        side("b1", "b0", response("mb", [use("3", "Read")])),
        side("b2", "b1", user([result("3")])),
        side("b3", "b2", response("mc", [])),
      ]),
    );
    expect(conversations.map((each) => [each.responses, each.toolCalls])).toEqual([
      [1, 2],
      [2, 1],
    ]);
  });

  it("keeps its counts over more than it holds at once", async () => {
    const rounds = Array.from({ length: 4500 }, (_, step) => [
      transcriptLine(step, response(`m${step}`, [use(`t${step}`, "Edit")])),
      transcriptLine(step, user([result(`t${step}`)])),
    ]).flat();
    const summary = await summaryOf(linesOf([...rounds, rounds[0]]));
    expect(summary.totals).toMatchObject({ responses: 4500, toolCalls: 4500, inputTokens: 450_000 });
    expect(summary.conversations.map(({ responses }) => responses)).toEqual([4500]);
  });
});

it("lists the busiest of more conversations than it can list", async () => {
  const line = (sessionId, id, content) => transcriptLine(0, response(id, content), { sessionId });
  const quiet = Array.from({ length: 2500 }, (_, index) => line(`s${index}`, `m${index}`, []));
  const { conversations, conversationCount } = await summaryOf(
    linesOf([...quiet, line("busy", "m", [use("t", "Read")])]),
  );
  expect([conversationCount, conversations.length, conversations[0].toolCalls]).toEqual([2501, 1000, 1]);
});

describe("lists of messages", () => {
  const chatCall = (id) => ({ id, type: "function", function: { name: "get_x", arguments: "{}" } });
  const CHAT = [
    { role: "system", content: "Be brief." },
    user("Go."),
    { role: "assistant", content: null, tool_calls: [chatCall("a"), chatCall("b")] },
    ...["a", "b"].map((id) => ({ role: "tool", tool_call_id: id, content: "ok" })),
    { role: "assistant", content: "Done." },
  ];
  const ITEMS = [
    user("Go."),
    { type: "reasoning", id: "rs", summary: [] },
    { type: "web_search_call", id: "ws" },
    ...["a", "b"].map((call_id) => ({ type: "function_call", call_id, name: "get_x", arguments: "{}" })),
    ...["a", "b"].map((call_id) => ({ type: "function_call_output", call_id, output: "ok" })),
    { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] },
  ];
  it.each([
    ["Chat messages, one on each line", linesOf(CHAT)],
    ["a Chat request", JSON.stringify({ model: "gpt-5", messages: CHAT }, null, 1)],
    ["Responses items", `[\r\n${ITEMS.map((item) => JSON.stringify(item)).join(",\r\n")}\r\n]`],
  ])("reads %s, with unknown usage as null", async (_, text) => {
    const { totals, results } = await summaryOf(text);
    expect(totals).toEqual({
      responses: 2,
      toolResponses: 1,
      toolCalls: 2,
      inputTokens: null,
      outputTokens: null,
      errors: 0,
    });
    expect(results[0]).toMatchObject({ toolsPerResponse: 2, costUsd: null, wallMs: null, findings: [] });
  });

  const asked = [user("Go."), { role: "assistant", content: [use("a", "get_x"), use("b", "get_y")] }];
  const answer = { role: "assistant", content: "Done." };
  it.each([
    [["split-history"], [user([result("a")]), user([result("b")]), answer]],
    [["missing-result"], [user([result("a")]), answer]],
    [["text-before-results"], [user([{ type: "text", text: "Here:" }, result("a"), result("b")]), answer]],
    [[], [user([result("a")])]],
  ])("finds %j in a history", async (kinds, rest) => {
    expect(kindsOf((await summaryOf(JSON.stringify([...asked, ...rest]))).results[0])).toEqual(kinds);
  });

  it("reads pairs of every API, streamed or refused", async () => {
    const chunk = {
      choices: [{ delta: { tool_calls: [{ index: 0, ...chatCall("a") }] }, finish_reason: "tool_calls" }],
    };
    const { totals } = await summaryOf(
      JSON.stringify([
        { request: { model: "gpt-5", messages: [user("A")] }, response: `data: ${JSON.stringify(chunk)}\n\n` },
        { request: { model: "gpt-5", messages: [user("B")] }, response: [chunk] },
        { request: { model: "gpt-5", input: "C" }, response: { status: "completed", output: ITEMS.slice(1, 5) } },
        { request: { url: ENDPOINT, body: FIRST.request }, response: { status: 529, body: "Overloaded" } },
        { request: FIRST.request, response: { error: { message: "No." } } },
      ]),
    );
    expect(totals).toMatchObject({ responses: 3, toolResponses: 3, toolCalls: 4, errors: 2 });
  });
});

describe("OTLP", () => {
  const chat = (id, startMs, attributes = {}, more = {}) =>
    span(
      id,
      startMs,
      startMs + 1000,
      { "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", ...attributes },
      more,
    );
  const tool = (id, startMs, more = {}) =>
    span(
      id,
      startMs,
      startMs + 400,
      { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_x", "gen_ai.tool.call.id": id },
      more,
    );
  const ASKS = { "gen_ai.response.finish_reasons": ["tool_calls"] };

  it.each([
    [1000, 1, []],
    [1400, 0, ["ran-serially"]],
  ])("takes calls and their overlap from tool spans, the second starting at %i", async (startMs, overlap, kinds) => {
    const spans = [chat("end", startMs + 400), tool("a", 1000), tool("b", startMs), chat("ask", 0, ASKS)];
    const { totals, results } = await summaryOf(spans.map((one) => otlpOf([one])).join(""));
    expect(totals).toMatchObject({ responses: 2, toolResponses: 1, toolCalls: 2, inputTokens: null });
    expect([results[0].overlap, kindsOf(results[0])]).toEqual([overlap, kinds]);
  });

  it("does not make up a number of calls that it cannot see", async () => {
    const { totals, notes } = await summaryOf(otlpOf([chat("ask", 0, ASKS)]));
    expect(totals).toMatchObject({ responses: 1, toolResponses: 1, toolCalls: null });
    expect(notes.join()).toContain("does not list the calls of 1 response");
  });

  it("counts a request once under its agent and its wrapper, and a failed one as an error", async () => {
    const usage = {
      "gen_ai.request.model": "gpt-5",
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 10,
    };
    const { totals } = await summaryOf(
      otlpOf([
        span("agent", 0, 3000, { "gen_ai.operation.name": "invoke_agent", ...usage }),
        chat("outer", 0, usage, { parentSpanId: "agent" }),
        chat("inner", 0, { ...usage, "gen_ai.usage.cache_read.input_tokens": 60 }, { parentSpanId: "outer" }),
        chat("failed", 2000, {}, { parentSpanId: "agent", status: { code: 2 } }),
        span("vectors", 0, 1, { "gen_ai.operation.name": "embeddings", ...usage }),
      ]),
    );
    expect(totals).toEqual({ ...ONE_CALL, toolResponses: 0, toolCalls: 0, errors: 1 });
  });

  it("reads the older conventions: numbered attributes, and events in log records", async () => {
    const numbered = span("old", 0, 1000, {
      "llm.request.type": "chat",
      "gen_ai.prompt.0.role": "user",
      "gen_ai.prompt.0.content": "Go.",
      "gen_ai.completion.0.tool_calls.0.name": "get_x",
      "gen_ai.completion.0.tool_calls.1.name": "get_y",
      "gen_ai.usage.prompt_tokens": 100,
      "gen_ai.usage.completion_tokens": 10,
    });
    const message = { tool_calls: ["a", "b", "c"].map((id) => ({ id, function: { name: "get_x" } })) };
    const logRecords = [logRecord("new", "gen_ai.choice", { index: 0, finish_reason: "tool_calls", message })];
    const logs = linesOf([{ resourceLogs: [{ scopeLogs: [{ logRecords }] }] }]);
    const { totals } = await summaryOf(logs + otlpOf([numbered, chat("new", 2000)]));
    expect(totals).toEqual({ ...ONE_CALL, responses: 2, toolResponses: 2, toolCalls: 5 });
  });
});
