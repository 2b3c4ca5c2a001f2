// Quick tools on a busy machine: short timeouts must hold, and only a serial loop may be called serial.
// Five loops with tools of 5 or 20 ms run 20 times on each clock and under `serve`.
import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { promisify } from "node:util";
import { createJiti } from "jiti";
import { gate } from "../dist/lib/index.js";
import { BIN, ROOT, row, temporary } from "./support/measure.mjs";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { agentCommand } = await jiti.import("../test/support/agent-cases.ts");
const { timedAgent } = await jiti.import("../test/support/timed-cases.ts");
const { quickOrder } = await jiti.import("../test/support/scenarios.ts");
const REPEATS = Number(process.env.REPEATS ?? 20);

const spinners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ["-e", "for (;;);"]));
process.on("exit", () => spinners.map((spinner) => spinner.kill()));

const withLatency = (latency, more) => ({
  ...quickOrder(more),
  tools: quickOrder().tools.map((tool) => ({ ...tool, latency })),
});
/** The long answer makes the waits worth skipping. */
const slowAnswer = { mock: { first_token: 0, per_call: 0, answer: 1500 } };

async function gated(scenario, agent, clock) {
  const { results } = await gate({ scenarios: [scenario], agent, clock, rules: { pass_rate: "100%", drop_to: "0%" } });
  const { findings, requests } = results.at(-1);
  return [...findings.map(({ kind }) => kind), ...(requests === 3 ? [] : [`${requests} requests`])].join();
}

async function served(scenario, agent) {
  const server = spawn(process.execPath, [BIN, "serve", temporary("scenario.json", scenario), "--port", "0"]);
  let output = "";
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => (output += text));
  while (!output.includes("ABREAST_TOOLS_URL")) await once(server.stdout, "data");
  const exports = output.split("\n").filter((line) => line.startsWith("export "));
  await promisify(exec)([...exports, agent].join("\n"));
  server.kill("SIGINT");
  await once(server, "close");
  return [...new Set([...output.matchAll(/([\w-]+) \((?:loop|model)\)/g)].map(([, kind]) => kind))].join();
}

const CASES = [
  ["A 150 ms timeout on 20 ms tools", 20, timedAgent({ timeout: 150 }), ""],
  ["A serial loop with that timeout", 20, timedAgent({ timeout: 150, serial: true }), "ran-serially"],
  ["A concurrent loop on 5 ms tools, in Node", 5, agentCommand("anthropic"), ""],
  ["A concurrent loop on 5 ms tools, in Python", 5, `python3 "${ROOT}/examples/agent.py"`, ""],
  ["A serial loop on 5 ms tools", 5, timedAgent({ serial: true }), "ran-serially"],
];
for (const [work, latency, agent, expected] of CASES) {
  const ways = {
    skipping: () => gated(withLatency(latency, slowAnswer), agent),
    real: () => gated(withLatency(latency), agent, "real"),
    serve: () => served(withLatency(latency), agent),
  };
  const wrong = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    const found = await Promise.all(Object.values(ways).map((way) => way()));
    wrong.push(
      ...Object.keys(ways).flatMap((way, at) => (found[at] === expected ? [] : `${way}: ${found[at] || "none"}`)),
    );
  }
  for (const each of new Set(wrong)) console.error(`${work}, ${each}`);
  row(
    work,
    `${REPEATS} times on each clock and under \`serve\``,
    "",
    `${wrong.length} wrong`,
    "None wrong",
    !wrong.length,
  );
}
process.exit();
