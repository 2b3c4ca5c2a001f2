// The three steps for an app. Each gives `problems`, which is empty when the step went as it should.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { HERE, PORT, ROOT } from "./apps.mjs";
import { run, runApp } from "./processes.mjs";
import { describe, faultsOf, readLog, refusals } from "./truth.mjs";

const ABREAST = resolve(process.env.ABREAST ?? join(ROOT, "dist/cli/abreast.js"));

const sameSet = (a, b) => a.length === b.length && a.every((item) => b.includes(item));
const exited = (what, { code, stderr }) => `${what} ended with ${code}:\n${stderr.trim().slice(-2000)}`;
const standInErrors = (requests) => [...new Set(requests.flatMap(({ error }) => error ?? []))];

/** Runs `action` in the app's folder and environment, and adds what the tools and the stand-in saw meanwhile. */
async function watch({ app, standIn, scratch }, mode, isLogged, action) {
  const log = join(scratch, `${randomUUID()}.jsonl`);
  const env = {
    ...process.env,
    PATH: [join(HERE, ".venv/bin"), join(HERE, "node_modules/.bin"), process.env.PATH].join(delimiter),
    // The AI SDK's provider, which Mastra also uses, wants the version in the URL. Anthropic's own SDK adds it.
    ANTHROPIC_BASE_URL: app.isAiSdk ? `${standIn.url}/v1` : standIn.url,
    OPENAI_BASE_URL: `${standIn.url}/v1`,
    ANTHROPIC_API_KEY: "stand-in-key",
    OPENAI_API_KEY: "stand-in-key",
    PORT: String(PORT),
    TOOL_LOG: log,
    ...mode.env,
  };
  const cwd = app.folder({ scratch, isMended: mode.isMended, isLogged });
  const [before, start] = [standIn.requests.length, performance.now()];
  const ended = await action({ cwd, env });
  const seconds = (performance.now() - start) / 1000;
  return { ...ended, seconds, log: readLog(log), requests: standIn.requests.slice(before) };
}

function abreast(bench, mode, args) {
  const { command, server } = bench.app;
  const all = [...args, "--agent", command, ...(server ? ["--ready", server.ready, "--trigger", server.trigger] : [])];
  // The truth is found at the usual times, because a busy machine can part calls of 2 ms.
  const env = { ...mode.env, ...(bench.toolMs && { TOOL_MS: bench.toolMs }) };
  return watch(bench, { ...mode, env }, Boolean(env.TOOL_MS ?? env.WORK), (options) =>
    run(process.execPath, [ABREAST, ...all], options),
  );
}

/** Runs the app against the stand-in, without abreast. */
export async function findTruth(bench, mode) {
  const ran = await watch(bench, mode, true, (options) => runApp(bench.app, options));
  const faults = faultsOf(ran.log);
  const problems = [...standInErrors(ran.requests), ...refusals(ran.log)];
  if (ran.code !== 0) problems.push(exited("The app", ran));
  else if (ran.log.filter(({ effect }) => effect === "write").length < 2)
    problems.push("The app's writes did not run.");
  else if (!sameSet(faults, mode.faults)) problems.push(`The tool log should show: ${describe(mode.faults)}.`);
  return { ...ran, problems, summary: ran.code === 0 && ran.log.length > 0 ? describe(faults) : "unknown" };
}

/** Records the app as it comes. */
export async function record(bench) {
  const { app, standIn, scenario } = bench;
  const baseUrl = app.provider === "openai" ? `${standIn.url}/v1` : standIn.url;
  const ran = await abreast(bench, app.modes[0], [
    "record",
    "--base-url",
    baseUrl,
    "--out",
    scenario,
    ...(app.recordFlags ?? []),
  ]);
  const problems = [...standInErrors(ran.requests), ...refusals(ran.log)];
  if (ran.code !== 0) problems.push(exited("record", ran));
  else if (!existsSync(scenario)) problems.push("record wrote no scenario.");
  else if (ran.requests.length === 0) problems.push("record sent nothing to the stand-in.");
  return { ...ran, problems };
}

/** Gates the app in one mode. The verdict and the findings must be exactly those that the truth calls for. */
export async function gate(bench, mode, truth) {
  const ran = await abreast(bench, mode, ["gate", bench.scenario, "--allow-writes", "--json"]);
  const problems = refusals(ran.log);
  if (ran.requests.length > 0) problems.push(`The stand-in got ${ran.requests.length} requests during the gate.`);
  if (!ran.stdout.startsWith("{"))
    return { ...ran, verdict: `exit ${ran.code}`, findings: [], problems: [...problems, exited("gate", ran)] };

  const { verdict, results } = JSON.parse(ran.stdout);
  const rows = results.filter(({ strategy }) => strategy === "agent");
  const findings = [...new Set(rows.flatMap((row) => row.findings.map(({ kind }) => kind)))];
  const [wanted, code] = mode.faults.length > 0 ? ["regressed", 1] : ["passed", 0];
  if (verdict !== wanted || ran.code !== code)
    problems.push(`The verdict is ${verdict} with exit ${ran.code}. It should be ${wanted} with exit ${code}.`);
  if (!sameSet(findings, mode.faults)) problems.push(`The findings should be: ${mode.faults.join(", ") || "none"}.`);
  if (mode.fix && !rows.some((row) => row.findings.some(({ fix }) => fix.includes(mode.fix))))
    problems.push(`The fix should say "${mode.fix}".`);
  for (const { strategy, failed, failures } of results)
    if (failed > 0) problems.push(`${failed} trials of ${strategy} failed: ${JSON.stringify(failures)}`);
  if (bench.app.keepsLog)
    for (const tool of new Set(truth.log.map((entry) => entry.tool)))
      if (!ran.log.some((entry) => entry.tool === tool)) problems.push(`${tool} never ran during the gate.`);
  return { ...ran, verdict, findings, problems };
}
