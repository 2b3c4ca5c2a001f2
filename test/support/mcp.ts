import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { ROOT, scratch } from "./cli.js";

export const SDK_SERVER = join(ROOT, "conformance/mcp/server.mjs");

/** A process that has ended, but that its parent has not yet waited for, counts as gone. */
function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** The hand-written server, with a record of its processes and of the calls that it got. */
export function shop(settings = {}) {
  const log = scratch().path("log.jsonl");
  const args = [join(ROOT, "test/support/mcp-server.mjs"), JSON.stringify({ log, ...settings })];
  const entries = () =>
    existsSync(log)
      ? readFileSync(log, "utf8")
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line))
      : [];
  const pids = () => entries().flatMap(({ pid }) => pid ?? []);
  return {
    args,
    entry: { command: process.execPath, args },
    command: [process.execPath, ...args].map((word) => `'${word}'`).join(" "),
    calls: () => entries().filter(({ name }) => name),
    pids,
    alive: () => pids().filter(isAlive),
  };
}

/** Starts a server that prints its URL. */
export async function listening(args) {
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return String((await once(child.stdout, "data"))[0]).trim();
}
