import { readFileSync } from "node:fs";
import { drawingOf } from "../../src/analysis/report.js";
import { rowOf } from "../../src/analysis/row.js";
import { abreast, scratch } from "./cli.js";

/** Three lookups whose times the design works out by hand: 9,300, 8,300, 5,300 and 5,100 ms. */
export const LOOKUPS = {
  name: "lookups",
  model: "claude-sonnet-5",
  prompt: "Can the order ship today?",
  tools: [
    { name: "get_stock", latency: 3000 },
    { name: "get_customer", latency: 2000 },
    { name: "get_quote", latency: 1000 },
  ],
  mock: { first_token: 500, per_call: 100, answer: 1000 },
};

export const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export function fanOut(calls, latency: unknown = { median: 800, p95: 2000 }) {
  return {
    ...LOOKUPS,
    max_concurrency: 4,
    tools: [{ name: "look_up", latency }],
    calls: numbered(calls, (key) => ({ id: `c${key}`, tool: "look_up", input: { key } })),
  };
}

/** Runs a command with one `--out`. An object among the arguments stands for a JSON file that holds it. */
export async function output(extension, ...args) {
  const { path, write } = scratch();
  const words = args.map((arg, index) => (typeof arg === "object" ? write(`input-${index}.json`, arg) : arg));
  const file = path(`out${extension}`);
  const result = await abreast(...words, "--json", "--out", file);
  if (!result.stdout) throw new Error(result.stderr);
  return { file, text: readFileSync(file, "utf8"), summary: result.json, code: result.code };
}

/** The report of a run that has only this arm. */
export function reportOfArm(arm, maxConcurrency = undefined) {
  const row = rowOf(arm);
  const summary = { source: "mock", provenance: "A test.", results: [row], savings: [], rankings: [], notes: [] };
  return { kind: "run", summary, drawings: [{ ...drawingOf({ arm, row }), maxConcurrency }] };
}

/** Markup, a formula, a table's bar, a terminal's escape, NUL, and a mark that reverses text. */
export const HOSTILE = '=1+1|</script><img src=x onerror="alert(1)">]]>&amp;[a](b)\u001b[31m\u0000\u202e';
/** The same, as a reader should see it. */
export const HOSTILE_SHOWN = '=1+1|</script><img src=x onerror="alert(1)">]]>&amp;[a](b)\\u001b[31m\\u0000\\u202e';

export const HOSTILE_SCENARIO = {
  name: HOSTILE,
  model: HOSTILE,
  prompt: HOSTILE,
  tools: [
    { name: "works", latency: 100, returns: HOSTILE },
    { name: "breaks", latency: 100, fails: "always", error: HOSTILE },
  ],
  calls: [
    { id: "first", tool: "breaks", input: { note: HOSTILE } },
    { id: HOSTILE, tool: "works", input: { note: HOSTILE } },
  ],
  mock: { batch: "0%" },
};

/** A Claude Code transcript: three reads, one a response, each request 2 s long and each read 1 s. */
export function transcript(name = "Read") {
  const line = (type, second, message) => ({
    type,
    sessionId: "s",
    timestamp: new Date(second * 1000).toISOString(),
    message: { role: type, ...message },
  });
  const response = (index, content) =>
    line("assistant", 3 * index + 2, {
      id: `msg_${index}`,
      model: "claude-sonnet-5",
      content: [content],
      usage: { input_tokens: 100, output_tokens: 10 },
    });
  return [
    line("user", 0, { content: "Read private-0, private-1 and private-2." }),
    ...numbered(3, (index) => [
      response(index, { type: "tool_use", id: `toolu_${index}`, name, input: { file_path: `private-${index}` } }),
      line("user", 3 * index + 3, { content: [{ type: "tool_result", tool_use_id: `toolu_${index}`, content: "ok" }] }),
    ]).flat(),
    response(3, { type: "text", text: "Done." }),
  ];
}
