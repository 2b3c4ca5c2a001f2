import { join } from "node:path";
import { expect, it } from "vitest";
import { abreast, kindsOf, scratch } from "./support/cli.js";
import { CASES, describeCases } from "./support/corpus.js";

const program = (path, variables) => `env ${variables} "${process.execPath}" "${join(CASES, path)}"`;
const FEW_TRIALS = ["--pass-rate", "100%", "--drop-to", "1%"];
const loopCase = (name) => join(CASES, "loops", name);

describeCases("faulty loops and their sound twins", () => {
  it.each([
    ["timeout-in-queue", "timeout.yaml", "TOOL_TIMEOUT=500", "real", "late-call"],
    ["interrupt-mid-batch", "interrupt.yaml", "STOP_MS=700", "real", "lost-siblings"],
    ["batch-output-uncapped", "flood.ts", "", "virtual", "oversized-batch"],
    ["image-between-results", "image.yaml", "", "virtual", "text-before-results"],
  ])("%s", async (name, scenario, variables, clock, kind) => {
    const kindsWith = async (bug) => {
      const agent = program(`loops/${name}.mjs`, `BUG=${bug} ${variables}`);
      const { json } = await abreast(
        "gate",
        loopCase(scenario),
        "--agent",
        agent,
        "--clock",
        clock,
        ...FEW_TRIALS,
        "--json",
      );
      return kindsOf(json.results.at(-1));
    };
    expect(await kindsWith(1)).toContain(kind);
    expect(await kindsWith(0)).not.toContain(kind);
  });

  it.each([
    ["image-between-results", ["--probe", "image-result"], "text-before-results"],
    ["no-ceiling", ["--probe", "limit", "--max-concurrency", 20], "over-limit"],
  ])("%s, in a check", async (name, flags, kind) => {
    const check = async (bug) =>
      (await abreast("check", "--agent", program(`loops/${name}.mjs`, `BUG=${bug}`), ...flags, "--json")).json
        .checks[0];
    expect([kindsOf(await check(1)), (await check(0)).status]).toEqual([[kind], "passed"]);
  });

  it("cache-mark-stuck costs more than its baseline", async () => {
    const baseline = scratch().path("base.jsonl");
    const on = (bug) => [
      loopCase("cache.yaml"),
      "--agent",
      program("loops/cache-mark-stuck.mjs", `BUG=${bug}`),
      "--clock",
      "virtual",
    ];
    await abreast("run", ...on(0), "--strategy", "agent", "--trials", 2, "--out", baseline);
    const { json } = await abreast("gate", ...on(1), "--baseline", baseline, ...FEW_TRIALS, "--trials", 2, "--json");
    const verdictOf = (name) => json.gate[0].checks.find(({ rule }) => rule === `baseline ${name}`).verdict;
    expect([verdictOf("costUsd"), verdictOf("tokens")]).toEqual(["regressed", "passed"]);
  });
});

describeCases("a faulty MCP server and its sound twin", () => {
  it("session-removed, whose calls take a millisecond", async () => {
    const check = (bug) => abreast("check", "--mcp", program("mcp/session-removed.mjs", `BUG=${bug} MS=1`), "--json");
    const [faulty, sound] = [await check(1), await check(0)];
    expect([faulty.code, kindsOf(faulty.json.checks[0]), sound.code]).toEqual([1, ["unsafe-overlap"], 0]);
    expect(faulty.stderr).toMatch(/^This makes up to 96 calls to 2 tools.*DetachedInstanceError/s);
    expect(faulty.stdout).not.toContain("DetachedInstanceError");
  });
});
