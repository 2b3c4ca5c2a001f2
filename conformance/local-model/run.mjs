// node conformance/local-model/run.mjs [--serve] [--port N] [--threads N] [--llama-server PATH] [API...]
// Sets up llama.cpp's server with a small model, and checks run --live, gate --live and record against it.
// It tries the built-in loop and an app on the official SDKs, plain and streamed. abreast's counts of input, cached and
// output tokens must equal those in the server's /metrics and log, and a truncated response must be seen as one.
// With --serve it only serves, until Ctrl-C. The model calls tools only because tools.jinja shows it an example.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { parse } from "yaml";
import { BIN, temporary } from "../../bench/support/measure.mjs";
import { installModel, installServer } from "./install.mjs";
import { startServer } from "./server.mjs";

const BASE_PATHS = { "openai-chat": "/v1", "openai-responses": "/v1", anthropic: "" };
const SCENARIO = join(import.meta.dirname, "weather.yaml");
const TASK = parse(readFileSync(SCENARIO, "utf8"));
/** This ends a response before its first call is complete. */
const TOO_FEW_TOKENS = 3;
const ONE_TRIAL_GATE = ["--pass-rate", "100%", "--drop-to", "0%"];
/** The checks show that no key is needed, and no key of the user's should reach the server. */
const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ANTHROPIC|OPENAI)_/.test(name)));

let files = 0;
const newFile = (ending, data) => temporary(`${files++}.${ending}`, data);

async function abreast(...args) {
  const running = promisify(execFile)(process.execPath, [BIN, ...args.map(String), "--json"], { env: ENV });
  const { code = 0, stdout, stderr } = await running.catch((error) => error);
  if (!stdout) throw new Error(`abreast ${args.join(" ")} exited with ${code}:\n${stderr}`);
  return { status: code, ...JSON.parse(stdout) };
}

/** Each check runs a command, and gives the rows that called the model and the facts that should be true. */
function checksOf(api, url) {
  const baseUrl = ["--base-url", url + BASE_PATHS[api]];
  const live = (...args) => abreast(...args, "--live", "--api", api, ...baseUrl, "--out", newFile("jsonl"));
  const agent = (...args) => [
    "--agent",
    `"${process.execPath}" "${join(import.meta.dirname, "agent.mjs")}" ${api} ${args.join(" ")}`,
  ];
  const batched = (row) => ({ "both calls in one response": row.toolsPerResponse === TASK.calls.length });
  const ran = ({ status, results: [row] }) => ({ rows: [row], facts: { "exit 0": status === 0, ...batched(row) } });
  const truncated = ({ results: [row] }) => ({ facts: { "seen as truncated": row.failures[0]?.kind === "truncated" } });

  const agentChecks = (form) => ({
    [`run --live --agent, ${form}`]: async () => ran(await live("run", SCENARIO, "--trials", 1, ...agent(form))),
    [`gate --live --agent, ${form}`]: async () => ran(await live("gate", SCENARIO, ...ONE_TRIAL_GATE, ...agent(form))),
    async [`record, ${form}`]() {
      const file = newFile("yaml");
      const { rows, facts } = ran(await abreast("record", ...baseUrl, "--out", file, ...agent(form)));
      const gate = await abreast("gate", file, ...ONE_TRIAL_GATE, ...agent(form));
      return { rows, facts: { ...facts, "its scenario gates the app": gate.verdict === "passed" } };
    },
  });

  return {
    async "run --live"() {
      const { status, results } = await live("run", SCENARIO, "--trials", 2);
      // The other two strategies replay the conversation of parallel.
      const [serial, parallel] = ["serial", "parallel"].map((name) => results.find((row) => row.strategy === name));
      const wasIgnored = serial.toolsPerResponse > 1;
      const facts = {
        "exit 0": status === 0,
        ...batched(parallel),
        [wasIgnored ? "ignored switch reported" : "switch obeyed"]:
          wasIgnored === serial.findings.some(({ kind }) => kind === "flag-ignored"),
        "speed-up only over a fair serial": (parallel.speedup === null) === (wasIgnored || serial.correct < 0.5),
      };
      return { rows: [serial, parallel], facts };
    },
    "gate --live": async () => ran(await live("gate", SCENARIO)),
    ...agentChecks("plain"),
    ...agentChecks("streamed"),
    "run --live, low max_tokens": async () =>
      truncated(await live("run", newFile("json", { ...TASK, max_tokens: TOO_FEW_TOKENS }), "--trials", 1)),
    "run --live --agent, low max_tokens": async () =>
      truncated(await live("run", SCENARIO, "--trials", 1, ...agent("plain", TOO_FEW_TOKENS))),
  };
}

/** Prints one line of a Markdown table. A miss also fails the process. */
async function report(server, api, name, check) {
  const before = await server.tokens();
  const { rows, facts } = await check();
  const after = await server.tokens();
  const total = (field) => Math.round(rows.reduce((sum, row) => sum + row[field] * row.trials, 0));
  const ours = rows ? ["inputTokens", "cachedTokens", "outputTokens"].map(total).join(" / ") : "";
  const theirs = rows ? ["input", "cached", "output"].map((kind) => after[kind] - before[kind]).join(" / ") : "";
  const missed = Object.entries({ "equal tokens": ours === theirs, ...facts }).filter(([, isTrue]) => !isTrue);
  if (missed.length) process.exitCode = 1;
  const result = missed.length ? `MISSED: ${missed.map(([fact]) => fact).join(", ")}` : Object.keys(facts).join(", ");
  console.log(`| ${api} | ${name} | ${ours} | ${theirs} | ${result} |`);
}

async function main() {
  const text = { type: "string" };
  const options = { serve: { type: "boolean" }, port: text, threads: text, "llama-server": text };
  const { positionals, values } = parseArgs({ allowPositionals: true, options });
  const apis = Object.keys(BASE_PATHS);
  const unknown = positionals.find((api) => !apis.includes(api));
  if (unknown) throw new Error(`There is no API called ${unknown}. Choose from ${apis.join(", ")}.`);
  if (!existsSync(BIN)) throw new Error("abreast is not built. Run npm ci first.");

  const server = await startServer({
    program: values["llama-server"] ?? installServer(),
    model: installModel(),
    port: values.port ?? (values.serve ? 8080 : 0),
    threads: values.threads,
  });
  if (values.serve) return console.log(`${TASK.model} is at ${server.url}. Press Ctrl-C to stop it.`);

  console.log("| API | Command | abreast: in / cached / out | Server | Result |\n|---|---|---|---|---|");
  for (const api of positionals.length ? positionals : apis) {
    for (const [name, check] of Object.entries(checksOf(api, server.url))) await report(server, api, name, check);
  }
  process.exit();
}

// Exiting stops the server.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
await main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
