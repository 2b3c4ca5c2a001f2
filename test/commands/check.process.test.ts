import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { COSTS, PROBES } from "../../src/analysis/check/probes.js";
import { FINDING_KINDS } from "../../src/analysis/findings/kinds.js";
import { HABITS } from "../../src/api/habits.js";
import { APIS } from "../../src/api/index.js";
import { check } from "../../src/index.js";
import { loadScenarios } from "../../src/scenario/load.js";
import { agentCommand } from "../support/agent-cases.js";
import { ROOT } from "../support/cli.js";
import { CORPUS, describeCorpus } from "../support/corpus.js";
import { probeAgent } from "../support/probes.js";

const lineOf = async (agent, probe, more) => (await check({ agent, probes: [probe], ...more })).checks[0];
const kindsIn = ({ findings }) => findings.map(({ kind }) => kind);
const statuses = ({ checks }) => Object.fromEntries(checks.map(({ name, status }) => [name, status]));

describe("the probes", () => {
  it("cover every finding about a loop, and say what it costs", () => {
    // These need an app's recording or a huge result, and the last two show in any probe that a loop gives up on.
    const unprobed = ["extra-requests", "oversized-batch", "late-call", "hung-calls"];
    const kinds = Object.keys(FINDING_KINDS).filter((kind) => FINDING_KINDS[kind].layer === "loop");
    const required = PROBES.filter(({ group }) => group === "required");
    expect(new Set([...required.flatMap(({ finds = [] }) => finds), ...unprobed])).toEqual(new Set(kinds));
    expect(new Set([...Object.keys(COSTS), ...unprobed.slice(0, 2)])).toEqual(new Set(kinds));
  });

  it("are the shipped files, cover every habit, and give a server one task", async () => {
    expect(readdirSync("probes").sort()).toEqual(PROBES.map(({ name }) => `${name}.yaml`).sort());
    expect(JSON.parse(readFileSync("package.json", "utf8")).files).toContain("probes");
    const scenarios = (await loadScenarios(["probes"])).map(({ scenario }) => scenario);
    expect(new Set(scenarios.flatMap(({ mock }) => mock.habit ?? []))).toEqual(new Set(HABITS));
    expect(new Set(scenarios.map(({ prompt, tools }) => JSON.stringify([prompt, tools]))).size).toBe(1);
    const page = readFileSync(join(ROOT, "docs/agent.md"), "utf8");
    expect(PROBES.filter(({ name }) => !page.includes(`\`${name}\``))).toEqual([]);
  });
});

describe.concurrent("a tolerant loop", () => {
  const odd = PROBES.filter(({ advice, name }) => advice && name !== "slow-tool").map(({ name }) => name);
  const chatOnly = ["same-index", "no-index", "missing-ids", "reused-ids", "stop-with-calls", "repeated-finish"];
  const messages = ["broken-arguments", "interleaved", ...chatOnly, "no-usage", "extra-fields"];
  it.each([
    ["anthropic", ["empty-arguments", ...messages]],
    ["anthropic stream", messages],
    ["openai-responses", ["interleaved", ...chatOnly]],
    ["openai-responses stream", chatOnly],
    ["openai-chat", ["interleaved", "same-index", "no-index", "repeated-finish"]],
    ["openai-chat stream", []],
  ])("on %s passes what can happen there, and skips the rest", { timeout: 120_000 }, async (words, skipped) => {
    const summary = await check({ agent: probeAgent(words), probes: odd, strict: true });
    expect(statuses(summary)).toEqual(
      Object.fromEntries(odd.map((name) => [name, skipped.includes(name) ? "skipped" : "passed"])),
    );
    for (const { status, reason } of summary.checks) if (status === "skipped") expect(reason).toMatch(/stream|API/);
    expect(summary.verdict).toBe("passed");
  });
});

