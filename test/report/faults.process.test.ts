import { exec } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { agentCommand } from "../support/agent-cases.js";
import { appCommand, appModel } from "../support/app-model.js";
import { abreast, BIN, ROOT, scratch } from "../support/cli.js";
import { dateAt, linesOf, loop, summaryOf, TRIP, WRITERS } from "../support/logs.js";
import { LOOKUPS, output } from "../support/outputs.js";
import { describeInBrowser } from "../support/page.js";
import { quickOrder } from "../support/scenarios.js";
import { KEY } from "../support/stub.js";

const PHONE = { viewport: { width: 390, height: 800 } };
const read = (path) => [["read_file", { path }, "text"]];

async function twoRuns(before, after) {
  const files = [];
  for (const [seed, latency] of [before, after].entries()) {
    const scenario = { ...LOOKUPS, tools: [{ name: "get_stock", latency }] };
    files.push((await output(".jsonl", "run", scenario, "--strategy", "parallel", "--seed", seed + 1)).file);
  }
  return files;
}

describe("a comparison says whether a change is beyond chance", () => {
  const noisy = (median) => ({ median, p95: 1.5 * median });
  test.each([
    [3000, 4000, /got worse.*Every trial changed alike, so that is not chance.*95% interval.*no spread/s],
    [
      noisy(3000),
      noisy(6000),
      /got worse.*That is beyond chance: the 95% interval of the change in wall time is \+\d+% … \+\d+%/s,
    ],
    [
      noisy(3000),
      noisy(3030),
      /no clear difference.*That may be chance: the 95% interval of the change in wall time is -/s,
    ],
  ])("from %j to %j", async (before, after, expected) => {
    expect(
      (await abreast("compare", ...(await twoRuns(before, after)), { env: { COLUMNS: "400" } })).stdout.replaceAll(
        "\n",
        " ",
      ),
    ).toMatch(expected);
  });
});

describe("a report card", () => {
  const check = async (words, probe) =>
    (
      await abreast(
        "check",
        "--agent",
        `"${process.execPath}" "${join(ROOT, "test/support/small-pool.mjs")}" ${words}`,
        "--probe",
        probe,
        "--json",
      )
    ).json.checks[0];

  test("says how many reads a small pool ran at once", async () => {
    expect(await check("2", "reads-overlap")).toMatchObject({
      status: "passed",
      description: "Runs 2 of 3 reads at the same time",
    });
    expect((await check("3", "reads-overlap")).description).toBe("Runs three reads at the same time");
  });

  test("counts both the failed probes and the causes that its headline names", async () => {
    const probes = ["reads-overlap", "eight-reads"].flatMap((name) => ["--probe", name]);
    const { stdout } = await abreast("check", "--agent", agentCommand("anthropic", "ran-serially"), ...probes);
    expect(stdout).toContain("The check failed on reads-overlap. Of 2 probes: 0 passed, 2 failed (from 1 cause).");
  });

  test("says what the model did, when that made the agent crash", async () => {
    expect((await check("3", "unknown-tool")).failure).toMatch(
      /^The model called get_weather, a tool that was not on offer\. .*status 1.*No tool is named get_weather/s,
    );
  });
});

test("an app that prints its error and sends no request has that shown", async () => {
  const { stderr } = await abreast("run", "chain", "--trials", 1, "--agent", "echo Use arun for async tools");
  expect(stderr).toContain("its output ends with:\nUse arun for async tools");
});

describe("logs", () => {
  const rounds = [read("a"), read("b")];

  test.each([
    ["whole", (a, b) => [a[0], b[0], b[1], a[1], a[2], b[2]]],
    ["of which one is cut off and the other lacks its start", (a, b) => [a[0], b[1], b[2]]],
    ["of which one lacks its start", (a, b) => [a[0], a[1], b[1], a[2], b[2]]],
    ["of which one lacks its middle", (a, b) => [a[0], b[0], a[1], b[2]]],
  ])("two conversations with one prompt, %s, get no finding", async (_, mix) => {
    const { results } = await summaryOf(linesOf(mix(loop("Go.", rounds, "a"), loop("Go.", rounds, "b"))));
    expect(results[0].findings).toEqual([]);
  });

  test("a SWE-agent trajectory is read, with one result for several calls and without its demonstration", async () => {
    const call = (id, name) => ({ id, type: "function", function: { name, arguments: "{}" } });
    const step = (...calls) => [
      { role: "assistant", content: "", tool_calls: calls },
      { role: "tool", content: "ok", tool_call_ids: calls.map(({ id }) => id) },
    ];
    const demo = step(call("d", "open")).map((message) => ({ ...message, is_demo: true }));
    const history = [
      ...demo,
      { role: "user", content: "Fix it." },
      ...step(call("a", "open"), call("b", "find_file")),
      ...step(call("c", "edit")),
    ];
    const { folder, write } = scratch();
    write("x.traj", {
      trajectory: [],
      history,
      replay_config: JSON.stringify({ agent: { model: { name: "gpt-4o" } } }),
    });
    const { totals, results } = (await abreast("analyze", folder, "--json")).json;
    expect([totals.responses, totals.toolCalls, results[0].model, results[0].findings]).toEqual([2, 3, "gpt-4o", []]);
  });

  test("a finding gives its file and line", async () => {
    const pairs = loop("Go.", [read("a"), [...read("b"), ...read("c")]]);
    pairs[2].request.messages.at(-1).content.pop();
    const [finding] = (await summaryOf(linesOf(pairs))).results[0].findings;
    expect(finding).toMatchObject({ kind: "missing-result", place: expect.stringMatching(/log:2$/) });
  });
});

