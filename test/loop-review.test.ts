import { expect, it } from "vitest";
import { gate } from "../src/index.js";
import { agentCommand } from "./support/agent-cases.js";
import { kindsOf } from "./support/cli.js";
import { bundled } from "./support/scenarios.js";
import { live, meridianModel, stub } from "./support/stub.js";

it("keeps to the budget when a server reports that its responses used no tokens", async () => {
  const server = await stub((body) => ({ ...meridianModel(body), usage: { input_tokens: 0, output_tokens: 0 } }));
  const { json } = await live(server, "run", "--max-cost", 0.2, "--trials", 50, "--strategy", "parallel", "--json");
  expect(json.stopped).toContain("(--max-cost) ran out");
  expect(json.notes.join()).toContain("reported no usage");
  expect(server.requests.length).toBeLessThan(25);
});

it("finds that an agent runs its own tools serially, even if max_requests leaves no room for a serial run", async () => {
  const scenario = { ...bundled("meridian"), max_requests: 2, mock: { first_token: 0, per_call: 0, answer: 0 } };
  const { verdict, results } = await gate({
    scenarios: [scenario],
    agent: agentCommand("anthropic", "ran-serially own=300"),
    rules: { pass_rate: "100%", drop_to: "0%" },
  });
  expect([verdict, kindsOf(results.at(-1))]).toEqual(["regressed", ["ran-serially"]]);
});
