import { expect, it } from "vitest";
import { kindsOf } from "../../support/cli.js";
import { simulate } from "../../support/simulated-agent.js";

const scenario = {
  prompt: "Fill the order.",
  tools: ["get_stock", "get_quote", "get_route"].map((name) => ({ name, latency: 200 })),
  calls: [{ tool: "get_stock" }, { tool: "get_quote" }, { tool: "get_route", after: ["get_stock", "get_quote"] }],
};
const gate = (habits) => simulate(habits, { scenarios: [scenario] });

it("names a loop that later sends a round's results in another order, beside the API's refusal", async () => {
  const { verdict, results } = await gate({ reorders: true });
  expect([verdict, results.at(-1).findings]).toMatchObject([
    "regressed",
    [{ kind: "rewritten-history", message: expect.stringContaining("in one order, and later in another") }],
  ]);
});

it("names a loop whose tools refuse overlapping calls as busy", async () => {
  const { verdict, results } = await gate({ busy: true });
  expect([verdict, kindsOf(results.at(-1))]).toEqual(["regressed", expect.arrayContaining(["unsafe-overlap"])]);
});

it("makes no alone run for a sound loop whose tools abreast serves", async () => {
  expect(await gate({})).toMatchObject({ verdict: "passed", runs: 7 });
});
