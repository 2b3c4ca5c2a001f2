import { expect, it } from "vitest";
import { report, run } from "../../src/index.js";
import { kindsOf } from "../support/cli.js";

/** These files stand for what users have saved. They are never written again. */
const fixture = (name) => `test/fixtures/${name}`;

const [answer, write] = [500 + 1000, 600 + 500];
const WALLS = [600 + 3000 + 600 + 1000, 700 + 3000 + 1000, 700 + 3000, 600 + 3000].map(
  (reads) => reads + write + answer,
);

it.each([
  ["a scenario", () => run({ scenarios: [fixture("format-1.yaml")] })],
  ["a run file", () => report([fixture("format-1-run.jsonl")])],
  ["a run file, replayed,", () => run({ replay: fixture("format-1-run.jsonl") })],
])("%s of format 1 gives its times", async (_, open) => {
  expect((await open()).results.map((row) => [row.wallMs.mean, row.correct])).toEqual(WALLS.map((ms) => [ms, 1]));
});

it("a gate's run file of format 1 gives its verdict, against its baseline", async () => {
  const { verdict, gate } = await report([fixture("format-1-gate.jsonl")]);
  expect([verdict, gate[0].checks.length]).toEqual(["passed", 2 + 5]);
});

it("an agent's run file of format 1 gives its finding", async () => {
  const { verdict, results } = await report([fixture("format-1-agent.jsonl")]);
  expect([verdict, results.map(kindsOf)]).toEqual(["regressed", [["missing-result"]]]);
});
