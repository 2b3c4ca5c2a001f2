// node conformance/apps/run.mjs [--apps-only] [--keep] [--tool-ms N] [--mode NAME] [APP...]
// Records and gates ordinary apps, and checks each verdict.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ONLY_LOOPBACK } from "../isolated.mjs";
import { APPS, HERE, isInstalled } from "./runner/apps.mjs";
import { findTruth, gate, record } from "./runner/checks.mjs";
import { startStandIn } from "./stand-in/server.mjs";

const QUIET = {
  DO_NOT_TRACK: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  OTEL_SDK_DISABLED: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
};
/** The caller's own keys, proxies and switches, none of which may reach an app. */
const WITHHELD = /^(ANTHROPIC|OPENAI|LANGCHAIN|LANGSMITH)_|_proxy$|^(MODE|BUG|STEPS|OFF|WORK|TOOL_MS)$/i;

function refuse(message) {
  console.error(message);
  process.exit(2);
}

function readArguments() {
  try {
    const options = {
      "apps-only": { type: "boolean" },
      keep: { type: "boolean" },
      "tool-ms": { type: "string" },
      mode: { type: "string", multiple: true },
    };
    return parseArgs({ options, allowPositionals: true });
  } catch ({ message }) {
    refuse(message);
  }
}

function rerunWithOnlyLoopback() {
  const inherited = Object.entries(process.env).filter(([name]) => !WITHHELD.test(name));
  const env = { ...Object.fromEntries(inherited), ...QUIET, APPS_BENCH_ISOLATED: "1" };
  const args = [...ONLY_LOOPBACK, ...process.argv];
  const { status, error } = spawnSync("unshare", args, { env, stdio: "inherit" });
  if (error) refuse(`The apps run only in a network namespace, which needs Linux, unshare and ip: ${error.message}`);
  process.exit(status ?? 1);
}

const { values, positionals } = readArguments();
const appsOnly = values["apps-only"];
const names = positionals.length > 0 ? positionals : Object.keys(APPS);
for (const name of names)
  if (!Object.hasOwn(APPS, name)) refuse(`There is no app ${name}. The apps are ${Object.keys(APPS).join(", ")}.`);
if (!isInstalled()) refuse(`The apps are not installed. Run ${join(HERE, "install.sh")} first.`);
if (!process.env.APPS_BENCH_ISOLATED) rerunWithOnlyLoopback();

const scratch = mkdtempSync(join(tmpdir(), "abreast-apps-"));
if (values.keep) console.error(`The scenarios and abreast's output are kept in ${scratch}`);
else process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

const standIn = await startStandIn();
const problems = [];
const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);
const apisOf = ({ requests }) =>
  [...new Set(requests.map(({ path, stream }) => `${path.slice(4)} ${stream ? "streamed" : "plain"}`))]
    .sort()
    .join(", ");

/** Keeps a step's problems and output, and says whether it went well. */
function note(step, result) {
  problems.push(...result.problems.map((problem) => `${step}: ${problem}`));
  writeFileSync(join(scratch, `${step.replaceAll(/\W+/g, "-")}.txt`), result.stdout + result.stderr);
  return result.problems.length === 0;
}

async function benchApp(name, app) {
  const bench = { app, standIn, scratch, toolMs: values["tool-ms"], scenario: join(scratch, `${name}.yaml`) };
  const isRecorded = !appsOnly && note(`${name}, record`, await record(bench));
  for (const mode of app.modes.filter((each) => values.mode?.includes(each.name) ?? true)) {
    const truth = await findTruth(bench, mode);
    note(`${name}, ${mode.name}, alone`, truth);
    const cells = [name, app.framework, mode.name, truth.summary];
    if (appsOnly) printRow([...cells, apisOf(truth), truth.requests.length, truth.seconds.toFixed(1)]);
    else if (!isRecorded) printRow([...cells, "not recorded (wrong)", "", ""]);
    else {
      const gated = await gate(bench, mode, truth);
      const verdict = note(`${name}, ${mode.name}, gate`, gated) ? gated.verdict : `${gated.verdict} (wrong)`;
      printRow([...cells, verdict, gated.findings.join(", ") || "none", gated.seconds.toFixed(1)]);
    }
  }
}

const isAbsent = (name) => APPS[name].needs && !existsSync(APPS[name].needs);
for (const name of names.filter(isAbsent)) console.error(`Skipped ${name}: there is no app at ${APPS[name].needs}`);

const columns = ["App", "Framework", "Mode", "Truth", ...(appsOnly ? ["APIs", "Requests"] : ["Verdict", "Findings"])];
printRow([...columns, "Seconds"]);
printRow([...columns, "Seconds"].map(() => "---"));
for (const name of names.filter((name) => !isAbsent(name))) await benchApp(name, APPS[name]);
standIn.close();

for (const problem of problems) console.error(`\n${problem}`);
process.exitCode = problems.length > 0 ? 1 : 0;
