import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../src/index.js";
import { byStrategy } from "../../support/cli.js";
import { bundled, INSTANT } from "../../support/scenarios.js";
import { live } from "../../support/stub.js";

test.each([
  ["claude-sonnet-5-6", ""],
  ["gpt-6-astra", "/v1"],
])("both strategies run live through the SDK of %s", async (model, path) => {
  const findings = [];
  const mock = { ...INSTANT, script_start: 0, script_pause: 0 };
  const server = await serve({ ...bundled("slow-tests"), mock }, { port: 0, onFinding: (each) => findings.push(each) });
  onTestFinished(server.close);
  const args = ["--model", model, "--trials", 1, "--strategy", "programmatic", "--strategy", "background", "--json"];
  const { programmatic, background } = byStrategy(
    (await live({ url: server.url + path }, "run", "slow-tests", ...args)).json,
  );
  expect([programmatic, background]).toMatchObject([
    { correct: 1, rounds: 2, requests: 5, findings: [] },
    { correct: 1, rounds: 4, requests: 6, findings: [] },
  ]);
  expect(findings).toEqual([]);
});
