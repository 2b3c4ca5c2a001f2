import { join } from "node:path";
import { INSTANT, quickOrder } from "./scenarios.js";

const node = (word = "") => `"${process.execPath}" "${join(import.meta.dirname, "pool-agent.mjs")}" ${word}`;
const PYTHON = `python3 "${join(import.meta.dirname, "../../examples/agent.py")}"`;

/** 24 reads, of which every eighth is slow. */
const wide = (slowMs, more) => ({
  name: "wide",
  prompt: "Look up the parts.",
  tools: [{ name: "get", latency: 50 }],
  calls: Array.from({ length: 24 }, (_, n) => ({ tool: "get", input: { n }, latency: n % 8 ? 50 : slowMs })),
  mock: INSTANT,
  ...more,
});

const edits = {
  name: "edits",
  prompt: "Edit the files.",
  tools: [{ name: "edit", effect: "write", resource: "path", latency: 100 }],
  calls: ["a", "a", "b"].map((path, n) => ({ tool: "edit", input: { path, n } })),
  mock: INSTANT,
};

/** Loops that lose time, and their sound twins, each with the finding that it must get. `scale` makes the losses larger. */
export function poolCases(scale = 1) {
  const cases = [
    ["fixed groups", node("groups"), wide(600 * scale, { max_concurrency: 8 }), "partly-serial"],
    ["a sliding pool", node(), wide(600, { max_concurrency: 8 }), null],
    ["a pool of its own", node(), wide(600), null],
    ["a pool in Python", PYTHON, wide(600), null],
    ["a sleep between writes", node(`sleep=${1000 * scale}`), quickOrder(), "dead-time"],
    ["a write that runs twice", node("twice"), quickOrder(), "executed-twice"],
    ["writes in turn", node(), quickOrder(), null],
    ["writes in turn in Python", PYTHON, quickOrder(), null],
    ["edits with no lock", node("no-locks"), edits, "write-race"],
    ["edits with a lock on each file", node("locks"), edits, null],
    ["edits in turn in Python", PYTHON, edits, null],
  ];
  return cases.map(([words, command, scenario, kind]) => ({ api: "anthropic", words, command, scenario, kind }));
}
