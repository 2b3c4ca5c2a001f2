import { AsyncLocalStorage } from "node:async_hooks";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { executeCalls } from "../../src/index.js";
import { scheduleTools, timeoutSignal } from "../../src/tools.js";

beforeEach(() => void vi.useFakeTimers({ now: 0, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] }));
afterEach(() => void vi.useRealTimers());

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
async function settle(promises) {
  const all = Promise.allSettled(promises);
  await vi.runAllTimersAsync();
  return (await all).map((each) => (each.status === "fulfilled" ? each.value : `! ${each.reason.message}`));
}

/** A read `r` and a write `w` that note when each call ran. */
function rig(options = {}) {
  const ran = {};
  const work = async ({ id, ms = 100, fails, returns }) => {
    ran[id] = [Date.now()];
    if (ms) await sleep(ms);
    ran[id].push(Date.now());
    if (fails) throw new Error(`${id} broke`);
    return returns ?? id;
  };
  return { ran, work, tools: scheduleTools({ r: work, w: work }, { writes: ["w"], ...options }) };
}

/** Makes every call one conversation's. */
const ONE = { conversation: () => "Ada" };
const mcpContext = (sessionId, signal = new AbortController().signal) => ({ sessionId, signal, sendNotification() {} });
const SKIPPED = "! Not executed: the earlier call to w failed.";

/** How frameworks name a conversation. Each gives a conversation's responses, which give each call's context. */
const STYLES = {
  "with the user's own id": (user) => () => () => ({ user }),
  "with the step's messages":
    () =>
    (messages = [{}]) =>
    (toolCallId) => ({ toolCallId, messages }),
  "with the run's id": (runId) => () => (toolCallId) => ({ runId, agent: { toolCallId } }),
};

const call = fc.record({
  name: fc.constantFrom("r", "r", "w"),
  ms: fc.integer({ min: 1, max: 40 }),
  fails: fc.constantFrom(false, false, false, true),
  path: fc.constantFrom(undefined, "a", "b"),
});
const conversations = fc.array(
  fc.array(fc.array(call, { minLength: 1, maxLength: 7 }), { minLength: 1, maxLength: 3 }),
  {
    minLength: 1,
    maxLength: 3,
  },
);

it.each(Object.keys(STYLES))("keeps the rules in interleaved conversations that are named %s", async (style) => {
  const contextsOf = STYLES[style];
  const limits = fc.constantFrom(undefined, 1, 2, 4);
  await fc.assert(
    fc.asyncProperty(conversations, limits, fc.boolean(), async (drawn, maxConcurrency, isStaggered) => {
      const all = drawn.map((batches, c) =>
        batches.map((calls, b) => calls.map((each, k) => ({ ...each, id: `${c}.${b}.${k}`, ms: each.ms * 100 + k }))),
      );
      const { ran, tools } = rig({ maxConcurrency, resource: "path", conversation: (_input, { user }) => user });
      const starts = {};
      const converse = async (batches, index) => {
        const responses = contextsOf(`session ${index}`);
        await sleep(index);
        for (const calls of batches) {
          const contextOf = responses();
          starts[calls[0].id] = Date.now();
          const started = [];
          for (const each of calls) {
            started.push(tools[each.name](each, contextOf(each.id)).catch(() => {}));
            if (isStaggered) await sleep(0);
          }
          await Promise.all(started);
          await sleep(1);
        }
      };
      await settle(all.map(converse));

      for (const calls of all.flat()) {
        const alone = rig();
        const origin = Date.now();
        const [r, w] = ["read", "write"].map((effect) => ({ effect, resource: "path", run: alone.work }));
        const asked = calls.map((input) => ({ id: input.id, name: input.name, input }));
        await settle([executeCalls(asked, { r, w }, { maxConcurrency })]);
        const timesIn = (log, from) => calls.map(({ id }) => log[id]?.map((ms) => ms - from));
        const [actual, builtIn] = [timesIn(ran, starts[calls[0].id]), timesIn(alone.ran, origin)];
        expect(actual.map(Boolean)).toEqual(builtIn.map(Boolean));
        // Where the response is not named, a failed write keeps its slot for a moment.
        const isHeld = !style.includes("step") && calls.some(({ name, fails }) => name === "w" && fails);
        if (!isHeld && !isStaggered) expect(actual).toEqual(builtIn);
        // A staggered start may itself take a millisecond.
        else if (!isHeld)
          for (const [k, times] of actual.entries()) if (times) expect(times[0] - builtIn[k][0]).toBeLessThan(8);

        for (const [k, later] of calls.entries()) {
          if (!actual[k]) continue;
          const atOnce = actual.filter((times) => times && times[0] <= actual[k][0] && actual[k][0] < times[1]);
          expect(atOnce.length).toBeLessThanOrEqual(maxConcurrency ?? Infinity);
          for (const [j, earlier] of calls.slice(0, k).entries()) {
            const isApart = earlier.path && later.path && earlier.path !== later.path;
            if (isApart || (earlier.name === "r" && later.name === "r")) continue;
            if (earlier.name === "w") expect(Boolean(actual[j]) && !earlier.fails).toBe(true);
            if (actual[j]) expect(actual[k][0]).toBeGreaterThanOrEqual(actual[j][1]);
          }
        }
      }
    }),
    { seed: 16, numRuns: 60 },
  );
});

