import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BYTE_BUDGET } from "../src/report/html/byte-budget.js";
import { ROOT, scratch, start } from "./support/cli.js";
import { fanOut, LOOKUPS, numbered, output } from "./support/outputs.js";

const LIMIT = 3_000_000;
const galleryOf = (html) => JSON.parse(html.match(/id="gallery">(.*?)<\/script>/)[1]);

test("the page of 10,000 trials is small, and says which it draws", async () => {
  const { text } = await output(".html", "run", fanOut(2), "--trials", 10_000, "--strategy", "parallel");
  expect(Buffer.byteLength(text)).toBeLessThan(LIMIT);
  const [{ arms }] = galleryOf(text).panels;
  expect(text).toContain(`This page holds 201 of the 10,000 trials: 0–199 and ${arms[0].slowest}.`);
});

test("the page of a 1,000-call scenario is small, and holds the median and the slowest trials", async () => {
  const flags = ["--trials", 5, "--strategy", "parallel", ...numbered(10, (index) => `--model=m${index}`)];
  const { text } = await output(".html", "run", fanOut(1000), ...flags);
  expect(Buffer.byteLength(text)).toBeLessThan(LIMIT);
  const { panels } = galleryOf(text);
  expect(panels).toHaveLength(10);
  for (const { trials, median, arms } of panels) {
    expect(Object.keys(trials).length).toBeLessThan(5);
    for (const trial of [median, arms[0].slowest]) expect(trials[trial][0].bars).toHaveLength(1002);
  }
});

test("the page of a large matrix is small, and says what it leaves out", async () => {
  const variants = Object.fromEntries(numbered(600, (index) => [`v${index}`, { mock: { batch: "0%" } }]));
  const { text } = await output(".html", "run", { ...LOOKUPS, variants }, "--trials", 3);
  expect(Buffer.byteLength(text)).toBeLessThan(LIMIT);
  const listed = text.match(/<details/g).length;
  expect(text).toContain(`Left out to keep this page small: ${600 - listed} set-ups.`);
});

test("the room for all parts of a page, with its script and styles, is within the limit", () => {
  const assets = ["script.js", "styles.css"].map((name) => readFileSync(join(ROOT, "dist/page", name)).length);
  expect([...Object.values(BYTE_BUDGET), ...assets].reduce((sum, bytes) => sum + bytes)).toBeLessThan(LIMIT);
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
