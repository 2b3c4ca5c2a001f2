import { join } from "node:path";
import {
  INTERRUPTED,
  judgeProbe,
  needsSecondTrial,
  skipped,
  summariseCheck,
  wasStopped,
  whyNotApplicable,
  withSharedCauses,
} from "../../analysis/check/judge.js";
import { PROBES, type Probe } from "../../analysis/check/probes.js";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { Report } from "../../analysis/report.js";
import { Tally } from "../../analysis/tally.js";
import { InputError } from "../../base/errors.js";
import { clip, quote, suggest } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { groupBy } from "../../base/lists.js";
import { NoToolsOffered } from "../../measure/agent/fit.js";
import { checkOutputs, isRunFile, writeOutputs } from "../../report/outputs.js";
import { checkLimit, type MeasureCommand, type MeasureOptions } from "../../run/options.js";
import { makePlan } from "../../run/plan.js";
import { Session } from "../../run/session.js";
import { loadOneScenario, PACKAGE_ROOT } from "../../scenario/load.js";
import type { ExpectedCall, Scenario } from "../../scenario/schema.js";
import type { Trace } from "../../trace/trace.js";
import { RunFiles } from "../run-files.js";

type SharedOption =
  | "agent"
  | "ready"
  | "trigger"
  | "preload"
  | "agentTimeoutMs"
  | "allowWrites"
  | "clock"
  | "out"
  | "signal"
  | "onNotice"
  | "onProgress";

/** Each option matches the flag of the same name. */
export interface CheckOptions extends Pick<MeasureOptions, SharedOption> {
  /** The names of the probes to run. The default is all. */
  probes?: string[];
  /** Makes a failed `portable` probe fail the check. */
  strict?: boolean;
  /** The agent's own limit on tools at once, which every probe then allows for. */
  maxConcurrency?: number;
  /** The value of `ABREAST_MODEL`. */
  model?: string;
}

function chooseProbes(given: readonly string[] = []): Probe[] {
  const names = given.map((name) => name.trim().toLowerCase());
  const known = PROBES.map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(`--probe is ${quote(unknown)}, which is not a probe. ${suggest(unknown, known, "Probes")}`);
  return PROBES.filter(({ name }) => !names.length || names.includes(name));
}

/** This many calls beyond the agent's limit leave no doubt that it was passed. */
const CALLS_BEYOND_LIMIT = 9;

/** The probe of the limit repeats its call, on other parts, until it has more calls than the limit. */
function grown(scenario: Scenario, limit: number): Scenario {
  const calls = Array.from({ length: Math.min(limit + CALLS_BEYOND_LIMIT, LIMITS.calls) }, (_, index) => {
    const sku = `P${String(index + 1).padStart(2, "0")}`;
    const returns = `Part ${sku} is on shelf ${101 + index}.`;
    return { ...(scenario.calls[0] as ExpectedCall), id: `get_stock-${index + 1}`, input: { sku }, returns };
  });
  return { ...scenario, calls };
}

async function scenarioFor({ name, finds }: Probe, { maxConcurrency }: CheckOptions): Promise<Scenario> {
  const loaded = await loadOneScenario(join(PACKAGE_ROOT, "probes", `${name}.yaml`));
  const scenario = { ...loaded, max_concurrency: maxConcurrency ?? loaded.max_concurrency };
  return maxConcurrency && finds?.includes("over-limit") ? grown(scenario, maxConcurrency) : scenario;
}

function requireAgent({ agent, maxConcurrency: limit }: CheckOptions): void {
  if (agent === undefined)
    throw new InputError("check needs to know what to check. Add --agent COMMAND, or --mcp COMMAND|URL.");
  checkLimit(limit);
}

/** Adds the line of a crashed agent's output that names its error. */
function withErrorLine(check: ProbeResult, notices: string[] = []): ProbeResult {
  const line = notices
    .join("\n")
    .match(/^\s*[\w.]*(Error|Exception)\b.*/gm)
    ?.at(-1);
  return check.failure && line
    ? { ...check, failure: `${check.failure} Its error was: ${clip(line.trim(), 200)}` }
    : check;
}

/** The commands are not repeated, because they may contain a key. */
function rerunOf({ name, group }: ProbeResult, options: CheckOptions): string {
  const { ready, model, maxConcurrency, agentTimeoutMs, clock } = options;
  const flags = [
    ready && "--ready URL --trigger COMMAND",
    model && "--model MODEL",
    maxConcurrency && `--max-concurrency ${maxConcurrency}`,
    agentTimeoutMs && `--agent-timeout ${agentTimeoutMs}ms`,
    clock && `--clock ${clock}`,
    options.allowWrites && "--allow-writes",
    options.preload === false && "--no-preload",
    group === "portable" && "--strict",
  ];
  return [`abreast check --probe ${name} --agent COMMAND`, ...flags.filter(Boolean)].join(" ");
}

/** A gate's advice on an agent with tools of its own ends with naming a scenario, which a check does not take. */
function withCheckAdvice(error: unknown): never {
  if (!(error instanceof NoToolsOffered)) throw error;
  throw new InputError(
    `The agent offered the model none of the probes' tools. ${error.offered}\n` +
      "To check its loop, have it list its tools with GET $ABREAST_TOOLS_URL, and run each with POST $ABREAST_TOOLS_URL/NAME.\n" +
      'To test the app as it is, run "abreast record --agent COMMAND --out app.yaml", and then gate that file.',
  );
}

