import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratch, start } from "../support/cli.js";
import { fanOut, LOOKUPS, numbered, output } from "../support/outputs.js";

const galleryOf = (html) => JSON.parse(html.match(/id="gallery">(.*?)<\/script>/)[1]);

const barsIn = ({ trials }) =>
  Object.values(trials)
    .flat()
    .reduce((sum, plot) => sum + (plot?.bars.length ?? 0), 0);

test("the page of 10,000 trials says which it draws", async () => {
  const { text } = await output(".html", "run", fanOut(2), "--trials", 10_000, "--strategy", "parallel");
  const [{ arms }] = galleryOf(text).panels;
  expect(text).toContain(`This page holds 201 of the 10,000 trials: 0–199 and ${arms[0].slowest}.`);
});

test("a page holds at most 20,000 bars, and the median and the slowest trials go first", async () => {
  const flags = ["--trials", 5, "--strategy", "parallel", ...numbered(8, (index) => `--model=m${index}`)];
  const { panels } = galleryOf((await output(".html", "run", fanOut(1000), ...flags)).text);
  expect(panels).toHaveLength(8);
  // A trial has 1,000 calls and 2 requests, so 19 trials fit.
  expect(panels.reduce((sum, panel) => sum + barsIn(panel), 0)).toBe(19 * 1002);
  for (const { trials, median, arms } of panels)
    for (const trial of [median, arms[0].slowest]) expect(trials[trial][0].bars).toHaveLength(1002);
});

test("the page of a large matrix holds 100 arms, 500 rows and 2,000 trials, and says what it leaves out", async () => {
  const variants = Object.fromEntries(numbered(600, (index) => [`v${index}`, { mock: { batch: "0%" } }]));
  const { text } = await output(".html", "run", { ...LOOKUPS, variants }, "--trials", 4, "--strategy", "parallel");
  expect(text.match(/<details/g)).toHaveLength(100);
  for (const what of ["500 arms", "100 rows"]) expect(text).toContain(`Left out to keep this page small: ${what}.`);
  expect(galleryOf(text).panels.flatMap(({ trials }) => Object.keys(trials))).toHaveLength(2000);
});

test("the built command and library write the same page, which forbids requests and carries its licences", async () => {
  const { path } = scratch();
  expect((await start(["run", "--out", path("command.html")]).done).code).toBe(0);
  await (await import(join(ROOT, "dist/lib/index.js"))).run({ out: [path("library.html")] });
  const text = readFileSync(path("command.html"), "utf8");
  expect(readFileSync(path("library.html"), "utf8")).toBe(text);
  expect(text).toMatch(/http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-[^ ]+';/);
  expect(text).toMatch(/preact [\d.]+ \(MIT\)[\s\S]+Permission is hereby granted/);
});