describeInBrowser("a page points at the fault", (open) => {
  test("the link of a race lands on the racing calls, and the agent gets no efficiency", async () => {
    const agent = agentCommand("anthropic", "write-race");
    const { file, summary } = await output(".html", "run", quickOrder(), "--agent", agent, "--trials", 1);
    const page = await open(file);
    await page.locator(".finding a").first().click();
    const focused = page.locator('.strip[data-arm="agent"] .marked:focus');
    expect(await focused.getAttribute("title")).toMatch(/^create_invoice.*write-race/);
    expect(await page.locator(".waterfall .bar.marked").count()).toBe(2);
    expect(summary.results[1]).toMatchObject({
      efficiency: null,
      idealMessage: expect.stringContaining("not compared"),
    });
    expect(await page.locator('table[aria-label="Against the ideal"] >> text=agent').count()).toBe(0);
  });

  test("the page of logs counts what its trend leaves out, links its advice, and heads failures with no count", async () => {
    const onDay = (day, tag, model) =>
      loop(tag, [read("a"), read("b")], tag).map((pair, step) => ({
        request: { ...pair.request, model },
        response: { ...pair.response, model, ...(step === 2 && { stop_reason: "max_tokens" }) },
        ...(day !== null && { timestamp: dateAt(day * 86_400_000 + 2000 * step), duration_ms: 1000 }),
      }));
    const log = scratch().write(
      "log.jsonl",
      linesOf([...onDay(0, "a", "m1"), ...onDay(2, "b", "m2"), ...onDay(null, "c", "m2")]),
    );
    const page = await open((await output(".html", "analyze", log)).file);
    expect(await page.textContent("#trend")).toContain("1 of the 3 have no date, and are left out.");
    expect(await page.locator("#findings h3").allTextContents()).toEqual(["Failures"]);
    await page.locator("#habits a").first().click();
    expect(await page.textContent("#explorer .place")).toMatch(/log\.jsonl:1$/);
  });

  test("on a phone no number is cut off", async () => {
    const pages = [
      ["compare", ...(await twoRuns(3000, 4000))],
      ["run", LOOKUPS],
      ["analyze", scratch().write("log.jsonl", linesOf([...TRIP, ...loop("Other.", [read("a"), read("b")], "b")]))],
      ["run", "batching", "--model", "gpt-5.5", "--model", "gpt-5.4"],
    ];
    for (const args of pages) {
      const page = await open((await output(".html", ...args)).file, PHONE);
      const rights = await page
        .locator("td")
        .evaluateAll((cells) => cells.map((cell) => cell.getBoundingClientRect().right));
      expect(Math.max(...rights), args[0]).toBeLessThanOrEqual(390);
    }
  });

  test("a zoom stays with its panel, and is not printed", async () => {
    const page = await open((await output(".html", "run", "chain", "order", "--trials", 1)).file);
    const widths = () =>
      page.locator(".waterfall").evaluate(({ scrollWidth, clientWidth }) => scrollWidth / clientWidth);
    await page.getByRole("button", { name: "Zoom in" }).click();
    expect(await widths()).toBeGreaterThan(1.5);
    await page.emulateMedia({ media: "print" });
    expect(await widths()).toBe(1);
    await page.emulateMedia({ media: "screen" });
    await page.selectOption("[name=panel]", "1");
    expect([await page.textContent(".zoom output"), await widths()]).toEqual(["1×", 1]);
  });
});

test("every command that a report prints runs as it is", async () => {
  const { folder, path, write } = scratch();
  symlinkSync(BIN, path("abreast"));
  const env = {
    PATH: [folder, dirname(process.execPath), process.env.PATH].join(":"),
    HOME: folder,
    ANTHROPIC_API_KEY: KEY,
  };
  const shell = (command) =>
    promisify(exec)(`exec </dev/null; ${command}`, { cwd: folder, env }).catch((error) => error);
  const quoted = (text) => `'${text}'`;
  write("log.jsonl", WRITERS.transcript(TRIP));
  write("slow.json", { ...LOOKUPS, tools: LOOKUPS.tools.map((tool) => ({ ...tool, latency: 3 * tool.latency })) });
  write("quick.json", LOOKUPS);
  await shell("abreast run quick.json --strategy parallel --out base.jsonl");
  const reports = [
    'abreast init "my file.yaml"',
    "abreast init --from log.jsonl --out log.yaml",
    "abreast gate slow.json --mock --baseline base.jsonl",
    `abreast check --probe writes-in-order --agent ${quoted(agentCommand("anthropic", "write-race"))}`,
    `abreast record --agent ${quoted(appCommand())} --base-url ${(await appModel()).url} --out app.yaml --out app.html`,
  ];
  for (const report of reports) {
    const { stdout } = await shell(report);
    // A report that can be saved has capitals in place of a command, which may hold a key.
    const filled = stdout.replace("SCENARIO", "slow.json").replace("COMMAND", quoted(agentCommand("anthropic")));
    const printed = filled.match(/abreast (run|gate|check) [^`\n]*/g) ?? [];
    expect(printed, `${report}\n${stdout}`).not.toEqual([]);
    for (const command of printed) {
      const { code = 0, stderr } = await shell(command);
      // A verdict is no fault of the command.
      expect([0, 1, 3], `${command}\n${stderr}`).toContain(code);
    }
    if (!report.includes("record")) continue;
    expect(readFileSync(path("app.html"), "utf8")).toContain(`<pre>${printed[0]}</pre>`);
    const lines = stdout.trimEnd().split("\n");
    expect(lines.length - lines.findIndex((line) => line.startsWith("Of ")), stdout).toBeLessThanOrEqual(24);
  }
});
