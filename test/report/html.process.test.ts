import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { byStrategy, scratch } from "../support/cli.js";
import { fanOut, HOSTILE, HOSTILE_SCENARIO, HOSTILE_SHOWN, LOOKUPS, output, transcript } from "../support/outputs.js";
import { cellsOf, describeInBrowser, expectSpans, timesOf } from "../support/page.js";

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
const spanOf = ({ startMs, endMs }) => [startMs, endMs];
const arm = (name) => `[data-arm="${name}"]`;

const MATRIX = {
  ...LOOKUPS,
  variants: { never: { mock: { batch: "0%" } }, some: { mock: { batch: "50%" } }, always: {} },
};
const MODELS = ["--model", "claude-sonnet-5", "--model", "claude-haiku-4-5"];

async function savedRun(scenario, ...flags) {
  const run = scratch().path("run.jsonl");
  const made = await output(".html", "run", scenario, "--out", run, ...flags);
  const records = readFileSync(run, "utf8").trim().split("\n").slice(1).map(JSON.parse);
  return { ...made, run, traceOf: (trial, strategy) => records.find((each) => each.trial === trial).traces[strategy] };
}

async function expectDrawn(page, strategy, { requests }) {
  const waterfall = page.locator(".waterfall");
  await expectSpans(waterfall, `${arm(strategy)} .bar.request`, requests.map(spanOf));
  await expectSpans(waterfall, `${arm(strategy)} .bar.call`, requests.flatMap(({ calls }) => calls).map(spanOf));
}

