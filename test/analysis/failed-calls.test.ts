import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { abreast } from "../support/cli.js";
import { fanOut, output } from "../support/outputs.js";

/** One call works. Two fail, and the model tries each of them once more. */
const OUTAGE = ["run", "scenarios/meridian-outage.yaml", "--trials", 3];

it("counts failed calls on the row, and says which tool failed and how", async () => {
  const { results } = (await abreast(...OUTAGE, "--json")).json;
  expect(results.map((row) => [row.failedCalls, row.calls, row.correct])).toEqual(Array(4).fill([4, 5, 1]));
  expect(results[0].callFailures).toMatchObject([
    { tool: "get_permit_state", outcome: "timeout", calls: 6, trial: 0 },
    { tool: "get_site_weather", outcome: "error", calls: 6, trial: 0, error: expect.stringContaining("503") },
  ]);
  const { stdout } = await abreast(...OUTAGE);
  expect(stdout).toMatch(/failed calls.*\nserial +4 of 5 /);
  expect(stdout.match(/12 of 15 calls failed, over 3 trials/g)).toHaveLength(1);
  expect(stdout).toContain("get_permit_state timed out 6 times");
});

it.each([".md", ".xml", ".html"])("counts failed calls in %s", async (extension) => {
  const { text } = await output(extension, ...OUTAGE);
  expect(text).toContain("4 of 5");
  expect(text).toContain("failed 6 times: The weather service is unavailable (503).");
});

it("adds failed calls after the other columns of the CSV, also for a saved run", async () => {
  const { file } = await output(".jsonl", ...OUTAGE);
  const [row] = parse((await output(".csv", "report", file)).text, { columns: true });
  expect(Object.entries(row).slice(-2)).toEqual([
    ["calls", "5"],
    ["failedCalls", "4"],
  ]);
  const old = await abreast("report", "test/fixtures/format-1-run.jsonl", "--json");
  expect(old.json.results[0]).toMatchObject({ calls: 3, failedCalls: 0, callFailures: [] });
});

it("never rounds a rare failure down to none", async () => {
  const scenario = { ...fanOut(1), tools: [{ name: "look_up", latency: 10, fails: "2%" }] };
  const { text, summary } = await output(".md", "run", scenario, "--trials", 100, "--strategy", "eager");
  expect(summary.results[0].failedCalls).toBeGreaterThan(0);
  expect(text).toMatch(/\| 0\.0[1-9] of 1\.0 \|/);
});
