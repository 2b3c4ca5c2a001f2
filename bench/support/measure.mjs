import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Bench } from "tinybench";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = join(ROOT, "dist/cli/abreast.js");

const folder = mkdtempSync(join(tmpdir(), "abreast-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

export function temporary(name, data) {
  const path = join(folder, name);
  if (data) writeFileSync(path, JSON.stringify(data));
  return path;
}

/** These arguments make Node report its peak memory. */
const WATCHED = ["--import", join(import.meta.dirname, "peak-memory.mjs")];

/** Runs Node to its end. With `isWatched`, it also gives the peak memory. */
export async function node(args, isWatched = false) {
  const startedAt = performance.now();
  const child = spawn(process.execPath, [...(isWatched ? WATCHED : []), ...args.map(String)], {
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
  const [[code], stdout, stderr, peak] = await Promise.all([once(child, "close"), ...child.stdio.slice(1).map(text)]);
  if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}.\n${stdout}${stderr}`);
  return { stdout, ms: performance.now() - startedAt, peakMib: Number(peak) / 1024 };
}

/** The median milliseconds of each task. They take turns, so that drift lands on all of them. */
export async function sideBySide(tasks, turns) {
  const times = Object.fromEntries(Object.keys(tasks).map((name) => [name, []]));
  for (let turn = 0; turn < turns; turn++) {
    const bench = new Bench({ iterations: 1, time: 0, warmup: false, throws: true });
    for (const [name, task] of Object.entries(tasks)) bench.add(name, task, { async: true });
    for (const { name, result } of await bench.run()) times[name].push(result.latency.mean);
  }
  return Object.fromEntries(
    Object.entries(times).map(([name, all]) => [name, all.sort((a, b) => a - b)[all.length >> 1]]),
  );
}

export const time = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`);
export const times = (ratio) => `${ratio.toFixed(2)}×`;
export const mebibytes = (mib) => `${mib.toFixed(0)} MiB`;

/** Prints one line of a Markdown table. A missed target also fails the process. */
export function row(work, ours, baseline, result, target, isMet) {
  if (isMet === false) process.exitCode = 1;
  console.log(
    `| ${work} | ${ours} | ${baseline} | ${result} | ${target ? `${target}: ${isMet ? "met" : "MISSED"}` : ""} |`,
  );
}

/** The row of a time that may be at most `most` times that of the earlier build. */
export function comparedRow(work, ms, { name }, most) {
  const ratio = ms.ours / ms.before;
  row(work, time(ms.ours), `${name}: ${time(ms.before)}`, times(ratio), `At most ${most}×`, ratio <= most);
}

/** Meridian, with log-normal latencies and tools that fail 5% of the time. */
export const NOISY = {
  name: "noisy",
  model: "claude-sonnet-5",
  prompt: "Check the job, the weather and the permit.",
  tools: Object.entries({ status: 3000, weather: 2600, permit: 2500 }).map(([name, median]) => ({
    name,
    latency: { median, p95: median * 2 },
    fails: "5%",
  })),
  mock: { first_token: { median: 2000, p95: 3000 }, per_call: 400, answer: 2600 },
};
