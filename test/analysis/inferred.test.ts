import { expect, it } from "vitest";
import { inferTimes } from "../../src/analysis/own-tools/inferred.js";
import { plotOf } from "../../src/report/plot.js";
import { traceOf } from "../support/recording.js";

/** The response ends at 1,000 ms. Times are given, and returned, from then. */
function placed(calls, waitMs, subAgent?, more = {}) {
  const asked = calls.map(([name, soloMs, readyMs = 1000]) => [name, { soloMs, readyMs }]);
  const conversations: object[] = [
    {
      requests: [
        [0, 1000, asked],
        [1000 + waitMs, 9000, [], more],
      ],
    },
  ];
  if (subAgent) conversations.push({ by: [0, 0, calls.length - 1], requests: [subAgent.map((ms) => 1000 + ms)] });
  const trace = traceOf(conversations);
  const inferred = inferTimes(trace);
  return trace.requests[0].calls.map((call) => {
    const span = inferred.get(call);
    return span ? `${span.startMs - 1000}-${span.endMs - 1000}` : "?";
  });
}

const MIXED = [
  ["get_a", 700],
  ["get_b", 500],
  ["issue_c", 600],
];
const WITH_SUB_AGENT = [
  ["get_a", 700],
  ["get_b", 500],
  ["research", 5000],
];

it("gives a lone call the gap, unless that may be the user's", () => {
  expect(placed([["get_a"]], 800)).toEqual(["0-800"]);
  expect(placed([["get_a"]], 800, undefined, { hasUserText: true })).toEqual(["?"]);
});

it("lays a batch out by the schedule that explains its wait", () => {
  expect(placed(MIXED, 710)).toEqual(["0-700", "0-500", "0-600"]);
  expect(placed(MIXED, 1310)).toEqual(["0-700", "0-500", "700-1300"]);
  expect(placed(MIXED, 1790)).toEqual(["0-700", "700-1200", "1200-1790"]);
  expect(placed(WITH_SUB_AGENT, 1210, [10, 900])).toEqual(["0-700", "700-1200", "0-900"]);
  expect(placed(WITH_SUB_AGENT, 2010, [1210, 2000])).toEqual(["0-700", "700-1200", "1200-2000"]);
});

it("starts calls while the response streams, if only that explains the wait", () => {
  const streamed = [
    ["get_a", 900, 600],
    ["get_b", 300, 1000],
  ];
  expect(placed(streamed, 510)).toEqual(["-400-500", "0-300"]);
  expect(placed(streamed, 1210)).toEqual(["0-900", "900-1200"]);
});

it("places nothing that no schedule explains, or that two explain differently", () => {
  expect(placed(MIXED, 1000)).toEqual(["?", "?", "?"]);
  expect(placed([["get_a", 700], ["get_b"]], 700)).toEqual(["?", "?"]);
  expect(placed(WITH_SUB_AGENT, 3010, [10, 3000])).toEqual(["0-700", "?", "0-3000"]);
});

it("places no batch that may hide a sub-agent, whose serial time could fit the wrong schedule", () => {
  const calls = [
    ["get_a", { soloMs: 900 }],
    ["get_b", { soloMs: 900 }],
    ["research", { soloMs: 1750 }],
  ];
  const trace = traceOf([
    {
      requests: [
        [0, 1000, calls],
        [2800, 3000],
      ],
    },
    {
      requests: [
        [1010, 1300, ["get_c", "get_d"]],
        [1700, 2000],
      ],
    },
  ]);
  expect(inferTimes(trace).size).toBe(0);
});

it("makes a call cover its sub-agent", () => {
  expect(placed([["get_a"], ["research"]], 2000, [300, 1500])).toEqual(["?", "300-1500"]);
  expect(placed([["research"]], 100, [50, 1500])).toEqual(["0-1500"]);
});

it("keeps every seeded batch within its wait", () => {
  let [seed, count] = [7, 0];
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 300; round++) {
    const calls = Array.from({ length: 2 + random(4) }, () => [random(3) ? "get_a" : "issue_b", 1 + random(900)]);
    const waitMs = 1 + random(2500);
    for (const span of placed(calls, waitMs).filter((each) => each !== "?")) {
      const edges = [0, ...span.split("-").map(Number), waitMs];
      expect(edges).toEqual(edges.toSorted((a, b) => a - b));
      count++;
    }
  }
  expect(count).toBeGreaterThan(100);
});

it("infers nothing in a log", () => {
  const trace = traceOf([
    {
      requests: [
        [0, 1000, ["get_a"]],
        [1500, 2000],
      ],
    },
  ]);
  expect(plotOf(trace, "agent").bars[1]).toMatchObject({ isInferred: true, isCritical: false, waitedMs: 0 });
  expect(plotOf(trace, "log").bars[1]).toMatchObject({ isInferred: false, isTimed: false });
});
