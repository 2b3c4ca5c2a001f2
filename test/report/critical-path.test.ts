import { expect, test } from "vitest";
import { criticalCalls } from "../../src/analysis/trial/waits.js";

/** The response ends at 100, and the next request starts at `nextMs`. A call is [name, start, end, ready]. */
function pathOf(nextMs, calls) {
  const traced = calls.map(([name, startMs, endMs, readyMs = 100]) => ({
    name,
    startMs,
    endMs,
    readyMs,
    outcome: "ok",
  }));
  const requests = [
    { startMs: 0, endMs: 100, calls: traced },
    { startMs: nextMs, endMs: nextMs + 100, calls: [] },
  ];
  return [
    ...criticalCalls({
      requests: requests.map((request, index) => ({ ...request, parent: index ? index - 1 : null })),
    }),
  ]
    .map(({ name }) => name)
    .sort();
}

test.for([
  [
    "the longest of calls that overlap",
    400,
    [
      ["a", 100, 400],
      ["b", 100, 200],
    ],
    ["a"],
  ],
  [
    "all that ran one after another",
    400,
    [
      ["a", 100, 200],
      ["b", 200, 400],
    ],
    ["a", "b"],
  ],
  [
    "the call that freed the last one's slot",
    500,
    [
      ["a", 100, 200],
      ["b", 100, 300],
      ["c", 200, 500],
    ],
    ["a", "c"],
  ],
  ["no call that ended before the response did", 100, [["a", 20, 60, 20]], []],
  [
    "no call that ended before the last was asked for",
    300,
    [
      ["a", 20, 40, 20],
      ["b", 60, 300, 60],
    ],
    ["b"],
  ],
  [
    "a call that held the slot while the response streamed",
    300,
    [
      ["a", 20, 80, 20],
      ["b", 80, 300, 60],
    ],
    ["a", "b"],
  ],
  [
    "no call that the loop did not wait for",
    250,
    [
      ["a", 100, 240],
      ["b", 100, 900],
    ],
    ["a"],
  ],
  [
    "none, if one was not timed",
    400,
    [
      ["a", 100, 200],
      ["b", null, null],
    ],
    [],
  ],
])("the critical path has %s", ([, nextMs, calls, expected]) => {
  expect(pathOf(nextMs, calls)).toEqual(expected);
});
