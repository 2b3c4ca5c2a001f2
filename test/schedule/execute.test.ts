import { setImmediate as turn } from "node:timers/promises";
import { expect, it } from "vitest";
import { executeCalls } from "../../src/index.js";

function rig() {
  const log = [];
  const tool = (effect) => ({
    effect,
    async run({ id, fails }) {
      log.push(`+${id}`);
      await turn();
      log.push(`-${id}`);
      if (fails) throw new Error(`${id} broke`);
      return { id };
    },
  });
  const tools = { r: tool("read"), w: tool("write"), u: tool(undefined) };
  const execute = (ids, options) =>
    executeCalls(
      ids.map((id) => ({ id, name: id[0], input: { id, fails: id.endsWith("!") } })),
      tools,
      options,
    );
  return { log, execute };
}

it.each([
  [["r1", "r2", "w1", "w2", "r3"], {}, "+r1 +r2 -r1 -r2 +w1 -w1 +w2 -w2 +r3 -r3"],
  [["r1", "r2", "r3"], { maxConcurrency: 2 }, "+r1 +r2 -r1 +r3 -r2 -r3"],
  [["u1", "u2"], {}, "+u1 -u1 +u2 -u2"],
  [[], {}, ""],
])("runs %j with %j as %s", async (ids, options, order) => {
  const { log, execute } = rig();
  expect((await execute(ids, options)).map(({ id }) => id)).toEqual(ids);
  expect(log.join(" ")).toBe(order);
});

it("gives one result for each call, whatever fails", async () => {
  const results = await rig().execute(["r1!", "x1", "w1", "w2!", "r2"]);
  expect(results.map(({ isError, content }) => [isError, content])).toEqual([
    [true, "r1! broke"],
    [true, 'There is no tool named "x". The tools are: r, w, u.'],
    [false, '{"id":"w1"}'],
    [true, "w2! broke"],
    [true, "Not executed: the earlier call to w failed."],
  ]);
});

it("times a tool out, and aborts its signal", async () => {
  let seen;
  const run = (_, { signal }) => new Promise(() => (seen = signal));
  const results = await executeCalls([{ id: "1", name: "hang", input: {} }], {
    hang: { effect: "read", run, timeoutMs: 1 },
  });
  expect([results, seen.aborted]).toEqual([[{ id: "1", content: "Timed out after 1 ms.", isError: true }], true]);
});