/** `check --agent`: runs the probes against the mock, and writes the outputs. */
export async function checkAgent(options: CheckOptions): Promise<Report<"check">> {
  requireAgent(options);
  const { agent, ready, trigger, agentTimeoutMs, clock, signal, onProgress, model, out = [], strict = false } = options;
  const probes = await Promise.all(
    chooseProbes(options.probes).map(
      async (probe): Promise<[Probe, Scenario]> => [probe, await scenarioFor(probe, options)],
    ),
  );
  const command: MeasureCommand = {
    ...{ agent, ready, trigger, agentTimeoutMs, clock, signal, onProgress },
    allowWrites: options.allowWrites,
    preload: options.preload,
    command: "run",
    strategies: ["agent"],
    trials: 1,
    models: model === undefined ? undefined : [model],
  };
  const { header } = await makePlan({ ...command, scenarios: probes.map(([, scenario]) => scenario) });
  checkOutputs(out, []);

  return RunFiles.during(async (files) => {
    files.reserve(out.filter(isRunFile), header);
    const probeRuns = new ProbeRuns(probes, command, options.maxConcurrency !== undefined);
    await probeRuns.run().catch(withCheckAdvice);
    const { runs } = probeRuns;
    const counts = { required: true, advised: Boolean(options.probes?.length), portable: strict };
    const checks = withSharedCauses(runs.map(({ result }) => result)).map((check, index) =>
      check.status === "failed"
        ? { ...withErrorLine(check, runs[index]?.notices), counts: counts[check.group], rerun: rerunOf(check, options) }
        : check,
    );
    for (const [index, { probe, trace, notices = [] }] of runs.entries()) {
      const isNews = (checks[index]?.status === "failed" && !checks[index].sameAs) || !trace?.requests.length;
      for (const text of isNews ? notices : []) options.onNotice?.(`${probe.name}: ${text}`);
    }
    const card = { checks, strict, stopped: signal?.aborted ? INTERRUPTED : undefined };
    files.open(out.filter(isRunFile), { ...header, card });
    const tally = new Tally(header);
    for (const [setup, { trace }] of runs.entries()) {
      const record = trace && { setup, trial: 0, traces: { agent: trace } };
      if (!record) continue;
      tally.add(record);
      files.append(record);
    }
    const report = summariseCheck(tally, card);
    files.close(report, !card.stopped && report.summary.verdict !== "inconclusive");
    report.summary.runFile = files.writers[0]?.path;
    await writeOutputs(report, out);
    return report;
  });
}

/**
 * How long an agent may go without a request, unless the user says. The first probe must allow for a slow start. The
 * others add the time that the start took, and are less patient with an agent that has already hung.
 */
const PATIENCE_MS = { first: 15_000, later: 8_000, afterHang: 2_000 };

export interface ProbeRun {
  probe: Probe;
  scenario: Scenario;
  result: ProbeResult;
  trace?: Trace;
  /** What the agent printed as it failed. */
  notices?: string[];
}

/** Runs the trials of a check: the first probe alone, to learn how the agent starts and calls the API, and then the rest. */
class ProbeRuns {
  readonly runs: ProbeRun[];
  private finished = 0;

  constructor(
    probes: [Probe, Scenario][],
    private readonly command: MeasureCommand,
    private readonly knowsLimit: boolean,
  ) {
    const reason = "The check was interrupted before this probe had run.";
    this.runs = probes.map(([probe, scenario]) => ({ probe, scenario, result: skipped(probe, scenario, reason) }));
  }

  async run(): Promise<void> {
    const [first, ...rest] = this.runs;
    if (!first) return;
    const startMs = performance.now();
    await this.runTrials([first], PATIENCE_MS.first);
    const { trace } = first;
    if (!trace) return;
    if (!trace.requests.length) {
      for (const each of this.runs) each.result = skipped(each.probe, each.scenario, trace.failure?.message ?? "");
      return;
    }
    const elapsedMs = performance.now() - startMs;
    // After a hang, the time that the agent itself took is what is left over from the timeout.
    const timeoutMs = wasStopped(trace)
      ? PATIENCE_MS.afterHang + (elapsedMs % PATIENCE_MS.first)
      : PATIENCE_MS.later + 2 * elapsedMs;
    const applicable = rest.filter((each) => {
      const reason = whyNotApplicable(each.scenario, trace);
      if (reason) each.result = skipped(each.probe, each.scenario, reason);
      return !reason;
    });
    this.finished += rest.length - applicable.length;
    // A server reads its variables only as it starts, so it is started again for another limit.
    for (const group of groupBy(applicable, ({ scenario }) => scenario.max_concurrency))
      await this.runTrials(group, timeoutMs);
    const doubtful = this.runs.filter(({ result }) => needsSecondTrial(result));
    for (const each of doubtful) await this.runTrials([each], timeoutMs);
  }

  private async runTrials(runs: ProbeRun[], usualTimeoutMs: number): Promise<void> {
    const { signal, onProgress, agentTimeoutMs = Math.ceil(usualTimeoutMs / 1000) * 1000 } = this.command;
    if (signal?.aborted) return;
    const plan = await makePlan({ ...this.command, agentTimeoutMs, scenarios: runs.map(({ scenario }) => scenario) });
    // A trial's notices come just before its record.
    const notices: string[] = [];
    const onNotice = (text: string): unknown => notices.push(text);
    const session = new Session(plan, { signal, onNotice }, ({ setup, traces }) => {
      const [run, trace] = [runs[setup] as ProbeRun, traces.agent as Trace];
      if (!run.trace) onProgress?.({ done: ++this.finished, total: this.runs.length });
      const result = judgeProbe(run.probe, run.scenario, trace, this.knowsLimit);
      Object.assign(run, { trace, result, notices: notices.splice(0) });
    });
    await session.run();
  }
}
