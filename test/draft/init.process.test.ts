import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { describeCall } from "../../src/mock/traced-call.js";
import { AnswerKey } from "../../src/scenario/answer-key.js";
import { loadOneScenario } from "../../src/scenario/load.js";
import { Progress } from "../../src/scenario/progress.js";
import { abreast, byStrategy, scratch, start } from "../support/cli.js";
import { CORPUS, describeCorpus, readCorpus } from "../support/corpus.js";
import { linesOf, loop, TRIP, WRITERS } from "../support/logs.js";

const runOnce = async (path) => (await abreast("run", path, "--trials", 1, "--json")).json;
const correctIn = async (path) => [...new Set((await runOnce(path)).results.map((row) => row.correct))];

async function initFrom(content, ...flags) {
  const { path, write } = scratch();
  const file = path("made.yaml");
  const outcome = await abreast("init", file, "--from", write("source", content), ...flags);
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  return { ...outcome, file, text, scenario: parse(text) };
}

/** Whether calls would be scored as the scenario's expected ones, as a live model's are. */
async function accepts(file, calls) {
  const progress = new Progress(AnswerKey.of(await loadOneScenario(file)));
  return calls.every(([name, input]) => describeCall(progress, name, input).expected !== null);
}

describe("the starter", () => {
  it("runs, passes its gate, and is never written over", async () => {
    const { folder: cwd, path } = scratch();
    expect((await start(["init"], { cwd }).done).stdout).toContain("abreast run scenario.yaml");
    const text = readFileSync(path("scenario.yaml"), "utf8");
    expect(text).toMatch(/^# yaml-language-server: \$schema=node_modules\/abreast\/scenario.schema.json\n/);
    expect(await correctIn(path("scenario.yaml"))).toEqual([1]);
    expect((await abreast("gate", path("scenario.yaml"), "--mock")).code).toBe(0);
    expect(await start(["init"], { cwd }).done).toMatchObject({ code: 2, stderr: expect.stringContaining("exists") });
    expect(readFileSync(path("scenario.yaml"), "utf8")).toBe(text);
  });

  it("finds the installed schema from a folder below, and can be JSON", async () => {
    const { path, write } = scratch();
    mkdirSync(path("node_modules/abreast"), { recursive: true });
    write("node_modules/abreast/scenario.schema.json", {});
    await abreast("init", "--out", path("evals/a.json"));
    expect(JSON.parse(readFileSync(path("evals/a.json"), "utf8")).$schema).toBe(
      "../node_modules/abreast/scenario.schema.json",
    );
    expect(await correctIn(path("evals"))).toEqual([1]);
  });

  it.each([
    [["a.ts"], ".yaml or .json"],
    [["a.yaml", "b.yaml"], "2 paths"],
    [["--answers", "a.json"], "Add --from"],
    [["--from", "no-such-file"], "no such file"],
  ])("refuses %j", async (args, words) => {
    expect(await abreast("init", ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  });
});

describe("from a log", () => {
  it.each(Object.keys(WRITERS))("takes the calls and their dependencies from %s", async (format) => {
    const { stdout, file, scenario } = await initFrom(WRITERS[format](TRIP));
    expect(stdout).toContain("text copied from the log");
    expect(scenario.prompt).toBe("Plan a trip to Zürich and 東京.");
    expect(scenario.calls.map(({ tool, input, after }) => [tool, input, after])).toEqual([
      ["get_weather", { city: "Zürich" }, undefined],
      ["get_weather", { city: "東京" }, undefined],
      ["get_alert", { id: "W-771" }, ["get_weather-1"]],
      ["get_fares", {}, undefined],
    ]);
    expect(byStrategy(await runOnce(file)).parallel).toMatchObject({ correct: 1, rounds: 2 });
  });

  it("gives a serial run the times of the log", async () => {
    const { file } = await initFrom(WRITERS.har(TRIP));
    // Four calls of 500 ms, and five requests of 1 s.
    expect(byStrategy(await runOnce(file)).serial.wallMs.mean).toBe(7000);
  });

  it("keeps equal calls that one response made together", async () => {
    const { write, path } = scratch();
    const ids = ["a", "b", "c"];
    const log = write("dice.json", [
      { role: "user", content: "Roll three dice." },
      { role: "assistant", content: ids.map((id) => ({ type: "tool_use", id, name: "get_roll", input: {} })) },
      { role: "user", content: ids.map((id) => ({ type: "tool_result", tool_use_id: id, content: id })) },
    ]);
    await abreast("init", path("dice.yaml"), "--from", log);
    expect((await abreast("run", path("dice.yaml"), "--json")).json.results[2]).toMatchObject({
      toolsPerResponse: 3,
      correct: 1,
      findings: [],
    });
  });

  it("orders calls around a write, and leaves out failures, repeats and keys", async () => {
    const calls = [
      ["get.a"],
      ["get_b", {}, "Error: no"],
      ["get.a"],
      ["send_c"],
      ["get_d", {}, "sk-0123456789abcdefgh"],
    ];
    const { scenario } = await initFrom(
      linesOf(
        loop(
          "Go.",
          calls.map((call) => [call]),
        ),
      ),
    );
    expect(scenario.calls.map(({ id, after, returns }) => [id, after, returns])).toEqual([
      ["get_a-1", undefined, "ok"],
      ["send_c-2", ["get_a-1"], "ok"],
      ["get_d-3", ["send_c-2"], "[redacted]"],
    ]);
    expect(scenario.tools.map(({ effect }) => effect)).toEqual(["read", "write", "read"]);
  });

  it.each([
    ["a password that the text names", "DB_PASSWORD=hunter2-xyz", "DB_PASSWORD=[redacted]"],
    ["a key that the cut would halve", `${"x".repeat(1_985)} sk-0123456789abcdefgh`, `${"x".repeat(1_985)} [redacted]`],
    ["a password that is also a scenario's key", 'password="latency"', 'password="[redacted]"'],
    ["a key that begins with another", "A_KEY=abc1234 B_KEY=abc1234-tail", "A_KEY=[redacted] B_KEY=[redacted]"],
  ])("leaves out %s", async (_, result, expected) => {
    const { scenario } = await initFrom(linesOf(loop("Go.", [[["get_a", {}, result]]])));
    expect(scenario.calls[0].returns).toBe(expected);
    expect(scenario.tools[0]).toHaveProperty("latency");
  });

  it("takes the conversation with most calls, or the one named", async () => {
    const text = linesOf([...loop("Small.", [[["get_a"]]], "b"), ...TRIP]);
    expect((await initFrom(text)).scenario.calls).toHaveLength(4);
    expect((await initFrom(text, "--conversation", "source:1")).scenario.prompt).toBe("Small.");
    expect((await initFrom(text, "--conversation", "source:2")).stderr).toContain("none starts there");
  });

  it("refuses a log with no tools, and a file of no known kind", async () => {
    expect(await initFrom(linesOf(loop("Hello.", [])))).toMatchObject({ code: 2, text: "" });
    expect((await initFrom("Dear diary")).stderr).toMatch(/The formats are HAR.*tool list/);
  });
});

describe("from a tool list", () => {
  const schema = { type: "object", properties: { q: { type: "string" } }, required: ["q"] };
  const both = (make) => ["find_it", "do.it"].map(make);
  it.each([
    [
      "Anthropic",
      [...both((name) => ({ name, input_schema: schema })), { type: "web_search_20250305", name: "web_search" }],
    ],
    ["Chat Completions", { tools: both((name) => ({ type: "function", function: { name, parameters: schema } })) }],
    ["Responses", both((name) => ({ type: "function", name, parameters: schema }))],
    ["MCP", { jsonrpc: "2.0", id: 1, result: { tools: both((name) => ({ name, inputSchema: schema })) } }],
  ])("reads the form of %s", async (_, list) => {
    const { file, scenario } = await initFrom(JSON.stringify(list, null, 2));
    expect(scenario.tools).toMatchObject(["find_it", "do_it"].map((name) => ({ name, input_schema: schema })));
    expect(await correctIn(file)).toEqual([1]);
  });

  it("believes MCP's hints over a name", async () => {
    const tools = [true, false].map((readOnlyHint) => ({
      name: readOnlyHint ? "delete_preview" : "get_token",
      inputSchema: {},
      annotations: { readOnlyHint },
    }));
    expect((await initFrom({ tools })).scenario.tools.map(({ effect }) => effect)).toEqual(["read", "write"]);
  });
});

describe("from BFCL", () => {
  const properties = {
    size: { type: "float", optional: true },
    unit: { type: "string", enum: ["m"] },
    at: { type: "dict", properties: { x: { type: "any" } } },
  };
  const given = {
    id: "case_0",
    question: [[{ role: "user", content: "Measure." }]],
    function: [{ name: "geo.area", parameters: { type: "dict", properties, required: ["size", "unit"] } }],
  };
  const answer = {
    id: "case_0",
    ground_truth: [{ "geo.area": { size: [2], unit: ["m", "metre", ""], at: [{ x: [1, "one"] }] } }],
  };

  it("accepts each listed value, even against the case's own schema, and no other", async () => {
    const { file } = await initFrom(given, "--answers", scratch().write("answers.json", answer));
    expect(await accepts(file, [["geo_area", { size: 2, unit: "metre", at: { x: "one" } }]])).toBe(true);
    expect(await accepts(file, [["geo_area", { size: 2, unit: "M.", at: { x: 1 } }]])).toBe(true);
    // BFCL wants each parameter that the tool requires.
    expect(await accepts(file, [["geo_area", { size: 2, at: { x: 1 } }]])).toBe(false);
    expect(await accepts(file, [["geo_area", { size: 2, unit: "km", at: { x: 1 } }]])).toBe(false);
  });

  it("says where it looked for the answers", async () => {
    expect((await initFrom(given)).stderr).toMatch(/not at .*possible_answer.source\. Name them with --answers/);
  });
});

describeCorpus("init on the corpus", (expected) => {
  /** An answer made of the last accepted value of each parameter; the mock sends the first. */
  function lastAccepted(value) {
    if (Array.isArray(value)) return value.map(lastAccepted);
    if (typeof value !== "object" || value === null) return value;
    const entries = Object.entries(value).map(([key, listed]) => [key, lastAccepted(listed.at(-1))]);
    return Object.fromEntries(entries.filter(([, chosen]) => chosen !== ""));
  }

  it.each(["parallel", "parallel_multiple"])(
    "makes 40 scenarios of BFCL's %s, which take alternatives",
    async (kind) => {
      const folder = scratch().path("cases");
      const args = ["init", folder, "--from", join(CORPUS, `bfcl/BFCL_v4_${kind}.json`)];
      expect((await abreast(...args)).code).toBe(0);
      expect(readdirSync(folder)).toHaveLength(40);
      expect(await correctIn(folder)).toEqual([1]);
      for (const line of readCorpus(`bfcl/possible_answer/BFCL_v4_${kind}.json`).trim().split("\n")) {
        const { id, ground_truth } = JSON.parse(line);
        const calls = ground_truth
          .flatMap(Object.entries)
          .map(([name, input]) => [name.replaceAll(".", "_"), lastAccepted(input)]);
        expect(await accepts(join(folder, `${id}.yaml`), calls), id).toBe(true);
      }
      expect((await abreast(...args)).code).toBe(2);
    },
  );

  it("makes a scenario that runs correctly of every recording with a call", async () => {
    const { folder, path } = scratch();
    for (const [index, name] of Object.keys(expected).entries()) {
      if (!expected[name].toolCalls) continue;
      expect((await abreast("init", path(`${index}.yaml`), "--from", join(CORPUS, name))).stderr, name).toBe("");
    }
    expect(await correctIn(folder)).toEqual([1]);
  });
});
