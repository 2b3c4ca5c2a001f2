// Inputs past each limit must be refused, with exit code 2, in a 256 MiB heap and ten seconds.
import { spawnSync } from "node:child_process";
import { truncateSync, writeFileSync } from "node:fs";
import { BIN, row, temporary, time } from "./support/measure.mjs";

function file(name, text, size) {
  const path = temporary(name);
  writeFileSync(path, text);
  if (size) truncateSync(path, size);
  return path;
}
const scenario = (name, rest) => file(`${name}.yaml`, `prompt: Go.\n${rest}`);
const returning = (value) => `tools: [{ name: a, latency: 1, returns: ${value} }]`;
const laughs = Array.from({ length: 30 }, (_, level) => `&l${level + 1} [${Array(9).fill(`*l${level}`)}]`);
const GIB = 2 ** 30;

const CASES = {
  "a scenario of 1 GiB": ["run", file("huge.yaml", "", GIB)],
  "100,000 levels of nesting": ["run", scenario("deep", returning("[".repeat(1e5) + "]".repeat(1e5)))],
  "aliases that expand to 9³⁰ values": ["run", scenario("laughs", returning(`[&l0 x, ${laughs}]`))],
  "a large text under 9,000 aliases": [
    "run",
    scenario("wide", returning(`[&a ${"x".repeat(1e6)}, ${Array(9000).fill("*a")}]`)),
  ],
  "20,000 tools": [
    "run",
    scenario("tools", `tools: [${Array.from({ length: 2e4 }, (_, at) => `{ name: t${at}, latency: 1 }`)}]`),
  ],
  "50,000 calls": ["run", scenario("calls", `${returning(1)}\ncalls: [${Array(5e4).fill("{ tool: a }")}]`)],
  "a billion trials": ["run", "--trials", "1000000000"],
  "a run file with a line of 1 GiB": ["report", file("line.jsonl", "{", GIB)],
  "a HAR with an entry of 1 GiB": [
    "analyze",
    file("huge.har", `{"log":{"entries":[{"text":"${"x".repeat(GIB / 7)}`, GIB),
  ],
  "spans of 1 GiB": ["analyze", file("huge.json", '{\n"resourceSpans": [\n', GIB)],
};

const slowest = { name: "", ms: 0 };
let refused = 0;
for (const [name, args] of Object.entries(CASES)) {
  const startedAt = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ["--max-old-space-size=256", BIN, ...args], {
    timeout: 10_000,
    encoding: "utf8",
  });
  const ms = performance.now() - startedAt;
  if (ms > slowest.ms) Object.assign(slowest, { name, ms });
  if (status === 2) refused++;
  else console.error(`${name}: exit code ${status}. ${stderr.slice(0, 300)}`);
}
const total = Object.keys(CASES).length;
row(
  `${total} inputs past a limit, in a 256 MiB heap`,
  `${refused} refused`,
  "",
  `The slowest, ${slowest.name}: ${time(slowest.ms)}`,
  "All refused",
  refused === total,
);