describe("a failed write", () => {
  it("stops the rest of its batch, even if it fails at once, and not the next batch", async () => {
    const { tools } = rig(ONE);
    const first = [tools.w({ id: "a", ms: 0, fails: true }), tools.w({ id: "b" }), tools.r({ id: "c" })];
    const next = Promise.allSettled(first).then(() => tools.w({ id: "d" }));
    expect(await settle([...first, next])).toEqual(["! a broke", SKIPPED, SKIPPED, "d"]);
  });

  const shutdown = new AbortController().signal;
  it.each([
    ["plain functions", () => []],
    ["Anthropic's runner, with one signal for all", () => [{ toolUse: { __json_buf: "" }, signal: shutdown }]],
    ["one MCP client for all", () => [mcpContext("shared")]],
    ["Mastra, with the AI SDK's tools", () => [{ toolCallId: "1", messages: [{}], getMessages() {} }]],
  ])("stops nothing if it may be another user's, and still takes its turn: %s", async (_name, rest) => {
    const { tools, ran } = rig();
    const calls = [tools.w({ id: "a", fails: true }, ...rest()), tools.w({ id: "b" }, ...rest())];
    calls.push(sleep(2).then(() => tools.w({ id: "late" }, ...rest())));
    expect(await settle(calls)).toEqual(["! a broke", "b", "late"]);
    expect(ran).toEqual({ a: [0, 100], b: [100, 200], late: [200, 300] });
  });

  it.each([
    [{ isError: true }, undefined],
    [{ status: "error", tool_call_id: "1" }, undefined],
    [{ status: "error", toolUseId: "1" }, undefined],
    ["An error occurred while running the tool. Please try again.", undefined],
    [{ ok: false }, (result) => result.ok === false],
  ])("may be the result %j", async (returns, failed) => {
    const { tools } = rig({ ...ONE, failed });
    expect(await settle([tools.w({ id: "a", returns }), tools.w({ id: "b" })])).toEqual([returns, SKIPPED]);
  });

  it("is not shown by a `failed` that throws, or by the promise of an async one", async () => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    for (const failed of [(result) => result.status.code > 399, async () => false]) {
      const { tools } = rig({ ...ONE, failed });
      expect(await settle([tools.w({ id: "a" }), tools.w({ id: "b" })])).toEqual(["a", "b"]);
    }
    expect(warn.mock.calls).toEqual(Array(2).fill([expect.stringContaining("threw on a result of w")]));
    warn.mockRestore();
  });

  it("stops a call of its response that streams in later, but not a retry or the next response", async () => {
    const { tools } = rig();
    const messages = [{}];
    const at = (ms, id, toolCallId) => sleep(ms).then(() => tools.w({ id, fails: !ms }, { toolCallId, messages }));
    const calls = [at(0, "a", "1"), at(500, "b", "2"), at(600, "retry", "1"), at(900, "c", "3")];
    setTimeout(() => messages.push({}), 800);
    expect(await settle(calls)).toEqual(["! a broke", SKIPPED, "retry", "c"]);
  });

  it("stops a call sent just after it, but not one sent after its answer while the conversation is busy", async () => {
    const { tools } = rig({ ...ONE, resource: "path" });
    const slow = tools.r({ id: "slow", ms: 900, path: "other" });
    const failing = tools.w({ id: "a", ms: 0, fails: true, path: "x" });
    const close = sleep(5).then(() => tools.w({ id: "b", path: "x" }));
    const next = close.catch(() => tools.w({ id: "c", path: "x" }));
    expect(await settle([slow, failing, close, next])).toEqual(["slow", "! a broke", SKIPPED, "c"]);
  });
});

