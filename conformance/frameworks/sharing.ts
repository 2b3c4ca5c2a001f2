// npm run sharing: with the fix that a finding prints, how long 16 users at once take, against one user.
// It exits with 1 if they take over 10% longer.
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "./abreast.mjs";
import { LOOPS } from "./javascript/loop.ts";
import { askPythonUsers, PYTHON_LOOPS } from "./python/users.ts";
import { agentOf, SCENARIO } from "./users.ts";

const CALL_MS = 1000;
const MAX_RATIO = 1.1;
/** The first run only warms up. */
const COUNTS = [1, 1, 16];

async function timesInJavaScript(loop: string): Promise<number[]> {
  const converse = await agentOf(loop, { callTool: () => sleep(CALL_MS, "Done.") });
  const times: number[] = [];
  for (const length of COUNTS) {
    const startMs = performance.now();
    await Promise.all(Array.from({ length }, () => converse()));
    times.push(performance.now() - startMs);
  }
  return times;
}

async function row(name: string, times: Promise<number[]>): Promise<void> {
  const [, one = Number.NaN, many = Number.NaN] = await times;
  const isMet = many / one <= MAX_RATIO;
  if (!isMet) process.exitCode = 1;
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;
  console.log(
    `| ${name} | ${seconds(one)} | ${seconds(many)} | ${(many / one).toFixed(3)}×${isMet ? "" : ": MISSED"} |`,
  );
}

const server = await serve(SCENARIO, { port: 0 });
Object.assign(process.env, server.env);
console.log("| Loop | One user | 16 users | Ratio |\n|---|---|---|---|");
for (const loop of LOOPS) await row(loop, timesInJavaScript(loop));
for (const loop of PYTHON_LOOPS) await row(`Python, ${loop}`, askPythonUsers(loop, "time", CALL_MS, ...COUNTS));
await server.close();
