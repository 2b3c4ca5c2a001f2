import { describe, expect, it, test } from "vitest";
import { Arm } from "../../src/analysis/arm.js";
import { renderPerfetto } from "../../src/report/formats/perfetto.js";
import { renderTerminal } from "../../src/report/formats/terminal.js";
import { renderHtml } from "../../src/report/html/page.js";
import { scratch } from "../support/cli.js";
import { reportOfArm } from "../support/outputs.js";
import { cellsOf, describeInBrowser, expectSpans } from "../support/page.js";

const NAME = { scenario: "s", model: "m", variant: "default" };

/** Two requests of 200 ms around reads, each [start, end]. The second request begins at `nextMs`. */
function requestsOf(reads, nextMs) {
  const shared = { conversation: 0, usage: null, costUsd: null };
  const call = { name: "get", input: null, effect: "read", outcome: "ok", expected: null, readyMs: 200 };
  const calls = reads.map(([startMs, endMs]) => ({ ...call, startMs, endMs }));
  return [
    { ...shared, parent: null, startMs: 0, endMs: 200, answeredMs: nextMs, stop: "tool_use", calls },
    { ...shared, parent: 0, startMs: nextMs, endMs: nextMs + 200, stop: "end", calls: [] },
  ];
}

function reportOf(requests, strategy = "agent", maxConcurrency = undefined) {
  const arm = new Arm({ ...NAME, strategy }, null);
  arm.add(0, { requests, failure: null, retries: 0, retryWaitMs: 0, stallMs: 0 });
  return reportOfArm(arm, maxConcurrency);
}

function spansOf(report) {
  const slices = JSON.parse(renderPerfetto(report)).traceEvents.filter(({ cat }) => cat === "needless");
  return slices.map(({ args, ts, dur }) => [args.kind, ts / 1000, (ts + dur) / 1000]);
}

// The second read could have run beside the first, and then nothing runs for 1.2 s. The trial takes 3.6 s.
const SLOW = requestsOf(
  [
    [200, 1200],
    [1200, 2200],
  ],
  3400,
);
const [QUEUED, IDLE] = [
  ["queued", 1200, 2200],
  ["idle", 2200, 3400],
];
const linesOf = (report) =>
  renderTerminal(report)
    .match(/^Trial 0 .*?\n(.*?)\n\n/ms)[1]
    .split("\n");

describe("the needless stretches that are drawn", () => {
  it.each([
    ["an agent", reportOf(SLOW), [QUEUED, IDLE]],
    ["a limit of one call at once", reportOf(SLOW, "agent", 1), [IDLE]],
    ["a built-in strategy", reportOf(SLOW, "serial"), []],
    [
      "a log, whose pause may be a person's",
      reportOf(
        SLOW.map(({ answeredMs, ...rest }) => rest),
        "log",
      ),
      [QUEUED],
    ],
    ["a short pause", reportOf(requestsOf([[200, 300]], 390)), []],
    ["a pause of 1% of the trial", reportOf(requestsOf([[200, 19_600]], 19_800)), []],
    ["a moment beside a long pause", reportOf(requestsOf([[210, 300]], 800)), [["idle", 300, 800]]],
  ])("for %s", (_, report, spans) => expect(spansOf(report)).toEqual(spans));

  it("are marked in the terminal, at 50 ms a column", () => {
    expect(linesOf(reportOf(SLOW)).slice(-2)).toEqual([
      ` needless ${" ".repeat(24)}${"▒".repeat(20)}${"░".repeat(24)}`,
      "░ nothing running, ▒ calls that could have started sooner",
    ]);
    expect(linesOf(reportOf(requestsOf([[200, 300]], 300))).join()).not.toMatch(/needless|░|▒/);
  });

  it("are under their own conversation", () => {
    const side = { ...SLOW[1], conversation: 1, parent: null, startMs: 3600, endMs: 3700 };
    const lines = linesOf(reportOf([...SLOW, side]));
    expect(lines.filter((line) => line.includes("(needless)"))).toEqual([lines[2]]);
    expect(lines[2]).toMatch(/ ▒+░+$/);
    expect(lines.at(-1)).toContain("░ nothing running");
  });

  it("have a thread in Perfetto", () => {
    const events = JSON.parse(renderPerfetto(reportOf(SLOW))).traceEvents;
    const { tid } = events.find(({ args }) => args.name === "needless 1");
    const slices = events.filter((event) => event.ph === "X" && event.tid === tid);
    expect(slices.map(({ args, ts, dur }) => [args.kind, ts / 1000, (ts + dur) / 1000])).toEqual([QUEUED, IDLE]);
  });
});

describeInBrowser("the ideal on a page", (open) => {
  const pageOf = (report, options?) => open(scratch().write("page.html", renderHtml(report)), options);

  test.each([true, false])("is drawn and tabled, with JavaScript %s", async (javaScriptEnabled) => {
    const page = await pageOf(reportOf(SLOW), { javaScriptEnabled });
    await expectSpans(page.locator(".waterfall"), ".needless.queued", [[1200, 2200]]);
    await expectSpans(page.locator(".waterfall"), ".needless.idle", [[2200, 3400]]);
    expect(await page.textContent("#waterfall .legend")).toContain("needless: nothing running");
    expect(await page.textContent("#waterfall .lead")).toContain("The ideal is the time that");
    // 1.4 s of 3.6 s.
    expect(await cellsOf(page.locator("table", { hasText: "efficiency" }))).toEqual([["agent", "1.40 s", "38.9%"]]);
  });

  test("does not stop the arrow keys", async () => {
    const page = await pageOf(reportOf(SLOW));
    await page.locator(".bar.request").last().click();
    await page.keyboard.press("ArrowRight");
    expect(await page.locator(".bar.call:focus").count()).toBe(1);
  });

  test("comes with the mistakes, and with what the gate could not check", async () => {
    const report = reportOf(SLOW);
    report.summary.results[0].mistakes = [{ message: "It never called ship.", trials: 1, trial: 0 }];
    const gate = [{ ...NAME, verdict: "passed", checks: [], unchecked: ["whether ship writes."], badTrial: null }];
    const page = await pageOf({ ...report, kind: "gate", summary: { ...report.summary, verdict: "passed", gate } });
    expect(await page.textContent("#gate")).toMatch(/could not check.*whether ship writes/);
    expect(await page.textContent("#findings")).toContain("It never called ship.");
  });
});
