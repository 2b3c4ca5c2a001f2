import { expect, it } from "vitest";
import { analyzeText, linesOf, loop, summaryOf } from "./support/logs.js";

const singles = (prompt, ...calls) =>
  linesOf(
    loop(
      prompt,
      calls.map((call) => [call]),
    ),
  );
const runsIn = async (text, ...flags) =>
  (await summaryOf(text, ...flags)).candidates.map(({ tools, readOnly }) => `${tools.join(" ")} (${readOnly})`);

it("estimates what batching three reads would save", async () => {
  const text = singles("Read a, b and c.", ...["a", "b", "c"].map((path) => ["Read", { path }, "text"]));
  const { candidates, couldSave } = await summaryOf(text);
  // The second and third requests go, at 1 s and 200 and 300 tokens; so do two of the three waits of 500 ms.
  const saved = { roundTrips: 2, ms: 3000, inputTokens: 500, costUsd: 0.001 };
  expect(candidates).toEqual([
    { place: expect.stringMatching(/log:1$/), tools: ["Read", "Read", "Read"], readOnly: "known", ...saved },
  ]);
  expect(couldSave.known).toEqual({ candidates: 1, ...saved });
  expect((await analyzeText(text)).stdout).toContain("could save up to 2 round trips, 3.00 s, 500 input tokens");
});

it.each([
  [
    "an id from a result",
    [
      ["get_user", {}, '{"id": 8812}'],
      ["get_orders", { user: 8812 }],
    ],
    [],
  ],
  [
    "a path from a result, made absolute",
    [
      ["Grep", { pattern: "x" }, "src/Cart.ts:3"],
      ["Read", { path: "/app/src/cart.ts" }],
    ],
    [],
  ],
  [
    "a word in a script without spaces",
    [
      ["get_city", {}, "首都は東京です"],
      ["get_weather", { city: "東京" }],
    ],
    [],
  ],
  [
    "a poll",
    [
      ["get_status", { job: 1 }, "busy"],
      ["get_status", { job: 1 }],
    ],
    [],
  ],
  [
    "a retry",
    [
      ["get_a", { q: "x" }, "Error: bad query"],
      ["get_a", { q: "y" }],
    ],
    [],
  ],
  ["a write between reads", [["get_a"], ["update_b"], ["get_c"]], []],
  ["a read that may create", [["get_a"], ["get_or_create_b"]], []],
  ["a search for tools", [["search_tools", { q: "x" }], ["get_a"]], []],
  [
    "a command that writes",
    [
      ["Bash", { command: "ls" }],
      ["Bash", { command: "cat a > b" }],
    ],
    [],
  ],
  [
    "commands that read",
    [
      ["Bash", { command: "ls | head" }],
      ["Bash", { command: "git status" }],
    ],
    ["Bash Bash (likely)"],
  ],
  [
    "a word that the user had said",
    [
      ["get_a", {}, "Oslo is cold"],
      ["get_b", { city: "Oslo" }],
    ],
    ["get_a get_b (likely)"],
  ],
  [
    "part of a longer word",
    [
      ["get_a", {}, "order 1234"],
      ["get_b", { id: 23 }],
    ],
    ["get_a get_b (likely)"],
  ],
  ["tools of unknown effect", [["weather"], ["Read"]], ["weather Read (unknown)"]],
  [
    "files that one search listed",
    [
      ["Glob", { pattern: "*" }, "one two"],
      ["Read", { path: "one" }, "import two"],
      ["Read", { path: "two" }],
    ],
    ["Read Read (known)"],
  ],
])("judges %s", async (_, calls, runs) => {
  expect(await runsIn(singles("Help me in Oslo.", ...calls))).toEqual(runs);
});

it("does not batch a call with the one before its tool was offered", async () => {
  const pairs = loop("Go.", [[["get_a"]], [["get_b"]]]);
  for (const [step, { request }] of pairs.entries())
    Object.assign(request, { tools: (step ? ["get_a", "get_b"] : ["get_a"]).map((name) => ({ name })) });
  expect(await runsIn(linesOf(pairs))).toEqual([]);
});

it("takes the user's word on effects", async () => {
  const text = singles("Go.", ["crm_account"], ["crm_notes"]);
  expect(await runsIn(text, "--read", "crm_*")).toEqual(["crm_account crm_notes (known)"]);
  expect(await runsIn(text, "--read", "crm_*", "--write", "crm_notes")).toEqual([]);
});

it("ranks by round trips, with tools of unknown effect last", async () => {
  const calls = "p q r s Edit get_a get_b Edit get_c get_d get_e".split(" ").map((name) => [name]);
  expect(await runsIn(singles("Go.", ...calls))).toEqual([
    "get_c get_d get_e (likely)",
    "get_a get_b (likely)",
    "p q r s (unknown)",
  ]);
});
