// Measures every framework, and prints the results of docs/frameworks.md. With --write, it also puts them there.
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { checks } from "./checks.ts";
import { npmPackage, pythonVersion } from "./frameworks.ts";
import { measure } from "./measure.ts";
import { behaviourTable, causeTable, FRAMEWORKS, wallTable } from "./tables.ts";

const PAGE = join(import.meta.dirname, "../../docs/frameworks.md");
const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s;
const PROVIDERS = ["@ai-sdk/anthropic", "@ai-sdk/openai", "@langchain/anthropic", "@langchain/core"];

const { values: flags } = parseArgs({
  options: {
    trials: { type: "string", default: "3" },
    concurrency: { type: "string", default: "5" },
    write: { type: "boolean" },
  },
});

function countOf(flag: "trials" | "concurrency"): number {
  if (!/^[1-9]\d*$/.test(flags[flag])) throw new Error(`--${flag} is "${flags[flag]}". Give a whole number above 0.`);
  return Number(flags[flag]);
}

const [trials, concurrency] = [countOf("trials"), countOf("concurrency")];
await measure(trials, concurrency, (left) => {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${left ? `${left} trials to start` : ""}`);
});

const verdicts = checks();
const versions = [...FRAMEWORKS, ...PROVIDERS.map((name) => npmPackage(name))];
const results = `
## Behaviour

${behaviourTable()}

## Wall time

Seconds from the first request to the end of the last response; the median of ${trials}. † marks a time won by racing
writes or by passing the limit.

${wallTable()}

## Checks

${verdicts.map(({ isMet, text }) => `- ${isMet ? "" : "**Failed:** "}${text}`).join("\n")}

## Causes

${causeTable()}

## Versions

${versions.map((each) => `${each.package} ${each.version}`).join(", ")}.

Node ${process.versions.node} and Python ${pythonVersion}, on ${availableParallelism()} cores of ${cpus()[0]?.model}.
${concurrency} trials ran at once, at a 5-minute load average of ${loadavg()[1]?.toFixed(1)}.

`;

console.log(results.trim());
if (flags.write)
  writeFileSync(
    PAGE,
    readFileSync(PAGE, "utf8").replace(RESULTS, () => results),
  );
if (!verdicts.every(({ isMet }) => isMet)) process.exitCode = 1;
