// The work of every TypeScript tool: a sleep, whose true start and end go to the file that TOOL_LOG names.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** `ok` is false when the tool is about to refuse its input. */
export async function work(agent: string, tool: string, effect: "read" | "write", ms: number, ok = true) {
  const start = performance.now();
  await sleep(ms);
  const entry = { agent, tool, effect, start, end: performance.now(), ok };
  if (process.env.TOOL_LOG) appendFileSync(process.env.TOOL_LOG, `${JSON.stringify(entry)}\n`);
}
