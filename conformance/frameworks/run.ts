// node run.ts [ID...] [--write]: runs `check` on each framework, and prints the tables of docs/frameworks.md.
// It exits with 1 if a target is missed. --write changes nothing if a probe fails with no listed cause, or if the code
// that a cause cites is no longer in the framework's source.
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CODING_AGENTS } from "./coding-agents.ts";
import { askPython } from "./installed.ts";
import { JAVASCRIPT_FRAMEWORKS } from "./javascript/frameworks.ts";
import { doubtsAbout, measure, missedTargets, type Score } from "./measure.ts";
import { PYTHON_FRAMEWORKS } from "./python/frameworks.ts";
import { scoreboard } from "./tables.ts";

const PAGE = join(import.meta.dirname, "../../docs/frameworks.md");
const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s;
const ALL = [...JAVASCRIPT_FRAMEWORKS, ...PYTHON_FRAMEWORKS, ...CODING_AGENTS];

const { values: flags, positionals: ids } = parseArgs({
  allowPositionals: true,
  options: { write: { type: "boolean" } },
});
const chosen = ids.length ? ALL.filter(({ id }) => ids.includes(id)) : ALL;
if (chosen.length < ids.length) throw new Error(`The frameworks are ${ALL.map(({ id }) => id).join(", ")}.`);
if (ids.length && flags.write) throw new Error("--write replaces every row, so name no framework with it.");

const scores: Score[] = [];
for (const framework of chosen) {
  console.error(`Checking ${framework.id}.`);
  scores.push(await measure(framework));
}

const results = `
${scoreboard(scores)}

These results are from Node ${process.versions.node} and Python ${askPython("platform.python_version()")}, on ${availableParallelism()} cores of ${cpus()[0]?.model}.

`;
console.log(results.trim());

const doubts = scores.flatMap(doubtsAbout);
const problems = [...doubts, ...scores.flatMap(missedTargets)];
for (const problem of problems) console.error(problem);
if (problems.length) process.exitCode = 1;
if (flags.write && !doubts.length)
  writeFileSync(
    PAGE,
    readFileSync(PAGE, "utf8").replace(RESULTS, () => results),
  );