describe.concurrent("a faulty loop fails its probe", () => {
  /** The words for agent.mjs, the probe, and the finding. The cases take the APIs and streaming in turn. */
  const cases = [
    ["parallel-disabled", "batch-allowed", "parallel-disabled"],
    ["misplaced-flag", "batch-allowed", "parallel-disabled", "anthropic"],
    ["ran-serially", "reads-overlap", "ran-serially"],
    ["write-race", "writes-in-order", "write-race"],
    ["write-after-failure", "failed-write", "write-race"],
    ["write-twice", "run-once", "executed-twice"],
    ["split-history", "history", "split-history"],
    ["split-results", "history", "split-history", "anthropic"],
    ["altered-call", "history", "altered-call"],
    ["new-ids", "history", "altered-call"],
    ["thinking-lost", "history", "altered-call", "anthropic"],
    ["thinking-lost", "extra-fields", "altered-call", "openai-responses"],
    ["missing-result", "results", "missing-result"],
    ["first-only", "results", "missing-result"],
    ["no-await", "results", "missing-result"],
    ["two-turns", "many-rounds", "missing-result"],
    ["extra-result", "results", "extra-result"],
    ["orphan-result", "results", "extra-result"],
    ["swapped-result", "results", "swapped-result"],
    ["last-for-all", "results", "swapped-result"],
    ["text-before-results", "results", "text-before-results"],
    ["lost-siblings", "failing-tool", "lost-siblings"],
    ["crash-on-failure", "failing-tool", "lost-siblings"],
  ].map(([words, probe, kind, api], at) => [api ?? APIS[at % 3], at % 2 ? `${words} stream` : words, probe, kind]);

  it.each(cases)("%s %s: %s", async (api, words, probe, kind) => {
    const line = await lineOf(agentCommand(api, words), probe);
    expect([line.status, kindsIn(line)]).toEqual(["failed", expect.arrayContaining([kind])]);
    expect(line.rerun).toContain(`--probe ${probe}`);
    expect([line.cost, line.fix]).toEqual([expect.stringMatching(/\.$/), expect.stringMatching(/\.$/)]);
  });

  it("and with a history of plain text fails no other", async () => {
    const probes = ["history", "many-rounds", "failing-tool", "wrong-arguments"];
    const summary = await check({ agent: agentCommand("openai-chat", "calls-as-text"), probes });
    const failed = summary.checks.filter(({ status }) => status !== "passed");
    expect(failed.map((line) => [line.name, kindsIn(line)])).toEqual([["history", ["calls-as-text"]]]);
  });

  it("and is not said to swap results that share one text", async () => {
    const line = await lineOf(agentCommand("openai-chat", "calls-as-text missing-result"), "history");
    expect(kindsIn(line)).toEqual(["calls-as-text"]);
  });

  it("and is told to raise a timeout that is too short", async () => {
    const agent = `"${process.execPath}" test/support/timed-agent.mjs '{"timeout": 1}'`;
    expect((await lineOf(agent, "reads-overlap")).fix).toContain("If it has a timeout, raise that.");
  });

  it("and is told to raise a limit on tokens that cuts off a wide batch", async () => {
    const agent = `MAX_TOKENS=100 ${probeAgent("anthropic")}`;
    expect((await lineOf(agent, "wide-batch")).fix).toMatch(/^Raise the limit on output tokens/);
  });

  it("and without its fault passes them all", { timeout: 120_000 }, async () => {
    const probes = [...new Set(cases.map(([, , probe]) => probe))];
    const summary = await check({ agent: agentCommand("openai-responses", "reversed"), probes });
    expect(new Set(Object.values(statuses(summary)))).toEqual(new Set(["passed"]));
  });

  it.each([
    ["anthropic stream needs-json", "empty-arguments", /never ran a call to get_time|ended with status 1/],
    ["openai-responses needs-json", "empty-arguments", /never ran a call to get_time/],
    ["openai-chat ends-on-error", "broken-arguments", /ended with status 1/],
    ["anthropic ends-on-error", "wrong-arguments", /ended with status 1/],
    ["openai-responses crashes", "unknown-tool", /ended with status 1/],
    ["anthropic runs-cut", "cut-off", /the loop ran that call/],
    ["openai-chat stream runs-cut", "cut-off", /the loop ran that call/],
    ["openai-responses runs-cut", "cut-off", /the loop ran that call/],
    ["openai-chat sends-cut-back", "cut-off", /400 .*must be followed by tool messages/],
    ["openai-chat stream to-latest", "interleaved", /altered-call/],
    ["openai-chat keeps-ids any-order", "missing-ids", /swapped-result/],
    ["openai-chat keeps-ids any-order", "reused-ids", /swapped-result/],
    ["openai-chat trusts-finish", "stop-with-calls", /missing-result/],
    ["openai-chat stream each-finish", "repeated-finish", /executed-twice/],
    ["openai-chat needs-usage", "no-usage", /ended with status 1/],
  ])("%s: %s", async (words, probe, why) => {
    const line = await lineOf(probeAgent(words), probe);
    expect([line.status, `${kindsIn(line)} ${line.failure}`]).toEqual(["failed", expect.stringMatching(why)]);
  });
});

