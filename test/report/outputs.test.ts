import { parse } from "csv-parse/sync";
import MarkdownIt from "markdown-it";
import { SaxesParser } from "saxes";
import { describe, expect, test } from "vitest";
import { renderJunit } from "../../src/report/formats/junit.js";
import { abreast, scratch } from "../support/cli.js";
import { fanOut, HOSTILE_SCENARIO, HOSTILE_SHOWN, LOOKUPS, output, transcript } from "../support/outputs.js";

const LAZY = { ...LOOKUPS, name: "lazy", mock: { batch: "0%" } };
const CONTROL = /(?!\n)[\p{Cc}\u202e]/u;

/** Throws unless it is well-formed. */
function elementsOf(xml) {
  const elements = [];
  const parser = new SaxesParser();
  parser.on("opentag", ({ name, attributes }) => elements.push({ tag: name, ...attributes, text: "" }));
  parser.on("text", (text) => elements.length && Object.assign(elements.at(-1), { text: elements.at(-1).text + text }));
  parser.write(xml).close();
  return (tag) => elements.filter((element) => element.tag === tag);
}

describe("CSV", () => {
  test("has a row for each arm, with the JSON's numbers and their source", async () => {
    const { text, summary } = await output(".csv", "run", LOOKUPS);
    const rows = parse(text, { columns: true, cast: true });
    expect(rows.map(({ strategy, wallMs }) => [strategy, wallMs])).toEqual([
      ["serial", 9300],
      ["batched", 8300],
      ["parallel", 5300],
      ["eager", 5100],
    ]);
    const {
      wallMs,
      speedup,
      failures: _,
      findings: __,
      mistakes: _m,
      idealMessage: _i,
      callFailures: _c,
      ...plain
    } = summary.results[2];
    expect(rows[2]).toMatchObject({
      ...plain,
      idealMs: "",
      efficiency: "",
      modelsCalled: "claude-sonnet-5",
      wallP95Ms: wallMs.p95,
      speedup: speedup.value,
      source: "mock",
      provenance: summary.provenance,
    });
  });

  test("leaves what is unknown empty", async () => {
    const [row] = parse((await output(".csv", "run", LOOKUPS, "--model", "home-made", "--trials", 1)).text, {
      columns: true,
    });
    expect(row).toMatchObject({ costUsd: "", overlap: "", wallLowMs: "", cachedTokens: "0" });
  });

  test("gives a gate's verdicts and findings", async () => {
    const rows = parse((await output(".csv", "gate", LOOKUPS, LAZY, "--mock")).text, { columns: true });
    expect(rows.map(({ verdict, findings }) => [verdict, findings])).toEqual([
      ["passed", ""],
      ["regressed", "not-batched"],
    ]);
  });
});

describe("the Perfetto trace", () => {
  async function processesOf(...args) {
    const file = JSON.parse((await output(".trace.json", ...args)).text);
    const named = (name) => file.traceEvents.filter((event) => event.name === name);
    const processes = named("process_name").map(({ pid, args }) => ({
      name: args.name,
      threads: named("thread_name")
        .filter((thread) => thread.pid === pid)
        .map(({ tid, args }) => ({
          name: args.name,
          slices: file.traceEvents.filter((event) => event.ph === "X" && event.tid === tid),
        })),
    }));
    return { file, processes };
  }

  test("has a lane for each concurrent call, in microseconds, and says where its numbers came from", async () => {
    const { file, processes } = await processesOf("run", LOOKUPS);
    expect(processes.map(({ threads }) => threads.length - 1)).toEqual([1, 1, 3, 3]);
    expect(processes[3].name).toBe("eager · lookups · claude-sonnet-5 · trial 0 (median, slowest)");
    expect(
      processes[3].threads.map(({ name, slices }) => [name, ...slices.map(({ name, ts, dur }) => [name, ts, dur])]),
    ).toEqual([
      ["model", ["request 1", 0, 800_000], ["request 2", 3_600_000, 1_500_000]],
      ["tools 1", ["get_stock", 600_000, 3_000_000]],
      ["tools 2", ["get_customer", 700_000, 2_000_000]],
      ["tools 3", ["get_quote", 800_000, 1_000_000]],
    ]);
    expect(file.otherData).toMatchObject({ source: "mock", estimatedTokens: true });
    expect(file.traceEvents[0]).toMatchObject({ ph: "i", s: "g", name: file.otherData.provenance });
  });

  test("never overlaps two slices of a thread", async () => {
    const { processes } = await processesOf("run", fanOut(40), "--strategy", "eager");
    expect(processes).toHaveLength(2);
    for (const { threads } of processes) {
      expect(threads).toHaveLength(1 + 4);
      expect(threads.flatMap(({ slices }) => slices)).toHaveLength(2 + 40);
      for (const { slices } of threads)
        for (const [index, { ts }] of slices.slice(1).entries())
          expect(ts).toBeGreaterThanOrEqual(slices[index].ts + slices[index].dur);
    }
  });

  test("makes up no times for a log that has none", async () => {
    const { file, processes } = await processesOf(
      "analyze",
      transcript().map(({ message }) => message),
    );
    expect(processes).toEqual([]);
    expect(file.otherData.leftOutForLackOfTimes).toBe(1);
  });
});

