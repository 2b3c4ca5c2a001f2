// npm run bench -- [--before COMMIT | --built FOLDER] [SUITE...]
// Prints the figures of docs/benchmarks.md beside those of an earlier commit, and exits with 1 if a target is missed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { cpus } from "node:os";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { agentGate } from "./agent-gate.mjs";
import { growth } from "./growth.mjs";
import { logs } from "./logs.mjs";
import { results } from "./results.mjs";
import { serve } from "./serve.mjs";
import { ROOT, temporary } from "./support/measure.mjs";
import { trials } from "./trials.mjs";

const SUITES = { trials, serve, logs, "agent-gate": agentGate, growth, results };
const COMPARED = ["trials", "serve", "logs"];

const { values: options, positionals } = parseArgs({
  options: { before: { type: "string", default: "e4b2c9d" }, built: { type: "string" } },
  allowPositionals: true,
});
const names = positionals.length ? positionals : Object.keys(SUITES);

function refuse(message) {
  console.error(message);
  process.exit(2);
}

function buildCommit(commit) {
  console.error(`Building ${commit}, to compare with.`);
  const [cwd, archive] = [temporary("before"), temporary("before.tar")];
  mkdirSync(cwd);
  try {
    execFileSync("git", ["archive", "--output", archive, commit], { cwd: ROOT });
    execFileSync("tar", ["-xf", archive], { cwd });
    // Installing also builds it.
    execFileSync("npm", ["ci", "--silent", "--no-audit"], { cwd });
  } catch {
    refuse(`${commit} could not be built. Fetch the whole history, or name a built checkout with --built FOLDER.`);
  }
  return cwd;
}

function earlierBuild() {
  const folder = options.built ? resolve(options.built) : buildCommit(options.before);
  const bin = join(folder, "dist/cli/abreast.js");
  if (!existsSync(bin)) refuse(`${bin} does not exist. Run "npm ci" in ${folder}.`);
  return { bin, name: options.built ? basename(folder) : options.before };
}

const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) refuse(`There is no suite ${unknown}. The suites are ${Object.keys(SUITES).join(", ")}.`);
const before = names.some((name) => COMPARED.includes(name)) ? earlierBuild() : undefined;

console.log(`Node ${process.version}, on ${cpus().length} cores of ${cpus()[0].model.trim()}.\n`);
console.log("| Work | abreast | Compared with | Ratio | Target |\n| --- | --- | --- | --- | --- |");
for (const name of names) await SUITES[name](before);