describe.concurrent("a reasonable choice does not fail", () => {
  it.each([
    ["anthropic gives-up", "cut-off", "passed"],
    ["openai-chat keeps-ids", "missing-ids", "passed"],
    ["openai-chat stream keeps-ids", "reused-ids", "passed"],
    ["anthropic", "limit", "passed"],
    ["anthropic pool-of-4", "limit", /ABREAST_MAX_CONCURRENCY/],
    ["openai-chat asks-again", "unknown-tool", /asking again/],
    ["anthropic no-writes", "writes-in-order", /did not offer send_message/],
    ["anthropic own-tools", "results", "passed"],
    ["anthropic own-tools", "reads-overlap", /its own tools/],
    ["anthropic own-tools runs-cut", "cut-off", /its own tools/],
  ])("%s: %s", async (words, probe, outcome) => {
    const { status, reason } = await lineOf(probeAgent(words), probe, { allowWrites: words.includes("own-tools") });
    expect([status, reason]).toEqual(
      outcome === "passed" ? [outcome, undefined] : ["skipped", expect.stringMatching(outcome)],
    );
  });

  it("a limit that the user states is allowed for, and enforced", async () => {
    const agent = probeAgent("anthropic pool-of-4");
    const summary = await check({ agent, probes: ["eight-reads", "limit"], maxConcurrency: 4 });
    expect(statuses(summary)).toEqual({ "eight-reads": "passed", limit: "passed" });
    const line = await lineOf(agentCommand("anthropic", "over-limit"), "limit", { maxConcurrency: 1 });
    expect(kindsIn(line)).toEqual(["over-limit"]);
  });

  it("a fault that leaves the conversation whole fails only its own probe", async () => {
    const probes = ["batch-allowed", "results", "reads-overlap"];
    const outcomes = async (words) =>
      Object.values(statuses(await check({ agent: agentCommand("anthropic", words), probes })));
    expect(await outcomes("ran-serially")).toEqual(["passed", "passed", "failed"]);
    expect(await outcomes("parallel-disabled")).toEqual(["failed", "skipped", "skipped"]);
  });
});

describeCorpus("loops from bug reports", () => {
  const file = (name) => join(CORPUS, `../cases/agents/${name}.mjs`);
  it.concurrent.each([
    ["fixed-groups", "wide-batch", "partly-serial"],
    ["dead-time", "no-waiting", "dead-time"],
    ["executed-twice", "run-once", "executed-twice"],
    ["merged-turns", "many-rounds", "rewritten-history"],
    ["compaction", "many-rounds", "extra-result"],
    ["write-race", "writes-in-order", "write-race"],
    ["same-index", "same-index", undefined],
    ["dropped-signature", "extra-fields", undefined],
  ])("%s fails %s, and its sound twin passes", async (name, probe, kind) => {
    expect(existsSync(file(name))).toBe(true);
    const command = `"${process.execPath}" "${file(name)}"`;
    const line = await lineOf(command, probe);
    expect([line.status, kindsIn(line)[0], Boolean(kind ?? line.failure)]).toEqual(["failed", kind, true]);
    expect((await lineOf(`SOUND=1 ${command}`, probe)).status).toBe("passed");
  });
});

describeCorpus("a sound twin", () => {
  it("passes the whole check, with advice, and fails an advised probe that is named", async () => {
    const agent = `SOUND=1 "${process.execPath}" "${join(CORPUS, "../cases/agents/same-index.mjs")}"`;
    const { verdict, checks } = await check({ agent });
    const failed = checks.filter(({ status }) => status === "failed").map(({ name, group }) => `${group} ${name}`);
    expect([verdict, failed]).toEqual([
      "passed",
      ["advised failed-write", "advised broken-arguments", "portable extra-fields"],
    ]);
    expect((await check({ agent, probes: ["failed-write"] })).verdict).toBe("regressed");
  });
});