describeInBrowser("the HTML report's figures", (open) => {
  test.for([true, false])("are those of the JSON, with JavaScript %s", async (javaScriptEnabled) => {
    const { file, summary } = await output(".html", "run", LOOKUPS);
    const page = await open(file, { javaScriptEnabled });
    expect(await page.textContent("h1")).toBe(summary.savings[0].message);
    expect(await page.textContent(".source")).toContain(summary.provenance);
    expect(await cellsOf(page.locator("table"))).toEqual(
      summary.results.map((row) => [
        row.strategy,
        seconds(row.wallMs.mean),
        `${row.speedup.value.toFixed(2)}×`,
        row.toolsPerResponse.toFixed(1),
        String(row.requests),
        `${row.inputTokens.toLocaleString("en")} / ${row.outputTokens}`,
        `$${row.costUsd.toFixed(4)}`,
      ]),
    );
    expect(await page.locator(".saving .value").allInnerTexts()).toEqual([
      "9.3 s",
      "−1.0 s",
      "−3.0 s",
      "−0.2 s",
      "5.1 s",
    ]);
    expect(await page.textContent(".cost figcaption")).toContain("estimates");
    const waterfall = page.locator(".waterfall");
    // The response with three calls ends at 500 + 3 × 100 ms, and its first call is complete at 600.
    await expectSpans(waterfall, `${arm("batched")} .bar.call`, [
      [800, 3800],
      [3800, 5800],
      [5800, 6800],
    ]);
    await expectSpans(waterfall, `${arm("batched")} .wait`, [
      [800, 3800],
      [800, 5800],
    ]);
    await expectSpans(waterfall, `${arm("parallel")} .critical`, [[800, 3800]]);
    await expectSpans(waterfall, `${arm("eager")} .critical`, [[600, 3600]]);
  });

  test("place every bar, mean and interval where the trace and the JSON put it", async () => {
    const { file, summary, traceOf } = await savedRun(fanOut(20), "--trials", 9);
    const page = await open(file);
    const { p50 } = byStrategy(summary).parallel.wallMs;
    const median = Number(await page.inputValue("[name=trial]"));
    expect(traceOf(median, "parallel").requests.at(-1).endMs).toBeCloseTo(p50);
    for (const { strategy } of summary.results) await expectDrawn(page, strategy, traceOf(median, strategy));
    expect(await page.locator(`${arm("parallel")} .label`).allInnerTexts()).toEqual([
      "model",
      "tools, 4 at once",
      "up to 16 waiting",
    ]);
    const { marks, msPerPixel } = await timesOf(page.locator(".spread"), ".mean");
    for (const [index, [left, right]] of marks.entries())
      expect(Math.abs((left + right) / 2 - summary.results[index].wallMs.mean)).toBeLessThan(msPerPixel);
    await expectSpans(
      page.locator(".spread"),
      ".interval",
      summary.results.map(({ wallMs }) => [wallMs.low, wallMs.high]),
    );
  });

  test("open with a failed gate's verdict", async () => {
    const { file, summary } = await output(
      ".html",
      "gate",
      LOOKUPS,
      { ...LOOKUPS, name: "lazy", mock: { batch: "0%" } },
      "--mock",
    );
    const page = await open(file, { javaScriptEnabled: false });
    expect(await page.textContent(".verdict")).toBe("✗ regressed");
    expect(await page.textContent("h1")).toBe(
      "The gate failed in lazy · claude-sonnet-5: 3 of 3 trials were bad, the first because it took 3 rounds where 1 would do.",
    );
    expect(await page.locator(".checks .item > span").allTextContents()).toEqual(
      summary.gate.toReversed().map(({ checks }) => checks[0].message),
    );
    expect(await page.textContent("#explorer .caption")).toContain(
      "lazy · claude-sonnet-5: showing trial 0, the first bad one",
    );
  });

  test("set two runs on one axis, and come out the same from a saved run", async () => {
    const before = await savedRun(LOOKUPS, "--strategy", "parallel");
    const after = await savedRun({ ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: "0%" } }, "--strategy", "parallel");
    const page = await open((await output(".html", "compare", before.run, after.run)).file);
    expect(await page.textContent("h1")).toContain(
      `lookups · claude-sonnet-5 got worse from ${before.run} to ${after.run}. As parallel, wall time went from 5.3 s to 9.3 s`,
    );
    for (const { run, traceOf } of [before, after])
      await expectDrawn(page, `parallel · ${run}`, traceOf(0, "parallel"));
    expect((await output(".html", "report", before.run)).text).toBe(before.text.replace(` Saved in ${before.run}`, ""));
  });

  test("show a transcript, and its inputs only when asked", async () => {
    const { file, text } = await output(".html", "analyze", transcript());
    const page = await open(file);
    // Two requests of 2 s go, and two waits of 1 s.
    expect(await page.textContent("h1")).toMatch(/^50% of responses could have been saved, about 6.0 s and \$/);
    expect(await page.textContent("#habits pre")).toContain("Put all Read calls");
    expect((await cellsOf(page.getByRole("table", { name: "Models" })))[0].slice(0, 5)).toEqual([
      "claude-sonnet-5",
      "4",
      "3",
      "1.0",
      "400 / 40",
    ]);
    expect(await page.textContent("#candidates")).toContain("Read ×3");
    await expectSpans(page.locator(".waterfall"), ".bar.call", [
      [2000, 3000],
      [5000, 6000],
      [8000, 9000],
    ]);
    expect(text).not.toContain("private-");
    expect((await output(".html", "analyze", transcript(), "--text")).text).toContain("private-1");
  });

  test("show order alone for a log with no times, and unknown as unknown", async () => {
    const messages = transcript().map(({ message }) => message);
    const page = await open((await output(".html", "analyze", messages)).file);
    expect(await page.textContent(".strip-head")).toContain("order only");
    expect(await page.locator(".bar.untimed").count()).toBe(7);
    expect(await page.locator(".axis").count()).toBe(0);
    await page.locator(".bar.call").first().click();
    expect(await page.textContent(".details dl")).toContain("tookunknown");

    const unpriced = await open((await output(".html", "run", LOOKUPS, "--model", "home-made")).file);
    expect(await unpriced.locator(".cost .value").allInnerTexts()).toEqual(Array(4).fill("unknown"));
  });

  test("link failed trials, though nothing was measured", async () => {
    const page = await open((await output(".html", "run", { ...LOOKUPS, max_requests: 1 })).file);
    expect(await page.textContent("h1")).toBe("20 of 20 trials failed. No trial completed, so nothing was measured.");
    await page.getByRole("link", { name: "See trial 0" }).click();
    await expect.poll(() => page.textContent(`${arm("parallel")} .strip-head`)).toContain("no answer within 1 request");
  });

  test("keep markup and control characters as text", async () => {
    const page = await open((await output(".html", "gate", HOSTILE_SCENARIO, "--mock")).file);
    await page.locator(".bar.failed").first().click();
    for (const place of ["title", "h1", ".masthead", ".checks h3", ".details"])
      expect(await page.textContent(place)).toContain(HOSTILE_SHOWN);
    expect(await page.textContent(".evidence")).toContain("</script><img src=x");
    expect(await page.locator("img").count()).toBe(0);

    const log = await open((await output(".html", "analyze", transcript(HOSTILE))).file);
    expect(await log.locator(".waterfall .label").last().textContent()).toBe(HOSTILE_SHOWN);
  });
});

