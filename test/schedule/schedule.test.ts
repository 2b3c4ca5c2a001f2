import fc from "fast-check";
import { expect, it } from "vitest";
import { priceList } from "../../src/api/prices.js";
import { run } from "../../src/index.js";
import { mockTrials } from "../../src/measure/loop/mock.js";
import { makePlan } from "../../src/run/plan.js";

const ms = fc.oneof(
  fc.constantFrom(0, 100, 200),
  fc.integer({ min: 1, max: 300_000 }).map((hundredths) => hundredths / 100),
);
const optional = (value) => fc.option(value, { nil: undefined, freq: 2 });

const graphs = fc.record({
  calls: fc.array(
    fc.record({
      latency: ms,
      isWrite: fc.constantFrom(false, false, true),
      fails: fc.constantFrom(undefined, undefined, undefined, "once", "always"),
      timeout: optional(optional(ms)),
      needs: fc.array(fc.nat(), { maxLength: 2 }),
    }),
    { minLength: 1, maxLength: 8 },
  ),
  isReversed: fc.boolean(),
  limit: optional(fc.integer({ min: 1, max: 4 })),
  mock: fc.record({ first_token: ms, per_call: ms, answer: ms }),
  api: fc.constantFrom("anthropic", "openai-responses", "openai-chat"),
});

function callsOf({ calls, isReversed }) {
  const named = calls.map((call, index) => ({
    ...call,
    id: `c${index}`,
    after: index ? call.needs.map((need) => `c${need % index}`) : [],
  }));
  return isReversed ? named.toReversed() : named;
}

function scenarioOf(graph) {
  const calls = callsOf(graph);
  return {
    prompt: "Go.",
    tools: calls.map(({ id, latency, isWrite, fails, timeout }) => ({
      name: id,
      latency,
      fails,
      timeout,
      effect: isWrite ? "write" : "read",
    })),
    calls: calls.map(({ id, after }) => ({ id, tool: id, after })),
    max_concurrency: graph.limit,
    mock: graph.mock,
  };
}

/** The same trial by plain arithmetic: no clock, no promises and no SDK. */
function wallByArithmetic(graph, strategy) {
  const { first_token, per_call, answer } = graph.mock;
  const limit = strategy === "serial" || strategy === "batched" ? 1 : (graph.limit ?? Number.POSITIVE_INFINITY);
  const calls = callsOf(graph).map((call) => ({ ...call, errors: 0, runs: 0, isDone: false }));
  for (let now = 0; ; ) {
    const due = calls.filter(
      (call) =>
        !call.isDone && call.errors < 2 && call.after.every((id) => calls.find((other) => other.id === id).isDone),
    );
    const asked = strategy === "serial" ? due.slice(0, 1) : due;
    if (!asked.length) return now + first_token + answer;
    const responseEnd = now + first_token + asked.length * per_call;
    const ends = [];
    let notBefore = 0;
    let didWriteFail = false;
    for (const [index, call] of asked.entries()) {
      const isTimedOut = call.timeout !== undefined && call.latency > call.timeout;
      call.isDone =
        !didWriteFail && !isTimedOut && call.fails !== "always" && !(call.fails === "once" && call.runs === 0);
      if (!call.isDone) call.errors++;
      if (didWriteFail) continue;
      call.runs++;
      const known = strategy === "eager" ? now + first_token + (index + 1) * per_call : responseEnd;
      const slotFree = ends.toSorted((a, b) => b - a)[limit - 1] ?? 0;
      const start = call.isWrite ? Math.max(responseEnd, ...ends) : Math.max(known, slotFree, notBefore);
      ends.push(start + (isTimedOut ? call.timeout : call.latency));
      notBefore = call.isWrite ? ends.at(-1) : start;
      didWriteFail = call.isWrite && !call.isDone;
    }
    now = Math.max(responseEnd, ...ends);
  }
}

it("times random graphs of reads, writes, failures and limits as arithmetic does, and finds no fault in its own loop", async () => {
  const property = fc.asyncProperty(graphs, async (graph) => {
    const { results } = await run({ scenarios: [scenarioOf(graph)], api: graph.api, trials: 1 });
    expect(results).toHaveLength(4);
    for (const row of results) {
      expect(Math.abs(row.wallMs.mean - wallByArithmetic(graph, row.strategy)), row.strategy).toBeLessThan(0.01);
      expect(row.modelMs + row.toolMs).toBeCloseTo(row.wallMs.mean, 2);
      expect(row.findings).toEqual([]);
      if (row.overlap !== null) expect(row.overlap).toBeCloseTo(row.strategy === "batched" ? 0 : 1, 6);
    }
  });
  await fc.assert(property, { seed: 20270101, numRuns: 300 });
});

it("gives the same traces from remembered conversations as from sending every request through the SDK", async () => {
  const property = fc.asyncProperty(graphs, optional(fc.integer({ min: 10, max: 150 })), async (graph, max_tokens) => {
    const scenario = { ...scenarioOf(graph), max_tokens };
    scenario.mock = {
      first_token: { median: 800, p95: 2000 },
      per_call: { min: 10, max: 300 },
      answer: { samples: [5, 900] },
      batch: "70%",
    };
    for (const tool of scenario.tools)
      Object.assign(tool, {
        latency: { median: tool.latency + 1, p95: 3 * tool.latency + 1 },
        fails: tool.fails ?? "25%",
      });
    const { header } = await makePlan({ command: "run", scenarios: [scenario], api: graph.api });
    const [quick, plain] = [false, true].map((isPlain) => mockTrials({ header, prices: priceList() }, isPlain));
    for (let trial = 0; trial < 5; trial++) {
      expect(await quick(header.setups[0], trial, header.runners)).toEqual(
        await plain(header.setups[0], trial, header.runners),
      );
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 25 });
});
