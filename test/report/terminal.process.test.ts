import fc from "fast-check";
import stringWidth from "string-width";
import { describe, expect, it, vi } from "vitest";
import { printBlocks, progressBar } from "../../src/cli/io.js";
import { renderBlocks } from "../../src/report/formats/terminal.js";
import { tableOf } from "../../src/report/tables.js";
import { wrap } from "../../src/report/text.js";
import { abreast, scratch } from "../support/cli.js";
import { LOOKUPS, numbered, output, transcript } from "../support/outputs.js";

const at = (columns, ...args) => abreast(...args, { env: { COLUMNS: String(columns) } });
const widest = (text) => Math.max(...text.split("\n").map((line) => stringWidth(line)));
const LONG_PATH = `/home/someone/Application Support/${"a-long-folder/".repeat(9)}session.jsonl:12`;

describe.each([60, 80, 120])("at %i columns", (columns) => {
  it("a run fills the width and no more, and breaks no heading inside a word", async () => {
    const { stdout } = await at(columns, "run", "cities", "meridian-outage", "prompts", "--trials", 4);
    expect(widest(stdout)).toBeLessThanOrEqual(columns);
    expect(widest(stdout)).toBeGreaterThan(columns - 8);
    const words = new Set(stdout.split(/[\s/]+/));
    for (const word of ["response", "interval", "speed-up", "requests", "cost"]) expect(words).toContain(word);
  });

  it("a table loses no figure that Markdown has", async () => {
    const args = ["run", "meridian-outage", "cities", "--trials", 4];
    const cells = (await output(".md", ...args)).text.match(/(?<=\| )[^|]*\d[^|]*(?= \|)/g);
    const { stdout } = await at(columns, ...args);
    expect(cells.length).toBeGreaterThan(40);
    for (const cell of cells)
      expect(stdout.replace(/\s+/g, " ")).toContain(cell.replace("\\", "").split(" interval")[0]);
  });

  it("a comparison, a gate, a log, an error and the help fit", async () => {
    const { path, write } = scratch();
    await abreast("run", write("a.json", LOOKUPS), "--out", path("a.jsonl"));
    const lazy = write("b.json", { ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: 0 } });
    await abreast("run", lazy, "--out", path("b.jsonl"));
    for (const args of [
      ["compare", path("a.jsonl"), path("b.jsonl")],
      ["gate", lazy, "--mock", "--baseline", path("a.jsonl")],
      ["analyze", write("log.json", transcript())],
      ["gate", "meridian"],
      ["--help"],
    ]) {
      const { stdout, stderr } = await at(columns, ...args);
      expect(widest((stdout + stderr).replace(/^ *abreast .*/gm, ""))).toBeLessThanOrEqual(columns);
    }
    expect((await at(columns, "--help")).stdout).toContain('abreast record --agent "npm start" --out app.yaml');
  });

  it.each([
    LONG_PATH,
    "https://gateway.example.com/a-long-prefix/another-long-prefix/v1/messages?beta=true",
    '`scheduleTools(tools, { writes: ["send_message", "create_invoice"], maxConcurrency: 8 })`',
    '"abreast record --agent COMMAND --out app.yaml"',
    "--resume reports/run.jsonl",
    "7.0 s",
  ])("%s stays whole wherever it falls", (copyable) => {
    for (const count of numbered(30, Number)) {
      const lines = wrap(`${"word ".repeat(count)}${copyable} and then some more words.`, columns, "  ").split("\n");
      expect(lines.filter((line) => line.includes(copyable))).toHaveLength(1);
      for (const line of lines) if (line.trim() !== copyable) expect(line.length).toBeLessThanOrEqual(columns);
    }
  });

  it("a path that is too long for its column gets a line of its own", () => {
    const table = tableOf(
      "t",
      [0],
      [
        ["starts at", () => LONG_PATH, "place"],
        ["calls", () => "12"],
      ],
    );
    expect(renderBlocks([table], { width: columns }).trimEnd().split("\n")).toEqual([
      "starts at",
      "  calls",
      LONG_PATH,
      "     12",
    ]);
  });
});

it("a table keeps every word, within the width", () => {
  const cell = fc.array(fc.stringMatching(/^[a-z]{1,9}$/), { minLength: 1, maxLength: 5 }).map((all) => all.join(" "));
  const column = fc.record({ head: cell, text: cell, isText: fc.boolean() });
  const columns = fc.array(column, { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(columns, fc.integer({ min: 60, max: 140 }), (all, width) => {
      const row = all.map(({ text, isText }) => (isText ? text : text.split(" ")[0]));
      const head = all.map((each) => each.head);
      const table = tableOf(
        "t",
        [0],
        all.map(({ head, isText }, at) => [head, () => row[at], isText ? "text" : "number"]),
      );
      const text = renderBlocks([table], { width });
      expect(widest(text)).toBeLessThanOrEqual(width);
      expect(text.split(/\s+/)).toEqual(expect.arrayContaining([...head, ...row].join(" ").split(" ")));
    }),
    { seed: 1 },
  );
});

it("takes the width from the terminal, and keeps the progress line within it", () => {
  let text = "";
  const stream = { isTTY: true, columns: 50, write: (more) => (text += more) };
  const io = { stdout: stream, stderr: stream, env: { NO_COLOR: "1" } };
  printBlocks(io, [{ type: "text", text: "four ".repeat(30) }]);
  expect(widest(text)).toBe(49);
  text = "";
  vi.useFakeTimers();
  const bar = progressBar(io, true);
  bar.update({ done: 100, total: 3000, spentUsd: 0.5 });
  vi.advanceTimersByTime(100);
  vi.useRealTimers();
  expect(text).toContain("100 of at most 3000 trials");
  expect(widest(text)).toBeLessThan(50);
});

it("prints an error once, although a rule, a stop and another row quote it", async () => {
  const { stdout } = await at(200, "gate", "order", "meridian", "--agent", "exit 7");
  expect(stdout.match(/ended with status 7/g)).toHaveLength(1);
  expect(stdout).toContain("meridian · claude-sonnet-5 was stopped: See the error of order");
});

it("gives a check that could not start its one reason, and no list of skipped probes", async () => {
  const { stdout } = await abreast("check", "--agent", "exit 7");
  expect(stdout).toMatch(/^Skipped all: The agent ended with status 7/);
  expect(stdout).not.toMatch(/real clock|Seed/);
});

it("says in words that a log names no model, where that leaves the cost unknown", async () => {
  const log = transcript().map((line) => ({ ...line, message: { ...line.message, model: undefined } }));
  const { notes } = (await abreast("analyze", scratch().write("log.json", log), "--json")).json;
  expect(notes.join()).toContain("No price is known for 4 responses whose model the log does not name");
});

it("sums up 200 scenarios with the failures first, and leaves the rest to a file", async () => {
  const { folder, write } = scratch();
  for (const index of numbered(200, Number))
    write(`s${index}.json`, { ...LOOKUPS, name: `s${index}`, mock: index === 150 ? { batch: 0 } : {} });
  const { stdout } = await abreast("run", folder, "--trials", 1);
  expect(stdout.split("\n").length).toBeLessThan(60);
  expect(stdout).toMatch(/^1 of 200 arms has a problem.*\narm [^\n]*\ns150 .*not-batched/s);
  expect(stdout).toMatch(/leaves out 188 arms, none with a problem\. .*--out report\.md/s);
  const { text } = await output(".md", "run", folder, "--trials", 1);
  const titles = text.match(/^### s\d+/gm);
  expect([titles.length, titles[0]]).toEqual([200, "### s150"]);
});
