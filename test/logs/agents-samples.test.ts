import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { analyze } from "../../src/index.js";
import { kindsOf, scratch } from "../support/cli.js";
import { describeSamples, SAMPLES } from "../support/corpus.js";

const FORMATS = {
  atif: "ATIF trajectory",
  codex: "Codex session",
  "copilot-cli": "Copilot CLI session",
  "gemini-cli": "Gemini CLI chat",
  opencode: "opencode export",
  pi: "pi session",
};

describeSamples("analyze on the logs of coding agents", (expected) => {
  const paths = Object.keys(expected).filter((path) => path.startsWith("agents/"));
  const sample = (path) => analyze([join(SAMPLES, "agents", path)]);

  it.each(paths)("gives the totals of %s, and no false finding", async (path) => {
    const { totals, skipped, provenance, results } = await analyze([join(SAMPLES, path)]);
    expect(totals).toMatchObject(expected[path]);
    expect(provenance).toContain(`1 log (${FORMATS[path.split("/")[1]]})`);
    expect([skipped.count, results.flatMap(kindsOf)]).toEqual([0, []]);
  });

  it("finds them all in their folder, as Windows saves them", async () => {
    const { folder, write } = scratch();
    for (const [index, path] of paths.entries())
      write(`${index}`, `\ufeff${readFileSync(join(SAMPLES, path), "utf8").replaceAll("\n", "\r\n")}\r\n`);
    const [saved, original] = await Promise.all([analyze([folder]), sample("")]);
    expect([saved.files.read, saved.totals]).toEqual([paths.length, original.totals]);
  });

  it("tells the formats apart when their lines are piped together", async () => {
    const files = paths.filter((path) => path.endsWith(".jsonl")).map((path) => join(SAMPLES, path));
    const text = files.map((file) => readFileSync(file, "utf8")).join("\n");
    const [joined, apart] = await Promise.all([analyze([scratch().write("all", text)]), analyze(files)]);
    expect([joined.totals, joined.conversationCount]).toEqual([apart.totals, apart.conversationCount]);
  });

  it.each(paths.filter((path) => !/atif|old-form\.jsonl/.test(path)))("counts a copy of %s once", async (path) => {
    const file = join(SAMPLES, path);
    const [once, twice] = await Promise.all([
      analyze([file]),
      analyze([file, scratch().write("copy", readFileSync(file))]),
    ]);
    expect(twice.totals).toEqual(once.totals);
  });

  it("gives no figure for batching that Codex's scripts hide", async () => {
    const { models, batchSizes, saving, notes } = await sample("codex/exec-scripts.jsonl");
    expect([models[0].toolsPerResponse, batchSizes, saving.share]).toEqual([null, [], null]);
    expect(notes.join()).toContain("scripts that call other tools");
  });

  it("keeps Copilot's sub-agents apart, and does not make up its input tokens", async () => {
    const { conversationCount, totals, costUsd, notes } = await sample("copilot-cli/parallel-subagents.jsonl");
    expect([conversationCount, totals.inputTokens, costUsd]).toEqual([4, null, null]);
    expect(notes.join()).toContain("only the output tokens of 8 responses");
  });
});
