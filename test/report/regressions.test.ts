import { readFileSync } from "node:fs";
import MarkdownIt from "markdown-it";
import { describe, expect, it } from "vitest";
import { gate, report, run } from "../../src/index.js";
import { abreast, scratch } from "../support/cli.js";
import { fanOut, LOOKUPS, numbered, output } from "../support/outputs.js";

const flat = (text) => text.replace(/\s+/g, " ");
const withTool = (index, changes, scenario = LOOKUPS) => ({
  ...scenario,
  tools: scenario.tools.with(index, { ...scenario.tools[index], ...changes }),
});
const SLOWER = withTool(0, { latency: 6000 });

async function saved(scenarios, options = {}) {
  const file = scratch().path("run.jsonl");
  await run({ scenarios, strategies: ["parallel"], out: [file], ...options });
  return file;
}

describe("compare", () => {
  const named = (name, scenario) => ({ ...scenario, name });

  it("starts with what got worse, names its scenario, and marks each change in words", async () => {
    const before = await saved([named("same", LOOKUPS), named("mended", SLOWER), named("broken", LOOKUPS)]);
    const after = await saved([named("same", LOOKUPS), named("mended", LOOKUPS), named("broken", SLOWER)]);
    const { stdout } = await abreast("compare", before, after);
    expect(flat(stdout)).toMatch(
      /^broken .* got worse .* wall time went from 5.3 s to 8.3 s.* 1 got worse, 1 got better/,
    );
    expect(stdout.match(/^wall time +parallel .*/gm).map(flat)).toEqual([
      "wall time parallel worse 5.3 s 8.3 s +57% no spread",
      "wall time parallel better 8.3 s 5.3 s -36% no spread",
    ]);
    expect(stdout).toContain("Exactly the same: same ·");
    expect(stdout).not.toContain("rounds");
    const { text, summary } = await output(".md", "compare", before, after);
    expect(text).toMatch(/^## abreast\s+\*\*broken .* got worse/);
    const walls = summary.changes.filter(({ measure }) => measure === "wallMs");
    expect(walls.map(({ direction }) => direction)).toEqual([null, "better", "worse"]);
  });

  it("counts fewer tools per response, and more failed calls, as worse", async () => {
    const lazy = withTool(2, { fails: "always" }, { ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: 0 } });
    const { changes } = (await abreast("compare", await saved([LOOKUPS]), await saved([lazy]), "--json")).json;
    const directions = Object.fromEntries(changes.map(({ measure, direction }) => [measure, direction]));
    expect(directions).toMatchObject({ toolsPerResponse: "worse", failedCalls: "worse", failed: null });
  });

  it("stays short for many scenarios, and has the worst first", async () => {
    const all = (latency) => numbered(40, (index) => named(`s${index}`, withTool(0, { latency: latency(index) })));
    const [before, after] = [all(() => 3000), all((index) => 4000 + index)];
    const { stdout } = await abreast("compare", await saved(before, { trials: 3 }), await saved(after, { trials: 3 }));
    expect(stdout).toMatch(/^s39 .*Also worse: s36 .*--out report\.md/s);
    expect(stdout.split("\n").length).toBeLessThan(60);
  });
});

it("Markdown keeps the code of a fix as code", async () => {
  const { text } = await output(".md", "gate", SLOWER, "--mock", "--baseline", await saved([LOOKUPS]));
  expect(new MarkdownIt().render(text)).toContain("<code>abreast run SCENARIO --strategy parallel");
});

describe("a gate that falls behind its baseline", () => {
  const regressed = async (before, after, options = {}) => {
    const summary = await gate({ scenarios: [after], mock: true, baseline: await saved([before]), ...options });
    const checks = summary.gate[0].checks.filter(({ verdict }) => verdict === "regressed");
    return Object.fromEntries(checks.map((check) => [check.rule, check]));
  };

  it("says what got slower and by how much, which tool did it, and how to accept that", async () => {
    const { write, path } = scratch();
    const args = ["gate", write("s.json", SLOWER), "--mock", "--baseline", await saved([LOOKUPS])];
    const outputs = ["a.md", "a.xml", "a.html", "a.jsonl"].map(path);
    const { stdout, code } = await abreast(...args, ...outputs.flatMap((file) => ["--out", file]));
    expect(code).toBe(1);
    expect(flat(stdout)).toMatch(/failed in lookups · \S+: waiting for tools went from 3.0 s to 6.0 s \(\+100%\)\. $/);
    expect(stdout).not.toContain("toolMs");
    const again = (await abreast("report", outputs.pop())).stdout;
    for (const text of [stdout, again, ...outputs.map((file) => readFileSync(file, "utf8"))]) {
      expect(flat(text)).toContain("the time for a call of get_stock went from 3.0 s to 6.0 s.");
      expect(flat(text)).toContain("Make get_stock quicker.");
      expect(text).toContain("abreast run SCENARIO --strategy parallel --trials 20 --out new-baseline.jsonl");
    }
  });

  it("blames a tool's retries on its failures, and a larger bill on the prompt", async () => {
    const failing = (await regressed(LOOKUPS, withTool(0, { fails: "always" })))["baseline toolMs"];
    expect(failing.cause).toBe(
      "In the same trials, failed calls went from 0 to 2, calls of get_stock went from 1 to 2 and rounds went from 1.0 to 2.0.",
    );
    const wordy = (await regressed(LOOKUPS, { ...LOOKUPS, system: "Words. ".repeat(500) }))["baseline tokens"];
    expect(wordy.cause).toMatch(/^In the same trials, the first request's tokens went .* and the cost of a trial went/);
    expect(wordy.fix).toBe("Shorten the prompt or the tools' descriptions.");
  });

  it("blames more rounds on smaller batches, where a rule lets such trials count", async () => {
    const lazy = { ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: 0 }, gate: { rounds: "<= 3" } };
    expect((await regressed(LOOKUPS, lazy))["baseline rounds"]).toMatchObject({
      problem: "rounds went from 1.0 to 3.0 (+200%)",
      cause: "In the same trials, tools per response went from 3 to 1.",
      fix: "Have the model ask for independent calls together.",
    });
  });

  it("blames no tool for its noise, when the cause is a lower limit", async () => {
    for (const seed of numbered(5, Number)) {
      const checks = await regressed(fanOut(8), { ...fanOut(8), max_concurrency: 1 }, { seed });
      expect(checks["baseline toolMs"].cause).toBe(
        "The trials show no clear cause. The scenario has changed: max_concurrency: 4 → 1.",
      );
    }
  });

  it("still gives its verdict from a run file that holds nothing about causes", async () => {
    const { path, write } = scratch();
    await regressed(LOOKUPS, SLOWER, { out: [path("new.jsonl")] });
    const old = readFileSync(path("new.jsonl"), "utf8").replace(/,"profile":\{.*?\}/, "");
    const { checks } = (await report([write("old.jsonl", old)])).gate[0];
    expect(checks.find(({ verdict }) => verdict === "regressed").cause).toMatch(/^The trials show no clear cause/);
  });
});
