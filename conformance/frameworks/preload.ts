// node preload.ts [ID...]: gates each framework with tools of its own that take 2 ms, as it comes and with the fix.
// It exits with 1 if the preload missed a call, or if the fixed agent is blamed for the order of its calls.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { temporary } from "../../bench/support/measure.mjs";
import { isolated } from "../isolated.mjs";
import type { Summary } from "./abreast.mjs";
import { CLIENT_MODULES, commandOf } from "./installed.ts";
import { JAVASCRIPT_FRAMEWORKS } from "./javascript/frameworks.ts";
import { PYTHON_FRAMEWORKS } from "./python/frameworks.ts";

const ids = process.argv.slice(2);
const SCENARIO = join(import.meta.dirname, "../own-tools.yaml");

console.log("| Framework | As it comes | With the fix |\n| --- | --- | --- |");
for (const framework of [...JAVASCRIPT_FRAMEWORKS, ...PYTHON_FRAMEWORKS]) {
  if (ids.length && !ids.includes(framework.id)) continue;
  const cells = [];
  for (const flag of ["", "--fixed"]) {
    const file = temporary(`${framework.id}${flag}.jsonl`);
    const model = framework.model ? ["--model", framework.model] : [];
    const args = ["gate", SCENARIO, "--allow-writes", "--agent", `${commandOf(framework)} ${flag}`, "--out", file];
    const variables = { MASTRA_TELEMETRY_DISABLED: "1", OWN_TOOLS: "1" };
    const { verdict, results }: Summary = await isolated([...args, ...model], join(CLIENT_MODULES, ".bin"), variables);
    const [, ...trials] = readFileSync(file, "utf8").trim().split("\n");
    const requests = trials.flatMap((line) => JSON.parse(line).traces.agent.requests);
    const isSeen = requests.every(({ calls }) => calls.every(({ sight, isFinal }: never) => sight || isFinal));
    const kinds = results.flatMap(({ findings }) => findings.map(({ kind }) => kind));
    cells.push(`${kinds.join(", ") || verdict}${isSeen ? "" : " (not seen)"}`);
    if (!isSeen || (flag && kinds.some((kind) => kind === "write-race" || kind === "ran-serially")))
      process.exitCode = 1;
  }
  console.log(`| ${framework.name} (${framework.language}) | ${cells.join(" | ")} |`);
}
