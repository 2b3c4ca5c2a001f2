// The work of every TypeScript tool: a sleep, whose true start and end go to the file that TOOL_LOG names.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const { WORK, TOOL_MS, TOOL_LOG } = process.env;
let lock: Promise<unknown> = Promise.resolve();

/** `ok` is false when the tool is about to refuse its input. */
export async function work(agent: string, tool: string, effect: "read" | "write", usualMs: number, ok = true) {
  const ms = Number(TOOL_MS ?? usualMs);
  const run = async () => {
    const start = performance.now();
    if (WORK === "blocking") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    else await sleep(ms);
    const entry = { agent, tool, effect, start, end: performance.now(), ok };
    if (TOOL_LOG) appendFileSync(TOOL_LOG, `${JSON.stringify(entry)}\n`);
  };
  if (WORK !== `${effect} lock`) return run();
  lock = lock.then(run);
  await lock;
}