describeInBrowser("the HTML report's controls", (open) => {
  test("pick any trial, the slowest and the median, at any zoom", async () => {
    const { file, traceOf } = await savedRun(fanOut(6), "--trials", 5);
    const page = await open(file);
    const median = await page.inputValue("[name=trial]");
    await page.selectOption("[name=trial]", "3");
    await expectDrawn(page, "eager", traceOf(3, "eager"));

    await page.getByRole("button", { name: "Slowest" }).click();
    for (const strategy of ["serial", "eager"]) {
      const traces = [0, 1, 2, 3, 4].map((trial) => traceOf(trial, strategy));
      await expectDrawn(page, strategy, traces.sort((a, b) => b.requests.at(-1).endMs - a.requests.at(-1).endMs)[0]);
    }

    await page.getByRole("button", { name: "Median" }).click();
    expect(await page.inputValue("[name=trial]")).toBe(median);
    const scale = async () => (await timesOf(page.locator(".waterfall"), ".bar")).msPerPixel;
    const whole = await scale();
    await page.getByRole("button", { name: "Zoom in" }).click();
    expect(whole / (await scale())).toBeCloseTo(2, 1);
    await expectDrawn(page, "parallel", traceOf(Number(median), "parallel"));
    await page.getByRole("button", { name: "Zoom out" }).click();
    expect(await scale()).toBeCloseTo(whole);
  });

  test("give a call's details by keyboard", async () => {
    const page = await open((await output(".html", "run", LOOKUPS)).file);
    await page.getByRole("button", { name: "Zoom in" }).focus();
    // From serial's first request to batched's; then past its second request and first call.
    for (const key of ["Tab", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
    expect(await page.textContent(".details p")).toContain("get_customer in batched");
    expect((await page.locator(".details dd").allTextContents()).slice(0, 4)).toEqual([
      "2,000 ms",
      "3,800 ms",
      "5,800 ms",
      "3,000 ms",
    ]);
    await page.keyboard.press("Escape");
    expect(await page.locator(".details dl").count()).toBe(0);
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Close" }).click();
    expect(await page.locator(":focus").getAttribute("title")).toContain("get_customer");
  });

  test("sort a matrix, change arm, and follow a finding to its trial", async () => {
    const { file, summary } = await output(".html", "run", MATRIX, ...MODELS);
    const page = await open(file);
    const rows = summary.results.filter(({ strategy }) => strategy === "parallel");
    const table = page.getByRole("table", { name: "Models and prompts" });
    const names = async () => (await cellsOf(table)).map((cells) => cells[2]);
    const byCost = rows.toSorted((a, b) => a.costUsd - b.costUsd).map(({ model, variant }) => `${model} · ${variant}`);
    await table.getByRole("button", { name: "cost" }).click();
    expect(await names()).toEqual(byCost);
    await table.getByRole("button", { name: "cost" }).press("Enter");
    expect(await names()).toEqual(byCost.toReversed());
    await table.getByRole("button", { name: "arm" }).click();
    expect(await names()).toEqual(byCost.toSorted());

    const { marks, msPerPixel } = await timesOf(page.locator(".scatter"), ".point");
    const means = rows.map(({ wallMs }) => wallMs.mean).sort((a, b) => a - b);
    expect(marks).toHaveLength(6);
    for (const [index, [left, right]] of marks.entries())
      expect(Math.abs((left + right) / 2 - means[index])).toBeLessThan(msPerPixel);

    const requestsDrawn = () => page.locator(`${arm("parallel")} .bar.request`).count();
    expect(await requestsDrawn()).toBe(2);
    const { model, findings } = rows.findLast(({ variant }) => variant === "some");
    await page
      .locator(".evidence", { hasText: `${model} · some` })
      .getByRole("link")
      .click();
    await expect
      .poll(() => page.textContent("#explorer .caption"))
      .toContain(`${model} · some: showing trial ${findings[0].trial}`);
    expect(await requestsDrawn()).toBe(4);
    await page.selectOption("[name=panel]", { label: `lookups · ${model} · always` });
    expect(await requestsDrawn()).toBe(2);
    await page.locator("summary").first().click();
    expect(await page.locator("details[open]").count()).toBe(2);
  });

  test("return to a gate's first bad trial", async () => {
    const { file, summary } = await output(".html", "gate", { ...LOOKUPS, mock: { batch: "50%" } }, "--mock");
    const page = await open(file);
    await page.getByRole("button", { name: "Slowest" }).click();
    await page.getByRole("button", { name: "First bad" }).click();
    expect(await page.inputValue("[name=trial]")).toBe(String(summary.gate[0].badTrial));
  });

  test("follow the system's theme until switched, fit a phone, and print light and unfolded", async () => {
    const { file } = await output(".html", "run", MATRIX, ...MODELS);
    const page = await open(file, { colorScheme: "dark", viewport: { width: 320, height: 640 } });
    const isLight = () =>
      page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)[0] > 128);
    expect(await isLight()).toBe(false);
    await page.getByRole("button", { name: "light theme" }).click();
    expect(await isLight()).toBe(true);
    await page.getByRole("button", { name: "dark theme" }).click();
    expect(await isLight()).toBe(false);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);

    await page.emulateMedia({ media: "print" });
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    expect(await isLight()).toBe(true);
    expect(await page.locator("details:not([open])").count()).toBe(0);
  });
});
