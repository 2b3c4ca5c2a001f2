import { expect, it } from "vitest";
import { inferTimes } from "../../src/analysis/own-tools/inferred.js";
import { plotOf } from "../../src/report/plot.js";
import { traceOf } from "../support/recording.js";

/** The response ends at 1,000 ms. Times are given, and returned, from then. */
function placed(calls, waitMs, subAgent?, more = {}) {
  const asked = calls.map(([name, soloMs]) => [name, { soloMs }]);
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

it("gives a lone call the gap, unless that may be the user's", () => {
  expect(placed([["get_a"]], 800)).toEqual(["0-800"]);
  expect(placed([["get_a"]], 800, undefined, { hasUserText: true })).toEqual(["?"]);
});

it("does not guess the order of a batch", () => {
  expect(
    placed(
      [
        ["get_a", 700],
        ["get_b", 500],
      ],
      710,
    ),
  ).toEqual(["?", "?"]);
});

it("makes a call cover its sub-agent", () => {
  expect(placed([["get_a"], ["research"]], 2000, [300, 1500])).toEqual(["?", "300-1500"]);
  expect(placed([["research"]], 100, [50, 1500])).toEqual(["0-1500"]);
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
