import { readFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { InputError, run } from "../../src/index.js";
import { matches } from "../../src/scenario/inputs.js";
import { bundledScenarioFiles, loadOneScenario, readSystemPrompt, stem } from "../../src/scenario/load.js";
import { drawLatency, parseAmount, parseDuration } from "../../src/scenario/quantities.js";
import { scenarioJsonSchema } from "../../src/scenario/schema.js";
import { abreast, scratch } from "../support/cli.js";
import { bundled, lookups } from "../support/scenarios.js";

const withTool = (fields) => `prompt: Go.\ntools:\n  - name: a\n${fields.replace(/^/gm, "    ")}\n`;
const withKeys = (keys) => `prompt: Go.\ntools: [{ name: a, latency: 1s }, { name: b, latency: 1s }]\n${keys}\n`;
const withInput = (input) =>
  `${withTool("latency: 1\ninput_schema: { properties: { zip: { type: string } }, required: [zip] }")}calls: [{ tool: a, input: { ${input} } }]`;
const inBraces = (fields) => `prompt: Go.\ntools: [{ name: a, ${fields} }]\n`;
const laughs = Array.from(
  { length: 12 },
  (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
).join("\n");

describe("a scenario", () => {
  const load = (text) => loadOneScenario(scratch().write("s.yaml", text));

  it("opens with known keys that have no value", async () => {
    const empty = "gate:\nmcp:\nmodel:\nmock: { first_token: { min: 1, max: 2, p95: }, batch }";
    const plain = "mock: { first_token: { min: 1, max: 2 } }";
    expect(await load(`${inBraces("latency: 1, effect: , timeout")}${empty}`)).toStrictEqual(
      await load(`${inBraces("latency: 1")}${plain}`),
    );
  });

  it("takes a $ key for data where the tool's schema leaves room for it", async () => {
    const tool = inBraces("latency: 1, input_schema: { properties: { filter: { type: object }, $top: {} } }");
    const { calls } = await load(`${tool}calls: [{ tool: a, input: { filter: { n: { $gt: 5 } }, $top: 1 } }]`);
    expect(calls[0].input).toEqual({ filter: { n: { $gt: 5 } }, $top: 1 });
  });

  it("takes a tool for an unsure write, with a note, if it has no effect and its name may mean a change", async () => {
    const names = ["delete_user", "search_replace", "check_out_cart", "fetch_and_store", "query_database"];
    const tools = [...names, "get_user", "weather"].map((name) => ({ name, latency: 1000 }));
    const summary = await run({ scenarios: [{ prompt: "Go.", tools }], trials: 1, strategies: ["parallel"] });
    expect(summary.notes.flatMap((note) => /(\w+) has no effect/.exec(note)?.[1] ?? [])).toEqual(names);
    expect(
      (await loadOneScenario({ prompt: "Go.", tools })).tools.map(({ effect, unsure }) => [effect, unsure]),
    ).toEqual([...names.map(() => ["write", true]), ["read", undefined], ["read", undefined]]);
  });
});

describe("a bad scenario", () => {
  it.each([
    ["a misspelt key", withTool("latancy: 1s"), ':4: tools[0].latancy is not a known key. Did you mean "latency"?'],
    [
      "a misspelt inner key",
      withTool("latency: { medain: 1s, p95: 2s }"),
      'latency.medain is not a known key. Did you mean "median"?',
    ],
    ["a negative latency", withTool("latency: -5"), ":4: tools[0].latency is -5. Give a duration"],
    ["an unknown unit", withTool("latency: 3 parsecs"), ':4: tools[0].latency is "3 parsecs". Give a duration'],
    ["a decimal comma", withTool("latency: 1,5s"), 'is "1,5s". Give a duration'],
    ["a decimal comma in braces", inBraces("latency: 1,5s"), ':2: "5s" is read as a key with no value. Inside { }'],
    [
      "no space after a colon",
      inBraces("latency: 1, effect:write"),
      '"effect:write" is read as a key with no value. Put a space',
    ],
    ["no space in a rule", withKeys('gate: { wall:"<=2s" }'), "Put a space after its colon"],
    ["a comma in a description", inBraces("latency: 1, description: Rain, wind"), "tools[0].wind is not a known key"],
    ["a comma in an input", withInput("zip: red, blue"), '"blue" is read as a key with no value'],
    [
      "an unknown key with no value",
      withTool("latency: 1\nefect:"),
      'efect is not a known key. Did you mean "effect"?',
    ],
    ["an empty key in the wrong place", withTool("latency: 1\nwall:"), "tools[0].wall is not a known key"],
    [
      "an empty unknown key in a latency",
      withTool("latency: { min: 1, max: 2, mean }"),
      "latency.mean is not a known key",
    ],
    ["an unknown matcher", withInput("zip: { $like: a }"), "calls[0].input.zip.$like is not a known matcher"],
    ["a misspelt matcher", withInput("zip: { $anyof: [a] }"), 'Did you mean "$any_of"?'],
    ["a key beside a matcher", withInput("zip: { $any_of: [a], $optinal: true }"), 'Did you mean "$optional"?'],
    ["half a matcher", withInput("zip: { $optional: true }"), "needs $any_of beside it"],
    ["an endless latency", withTool("latency: .inf"), "is Infinity. Give a duration"],
    ["no latency", withTool("effect: read"), ":3: tools[0].latency is missing. Give a duration"],
    [
      "a low p95",
      withTool("latency:\n  median: 2s\n  p95: 1s"),
      ":6: tools[0].latency.p95 is 1000. That is below the median",
    ],
    ["half a distribution", withTool("latency: { min: 1s }"), "Give {median, p95}, {min, max}"],
    [
      "an ambiguous share",
      withTool("latency: 1\nfails: 20"),
      ":5: tools[0].fails is 20. Give always, once, never or a share",
    ],
    ["an unknown effect", withTool("latency: 1\neffect: delete"), 'effect is "delete". Give one of: read, write.'],
    [
      "a repeated tool",
      `${withTool("latency: 1")}  - { name: a, latency: 2 }`,
      ':5: tools[1].name is "a", which is already used',
    ],
    [
      "an undeclared tool",
      withKeys("calls:\n  - tool: hotel"),
      ':4: calls[0].tool is "hotel", which is not declared. Declared tools: a and b.',
    ],
    [
      "an unknown call",
      withKeys("calls: [{ tool: a, after: [nothing] }]"),
      'calls[0].after[0] is "nothing", which is not declared',
    ],
    [
      "a cycle",
      withKeys("calls:\n  - { tool: a, after: [b] }\n  - { tool: b, after: [a] }"),
      ":4: calls[0].after makes a cycle: a → b → a.",
    ],
    [
      "a refused tool_choice",
      withKeys("tool_choice: any"),
      ':3: tool_choice is "any", which claude-sonnet-5-6 rejects',
    ],
    [
      "a misspelt tool_choice",
      withKeys("tool_choice: required"),
      'tool_choice is "required". Give one of: auto, any, none.',
    ],
    ["a forced tool that blocks others", withKeys("tool_choice: { tool: a }"), "so b could never be called"],
    [
      "refused thinking",
      withKeys("thinking: disabled"),
      ':3: thinking is {"type":"disabled"}, which claude-sonnet-5-6 rejects',
    ],
    [
      "a variant's refused setting",
      withKeys("variants:\n  v:\n    thinking: { budget_tokens: 2000 }"),
      ":5: variants.v.thinking is",
    ],
    [
      "a forced choice under manual thinking",
      withKeys("model: claude-haiku-4-5\nthinking: { budget_tokens: 2000 }\ntool_choice: any"),
      "Thinking may not be enabled",
    ],
    [
      "a rule with no comparison",
      withKeys("gate: { rounds: 1 }"),
      'gate.rounds is 1. Give a comparison and a limit, in quotes, such as "<= 1".',
    ],
    ["a drop that is none", withKeys("gate: { pass_rate: 80%, drop_to: 90% }"), "Give less than the pass_rate of 80%"],
    ["a missing system file", withKeys("system_file: nope.md"), ':3: system_file is "nope.md". Cannot read'],
    ["a key given twice", withKeys("prompt: Again."), ':3: cannot read "prompt: Again.". This key is given twice.'],
    ["a key in two spellings", withKeys("Prompt: Again."), 'repeats "prompt" in another spelling'],
    ["tabs", "prompt: Go.\ntools:\n\t- name: a", "does not allow tabs"],
    ["a pasted fence", `\`\`\`yaml\n${withKeys("```")}`, "That is a Markdown fence"],
    [
      "a number that the tool takes as text",
      withInput("zip: 02134"),
      "calls[0].input.zip is 2134, and the tool's input_schema wants a string. Put it in quotes.",
    ],
    [
      "a misspelt input",
      withInput('zpi: "1"'),
      'calls[0].input.zpi is not in the tool\'s input_schema. Did you mean "zip"?',
    ],
    ["no prompt", "tools: [{ name: a, latency: 1 }]", "prompt is missing"],
    ["an empty file", "\n# nothing\n", "is empty"],
    ["a list", "- a", 'the file is ["a"]. Give keys with values.'],
    ["UTF-16", Buffer.from(`\ufeff${withKeys("")}`, "utf16le"), "is not UTF-8 text. Save it as UTF-8."],
    ["a huge file", `#${"x".repeat(9 << 20)}`, "larger than the limit of 8 MiB"],
    ["deep nesting", withTool(`latency: 1\nreturns: ${"[".repeat(100)}${"]".repeat(100)}`), "limit of 64 levels"],
    [
      "very deep nesting",
      withTool(`latency: 1\nreturns: ${"[".repeat(20_000)}${"]".repeat(20_000)}`),
      "limit of 64 levels",
    ],
    ["an alias bomb", `l0: &l0 x\n${laughs}`, "10000 aliases"],
    [
      "a large text under many aliases",
      withTool(`latency: 1\nreturns: [&a ${"x".repeat(100_000)}, ${Array(200).fill("*a")}]`),
      "16000000 characters",
    ],
    [
      "a tool's name in the wrong case",
      "prompt: Go.\ntools: [{ name: GET_ORDER, latency: 1 }, { name: get_offer, latency: 1 }]\ncalls: [{ tool: get_order }]",
      'Did you mean "GET_ORDER"?',
    ],
    ["another tool's word for a key", withKeys("calls: [{ tool: a, depends_on: [b] }]"), 'Did you mean "after"?'],
    ["too many calls", withKeys(`calls: [${Array(5001).fill("{tool: a}")}]`), "The limit is 5000"],
  ])("with %s is refused with its place, value and way out", async (_, text, message) => {
    const file = scratch().write("bad.yaml", text);
    const { code, stdout, stderr } = await abreast("run", file);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toContain(message);
    expect(stderr.startsWith(file)).toBe(true);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it("names the line in JSON, and the file of a module that fails", async () => {
    const { write } = scratch();
    const json = write("bad.json", JSON.stringify({ prompt: "Go.", tools: [{ name: "a", latency: "soon" }] }, null, 2));
    expect((await abreast("run", json)).stderr).toContain('bad.json:6: tools[0].latency is "soon"');
    expect(await abreast("run", write("bad.ts", "export default {{"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Cannot load"),
    });
    expect((await abreast("run", write("none.mjs", "export const a = 1"))).stderr).toContain("exports no scenario");
  });

  it("gives a result or a clear error, whatever value stands at any key", async () => {
    const paths = [
      ["prompt"],
      ["tools"],
      ["calls"],
      ["mock"],
      ["gate"],
      ["variants"],
      ["thinking"],
      ["tool_choice"],
      ["cache"],
      ["max_tokens"],
    ];
    const toolPaths = ["latency", "input_schema", "returns", "fails", "timeout"].map((key) => ["tools", 0, key]);
    const property = fc.asyncProperty(
      fc.constantFrom(...paths, ...toolPaths, ["calls", 0, "input"]),
      fc.jsonValue({ maxDepth: 3 }),
      async (path, value) => {
        const scenario = bundled("meridian");
        path.slice(0, -1).reduce((at, key) => at[key], scenario)[path.at(-1)] = value;
        const outcome = await run({ scenarios: [scenario], trials: 1, strategies: ["eager"] }).catch((error) => error);
        expect(outcome instanceof InputError || outcome.results?.length > 0, outcome.stack).toBe(true);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 400 });
  });
});

describe("a scenario as people save it", () => {
  const clean = stringify(lookups({ system: "One.\nTwo.", max_concurrency: 2 }));
  it.each([
    ["carriage returns alone", "yaml", clean.replaceAll("\n", "\r")],
    ["a byte-order mark and CRLF", "yaml", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    [
      "capital letters",
      "YML",
      clean
        .replace("prompt", "Prompt")
        .replaceAll("latency", "LATENCY")
        .replace("3s", "3 S")
        .replace("- name", "- Effect: READ\n    name"),
    ],
    [
      "empty keys and lines, and a quoted number",
      "yaml",
      `---\n\n${clean.replace("max_concurrency: 2", 'max_concurrency: "2"')}\ncalls:\nmodel:\n\n`,
    ],
    [
      "JSON indented with tabs",
      "json",
      `\ufeff${JSON.stringify(lookups({ system: "One.\r\nTwo.\r\n", max_concurrency: 2 }), null, "\t")}`,
    ],
    [
      "a CommonJS module",
      "cjs",
      `module.exports = ${JSON.stringify(lookups({ system: "One.\nTwo.", max_concurrency: 2 }))}`,
    ],
  ])("with %s equals the clean one", async (_, extension, text) => {
    const { write } = scratch();
    expect(await loadOneScenario(write(`a.${extension}`, text))).toEqual(
      await loadOneScenario(write("clean.yaml", clean)),
    );
  });

  it("reads a system prompt the same from any editor", () => {
    expect(readSystemPrompt(scratch().write("s.md", "\ufeffOne.\r\nTwo.\r\n\r\n"))).toBe("One.\nTwo.");
  });
});

describe("quantities", () => {
  it("reads any duration in any spelling", () => {
    const units = fc.constantFrom(
      ["", 1],
      ["ms", 1],
      ["MS", 1],
      ["s", 1000],
      ["S", 1000],
      ["seconds", 1000],
      ["min", 60_000],
    );
    const property = fc.property(
      fc.nat(100_000),
      units,
      fc.constantFrom("", " ", "  "),
      (hundredths, [unit, factor], gap) => {
        expect(parseDuration(`${hundredths / 100}${gap}${unit}`.trim().toLowerCase())).toBeCloseTo(
          (hundredths * factor) / 100,
          6,
        );
      },
    );
    fc.assert(property, { seed: 1 });
  });

  it("reads amounts", () => {
    expect(["5,000", "5k", "$0.05", "1.5x", "1,5", "0,050", "-1"].map(parseAmount)).toEqual([
      5000,
      5000,
      0.05,
      1.5,
      null,
      null,
      null,
    ]);
  });

  it("draws latencies with the quantiles asked for", () => {
    const sorted = (latency) =>
      Array.from({ length: 20_000 }, (_, index) => drawLatency(latency, `${index}`)).sort((a, b) => a - b);
    const logNormal = sorted({ median: 800, p95: 2000 });
    expect(logNormal[10_000] / 800).toBeCloseTo(1, 1);
    expect(logNormal[19_000] / 2000).toBeCloseTo(1, 1);
    expect([0, 5000, 19_999].map((index) => Math.round(sorted({ min: 100, max: 500 })[index] / 10))).toEqual([
      10, 20, 50,
    ]);
    expect([...new Set(sorted({ samples: [3, 1, 2] }))]).toEqual([1, 2, 3]);
  });
});

describe("the answer key", () => {
  it.each([
    [{ city: "Tokyo" }, { city: " tokyo ", units: "c" }, true],
    [{ city: "Tokyo" }, { city: "Osaka" }, false],
    [{ at: { x: 1 } }, { at: { x: 1, y: 2 } }, true],
    [{ ids: [1, 2] }, { ids: [1, 2, 3] }, false],
    [{ n: 1 }, { n: "1" }, false],
    [{ unit: { $any_of: ["c", "celsius"] } }, { unit: "Celsius" }, true],
    [{ unit: { $any_of: ["c"] } }, {}, false],
    [{ unit: { $any_of: ["c"], $optional: true } }, {}, true],
  ])("matches %j against %j: %s", (pattern, input, isMatch) => {
    expect(matches(pattern, input)).toBe(isMatch);
  });

  it("tells apart equal calls, and calls that are subsets of others", async () => {
    const calls = [
      { id: "again", tool: "a", after: ["first"], latency: 100 },
      { id: "first", tool: "a", latency: 10 },
      { id: "narrow", tool: "a", input: { k: 1 }, latency: 1 },
    ];
    const { results } = await run({
      scenarios: [lookups({ tools: [{ name: "a", latency: 0 }], calls })],
      strategies: ["batched"],
    });
    expect(results[0]).toMatchObject({ toolMs: 111, rounds: 2, minRounds: 2, correct: 1, findings: [] });
  });
});

describe("the JSON Schema for editors", () => {
  const shipped = JSON.parse(readFileSync("scenario.schema.json", "utf8"));

  it("is up to date (npm run schema)", () => {
    expect(shipped).toEqual(scenarioJsonSchema());
  });

  it("accepts the bundled scenarios, and not a misspelt key", () => {
    const isValid = (data) => new Validator(shipped, "2020-12").validate(data).valid;
    expect(bundledScenarioFiles().filter((file) => !isValid(bundled(stem(file))))).toEqual([]);
    expect(isValid({ ...bundled("chain"), promt: "" })).toBe(false);
  });
});
