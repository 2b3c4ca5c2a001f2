// The size of large HTML reports and how long they take to open; and what each output adds to a run.
// Build first. Usage: node bench/outputs.mjs
// Chromium is headless, and each figure is the median of 5 runs.
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { run } from "../dist/lib/index.js";

// The library does not export the steps that are timed apart here. Like its bundles, this one must stand two folders
// below the package's root.
const root = join(import.meta.dirname, "..");
const inside = join(root, "node_modules/.cache/abreast-bench-outputs.mjs");
const modules = ["src/commands/measure.ts", "src/report/outputs.ts", "test/support/chromium.ts"];
await build({
  stdin: { contents: modules.map((path) => `export * from "./${path}";`).join("\n"), resolveDir: root },
  outfile: inside,
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  packages: "external",
});
const { measure, writeOutputs, CHROMIUM, NO_CHROMIUM, launchChromium } = await import(pathToFileURL(inside).href);

const REPEATS = 5;
const folder = mkdtempSync(join(tmpdir(), "abreast-bench-"));
const kilobytes = (path) => Math.round(statSync(path).size / 1000);
const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const lookups = (calls) => ({
  name: "lookups",
  prompt: "Look them all up.",
  max_concurrency: 8,
  tools: [{ name: "look_up", latency: { median: "800ms", p95: "2s" } }],
  calls: numbered(calls, (key) => ({ id: `c${key}`, tool: "look_up", input: { key } })),
});

async function median(measureMs) {
  const times = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) times.push(await measureMs());
  return Number(times.sort((a, b) => a - b)[REPEATS >> 1].toFixed(1));
}

/** From the start of navigation until the script has drawn the waterfall and the browser has painted it. */
async function openingMs(browser, path) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(path).href);
  const ms = await page.evaluate(async () => {
    if (!document.querySelector("button.bar")) throw new Error("The script drew nothing.");
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now();
  });
  await page.close();
  return ms;
}

async function writingMs(report, path) {
  const startMs = performance.now();
  await writeOutputs(report, [path]);
  return performance.now() - startMs;
}

async function pages() {
  const browser = CHROMIUM && (await launchChromium());
  if (!browser) console.log(`${NO_CHROMIUM} Opening is not timed.`);
  const rows = {};
  const runs = {
    "meridian, 10,000 trials": { scenarios: ["meridian"], trials: 10_000 },
    "fan-out (40 calls), 10,000 trials": { scenarios: ["fan-out"], trials: 10_000 },
    "1,000 calls, 10 trials": { scenarios: [lookups(1000)], trials: 10 },
    "500 set-ups, 20 trials": { scenarios: ["prompts"], models: numbered(100, (index) => `model-${index}`) },
  };
  for (const [name, options] of Object.entries(runs)) {
    const path = join(folder, "report.html");
    await run({ ...options, out: [path] });
    rows[name] = { kB: kilobytes(path), "opens in ms": browser ? await median(() => openingMs(browser, path)) : null };
  }
  await browser?.close();
  console.table(rows);
}

async function formats() {
  const rows = {};
  const sizes = {
    "20 trials": { scenarios: [lookups(10)], trials: 20 },
    "10× trials": { scenarios: [lookups(10)], trials: 200 },
    "10× calls": { scenarios: [lookups(100)], trials: 20 },
    "10× set-ups": { scenarios: [lookups(10)], trials: 20, models: numbered(10, (index) => `model-${index}`) },
  };
  for (const [size, options] of Object.entries(sizes)) {
    const report = await measure({ ...options, command: "run" });
    for (const extension of [".json", ".md", ".xml", ".csv", ".trace.json", ".html"]) {
      const path = join(folder, `report${extension}`);
      const ms = await median(() => writingMs(report, path));
      rows[extension] = { ...rows[extension], [size]: `${ms} ms, ${kilobytes(path)} kB` };
    }
  }
  console.log(`Writing each output for a scenario of 10 calls (median of ${REPEATS}):`);
  console.table(rows);
}

try {
  await pages();
  await formats();
} finally {
  for (const path of [folder, inside]) rmSync(path, { recursive: true, force: true });
}