describe("JUnit", () => {
  test("counts a gate's rules: a regression is a failure, and no answer an error", async () => {
    const ruled = { ...LOOKUPS, gate: { wall: "<= 6s" } };
    const unpriced = { ...LOOKUPS, name: "unpriced", model: "home-made", gate: { cost: "<= 1" } };
    const all = elementsOf((await output(".xml", "gate", ruled, LAZY, unpriced, "--mock")).text);
    const counts = ({ tests, failures, errors }) => [tests, failures, errors].map(Number);
    expect(all("testsuite").map(counts)).toEqual([
      [2, 0, 0],
      [1, 1, 0],
      [2, 0, 1],
    ]);
    expect(counts(all("testsuites")[0])).toEqual([5, 1, 1]);
    expect(["testcase", "failure", "error"].map((tag) => all(tag).length)).toEqual([5, 1, 1]);
  });

  test("has a case for each arm of a run, and an error for one that never finished", async () => {
    const { text, summary } = await output(".xml", "run", { ...LOOKUPS, max_requests: 2 });
    const all = elementsOf(text);
    expect(all("testsuites")).toMatchObject([{ tests: "4", failures: "0", errors: "1" }]);
    expect(all("property")).toMatchObject([{ value: summary.provenance }]);
  });

  test("gives each case the wall time of its trials, and each suite the time of writing", async () => {
    const before = Math.floor(Date.now() / 1000) * 1000;
    const all = elementsOf((await output(".xml", "run", LOOKUPS, "--trials", "2")).text);
    expect(all("testcase").map(({ time }) => time)).toEqual(["18.600", "16.600", "10.600", "10.200"]);
    expect([...all("testsuites"), ...all("testsuite")].map(({ time }) => time)).toEqual(["56.000", "56.000"]);
    const [{ timestamp }] = all("testsuite");
    expect(timestamp).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/);
    expect(Date.parse(`${timestamp}Z`)).toBeGreaterThanOrEqual(before);
  });

  test("counts a gate's trials once, however many rules judge them", async () => {
    const { text, summary } = await output(".xml", "gate", { ...LOOKUPS, gate: { wall: "<= 6s" } }, "--mock");
    const { trials } = summary.results.find(({ strategy }) => strategy === "parallel");
    expect(elementsOf(text)("testcase").map(({ time }) => Number(time))).toEqual([(trials * 5300) / 1000, 0]);
  });

  test.each([
    [
      { trials: 1, failed: 3, correct: 0.25, incorrect: 0 },
      "error",
      "3 of 4 trials failed, and 0 were not correct. 1 completed",
    ],
    [{ trials: 1, failed: 3, correct: null, incorrect: null }, "error", "3 of 4 trials failed. 1 completed"],
    [
      { trials: 4, failed: 0, correct: 0.25, incorrect: 3 },
      "error",
      "0 of 4 trials failed, and 3 were not correct. 4 completed",
    ],
    [
      { trials: 3, failed: 1, correct: 2 / 3, incorrect: 1 },
      "system-out",
      "1 of 4 trials failed, and 1 was not correct. 3 completed",
    ],
  ])("leads with what went wrong, and is an error if most trials did: %j", async (change, tag, start) => {
    const { summary } = await output(".xml", "run", LOOKUPS, "--strategy", "parallel");
    const results = [{ ...summary.results.at(-1), ...change }];
    const [{ text }] = elementsOf(
      renderJunit({ kind: "run", summary: { ...summary, results }, drawings: [{ trials: [], walls: [] }] }),
    )(tag);
    expect(text.trim()).toBe(`${start}, in a mean of 5.3 s.`);
  });
});

describe("markup, control characters, | and a leading = stay text", () => {
  const gate = async (extension) => {
    const { text } = await output(extension, "gate", HOSTILE_SCENARIO, "--mock");
    expect(text).not.toMatch(CONTROL);
    return text;
  };

  test("in the HTML's source", async () => {
    const text = await gate(".html");
    expect(text).not.toContain("<img");
    expect(text.match(/<\/script/g)).toHaveLength(2);
  });

  test("in XML", async () => {
    const all = elementsOf(await gate(".xml"));
    expect(all("testsuite")[0].name).toBe(`${HOSTILE_SHOWN} · ${HOSTILE_SHOWN}`);
    expect(all("failure")[0].text).toContain(HOSTILE_SHOWN);
  });

  test("in CSV", async () => {
    const [row] = parse(await gate(".csv"), { columns: true });
    expect(row).toMatchObject({ scenario: `'${HOSTILE_SHOWN}`, model: `'${HOSTILE_SHOWN}`, strategy: "parallel" });
  });

  test("in the Perfetto trace", async () => {
    const { traceEvents } = JSON.parse(await gate(".trace.json"));
    expect(traceEvents.find(({ name }) => name === "breaks (failed)").args.error).toBe(HOSTILE_SHOWN);
  });

  test("in Markdown", async () => {
    const { text } = await output(
      ".md",
      "run",
      HOSTILE_SCENARIO,
      "--model",
      HOSTILE_SCENARIO.model,
      "--model",
      "plain",
    );
    expect(text).not.toMatch(CONTROL);
    const markdown = new MarkdownIt({ html: true, linkify: true });
    const html = markdown.render(text);
    expect(html).not.toMatch(/<(img|a|\/script)\b/);
    expect(html).toContain(`>${markdown.utils.escapeHtml(HOSTILE_SHOWN)}</td>`);
    expect(html).toContain(`<h3>${markdown.utils.escapeHtml(HOSTILE_SHOWN)} · plain`);
  });

  test("in the terminal", async () => {
    const { stdout } = await abreast("run", scratch().write("hostile.json", HOSTILE_SCENARIO));
    expect(stdout).not.toMatch(CONTROL);
    expect(stdout.replace(/\s+/g, " ")).toContain(HOSTILE_SHOWN);
  });
});
