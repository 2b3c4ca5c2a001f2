import { describe, expect, it, test } from "vitest";
import { Arm } from "../../src/analysis/arm.js";
import { summariseRecording } from "../../src/analysis/recording.js";
import { renderCsv } from "../../src/report/formats/csv.js";
import { renderJunit } from "../../src/report/formats/junit.js";
import { renderMarkdown } from "../../src/report/formats/markdown.js";
import { renderPerfetto } from "../../src/report/formats/perfetto.js";
import { renderTerminal } from "../../src/report/formats/terminal.js";
import { renderHtml } from "../../src/report/html/page.js";
import { scratch } from "../support/cli.js";
import { HOSTILE, numbered, reportOfArm } from "../support/outputs.js";
import { describeInBrowser, expectSpans } from "../support/page.js";
import { logReportOf, supportApp, traceOf } from "../support/recording.js";

async function reportOf(conversations) {
  const log = await logReportOf();
  log.summary.conversationCount = conversations.length;
  return summariseRecording(log, traceOf(conversations), "app");
}
const manyApps = (count) => numbered(count, (index) => supportApp(10_000 * index, 5 * index)).flat();
const widest = (text) => Math.max(...text.split("\n").map((line) => line.length));

describe("a recording as text", () => {
  it("draws, gives the traffic, and ends with the answer", async () => {
    const report = await reportOf(supportApp());
    const parts = [
      "conversation 0 (side)",
      "\n  research_policy",
      "\n    conversation 3 (sub-agent)",
      "\n      search_kb",
      "\n  issue_refund",
      "Candidates for batching",
      "Of 9.5 s, the model took 5.8 s (61%), tools 1.7 s (18%), and neither 2.0 s (21%).",
      '"abreast',
      "Conversations 1 and 2 overlapped for 300 ms.",
      "Up to 800 ms: If the side request",
    ];
    for (const text of [renderTerminal(report), renderMarkdown(report)]) {
      const places = parts.map((part) => text.indexOf(part));
      expect(places).not.toContain(-1);
      expect(places).toEqual(places.toSorted((a, b) => a - b));
    }
    expect(renderTerminal(report)).toMatch(/^conversation 1 \(side\) +█+$/m);
  });

  it.each([60, 80, 120])("draws its conversations in %i columns", async (width) => {
    const text = renderTerminal(await reportOf(supportApp()), { width });
    expect(widest(text)).toBeLessThanOrEqual(width);
    expect(text).toMatch(new RegExp(`^(?=.{${width - 1}}$) +0 +9.5 s$`, "m"));
  });

  it("gives its answer in JUnit too", async () => {
    expect(renderJunit(await reportOf(supportApp()))).toMatch(/Of 9.5 s, the model took 5.8 s.*If the side request/);
  });

  it("stays short and narrow for 500 conversations, and says what it leaves out", async () => {
    const text = renderTerminal(await reportOf(manyApps(100)));
    expect(text.split("\n").length).toBeLessThan(120);
    expect(widest(text)).toBeLessThanOrEqual(100);
    const drawn = text.match(/^ *conversation \d+ /gm).length;
    expect(text).toContain(`with ${500 - drawn} whole conversations`);
  });

  it("keeps names as text", async () => {
    const report = await reportOf([
      {
        name: HOSTILE,
        requests: [
          [0, 10, [HOSTILE, "b"]],
          [500, 600],
        ],
      },
    ]);
    for (const text of [renderTerminal(report), renderMarkdown(report), renderHtml(report)])
      for (const mark of ["\u001b", "\u0000", "\u202e"]) expect(text).not.toContain(mark);
    expect(renderHtml(report)).not.toContain("<img");
  });

  it("labels the conversations of an agent's trial by name", () => {
    const trace = traceOf(supportApp().map((each, index) => (index === 3 ? { ...each, name: "researcher" } : each)));
    const arm = new Arm({ scenario: "s", model: "m", variant: "default", strategy: "agent" }, null);
    arm.add(0, trace);
    const lines = renderTerminal(reportOfArm(arm)).split("\n");
    expect(lines).toContain("agent, 9.5 s:");
    expect(lines[lines.findIndex((line) => line.includes("research_policy")) + 1]).toMatch(/^ {4}"researcher" +█/);
  });

  it("goes into CSV, JUnit and Perfetto", async () => {
    const report = await reportOf(supportApp());
    expect(renderCsv(report)).toContain(",agent,1,0,9500,");
    expect(renderJunit(report)).toContain('tests="1" failures="0" errors="0" time="9.500"');
    const slices = JSON.parse(renderPerfetto(report)).traceEvents.filter(({ ph, cat }) => ph === "X" && cat === "call");
    expect(slices.map(({ name, ts, dur }) => [name, ts / 1000, dur / 1000])).toEqual([
      ["research_policy (inferred)", 1420, 1570],
      ["get_order (inferred)", 8000, 700],
    ]);
  });
});

describeInBrowser("a recording's page", (open) => {
  const pageOf = async (conversations, options?) => {
    return open(scratch().write("page.html", renderHtml(await reportOf(conversations))), options);
  };

  test("draws each conversation, with a sub-agent under its call and inferred bars marked", async () => {
    const page = await pageOf(supportApp());
    expect((await page.locator("h2").allInnerTexts()).slice(0, 4)).toEqual([
      "The change that would save most",
      "What ran together",
      "Where the time went",
      "What the recording holds",
    ]);
    const labels = await page.locator(".conversation, .label").allInnerTexts();
    expect(labels[labels.indexOf("research_policy") + 1]).toBe("↳ conversation 3 (sub-agent)");
    expect(await page.locator(".conversation").count()).toBe(5);
    expect(await page.locator(".bar.failed").count()).toBe(0);
    await expectSpans(page.locator(".waterfall"), ".bar.inferred", [
      [1420, 2990],
      [8000, 8700],
    ]);
    expect(await page.locator(".bar.inferred").last().getAttribute("title")).toBe("get_order, ≈ 700 ms, inferred");
    expect(await page.textContent(".legend")).toContain("inferred");
  });

  test("holds 500 conversations, and says what it leaves out of more, or without its script", async () => {
    expect(await (await pageOf(manyApps(100))).locator(".conversation").count()).toBe(500);
    const page = await pageOf(manyApps(600), { javaScriptEnabled: false });
    const drawn = await page.locator(".conversation").count();
    expect(drawn).toBeGreaterThan(20);
    const leftOut = (3000 - drawn).toLocaleString("en");
    expect(await page.textContent("#waterfall .left-out")).toContain(`with ${leftOut} whole conversations`);
  });
});
