import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { analyseTrial } from "../../src/analysis/trial/index.js";
import { gate, report, run } from "../../src/index.js";
import { ToolRuns } from "../../src/observe/tool-runs.js";
import { TraceBuilder } from "../../src/trace/builder.js";
import { kindsOf, scratch } from "../support/cli.js";
import { bundled, quickOrder, readLines } from "../support/scenarios.js";
import { apiError, live, MERIDIAN_CALLS, resultsIn, stub } from "../support/stub.js";

const ONE_TRIAL = { pass_rate: "100%", drop_to: "0%" };
const agent = (words = "") =>
  `"${process.execPath}" "${join(import.meta.dirname, "../support/busy-agent.mjs")}" ${words}`;
const paced = (latency) => {
  const scenario = quickOrder({
    mock: { first_token: 5, per_call: 0, answer: 5 },
    gate: { rounds: "<= 2", tools_per_response: ">= 2.5" },
  });
  return { ...scenario, tools: scenario.tools.map((tool) => ({ ...tool, latency })) };
};

describe("an agent that serves three users", () => {
  it.concurrent.each([
    ["", 5],
    ["", 450],
    ["apart=30", 100],
    ["in-turn", 5],
    ["own", 5],
  ])("passes if it is sound: %s, with tools of %i ms", async (words, latency) => {
    const own = words === "own" && { allowWrites: true, allowUnchecked: true };
    const { verdict, results } = await gate({
      scenarios: [paced(latency)],
      agent: agent(words),
      rules: ONE_TRIAL,
      ...own,
    });
    const row = results.at(-1);
    expect([verdict, row.findings, row.failures]).toEqual(["passed", [], []]);
    expect(row).toMatchObject({ requests: 3 * 3 + 1, rounds: 2, toolsPerResponse: 2.5, correct: 1 });
    expect(row.modelMs + row.toolMs).toBeLessThanOrEqual(row.wallMs.mean + 1e-6);
  });

  it.concurrent.each(
    ["ran-serially", "write-race", "split-history", "missing-result"].flatMap((kind) =>
      [0, 1, 2].map((user) => [kind, user]),
    ),
  )("has %s placed in conversation %i", async (kind, user) => {
    const { verdict, results } = await gate({
      scenarios: [paced(20)],
      agent: agent(`${kind} ${user}`),
      rules: ONE_TRIAL,
    });
    expect([verdict, kindsOf(results[0])]).toEqual(["regressed", [kind]]);
    expect(results[0].findings[0]).toMatchObject({
      conversation: user,
      message: expect.stringMatching(`^In conversation ${user}:`),
    });
  });

  it("has each request's conversation and parent in its run file, which gives the same results again", async () => {
    const file = scratch().path("run.jsonl");
    const { results } = await run({
      scenarios: [paced(5)],
      agent: agent("in-turn"),
      strategies: ["agent"],
      trials: 1,
      out: [file],
    });
    const { requests, conversations } = readLines(file)[1].traces.agent;
    expect(requests.map(({ conversation }) => conversation)).toEqual([0, 0, 0, 1, 1, 1, 2, 2, 2, 3]);
    expect(requests.map(({ parent }) => parent)).toEqual([null, 0, 1, null, 3, 4, null, 6, 7, null]);
    expect(conversations.map(({ role }) => role)).toEqual(["main", "main", "main", "side"]);
    expect((await report([file])).results).toEqual(results);
  });

  it("is not correct if the model skips a call for one of them, and a retry stays in its conversation", async () => {
    const message = (calls) => {
      const content = calls.map((call) => ({ type: "tool_use", id: `toolu_${crypto.randomUUID()}`, ...call }));
      const body = calls.length
        ? { content, stop_reason: "tool_use" }
        : { content: [{ type: "text", text: "Done." }], stop_reason: "end_turn" };
      return { headers: { "content-type": "application/json" }, text: JSON.stringify(body) };
    };
    // The second user's first request fails once, and then gets too few calls.
    const server = await stub((body, number) =>
      number === 2
        ? apiError(529, "Overloaded")
        : message(body.tools && !resultsIn(body).length ? MERIDIAN_CALLS.slice(number === 3 ? 1 : 0) : []),
    );
    const scenario = scratch().write("s.json", { ...bundled("meridian"), gate: ONE_TRIAL });
    const { json } = await live(server, "gate", scenario, "--agent", agent("own in-turn"), "--json");
    expect(json.results[0]).toMatchObject({ requests: 3 * 2 + 1, retries: 1, correct: 0 });
    expect(json.gate[0].checks[0].message).toContain(
      'never called get_project_status(job_number: "MEG-2026-0142"), in conversation 1',
    );
  });
});

