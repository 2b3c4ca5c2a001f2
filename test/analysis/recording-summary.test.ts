import { describe, expect, it } from "vitest";
import { summariseRecording } from "../../src/analysis/recording.js";
import { LARGE, logReportOf, side, supportApp, traceOf } from "../support/recording.js";

const summaryOf = async (conversations, rounds?, failure?) =>
  summariseRecording(await logReportOf(rounds), traceOf(conversations, failure), "app").summary;
const factsOf = async (conversations, rounds?) => (await summaryOf(conversations, rounds)).recording;
const savingsOf = async (conversations, rounds?) =>
  (await factsOf(conversations, rounds)).changes.map(({ kind, savedMs }) => [kind, savedMs]);
const chat = (atMs, tool = "get_order") => ({
  requests: [
    [atMs, atMs + 1000, [tool]],
    [atMs + 3000, atMs + 3500],
  ],
});

describe("where the time went", () => {
  it("passes the log's facts through, and has one row for the whole trace", async () => {
    const log = await logReportOf();
    const { summary } = summariseRecording(log, traceOf(supportApp()), "app");
    for (const key of ["totals", "models", "candidates", "couldSave", "conversations", "batchSizes", "costUsd"])
      expect(summary[key]).toEqual(log.summary[key]);
    expect(summary).toMatchObject({ source: "live", clock: "real" });
    expect(summary.results).toMatchObject([{ scenario: "app", model: LARGE, strategy: "agent", trials: 1 }]);
  });

  it("counts a sub-agent as model time, and the user's time as neither", async () => {
    expect(await factsOf(supportApp())).toMatchObject({
      wallMs: 9500,
      modelMs: 400 + 1000 + 500 + 670 + 800 + 600 + 400 + 590 + 800,
      toolMs: 10 + 400 + 10 + 600 + 700,
      neitherMs: 10 + 2000 + 10,
    });
  });

  it("does not take the time after a final call for a tool's", async () => {
    const requests = [
      [0, 1000, [["final_answer", { isFinal: true }]]],
      [6000, 7000, [], { hasUserText: true }],
    ];
    expect(await factsOf([{ requests }])).toMatchObject({ modelMs: 2000, toolMs: 0, neitherMs: 5000 });
  });

  it("takes pauses out", async () => {
    const trace = traceOf([chat(0)]);
    const requests = trace.requests.with(0, { ...trace.requests[0], pausedMs: 400 });
    const { recording } = summariseRecording(await logReportOf(), { ...trace, requests }, "app").summary;
    expect(recording).toMatchObject({ wallMs: 3100, modelMs: 1100, toolMs: 2000, neitherMs: 0 });
  });

  it("keeps the times of a recording that failed in mid-request, and of an empty one", async () => {
    const requests = [
      [0, 1000, ["get_order"]],
      [1500, null],
    ];
    const summary = await summaryOf([{ requests }], undefined, { kind: "agent", message: "It crashed." });
    expect(summary.recording).toMatchObject({ wallMs: 1500, modelMs: 1000, toolMs: 500 });
    expect(summary.notes.join()).toContain("1 request never ended");
    expect(await factsOf([])).toMatchObject({ wallMs: 0, changes: [], longestWait: null });
  });
});