describe("a timeout", () => {
  it("counts from the call's turn, and aborts its signal", async () => {
    const abortedAt = [];
    const w = ({ ms }) => {
      timeoutSignal().addEventListener("abort", () => abortedAt.push(Date.now()));
      return sleep(ms).then(() => "done");
    };
    const tools = scheduleTools({ w }, { writes: ["w"], timeoutMs: 100 });
    const results = await settle([tools.w({ ms: 90 }), tools.w({ ms: 90 }), tools.w({ ms: 150 })]);
    expect(results).toEqual(["done", "done", "! Timed out after 100 ms."]);
    expect(abortedAt).toEqual([280]);
  });

  it("leaves a tool the very arguments that it was called with", async () => {
    const { echo } = scheduleTools({ echo: (...args) => args }, { timeoutMs: 100 });
    for (const args of [[{}], ["id", new Map()], [{}, { title: "b" }], [{}, mcpContext("s")]]) {
      const [seen] = await settle([echo(...args)]);
      expect(seen.map((each, index) => each === args[index])).toEqual(args.map(() => true));
    }
  });

  it("lets later reads run beside a write that goes on, but no write to its resource", async () => {
    const { tools, ran } = rig({ ...ONE, timeoutMs: 200, resource: "path" });
    const later = (name, id, path) => sleep(300).then(() => tools[name]({ id, path }));
    const first = tools.w({ id: "a", ms: 1000, path: "x" });
    await settle([first, later("r", "b", "x"), later("w", "c", "x"), later("w", "d", "y")]);
    expect(ran).toEqual({ a: [0, 1000], b: [300, 400], c: [1000, 1100], d: [300, 400] });
  });

  it("in the end refuses the writes of a conversation whose write never stops, and no other's", async () => {
    const { tools, ran } = rig({ timeoutMs: 200, conversation: ({ user }) => user });
    const first = tools.w({ user: "Ada", id: "a", ms: 60_000 });
    const next = (user) => first.catch(() => tools.w({ user, id: user }));
    expect(await settle([next("Ada"), next("Bo")])).toEqual([
      "! Not executed: an earlier call to w timed out, and is still running.",
      "Bo",
    ]);
    expect(ran).toEqual({ a: [0, 60_000], Bo: [250, 350] });
  });

  it("gives up a write that never stops after five more seconds, where conversations are unknown", async () => {
    const { tools, ran } = rig({ timeoutMs: 200 });
    const calls = [tools.w({ id: "a", ms: 60_000 }), tools.w({ id: "b" }), tools.w({ id: "c" })];
    expect(await settle(calls)).toEqual(["! Timed out after 200 ms.", "b", "c"]);
    expect([ran.b, ran.c]).toEqual([
      [5200, 5300],
      [5300, 5400],
    ]);
  });
});

