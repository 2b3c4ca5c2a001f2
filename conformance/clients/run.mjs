// Runs each coding agent in examples/coding-agents on the scenario order, and prints a Markdown table.
// Names as arguments choose some of them. It needs Linux, because the agents run with no network but loopback.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, time, times } from "../../bench/support/measure.mjs";
import { isolated } from "../isolated.mjs";

const MODULES = join(import.meta.dirname, "node_modules");
const example = (name) => join(ROOT, "examples/coding-agents", name);
// The example imports the SDK, so it must run from beside it.
const sdkAgent = join(MODULES, "agent-sdk.mjs");
copyFileSync(example("agent-sdk.mjs"), sdkAgent);

const CLIENTS = {
  "claude-code": ["Claude Code", "@anthropic-ai/claude-code", `sh "${example("claude-code.sh")}"`],
  "agent-sdk": ["Claude Agent SDK", "@anthropic-ai/claude-agent-sdk", `node "${sdkAgent}"`],
  codex: ["Codex", "@openai/codex", `sh "${example("codex.sh")}"`],
  "gemini-cli": ["Gemini CLI", "@google/gemini-cli", `sh "${example("gemini-cli.sh")}"`],
  pi: ["pi", "@earendil-works/pi-coding-agent", `sh "${example("pi.sh")}"`],
};
const listed = (items) => items.map((item) => `\`${item}\``).join(", ") || "none";

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CLIENTS);
if (!chosen.every((id) => Object.hasOwn(CLIENTS, id)))
  throw new Error(`The clients are ${Object.keys(CLIENTS).join(", ")}.`);

console.log("| Client | Serial | Agent | Speed-up | Findings on `order` |");
console.log("| --- | --- | --- | --- | --- |");
for (const [name, packageName, agent] of chosen.map((id) => CLIENTS[id])) {
  const { version } = JSON.parse(readFileSync(join(MODULES, packageName, "package.json"), "utf8"));
  const [serial, row] = (await isolated(["run", "order", "--trials", "3", "--agent", agent], join(MODULES, ".bin")))
    .results;
  if (row.failures.length) throw new Error(`${name} failed on order: ${JSON.stringify(row.failures)}`);
  const cells = [
    `${name} ${version}`,
    time(serial.wallMs.p50),
    time(row.wallMs.p50),
    times(row.speedup.value),
    listed(row.findings.map(({ kind }) => kind)),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}