describe("what ran together", () => {
  it("lists batches by their waits, and does not overlap a sub-agent with its parent", async () => {
    const { batches, overlaps } = await factsOf(supportApp());
    expect(batches.longest.map(({ conversation, tools, ms }) => [conversation, tools.length, ms])).toEqual([
      [2, 4, 1590],
      [2, 2, 600],
      [3, 2, 400],
    ]);
    expect(overlaps.longest).toEqual([{ conversations: [1, 2], startMs: 410, ms: 300, mostAtOnce: 2 }]);
  });

  it("agrees with a count of every millisecond, on seeded recordings", async () => {
    const log = await logReportOf();
    let seed = 13;
    const random = (below) => {
      seed = (seed * 48271) % 2147483647;
      return seed % below;
    };
    for (let round = 0; round < 100; round++) {
      const times = Array.from({ length: 1 + random(5) }, (_, index) => {
        let ms = index ? random(60) : -1;
        return Array.from({ length: 4 }, (_, edge) => (ms += index || edge ? 1 + random(10) : 1));
      });
      const trace = traceOf(
        times.map(([a, b, c, d]) => ({
          requests: [
            [a, b, ["get_order"]],
            [c, d],
          ],
        })),
      );
      const moments = Array.from({ length: Math.max(...times.flat()) }, (_, ms) => ({
        active: times.filter(([a, , , d]) => a <= ms && ms < d).length,
        isModel: times.some(([a, b, c, d]) => (a <= ms && ms < b) || (c <= ms && ms < d)),
      }));
      expect(summariseRecording(log, trace, "app").summary.recording).toMatchObject({
        wallMs: moments.length,
        modelMs: moments.filter(({ isModel }) => isModel).length,
        neitherMs: moments.filter(({ active }) => !active).length,
        overlaps: { ms: moments.filter(({ active }) => active > 1).length },
      });
    }
  });
});

describe("the change that would save most", () => {
  const singles = (names, more = {}) => [
    { requests: [...names, null].map((name, step) => [1500 * step, 1500 * step + 1000, name ? [name] : [], more]) },
  ];
  const rounds = (names) => names.map((name) => [[name, {}, "ok"]]);

  it("batches single reads, or turns parallel use on if it was off", async () => {
    const names = ["get_order", "get_customer", "get_shipment"];
    expect(await savingsOf(singles(names), rounds(names))).toEqual([["batch-reads", 2 * 1500]]);
    expect(await savingsOf(singles(names, { parallelOff: true }), rounds(names))).toEqual([["allow-parallel", 3000]]);
  });

  it("gives no advice on tools that may write", async () => {
    const names = ["frobnicate", "zap"];
    expect(await savingsOf(singles(names, { parallelOff: true }), rounds(names))).toEqual([]);
  });

  const delegating = (secondMs, tool = "get_policy") => [
    {
      requests: [
        [0, 1000, ["research", "research"]],
        [6000, 6500],
      ],
    },
    {
      by: [0, 0, 0],
      requests: [
        [1000, 1500, [tool]],
        [2000, 3000],
      ],
    },
    { by: [0, 0, 1], role: "side", requests: [[secondMs, secondMs + 1500]] },
  ];

  it("overlaps sub-agents that took turns, unless one writes", async () => {
    expect(await savingsOf(delegating(3010))).toEqual([["overlap-sub-agents", 1500]]);
    expect(await savingsOf(delegating(1010))).toEqual([]);
    expect(await savingsOf(delegating(4400))).toEqual([]);
    expect(await savingsOf(delegating(3010, "issue_refund"))).toEqual([]);
  });

  it("overlaps each guardrail with the first request of its turn, and leaves the title alone", async () => {
    expect(await savingsOf(supportApp())).toEqual([["overlap-side-request", 400 + 400]]);
    expect(await savingsOf([side(0, 3000), chat(3010)])).toEqual([["overlap-side-request", 1000]]);
    expect(await savingsOf([side(0, 300), chat(5)])).toEqual([]);
  });

  it("does not pair a side request with a turn while another user is being served", async () => {
    expect(await savingsOf([chat(0), side(500, 900), chat(910)])).toEqual([]);
  });

  it("points to an idle start, but not to the wait for the next user", async () => {
    expect(await savingsOf([side(0, 400), chat(2400)])).toEqual([["idle-start", 2000]]);
    expect(await savingsOf([{ ...side(0, 400), model: LARGE }, chat(2400)])).toEqual([]);
    expect(await factsOf([chat(0), chat(60_000)])).toMatchObject({
      changes: [],
      longestWait: { conversation: 0, tools: ["get_order"], ms: 2000 },
    });
  });
});