it("keeps a write of a later step behind one that still runs, and no other user's", async () => {
  const { tools, ran } = rig();
  const prompt = { role: "user", content: "The same object for every user." };
  const input = { id: "first" };
  const asked = { role: "assistant", content: [{ type: "tool-call", toolCallId: "1", input }] };
  const later = (id, messages) => sleep(10).then(() => tools.w({ id }, { toolCallId: "1", messages }));
  const first = tools.w(input, { toolCallId: "1", messages: [prompt] });
  await settle([first, later("next", [prompt, asked]), later("other", [prompt])]);
  expect(ran).toEqual({ first: [0, 100], next: [100, 200], other: [10, 110] });
});

it("gives each MCP session a queue", async () => {
  const { tools, ran } = rig();
  await settle(["a1", "a2", "b1"].map((id) => tools.w({ id }, mcpContext(id[0]))));
  expect(ran).toEqual({ a1: [0, 100], a2: [100, 200], b1: [0, 100] });
});

it("stops the calls behind a write that is cancelled while it waits, and not those before it", async () => {
  const { tools } = rig({ ...ONE, maxConcurrency: 1 });
  const signal = AbortSignal.abort(new Error("stopped"));
  const calls = [tools.r({ id: "a" }), tools.r({ id: "b" })];
  calls.push(sleep(1).then(() => tools.w({ id: "c" }, { signal })));
  const controller = new AbortController();
  calls.push(sleep(2).then(() => tools.w({ id: "d" }, { signal: controller.signal })));
  calls.push(sleep(3).then(() => tools.w({ id: "e" })));
  setTimeout(() => controller.abort(new Error("stopped")), 4);
  const cancelled = "! Not executed: the earlier call to w was cancelled.";
  expect(await settle(calls)).toEqual(["a", "b", "! stopped", "! stopped", cancelled]);
});

it.each([undefined, 5000])(
  "passes on cancellation, and starts no waiting call, with a timeout of %s",
  async (timeoutMs) => {
    const controller = new AbortController();
    const seen = [];
    const execute = async (_input, { abortSignal }) => {
      await sleep(100);
      seen.push(abortSignal.aborted);
    };
    const { w } = scheduleTools({ w: { execute } }, { writes: ["w"], timeoutMs });
    const send = () => w.execute({}, { abortSignal: controller.signal });
    const calls = [send(), send().catch((error) => `${error.message} at ${Date.now()}`)];
    setTimeout(() => controller.abort(new Error("stopped")), 30);
    expect(await settle(calls)).toEqual([undefined, "stopped at 30"]);
    expect(seen).toEqual([true]);
  },
);

const messages = [{}];
it.each([
  ["no context", () => undefined],
  ["its own context", () => ({ toolCallId: "1", messages: [...messages] })],
  ["its MCP session", () => mcpContext("s")],
])("does not deadlock if a tool calls the same tools with %s", async (_name, contextOf) => {
  for (const pause of [() => {}, async () => {}, () => sleep(10)]) {
    const { work, ran } = rig();
    const delegate = async (_input, context) => {
      const paused = pause();
      if (paused) await paused;
      return (await Promise.all(["a", "b"].map((id) => tools.w({ id }, context)))).join();
    };
    const tools = scheduleTools({ delegate, w: work }, { writes: ["delegate", "w"], maxConcurrency: 1 });
    expect(await settle([tools.delegate({}, contextOf())])).toEqual(["a,b"]);
    expect(ran.b[0]).toBe(ran.a[1]);
  }
});

it("does not deadlock if a write calls a sibling with a new id in its own step", async () => {
  const { work } = rig();
  const delegate = (_input, context) => tools.w({ id: "a" }, { ...context, toolCallId: "2" });
  const tools = scheduleTools({ delegate, w: work }, { writes: ["delegate", "w"] });
  expect(await settle([tools.delegate({}, { toolCallId: "1", messages: [{}] })])).toEqual(["a"]);
});

it("keeps apart the writes that tools make, even if they are reads or do not wait", async () => {
  const { work, ran } = rig();
  const start = ({ id }) => void tools.w({ id });
  const afterwards = () => void setTimeout(() => tools.w({ id: "d" }), 250);
  const tools = scheduleTools({ start, afterwards, w: work }, { ...ONE, writes: ["w"] });
  await settle([tools.afterwards(), tools.start({ id: "a" }), tools.start({ id: "b" }), tools.w({ id: "c" })]);
  expect(ran).toEqual({ a: [0, 100], b: [100, 200], c: [200, 300], d: [300, 400] });
});

