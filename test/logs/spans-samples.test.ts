import { join } from "node:path";
import { expect, it } from "vitest";
import { abreast } from "../support/cli.js";
import { describeSamples, SAMPLES } from "../support/corpus.js";

const summaryOf = async (path, ...flags) => (await abreast("analyze", join(SAMPLES, path), "--json", ...flags)).json;

describeSamples("sample spans", (expected) => {
  const paths = Object.keys(expected).filter((path) => path.startsWith("spans/"));

  it.each(paths)("%s gives its totals, and only a serial loop gets a finding", async (path) => {
    // With every tool taken for a read, any batch could get the finding.
    const { totals, skipped, results } = await summaryOf(path, "--read", "*");
    expect(totals).toEqual({ ...expected[path], errors: 0 });
    expect(skipped.count).toBe(0);
    const kinds = results.flatMap(({ findings }) => findings.map(({ kind }) => kind));
    expect(kinds).toEqual(path.includes("serial") ? ["ran-serially"] : []);
  });

  it("finds every file in the folder", async () => {
    expect((await summaryOf("spans")).files).toMatchObject({ read: paths.length, passedOver: 0 });
  });

  it.each([
    ["ai6", 1],
    ["ai7legacy", 1],
    ["tl-root-toolspans", 1],
    ["tl-root-toolspans-serial", 0],
  ])("%s has an overlap of %i", async (name, overlap) => {
    expect((await summaryOf(`spans/generated/${name}.json`)).results[0].overlap).toBeCloseTo(overlap, 2);
  });

  it("finds the single calls that could have been batched", async () => {
    const { candidates } = await summaryOf("spans/generated/ai6-single.json");
    expect(candidates).toMatchObject([{ roundTrips: 2 }]);
  });

  it.each([
    ["openinference-list-parallel.json", 2],
    ["langfuse-pydantic-ai-parallel.json", 2],
    ["langfuse-langgraph.json", 1],
    ["langsmith-parallel.jsonl", 1],
    ["console-like-any-agent.json", 1],
    ["tempo.json", 1],
  ])("%s holds %i conversations", async (name, count) => {
    expect((await summaryOf(`spans/${name}`)).conversationCount).toBe(count);
  });
});