describe("equal runs of served tools", () => {
  it("are credited so that a loop which runs two writes in turn is seen to do so", () => {
    const gap = fc.integer({ min: 1, max: 30 });
    const conversations = fc.array(fc.tuple(gap, gap, gap, gap), { minLength: 2, maxLength: 5 });
    const property = fc.property(conversations, gap, (gaps, toolMs) => {
      const [runs, builder] = [new ToolRuns(), new TraceBuilder()];
      const events = gaps.flatMap(([readyMs, firstGap, secondGap, lastGap], conversation) => {
        const recorded = { builder, traced: builder.request({ conversation, parent: null, startMs: 0 }) };
        const [first, second] = ["a", "b"].map((name) =>
          builder.call(recorded.traced, { id: "", name }, readyMs, () => ({ input: {}, effect: "write" })),
        );
        const runOf = (name, startMs) => {
          const run = { label: `${name}{}`, event: { startMs } };
          return [
            [startMs, () => runs.update(Object.assign(run, { asked: runs.find(name, {}, startMs) }))],
            [startMs + toolMs, () => runs.update(run, { endMs: startMs + toolMs, outcome: "ok" })],
          ];
        };
        const answer = () => {
          runs.open.delete(recorded);
          runs.reassign(recorded, [{ content: "Done." }, { content: "Done." }]);
          expect([first.outcome, second.outcome]).toEqual(["ok", "ok"]);
          expect(first.startMs).toBeGreaterThanOrEqual(readyMs);
          expect(second.startMs).toBeGreaterThanOrEqual(first.endMs);
        };
        const secondMs = readyMs + firstGap + toolMs + secondGap;
        return [
          [readyMs, () => runs.open.add(recorded)],
          ...runOf("a", readyMs + firstGap),
          ...runOf("b", secondMs),
          [secondMs + toolMs + lastGap, answer],
        ];
      });
      for (const [, happen] of events.sort(([a], [b]) => a - b)) happen();
    });
    fc.assert(property, { seed: 12, numRuns: 3000 });
  });
});

describe("the times of several conversations", () => {
  /** Each conversation is a start time, and then rounds of [pause, model time, tool time]. */
  function traceOf(conversations) {
    const rounds = conversations.flatMap(([startMs, steps], conversation) => {
      let now = startMs;
      return steps.map(([pausedMs, modelMs, toolMs], index) => {
        const round = {
          conversation,
          startMs: now,
          pausedMs,
          endMs: now + pausedMs + modelMs,
          toolMs,
          isLast: index === steps.length - 1,
        };
        now = round.endMs + toolMs;
        return round;
      });
    });
    const builder = new TraceBuilder();
    const latest = [];
    for (const { conversation, startMs, pausedMs, endMs, toolMs, isLast } of rounds.sort(
      (a, b) => a.startMs - b.startMs,
    )) {
      const request = builder.request({ conversation, parent: latest[conversation] ?? null, startMs });
      latest[conversation] = request;
      builder.paused(request, startMs + pausedMs);
      builder.response(request, { endMs, stop: isLast ? "end" : "tool_use" });
      if (isLast) continue;
      const call = builder.call(request, { id: "", name: "a" }, endMs, () => ({
        input: {},
        expected: null,
        effect: "read",
      }));
      builder.tool(call, { startMs: endMs, endMs: endMs + toolMs, outcome: "ok" });
    }
    return { trace: builder.build(), rounds };
  }
  const metricsOf = (trace) => analyseTrial(trace, "agent", null).metrics;

  it("count each millisecond once", () => {
    const step = fc.tuple(fc.constant(0), fc.integer({ min: 1, max: 20 }), fc.nat(20));
    const conversations = fc.array(fc.tuple(fc.nat(40), fc.array(step, { minLength: 1, maxLength: 4 })), {
      minLength: 1,
      maxLength: 4,
    });
    const property = fc.property(conversations, (given) => {
      const { trace, rounds } = traceOf(given);
      const between = (from, to) => Array.from({ length: to - from }, (_, offset) => from + offset);
      const model = new Set(rounds.flatMap(({ startMs, endMs }) => between(startMs, endMs)));
      const tools = new Set(
        rounds.flatMap(({ endMs, toolMs, isLast }) => (isLast ? [] : between(endMs, endMs + toolMs))),
      );
      expect(metricsOf(trace)).toMatchObject({
        wallMs: Math.max(...model) + 1 - Math.min(...model),
        modelMs: model.size,
        toolMs: [...tools].filter((ms) => !model.has(ms)).length,
      });
    });
    fc.assert(property, { seed: 12, numRuns: 300 });
  });

  it.each([
    ["leaves a conversation beside it alone", 0, 500],
    ["moves a conversation that comes after it", 1200, 200 + 500],
  ])("leave out a pause, which %s", (_, secondStartMs, wallMs) => {
    const paused = [
      0,
      [
        [0, 50, 100],
        [1000, 50, 0],
      ],
    ];
    const { trace } = traceOf([paused, [secondStartMs, [[0, 500, 0]]]]);
    expect(metricsOf(trace).wallMs).toBe(wallMs);
    expect(trace.requests.find(({ pausedMs }) => pausedMs)).toMatchObject({
      startMs: 150,
      pausedMs: 1000,
      endMs: 1200,
    });
  });
});