it("orders the tools of Strands, which its agent runs through `stream`", async () => {
  const { work, ran } = rig();
  async function* events({ toolUse }) {
    yield "working";
    return { status: "success", toolUseId: "1", content: await work(toolUse.input) };
  }
  const [w] = scheduleTools([{ name: "w", toolSpec: {}, invoke() {}, stream: (context) => events(context) }], {
    writes: ["w"],
  });
  const [ada, bo] = [{}, {}];
  const run = async (id, agent) => {
    const stream = w.stream({ toolUse: { input: { id } }, agent, interrupt() {} });
    return [(await stream.next()).value, (await stream.next()).value.content].join();
  };
  expect(await settle([run("a", ada), run("b", ada), run("c", bo)])).toEqual(["working,a", "working,b", "working,c"]);
  expect(ran).toEqual({ a: [0, 100], b: [100, 200], c: [0, 100] });
});

it("orders the calls of a loop that names its conversations", async () => {
  const { tools, ran } = rig({ conversation: (_input, user) => user });
  const at = (ms, id, user) => sleep(ms).then(() => tools.w({ id }, user));
  await settle([at(0, "a", "Ada"), at(10, "b", "Ada"), at(20, "c", "Bo")]);
  expect(ran).toEqual({ a: [0, 100], b: [100, 200], c: [20, 120] });
});

it("keeps a streaming tool's values, and its turn until the last", async () => {
  async function* execute({ id }) {
    yield `${id} began at ${Date.now()}`;
    await sleep(100);
    yield `${id} ended`;
  }
  const tools = scheduleTools({ w: { execute } }, { writes: ["w"] });
  const collect = async (id) => {
    const values = [];
    for await (const value of tools.w.execute({ id })) values.push(value);
    return values;
  };
  expect(await settle([collect("a"), collect("b")])).toEqual([
    ["a began at 0", "a ended"],
    ["b began at 100", "b ended"],
  ]);
});

it("gives the AI SDK the last value of a stream that a tool returns, and any other caller the stream", async () => {
  const { r } = scheduleTools({ r: { execute: () => ReadableStream.from([1, 2]) } });
  expect(await r.execute({}, { toolCallId: "1", messages: [{}] })).toBe(2);
  expect(await r.execute({})).toBeInstanceOf(ReadableStream);
});

it("keeps retries of a response's writes apart", async () => {
  const { tools, ran } = rig();
  const messages = [{}];
  const at = (ms, id) => sleep(ms).then(() => tools.w({ id, fails: !ms }, { toolCallId: id[0], messages }));
  await settle([at(0, "a"), at(1, "b"), at(200, "a again"), at(210, "b again")]);
  expect(ran).toEqual({ a: [0, 100], "a again": [200, 300], "b again": [300, 400] });
});

it("orders the Agents SDK's calls when a guardrail delays one", async () => {
  const { work, ran } = rig();
  const invoke = (_run, text) => work(JSON.parse(text));
  const [w] = scheduleTools([{ type: "function", name: "w", invoke }], { writes: ["w"] });
  const [run, other] = [{}, {}];
  const at = (ms, id, context) =>
    sleep(ms).then(() => w.invoke(context, JSON.stringify({ id }), { toolCall: { callId: id } }));
  await settle([at(0, "a", run), at(5, "b", run), at(10, "c", other)]);
  expect(ran).toEqual({ a: [0, 100], b: [100, 200], c: [10, 110] });
});

it("calls a record's method on its record", async () => {
  const tools = scheduleTools({
    stock: 4,
    count() {
      return this.stock;
    },
  });
  expect(await tools.count()).toBe(4);
});

it("runs a call that waited in its caller's async context", async () => {
  const trace = new AsyncLocalStorage();
  const { w } = scheduleTools({ w: () => sleep(10).then(() => trace.getStore()) }, { writes: ["w"] });
  expect(await settle(["a", "b"].map((span) => trace.run(span, w)))).toEqual(["a", "b"]);
});

