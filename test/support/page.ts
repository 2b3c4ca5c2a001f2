import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { CHROMIUM, launchChromium, NO_CHROMIUM } from "./chromium.js";

/** Tests that need a browser. Without one they are skipped aloud, unless ABREAST_REQUIRE_ALL_TESTS is set. */
export function describeInBrowser(name, define) {
  const isSkipped = !CHROMIUM && !process.env.ABREAST_REQUIRE_ALL_TESTS;
  if (isSkipped) process.stderr.write(`Skipping the browser tests of ${name}. ${NO_CHROMIUM}\n`);
  describe.skipIf(isSkipped)(name, () => {
    let browser;
    beforeAll(async () => {
      browser = await launchChromium();
    });
    afterAll(() => browser?.close());
    define((file, options) => open(browser, file, options));
  });
}

/** The test fails if the page logs anything, throws, opens a dialog, or asks for anything but itself. */
async function open(browser, file, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const url = pathToFileURL(file).href;
  const noise = [];
  page.on("console", (message) => noise.push(message.text()));
  page.on("pageerror", (error) => noise.push(error.message));
  page.on("dialog", (dialog) => noise.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() !== url && noise.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(noise).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export function cellsOf(table) {
  return table.evaluate(({ tBodies }) =>
    [...tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent)),
  );
}

/** Reads marks off the screen as a person would: against the first and last ticks of the axis in seconds beside them. */
export async function timesOf(chart, selector) {
  return chart.evaluate((element, selector) => {
    const ticks = [...element.querySelectorAll(".axis span")].map((tick) => {
      const { left, right } = tick.getBoundingClientRect();
      return { x: (left + right) / 2, ms: Number.parseFloat(tick.textContent) * 1000 };
    });
    const [first, last] = [ticks[0], ticks.at(-1)];
    const msPerPixel = (last.ms - first.ms) / (last.x - first.x);
    const marks = [...element.querySelectorAll(selector)].map((mark) => {
      const { left, right } = mark.getBoundingClientRect();
      return [left, right].map((x) => first.ms + (x - first.x) * msPerPixel);
    });
    return { marks, msPerPixel };
  }, selector);
}

/** To within a pixel, or the least width of a bar. */
export async function expectSpans(chart, selector, spans) {
  const { marks, msPerPixel } = await timesOf(chart, selector);
  expect(marks).toHaveLength(spans.length);
  for (const [index, [startMs, endMs]] of spans.entries()) {
    const pixelsOff = (side, ms) => Math.abs(marks[index][side] - ms) / msPerPixel;
    expect(pixelsOff(0, startMs)).toBeLessThan(1);
    expect(pixelsOff(1, endMs)).toBeLessThan(endMs - startMs < 5 * msPerPixel ? 5 : 1);
  }
}
