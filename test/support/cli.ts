import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { main } from "../../src/cli/main.js";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = join(ROOT, "dist/cli/abreast.js");

function withJson(result) {
  return Object.defineProperty(result, "json", { get: () => JSON.parse(result.stdout) });
}

/** Runs a command line in this process. */
export async function abreast(...args) {
  const {
    isTTY = false,
    env = {},
    signal = new AbortController().signal,
  } = typeof args.at(-1) === "object" ? args.pop() : {};
  const result = { stdout: "", stderr: "", code: -1 };
  const stream = (name) => ({ isTTY, write: (text) => (result[name] += text) });
  result.code = await main(args.map(String), {
    stdout: stream("stdout"),
    stderr: stream("stderr"),
    env,
    interrupts: () => signal,
  });
  return withJson(result);
}

/** Starts the built command, with no credentials but those given. */
export function start(args, { env = {}, cwd = scratch().folder, input = "" } = {}) {
  const child = spawn(process.execPath, [BIN, ...args.map(String)], {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, ...env },
  });
  const result = { stdout: "", stderr: "", code: -1 };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (result[name] += text));
  child.stdin.on("error", () => {}).end(input);
  onTestFinished(() => void child.kill("SIGKILL"));
  const done = new Promise((resolve) =>
    child.on("close", (code) => resolve(withJson(Object.assign(result, { code })))),
  );
  return { child, result, done };
}

/** A folder that lasts as long as the test. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "abreast-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name) => join(folder, name);
  const write = (name, content) => {
    writeFileSync(
      path(name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    return path(name);
  };
  return { folder, path, write };
}

export const byStrategy = (summary) => Object.fromEntries(summary.results.map((row) => [row.strategy, row]));
export const kindsOf = (row) => row.findings.map((finding) => finding.kind);
