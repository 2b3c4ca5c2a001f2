import { mkdirSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { priceList } from "../../src/api/prices.js";
import { DECOMPRESSORS } from "../../src/base/compression.js";
import { analyze, InputError } from "../../src/index.js";
import { inputsOf } from "../../src/logs/inputs.js";
import { readLogFile } from "../../src/logs/log-file.js";
import { traceOf } from "../../src/trace/transcript.js";
import { AGENT_WRITERS, atif, codex, copilot, epochAt, gemini, longId, opencode, pi } from "../support/agent-logs.js";
import { scratch } from "../support/cli.js";
import { dateAt, linesOf, loop, MODEL, TRIP } from "../support/logs.js";

function folderOf(logs) {
  const { folder, write } = scratch();
  for (const [index, log] of logs.entries()) write(`${index}`, Array.isArray(log) ? linesOf(log) : log);
  return folder;
}

const summary = (...logs) => analyze([folderOf(logs)]);

/** The requests of each conversation, without the copies of earlier ones. */
async function conversationsIn(...logs) {
  const [all, seen] = [[], new Set()];
  const isNew = ({ key }) => !key || (!seen.has(key) && seen.add(key));
  for (const input of inputsOf([folderOf(logs)]))
    await readLogFile(input, ({ steps }) => all.push(traceOf(steps.filter(isNew), priceList()).requests));
  return all.filter(({ length }) => length);
}

const requestsIn = async (...logs) => (await conversationsIn(...logs)).flat();
/** The number of calls and the input tokens of each response. */
const shapeOf = async (...logs) =>
  (await requestsIn(...logs)).map(({ calls, usage }) => [calls.length, usage?.inputTokens]);
const timesOf = ({ startMs, endMs }) => [startMs, endMs];
const UNKNOWN = [null, null];

describe.each(Object.keys(AGENT_WRITERS))("the log of %s", (agent) => {
  const write = AGENT_WRITERS[agent];

  it("gives the totals of any loop", async () => {
    const call = fc.tuple(fc.constantFrom("read", "get_a", "edit"), fc.dictionary(fc.string(), fc.nat()), fc.string());
    const property = fc.asyncProperty(fc.array(fc.array(call, { minLength: 1, maxLength: 4 })), async (rounds) => {
      const responses = rounds.length + 1;
      expect((await summary(write(loop("Go.", rounds)))).totals).toEqual({
        responses,
        toolResponses: rounds.length,
        toolCalls: rounds.flat().length,
        inputTokens: agent === "copilot" ? null : (100 * responses * (responses + 1)) / 2,
        outputTokens: 10 * responses,
        errors: 0,
      });
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it("has the times that it shows, and no others", async () => {
    const [first, , batch] = await requestsIn(write(TRIP));
    const timesBatches = agent === "copilot" || agent === "opencode";
    const known = [[0, 1000], [1000, 1500], [3000, 4000], timesBatches ? [4000, 4500] : UNKNOWN];
    const found = [first, first.calls[0], batch, batch.calls[1]].map(timesOf);
    expect(found).toEqual(agent === "atif" ? known.map(() => UNKNOWN) : known);
  });

  it("shows which calls could have been batched", async () => {
    const lookUp = (key, text) => [["get_a", { key }, text]];
    const { candidates } = await summary(
      write(loop("Find A-1 and B-2.", [lookUp("A-1", "None."), lookUp("B-2", "See W-771."), lookUp("W-771", "Here.")])),
    );
    expect(candidates.map(({ roundTrips }) => roundTrips)).toEqual([1]);
  });

  it("is the same with its numbers in quotes, as a list, or with times in seconds", async () => {
    const text = write(TRIP);
    const quoted = text.replace(/": ?(\d+)/g, '": "$1"');
    const inSeconds = text.replace(/(\d{10})(\d{3})\b/g, "$1.$2");
    const list = `[${text.trim().replaceAll("}\n{", "},{")}]`;
    const expected = await requestsIn(text);
    for (const variant of [quoted, inSeconds, list]) expect(await requestsIn(variant)).toEqual(expected);
  });

  it("is read or refused, whatever value one of its fields has", async () => {
    const text = write(TRIP);
    const values = text.startsWith("{\n")
      ? [JSON.parse(text)]
      : text
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line));
    const property = fc.asyncProperty(fc.nat(), fc.jsonValue({ maxDepth: 1 }), async (position, junk) => {
      let fields = 0;
      JSON.stringify(values, (_, value) => (++fields ? value : null));
      let left = position % fields;
      const damaged = values.map((line) => JSON.stringify(line, (_, value) => (left-- === 0 ? junk : value)));
      const outcome = await summary(damaged.join("\n")).catch((error) => error);
      if (outcome instanceof Error) expect(outcome).toBeInstanceOf(InputError);
      else expect(outcome.totals.toolCalls).toBeLessThanOrEqual(4);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

describe("Codex", () => {
  const { header, turn, said, call, output, count, event, line } = codex;
  const [A, B, C] = ["a", "b", "c"].map(longId);
  const opening = [header("s"), turn(0), said(0, "user", "Go.")];
  const batch = [call(1, A), call(1, B)];
  const outputs = [output(2, A), output(2, B)];
  const answer = said(3, "assistant", "Done.");
  const record = (input_tokens) => line(1, "token_usage_record", { usage: { input_tokens, output_tokens: 1 } });

  it.each([
    ["before the outputs", [...batch, count(1, 100, 100), ...outputs, count(2, 100, 100), answer, count(3, 200, 300)]],
    ["after the outputs", [...batch, ...outputs, count(2, 100, 100), answer, count(3, 200, 300), count(4, 200, 300)]],
    [
      "before the items",
      [count(1, 100, 100), batch[0], outputs[0], batch[1], outputs[1], turn(2), count(3, 200, 300), answer],
    ],
    ["twice over", [...batch, record(100), ...outputs, count(2, 100, 100), answer, record(200), count(3, 200, 300)]],
    ["after a stale count", [count(0, 50, 50), ...batch, ...outputs, count(2, 100, 150), answer, count(3, 200, 350)]],
  ])("finds each response's usage when that comes %s", async (_, lines) => {
    expect(await shapeOf([...opening, ...lines])).toEqual([
      [2, 100],
      [0, 200],
    ]);
  });

  it("gives an aborted response no usage, and counts a compaction", async () => {
    const aborted = [call(1, A), output(2, A, "aborted"), event(2, "turn_aborted"), said(3, "user", "No."), turn(3)];
    const compaction = [count(5, 900, 1000), line(5, "compacted", { replacement_history: [batch[0].payload] })];
    const lines = [...opening, ...aborted, answer, count(4, 100, 100), ...compaction, call(6, C), count(7, 50, 1050)];
    expect(await shapeOf(lines)).toEqual([
      [1, undefined],
      [0, 100],
      [0, 900],
      [1, 50],
    ]);
  });

  it("counts once what an old fork repeats, but not responses that only share a short id", async () => {
    const parent = [...opening, call(1, A), count(1, 100, 100), output(2, A), answer, count(3, 200, 300)];
    const own = [1, 2].flatMap((n) => [call(n, "call_0"), count(n, n, 300 + n), output(n, "call_0")]);
    const fork = [header("t", { forked_from_id: "s" }), ...parent, ...own];
    expect(await shapeOf(parent, fork)).toEqual([
      [1, 100],
      [0, 200],
      [1, 1],
      [1, 2],
    ]);
  });

  it("leaves out the turns that a sub-agent inherits, whose times are those of the copying", async () => {
    const [before, id, after] = [1, 2, 3].map((n) => `0000000${n}-0000-7000-8000-000000000000`);
    const own = [turn(1, after), call(2, B), count(2, 7, 107)];
    const byTurn = [
      header(id, { forked_from_id: "s" }),
      header("s"),
      turn(0, before),
      answer,
      count(0, 100, 100),
      ...own,
    ];
    const byOrdinal = [header("t", { subagent_history_start_ordinal: 3 }), answer, count(0, 100, 100), ...own];
    expect(await shapeOf(byTurn)).toEqual([[1, 7]]);
    expect(await shapeOf(byOrdinal.map((each, ordinal) => ({ ...each, ordinal })))).toEqual([[1, 7]]);
  });

  it("takes the times of MCP calls, but not those of commands", async () => {
    const done = (type, id) =>
      event(9, "item_completed", { item: { type, id }, started_at_ms: epochAt(2), completed_at_ms: epochAt(9) });
    const [{ calls }] = await requestsIn([...opening, ...batch, done("McpToolCall", A), done("CommandExecution", B)]);
    expect(calls.map(timesOf)).toEqual([[2, 9], UNKNOWN]);
  });

  it.each([
    ["Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nNo such file", "error"],
    ["Exit code: 1\nWall time: 0 seconds\nOutput:\n", "error"],
    ['{"output":"","metadata":{"exit_code":1}}', "error"],
    ["Exit code: 0\nWall time: 0 seconds\nOutput:\nExit code: 1", "ok"],
  ])("reads the outcome of %j", async (text, outcome) => {
    const [{ calls }] = await requestsIn([...opening, call(1, A), output(2, A, text)]);
    expect(calls[0].outcome).toBe(outcome);
  });

  it("prices the fast tier", async () => {
    const lines = [...opening, line(0, "turn_context", { model: "gpt-5" }), answer, count(3, 1000, 1000)];
    const fast = event(0, "thread_settings_applied", { thread_settings: { service_tier: "priority" } });
    expect((await summary(lines.toSpliced(1, 0, fast))).costUsd).toBeCloseTo((2 * (1000 * 1.25 + 10 * 10)) / 1e6, 9);
  });

  it("splits the oldest form at its state lines", async () => {
    const state = { record_type: "state" };
    const items = [batch[0], outputs[0], batch[1], outputs[1]].map(({ payload }) => payload);
    const lines = [{ id: "s", timestamp: dateAt(0), instructions: null }, state, ...items, state, answer.payload];
    expect(await shapeOf(JSON.stringify(lines))).toEqual(await shapeOf(lines));
    expect(await shapeOf(lines)).toEqual([
      [2, undefined],
      [0, undefined],
    ]);
  });
});

describe("Gemini CLI", () => {
  const { header, user, reply, call } = gemini;
  const opening = [header("s"), user(0, "u", "Go.")];

  it("counts a rewound response, and a migrated chat once", async () => {
    const [first, second] = [reply(1, "a", 100), reply(3, "b", 200)];
    const old = { ...header("s"), messages: [opening[1], first] };
    const lines = [...opening, first, { $rewindTo: "u" }, { $set: { messages: [first] } }, user(2, "v", "No."), second];
    expect(await shapeOf(old, lines)).toEqual([
      [0, 100],
      [0, 200],
    ]);
  });

  it("counts no turn that the CLI wrote, and joins calls to the response before a notice", async () => {
    const thanks = { id: "t", type: "gemini", content: [{ text: "Got it." }], tokens: null };
    const calls = reply(9, "b", 0, { tokens: undefined, toolCalls: [call(9, "c")] });
    const lines = [...opening, thanks, reply(1, "a", 100), { id: "i", type: "info", content: "Cancelled." }, calls];
    expect(await shapeOf(lines)).toEqual([[1, 100]]);
  });

  it("does not take the calls of separate responses for a batch", async () => {
    const found = await summary([...opening, reply(1, "a", 100, { toolCalls: [call(10, "c"), call(3000, "d")] })]);
    expect([found.totals.toolCalls, found.batchSizes]).toEqual([2, []]);
    expect(found.notes.join()).toContain("calls of separate responses");
  });
});

describe("pi", () => {
  const { header, user, reply, call, result, entry } = pi;
  const node = (id, parentId) => ({ id, parentId });

  it("counts every branch, and what a fork repeats once", async () => {
    const trunk = [user(0, "Go.", node("1", null)), reply(0, 100, [], node("2", "1"))];
    const label = { type: "label", timestamp: dateAt(1), ...node("3", "2") };
    const tree = [
      header("s"),
      ...trunk,
      label,
      reply(2000, 200, [], node("4", "3")),
      reply(4000, 300, [], node("5", "2")),
    ];
    const fork = [header("t"), ...trunk, reply(6000, 400, [], node("4", "2"))];
    const conversations = await conversationsIn(tree, fork);
    expect(conversations.map((each) => each.map(({ usage }) => usage.inputTokens))).toEqual([[100, 200], [300], [400]]);
  });

  it("adds the usage of summaries, cache warming and tools, once, beside the session's turns", async () => {
    const usage = (input) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0 });
    const aside = (id, type, input, more = {}) => ({ type, id, timestamp: dateAt(1200), usage: usage(input), ...more });
    const lines = [
      header("s"),
      reply(0, 100, [call("a")]),
      aside("w", "usage", 2000, { kind: "cache_warm", model: "small" }),
      result(1500, "a"),
      aside("c", "compaction", 30_000),
      aside("b", "branch_summary", 400_000),
      reply(2000, 200, []),
    ].map((line, index) => ({ ...line, ...node(`${index}`, `${index - 1}`) }));
    const prices = { [MODEL]: { input: 1, output: 0 }, small: { input: 0.5, output: 0 } };
    const found = await analyze([folderOf([lines, lines])], { prices });
    expect([found.totals.inputTokens, found.isCostPartial]).toEqual([432_300, false]);
    expect(found.costUsd).toBeCloseTo(0.4313, 9);
    expect(found.conversations.map(({ responses, toolCalls }) => [responses, toolCalls])).toEqual([
      [2, 1],
      [3, 0],
    ]);
    const nested = await summary([header("s"), reply(0, 100, [call("a")]), result(1500, "a", "", { usage: usage(7) })]);
    expect([nested.totals.inputTokens, nested.isCostPartial]).toEqual([107, true]);
  });

  it("leaves out a request that was aborted before any reply", async () => {
    const aborted = entry(1, { role: "assistant", content: [], usage: { input: 0, output: 0 }, stopReason: "aborted" });
    expect(await shapeOf([header("s"), aborted, reply(2, 100, [])])).toEqual([[0, 100]]);
  });

  it("takes a lone tool's duration, and gives no figure for a tool that calls others", async () => {
    const nestedCalls = { calls: [{ name: "read" }, { name: "read" }] };
    const lines = [header("s"), reply(0, 100, [call("a")]), result(5000, "a", "ok", { durationMs: 30, nestedCalls })];
    expect(timesOf((await requestsIn(lines))[0].calls[0])).toEqual([4970, 5000]);
    const { models, notes } = await summary(lines);
    expect([models[0].toolsPerResponse, notes[0]]).toEqual([null, expect.stringContaining("scripts")]);
  });
});

describe("Copilot CLI", () => {
  const request = (toolCallId) => ({ toolCallId, name: "get_a", arguments: {} });
  const message = (ms, messageId, ids, more = {}) =>
    copilot(ms, "assistant.message", { messageId, toolRequests: ids.map(request), outputTokens: 5, ...more });

  it("joins the chunks of a response around a sub-agent's", async () => {
    const { totals, batchSizes, conversationCount } = await summary([
      message(1, "a", ["x"], { chunkIndex: 0 }),
      message(2, "b", [], { parentToolCallId: "earlier" }),
      message(3, "c", ["y"], { chunkIndex: 1 }),
    ]);
    expect([totals.responses, totals.outputTokens, conversationCount]).toEqual([2, 15, 2]);
    expect(batchSizes).toEqual([{ size: 2, responses: 1 }]);
  });

  it("gives no time to a tool that waited for permission", async () => {
    const both = (ms, type) => ["x", "y"].map((toolCallId) => copilot(ms, type, { toolCallId, success: true }));
    const [{ calls }] = await requestsIn([
      copilot(0, "assistant.turn_start"),
      message(1, "a", ["x", "y"]),
      ...both(2, "tool.execution_start"),
      copilot(3, "permission.requested", { permissionRequest: { toolCallId: "y" } }),
      ...both(9, "tool.execution_complete"),
    ]);
    expect(calls.map(timesOf)).toEqual([[2, 9], UNKNOWN]);
  });
});

describe("opencode", () => {
  const { file, user, reply, step, tool } = opencode;

  it("counts each step, but not a command that the user ran or a failed request", async () => {
    const steps = [
      ...step({ input: 1, output: 1, cache: { read: 90, write: 9 } }, tool(5, 6, "a")),
      ...step({ input: 200, output: 1 }),
    ];
    const text = file([user(0, "Go."), reply(0, 1, [tool(0, 1, "u", "bash")]), reply(1, 2, []), reply(2, 9, steps)]);
    expect(await shapeOf(text)).toEqual([
      [1, 100],
      [0, 200],
    ]);
  });

  it("adds the reasoning to the output only where the total shows that it is apart", async () => {
    const replies = [110, 114].map((total) => reply(total, 200, step({ total, input: 100, output: 10, reasoning: 4 })));
    expect((await requestsIn(file(replies))).map(({ usage }) => usage.outputTokens)).toEqual([10, 14]);
  });

  it("does not trust the start of a command", async () => {
    const [request] = await requestsIn(
      file([reply(0, 900, step({}, tool(100, 300, "a"), tool(899, 900, "b", "bash")))]),
    );
    expect([request, ...request.calls].map(timesOf)).toEqual([[0, 100], [100, 300], UNKNOWN]);
  });
});

describe("ATIF", () => {
  const calls = (...ids) => ({ tool_calls: ids.map((id) => ({ tool_call_id: id, function_name: "get_a" })) });

  it("reads embedded sub-agents, but no step that is copied or that no model made", async () => {
    const steps = [{ ...calls("a"), is_copied_context: true }, { ...calls("b"), llm_call_count: 0 }, calls("c", "d")];
    const conversations = await conversationsIn(atif(steps, { subagent_trajectories: [atif([calls("e")])] }));
    expect(conversations.map((each) => each.map((request) => request.calls.length))).toEqual([[2], [1]]);
  });

  it("does not take a step of several responses for a batch", async () => {
    const { batchSizes, notes } = await summary(atif([{ ...calls("a", "b"), llm_call_count: 2 }, calls("c")]));
    expect([batchSizes, notes[0]]).toEqual([
      [{ size: 1, responses: 1 }],
      expect.stringContaining("separate responses"),
    ]);
  });
});

describe("a file that only looks like an agent's log", () => {
  const zstd = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0xff, 0xff, 0xff, 0xff]);
  it.each([
    ["opencode.db", Buffer.from("SQLite format 3\0\u0010\0"), "opencode export SESSION_ID"],
    ["msg_1.json", { id: "msg_1", role: "assistant", sessionID: "ses_1" }, "opencode export SESSION_ID"],
    ["exec.jsonl", linesOf([{ type: "thread.started" }, { type: "turn.started" }]), "~/.codex/sessions"],
    [
      "out.jsonl",
      linesOf([
        { type: "init", timestamp: "" },
        { role: "assistant", content: "H" },
      ]),
      "~/.gemini/tmp",
    ],
    ["new.jsonl", linesOf([codex.header("s"), codex.said(0, "user", "Go.")]), "no model traffic"],
    ["nan.json", '{\n"step_id": "a, }",\n"cost": NaN\n}', "it has NaN at line 3"],
    ["comma.json", '{\n"step_id": "NaN",\n"cost": 1,\n}', "it has a trailing comma at line 3"],
    ["old.jsonl.zst", zstd, DECOMPRESSORS.get("zstd") ? "damaged zstd" : "needs Node 22.15"],
  ])("is named with its reason: %s", async (name, content, reason) => {
    const { folder, path, write } = scratch();
    await expect(analyze([write(name, content)])).rejects.toThrow(reason);
    mkdirSync(path("more"));
    write("more/good", AGENT_WRITERS.pi(TRIP));
    const { files, skipped } = await analyze([folder]);
    expect([...files.leftOut, ...skipped.first]).toEqual([
      { place: path(name), reason: expect.stringContaining(reason) },
    ]);
  });
});
