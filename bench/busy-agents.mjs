// Gates each faulty and each sound test agent 50 times over, while every core is kept busy. It takes about 12 minutes.
// With ONLY=lost-time, it gates only the loops that lose time and their sound twins.
// The agents cover three APIs. Each gate must give the right verdict and exactly the right finding.
import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { createJiti } from "jiti";
import { gate } from "../dist/lib/index.js";
import { row } from "./support/measure.mjs";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { AGENT_CASES } = await jiti.import("../test/support/agent-cases.ts");
const { poolCases } = await jiti.import("../test/support/pool-cases.ts");
const CASES = [...poolCases(), ...(process.env.ONLY === "lost-time" ? [] : AGENT_CASES)];
const REPEATS = Number(process.env.REPEATS ?? 50);
const AT_ONCE = 6;

const spinners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ["-e", "for (;;);"]));
process.on("exit", () => spinners.map((spinner) => spinner.kill()));

let wrong = 0;
const queue = CASES.values();
async function work() {
  for (const { api, words, kind, command, scenario } of queue) {
    for (let repeat = 0; repeat < REPEATS; repeat++) {
      // One trial decides each gate, so no slip can hide behind the others.
      const { verdict, results } = await gate({
        scenarios: [scenario],
        agent: command,
        rules: { pass_rate: "100%", drop_to: "0%" },
      });
      const found = results
        .at(-1)
        .findings.map((finding) => finding.kind)
        .join();
      if (verdict === (kind ? "regressed" : "passed") && found === (kind ?? "")) continue;
      wrong++;
      console.error(`${api} ${words}: ${verdict}, with ${found || "no finding"}`);
    }
  }
}
await Promise.all(Array.from({ length: AT_ONCE }, work));
row(
  `${CASES.length} agents, each gated ${REPEATS} times on a busy machine`,
  `${CASES.length * REPEATS} gates`,
  "",
  `${wrong} wrong`,
  "None wrong",
  wrong === 0,
);
process.exit();
