import { expect, test } from "vitest";
import { scratch } from "../support/cli.js";
import { fanOut, LOOKUPS, numbered, output, transcript } from "../support/outputs.js";
import { cellsOf, describeInBrowser, expectSpans } from "../support/page.js";

const PHONE = { viewport: { width: 390, height: 664 } };
const DESKTOP = { viewport: { width: 1280, height: 720 } };
const caption = (page) => page.textContent("#explorer .caption");

/** Whether all of an element is in the window, with nothing drawn over its top, middle or bottom. */
const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return [top + 2, (top + bottom) / 2, bottom - 2].every((y) =>
      element.contains(document.elementFromPoint((left + right) / 2, y)),
    );
  });

describeInBrowser("the HTML report, to a new reader", (open) => {
  test("counts failed calls above the waterfall and on each row", async () => {
    const page = await open((await output(".html", "run", "meridian-outage", "--trials", 2)).file, DESKTOP);
    // Two of its three tools always fail, and each is tried twice.
    expect((await cellsOf(page.locator("#figures table"))).map((cells) => cells[1])).toEqual(Array(4).fill("4 of 5"));
    expect(await page.textContent("#findings")).toContain("8 of 10 calls failed");
    expect(await isInSight(page.locator("#findings h3"))).toBe(true);
    expect(await page.locator(".strip-head .bad").allInnerTexts()).toEqual(Array(4).fill("✕ 4 failed calls"));
  });

  test("marks in the menu just those trials in which a call failed", async () => {
    const flaky = { ...LOOKUPS, tools: [{ name: "get_stock", latency: 100, fails: "40%" }] };
    const page = await open((await output(".html", "run", flaky, "--trials", 8, "--strategy", "parallel")).file);
    const counts = [];
    for (let trial = 0; trial < 8; trial++) {
      await page.selectOption("[name=trial]", String(trial));
      counts.push(await page.locator(".bar.failed").count());
      const marked = (await page.textContent("[name=trial] :checked")).match(/✕ (\d) failed call/)?.[1] ?? 0;
      expect(Number(marked)).toBe(counts.at(-1));
    }
    expect([counts.includes(0), counts.includes(1)]).toEqual([true, true]);
  });

  test.for([PHONE, DESKTOP])("never covers the chosen bar, at $viewport.width px", async (size) => {
    const page = await open((await output(".html", "run", "meridian", "--trials", 1)).file, size);
    const chosen = page.locator('.bar[aria-pressed="true"]');
    await page.locator("button.bar").first().press("Enter");
    // Serial has 4 requests and the other three arms have 2, each with 3 calls: 22 bars, there and back.
    const stops = [];
    for (const key of [
      ...Array(21).fill("ArrowRight"),
      ...Array(21).fill("ArrowLeft"),
      ...Array(3).fill("ArrowDown"),
    ]) {
      await page.keyboard.press(key);
      stops.push(await isInSight(chosen));
    }
    expect(stops).toEqual(Array(45).fill(true));

    await page.keyboard.press("Escape");
    const low = page.locator(".bar.call").nth(4);
    await low.evaluate((bar) => scrollBy(0, bar.getBoundingClientRect().bottom - innerHeight + 30));
    await low.dispatchEvent("click");
    expect([await isInSight(chosen), await isInSight(page.locator(".details"))]).toEqual([true, true]);
  });

  test.for([
    [
      ["mcp__warehouse__get_stock_level", "mcp__warehouse__get_stock_location"],
      ["get_stock_level", "get_stock_location"],
    ],
    [["mcp__warehouse_north__get_stock", "mcp__warehouse_south__get_stock"]],
  ])("tells long tool names apart on a phone: %s", async ([names, shown = names]) => {
    const scenario = { ...LOOKUPS, tools: names.map((name) => ({ name, latency: 100 })) };
    const page = await open((await output(".html", "run", scenario, "--strategy", "parallel")).file, PHONE);
    const labels = page.locator(".waterfall .label");
    expect(await labels.allInnerTexts()).toEqual(["model", ...shown]);
    const isCut = ({ scrollWidth, clientWidth, scrollHeight, clientHeight }) =>
      scrollWidth > clientWidth || scrollHeight > clientHeight;
    for (const label of await labels.all()) expect(await label.evaluate(isCut)).toBe(false);
  });

  test("keeps the ticks of its axes apart on a phone", async () => {
    const quick = { ...fanOut(2, 150), mock: { first_token: 100, per_call: 10, answer: 40 } };
    const page = await open((await output(".html", "run", quick, "--trials", 1)).file, PHONE);
    const gaps = await page.locator(".axis").evaluateAll((axes) =>
      axes.flatMap(({ children }) => {
        const shown = [...children].filter((tick) => tick.checkVisibility({ visibilityProperty: true }));
        const boxes = shown.map((tick) => tick.getBoundingClientRect());
        return boxes.slice(1).map(({ left }, index) => left - boxes[index].right);
      }),
    );
    expect(gaps.length).toBeGreaterThan(2);
    expect(Math.min(...gaps)).toBeGreaterThan(0);
  });

  test("explains each strategy beside its bars, also without the script", async () => {
    const page = await open((await output(".html", "run", LOOKUPS)).file, { javaScriptEnabled: false });
    expect(await page.locator(".strip-head").allInnerTexts()).toEqual(
      [
        /^serial.*one call in each/s,
        /^batched.*one after another/s,
        /^parallel.*same time/s,
        /^eager.*early start/s,
      ].map((meaning) => expect.stringMatching(meaning)),
    );
  });

  test("starts the tab's title with the verdict", async () => {
    const titleOf = async (...args) => (await open((await output(".html", ...args)).file)).title();
    expect(await titleOf("gate", LOOKUPS, "--mock")).toMatch(/^✓ The gate passed · lookups/);
    expect(await titleOf("gate", { ...LOOKUPS, mock: { batch: "0%" } }, "--mock")).toMatch(/^✗ The gate failed/);
    expect(await titleOf("run", LOOKUPS)).toMatch(/^Eager saves 4.2 s of serial's 9.3 s/);
  });

  test("gives a log's locations and file names whole, and draws a candidate from any conversation", async () => {
    const { write, folder } = scratch();
    const deep = "/home/someone/projects/a-large-repository/packages/billing-service/src/handlers/invoices".repeat(2);
    const session = (id, lines) =>
      lines
        .map((line) => JSON.stringify({ ...line, sessionId: `s${id}` }))
        .join("\n")
        .replace(/(msg|toolu)_/g, `$1_${id}_`)
        .replace(/"private-(\d)"/g, `"${deep}/report$1.ts"`);
    // Only the first ten conversations are kept whole, and the candidate is in the twelfth.
    for (let id = 10; id < 21; id++) write(`${id}.jsonl`, session(id, [transcript()[0], transcript().at(-1)]));
    const log = write("21-a-session-whose-name-is-as-long-as-a-uuid-or-longer.jsonl", session(21, transcript()));
    const page = await open((await output(".html", "analyze", folder, "--text")).file, PHONE);
    const place = page.locator("#candidates td.place");
    await place.click();
    expect(await page.evaluate(() => String(getSelection()))).toBe(`${log}:2`);
    expect(await place.evaluate((cell) => cell.getBoundingClientRect().right)).toBeLessThan(390);
    expect((await page.textContent("#candidates .item")).match(/report\d.ts/g)).toEqual(
      numbered(3, (index) => `report${index}.ts`),
    );

    await page.getByRole("link", { name: "Read ×3" }).click();
    await expect.poll(() => caption(page)).toContain(`${log}:2`);
    await expectSpans(page.locator(".waterfall"), ".bar.call", [
      [2000, 3000],
      [5000, 6000],
      [8000, 9000],
    ]);
    expect(await isInSight(page.locator(".bar.call").last())).toBe(true);
  });

  test("leads from a row to its waterfall, and back", async () => {
    const scenarios = ["first", "second"].map((name) => ({ ...LOOKUPS, name }));
    const page = await open((await output(".html", "run", ...scenarios)).file, PHONE);
    await page.getByRole("table", { name: "All arms" }).getByRole("link", { name: "second" }).click();
    await expect.poll(() => caption(page)).toMatch(/^second/);
    const row = page.getByRole("table", { name: "Arms of first" }).getByRole("link", { name: "eager" });
    // The second time, the URL does not change.
    for (const _ of [1, 2]) {
      await row.click();
      await expect.poll(() => isInSight(page.locator('[data-arm="eager"] .bar:focus'))).toBe(true);
      expect(await caption(page)).toMatch(/^first/);
    }
    await page.goBack();
    await expect.poll(() => caption(page)).toMatch(/^second/);
  });

  test("opens a comparison on what got worse, marks it, and leads to its bars", async () => {
    const { path } = scratch();
    const [before, after] = [path("before.jsonl"), path("after.jsonl")];
    const same = { ...LOOKUPS, name: "same" };
    await output(".json", "run", same, LOOKUPS, "--out", before);
    await output(".json", "run", same, { ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: "0%" } }, "--out", after);
    const page = await open((await output(".html", "compare", before, after)).file, PHONE);
    expect(await page.title()).toMatch(/^✗ Worse: lookups/);
    expect(await caption(page)).toMatch(/^lookups/);
    const row = page.locator("#changes tbody tr").first();
    expect(await row.locator(".bad").innerText()).toBe("worse");
    await row.getByRole("link").click();
    await expect.poll(() => page.locator(".strip:has(:focus)").getAttribute("data-arm")).toBe(`parallel · ${after}`);
  });

  test("gives the cause and the fix first when a gate falls behind its baseline", async () => {
    const baseline = scratch().path("baseline.jsonl");
    await output(".json", "run", LOOKUPS, "--out", baseline);
    const slower = { ...LOOKUPS, tools: LOOKUPS.tools.with(0, { name: "get_stock", latency: 6000 }) };
    const page = await open((await output(".html", "gate", slower, "--mock", "--baseline", baseline)).file, DESKTOP);
    expect(await page.textContent("h1")).toMatch(/waiting for tools went from 3.0+ s to 6.0+ s/);
    const first = page.locator("#gate .item > span").first();
    expect(await first.innerText()).toMatch(/\nCause: .*get_stock.*\nFix: .*get_stock/);
    expect(await isInSight(first)).toBe(true);
  });

  test("keeps the chosen arm and trial over a reload, and ignores a fragment that does not fit", async () => {
    const scenarios = ["first", "second"].map((name) => ({ ...fanOut(2), name }));
    const page = await open((await output(".html", "run", ...scenarios, "--trials", 5)).file);
    const opening = await caption(page);
    await page.selectOption("[name=panel]", "1");
    await page.selectOption("[name=trial]", "4");
    await page.reload();
    expect(await caption(page)).toMatch(/^second.*showing trial 4/);
    await page.getByRole("button", { name: "Slowest" }).click();
    await page.reload();
    expect(await caption(page)).toMatch(/^second.*showing the slowest/);
    for (const fragment of ["panel=7", "panel=0&trial=99&arm=99", "panel=length&trial=%"]) {
      await page.evaluate((hash) => history.replaceState(null, "", `#${hash}`), fragment);
      await page.reload();
      expect(await caption(page)).toBe(opening);
    }
  });
});