it("keeps each tool's class, hidden properties and private fields, and changes no original", async () => {
  class Counter {
    name = "count";
    #count = 0;
    invoke() {
      return ++this.#count;
    }
  }
  const branded = Object.defineProperty({ name: "b", run: () => 1 }, "$brand", { value: "kept" });
  const hosted = { type: "web_search", name: "search" };
  const { run } = branded;
  const tools = scheduleTools([new Counter(), Object.freeze(branded), hosted, function named() {}], {
    writes: ["named"],
  });
  expect(tools[0]).toBeInstanceOf(Counter);
  expect(await tools[0].invoke()).toBe(1);
  expect([tools[1].$brand, Object.keys(tools[1]), tools[3].name]).toEqual(["kept", ["name", "run"], "named"]);
  expect(tools[2]).toBe(hosted);
  expect(branded.run).toBe(run);
});

it.each([
  ["path", [0, 0, 100]],
  [{ w: "path" }, [0, 0, 100]],
  [(_name, { path }) => path.toLowerCase(), [0, 100, 200]],
])("finds the resource by %s", async (resource, starts) => {
  const { tools, ran } = rig({ resource });
  await settle(["a", "A", "a"].map((path, id) => tools.w({ id, path })));
  expect(Object.values(ran).map(([start]) => start)).toEqual(starts);
});

it.each([
  [
    { writes: ["send"] },
    'writes names "send", but no tool of that name has a function to run. Those that have one are: r, w',
  ],
  [{ resource: { edit: "path" } }, 'resource names "edit"'],
  [{ writes: "w" }, "writes is w. Give a list"],
  [{ write: ["w"] }, 'scheduleTools has no option "write"'],
  [{ conversation: "id" }, "conversation is id. Give a function"],
  [{ maxConcurrency: 0 }, "maxConcurrency is 0. Give 1 or more."],
  [{ timeoutMs: Infinity }, "timeoutMs is Infinity"],
])("refuses %j", (options, message) => {
  expect(() => rig(options)).toThrow(message);
});

it("refuses what is not a list or record of tools", () => {
  for (const tools of [undefined, new Map(), Promise.resolve([])])
    expect(() => scheduleTools(tools)).toThrow("takes a list or a plain record");
});

it.each([
  [{ name: "own", perform() {} }, "own"],
  [{ name: "adk", execute() {}, runAsync() {} }, "adk"],
  [{ name: "agent", invoke() {}, stream() {} }, "agent"],
  [{ name: "both", run() {}, execute() {} }, "both"],
  [
    new (class McpClient {
      listTools() {}
    })(),
    "0",
  ],
  [[{ name: "nested", run() {} }], "0"],
])("refuses a tool whose function it cannot be sure of: %#", (tool, name) => {
  expect(() => scheduleTools([tool])).toThrow(`cannot tell which function runs the tool "${name}"`);
});

it("passes on a tool of the AI SDK that the browser runs", () => {
  const ask = { inputSchema: () => ({}), onInputStart() {}, needsApproval: () => true };
  expect(scheduleTools({ ask }).ask).toBe(ask);
});

it("refuses a conversation that is a promise, which would be a new one for each call", async () => {
  const { tools } = rig({ conversation: async () => "Ada" });
  await expect(tools.w({ id: "a" })).rejects.toThrow("conversation returned a promise");
});

it("is one file, which runs without Node's globals", async () => {
  const source = readFileSync("dist/lib/tools.js", "utf8");
  const script = source.replace(/^export \{[^}]*\};/m, "scheduleTools");
  const inBrowser = runInNewContext(script, { AbortController, AbortSignal, setTimeout, clearTimeout });
  const { work, ran } = rig();
  const { w } = inBrowser({ w: work }, { writes: ["w"], timeoutMs: 500 });
  await settle(["a", "b"].map((id) => w({ id }, mcpContext())));
  expect(ran).toEqual({ a: [0, 100], b: [100, 200] });
});
