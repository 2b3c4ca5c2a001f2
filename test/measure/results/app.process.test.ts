import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { run } from "../../../src/index.js";
import { abreast, kindsOf, ROOT, scratch } from "../../support/cli.js";

const DONE = { status: "done", at: 1 };
const recording = (lock) => ({
  recorded: true,
  tools: [
    ...["get_order", "get_balance"].map((name) => ({ name, latency: 2, lock })),
    ...["issue_refund", "add_credit"].map((name) => ({ name, effect: "write", latency: 2, lock })),
  ],
  conversations: [
    {
      prompt: "Refund the order, and add some credit.",
      calls: [
        { round: 1, tool: "get_order", returns: { total: 2500 } },
        { round: 1, tool: "get_balance", returns: { cents: 1000 } },
        { round: 2, tool: "issue_refund", input: { cents: 2500 }, returns: DONE },
        { round: 2, tool: "add_credit", input: { cents: 500 }, returns: DONE },
        { round: 3, tool: "get_balance", returns: { cents: 4000 } },
      ],
    },
  ],
  mock: { first_token: 10, per_call: 0, answer: 0 },
  gate: { allow_unchecked: true, pass_rate: "100%", drop_to: "1%" },
});

/** Gates test/support/wallet.mjs with these faults, for as few trials as a pass needs. */
async function gate(words, { flags = [], resets = true, seed = { cents: 1000 }, scenario = recording() } = {}) {
  const { write, path } = scratch();
  const data = write("data.json", seed);
  const agent = `"${process.execPath}" "${join(ROOT, "test/support/wallet.mjs")}" "${data}" ${words}`;
  const reset = resets ? ["--reset", `cp "${write("seed.json", seed)}" "${data}"`] : [];
  const files = ["run.jsonl", "page.html"].map(path);
  const args = [write("app.json", scenario), "--agent", agent, "--allow-writes", ...reset, ...flags];
  const result = await abreast("gate", ...args, ...files.flatMap((file) => ["--out", file]), "--json");
  const { code, stdout, stderr } = result;
  if (code === 2) return { code, stderr };
  const [{ json }, saved] = [result, stdout + files.map((file) => readFileSync(file, "utf8")).join()];
  return { code, json, stderr, saved, runFile: files[0], outcome: [code, kindsOf(json.results.at(-1))] };
}

it("passes a sound app, and notes values that have drifted", async () => {
  const { outcome, json } = await gate("", { seed: { cents: 7 } });
  expect(outcome).toEqual([0, []]);
  expect(json.notes).toContainEqual(expect.stringMatching(/^The results of get_balance differ from the recording/));
});

it("finds a lost update in a later read, and saves no value", async () => {
  const { outcome, stderr, saved, json, runFile } = await gate("races", { seed: { cents: 1234 } });
  expect(outcome).toEqual([1, ["unsafe-overlap"]]);
  expect(json.results.at(-1).findings[0]).toMatchObject({
    layer: "tools",
    message: expect.stringMatching(/"get_balance#2" gave another value of "cents" after earlier calls/),
  });
  // 1234 + 2500 + 500, and 1234 + 500.
  expect(stderr).toMatch(/alone: +4234\ntogether: 1734/);
  expect(saved).not.toMatch(/(?<![\d.])(4234|1734)\b/);
  expect((await abreast("report", runFile, "--json")).json.gate).toEqual(json.gate);
});

it("quotes both values with --text", async () => {
  const { outcome, json } = await gate("one-session", { flags: ["--text"] });
  expect(outcome).toEqual([1, ["unsafe-overlap"]]);
  expect(json.results.at(-1).findings[0].message).toContain('(alone: {"cents":1000}; together: The session is busy.)');
});

it.each([
  ["crashes", "unsafe-overlap", "The session is busy."],
  ["throws", "broken-tool", "No column named totl."],
  ["throws crashes in-turn", "broken-tool", "No column named totl."],
])("shows the error of an app that %s on the terminal only", async (words, kind, error) => {
  const { outcome, stderr, saved } = await gate(words);
  expect([outcome, stderr.includes(error), saved.includes(error)]).toEqual([[1, [kind]], true, false]);
  expect(saved).not.toMatch(/record it again|may_fail/);
});

it("asks for a reset if an order can be refunded only once", async () => {
  const { outcome, json } = await gate("", { resets: false, scenario: { ...recording(), gate: undefined } });
  expect([outcome, json.stopped]).toEqual([[3, []], expect.stringMatching(/"issue_refund" worked at first.*--reset/s)]);
});

it("stops at a reset that fails", async () => {
  const { code, stderr } = await gate("", { resets: false, flags: ["--reset", "echo No such database >&2; exit 4"] });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/--reset command ended with status 4.*No such database/s)]);
});

it("finds a new request that comes first, but not one beside the others", async () => {
  const scenario = { ...recording(), mock: { first_token: 300, per_call: 0, answer: 0 } };
  expect((await gate("guard-first", { scenario })).outcome).toEqual([1, ["extra-requests"]]);
  expect((await gate("guard-beside", { scenario })).outcome).toEqual([0, []]);
});

it("fails an app that hangs, and names its open calls", async () => {
  const { outcome, json } = await gate("hangs", { flags: ["--agent-timeout", "3s"] });
  expect(outcome).toEqual([1, ["hung-calls"]]);
  expect(json.results.at(-1).findings[0].message).toContain("get_order and get_balance never ended");
});

it("lets tools with one lock take turns", async () => {
  const { outcome, json } = await gate("in-turn slow", { scenario: recording("session") });
  expect([outcome, json.gate[0].unchecked]).toEqual([[0, []], []]);
});

it("keeps a lock in the built-in loop, and blames nobody for it", async () => {
  const tools = ["a", "b", "c"].map((name) => ({ name, latency: 1000, lock: name === "c" ? undefined : "tab" }));
  const { results } = await run({ scenarios: [{ prompt: "Go.", tools }], trials: 1, strategies: ["parallel"] });
  expect(results[0]).toMatchObject({ toolMs: 2000, overlap: 1, findings: [] });
});
