import type { CheckSummary, GateSummary, LogSummary, RecordingSummary, Report, Summary } from "./analysis/report.js";
import { InputError } from "./base/errors.js";
import type { AnalyzeOptions } from "./commands/analyze.js";
import type { CheckOptions } from "./commands/check/agent.js";
import type { McpCheckOptions } from "./commands/check/mcp.js";
import type { RecordOptions } from "./commands/record.js";
import type { ServeOptions } from "./commands/serve/index.js";
import type { Server } from "./gateway/server.js";
import type { GateOptions, RunOptions } from "./run/options.js";
import type { ScenarioSource } from "./scenario/load.js";
import type { WrittenScenario } from "./scenario/schema.js";

// Each command is loaded when it is first called, so that importing `executeCalls` into an agent stays cheap.

/** If an output could not be written, the error carries the results, which may have cost money. */
function summaryOrThrow<Found extends Report>({ summary, outputErrors }: Found): Found["summary"] {
  if (outputErrors?.length) throw Object.assign(new InputError(outputErrors.join("\n")), { summary });
  return summary;
}

/** Gives a scenario its type, for a module's default export. It is checked when it is run. */
export function defineScenario(scenario: WrittenScenario): WrittenScenario {
  return scenario;
}

/** Measures scenarios, as `abreast run --json` does. */
export async function run(options: RunOptions = {}): Promise<Summary> {
  return summaryOrThrow(await (await import("./commands/measure.js")).measure({ ...options, command: "run" }));
}

/** Measures until the verdict is clear, as `abreast gate --json` does. A regression is a result, not an error. */
export async function gate(options: GateOptions): Promise<GateSummary> {
  const summary = summaryOrThrow(
    await (await import("./commands/measure.js")).measure({ ...options, command: "gate" }),
  );
  return summary as GateSummary;
}

/** Runs the probes on a tool loop or MCP server, as `abreast check --json` does. A failure is a result, not an error. */
export async function check(options: CheckOptions | McpCheckOptions): Promise<CheckSummary> {
  if ("mcp" in options) return summaryOrThrow(await (await import("./commands/check/mcp.js")).checkMcp(options));
  return summaryOrThrow(await (await import("./commands/check/agent.js")).checkAgent(options));
}

/** Runs an app once against the real API, as `abreast record --json` does. */
export async function record(options: RecordOptions): Promise<RecordingSummary> {
  return summaryOrThrow(await (await import("./commands/record.js")).recordApp(options));
}

/** Reads a run file, or merges the shards of one. */
export async function report(runs: string[], options: { out?: string[]; rescore?: string } = {}): Promise<Summary> {
  return summaryOrThrow(await (await import("./commands/saved.js")).reportSaved(runs, options.out, options.rescore));
}

/** Compares each later run file with the first. */
export async function compare(runs: string[], options: { out?: string[] } = {}): Promise<Summary> {
  return summaryOrThrow(await (await import("./commands/saved.js")).compareSaved(runs, options.out));
}

/** Reads logs, which are files or folders, as `abreast analyze --json` does. */
export async function analyze(logs: string[], options?: AnalyzeOptions): Promise<LogSummary> {
  return summaryOrThrow(await (await import("./commands/analyze.js")).analyzeLogs(logs, options));
}

/** Serves the mock API and a scenario's tools on loopback, until it is closed. */
export async function serve(scenario: ScenarioSource, options?: ServeOptions): Promise<Server> {
  return (await import("./commands/serve/index.js")).serve(scenario, options);
}

export type { ProbeResult } from "./analysis/check/result.js";
export type { Finding, FindingKind } from "./analysis/findings/kinds.js";
export type { Check } from "./analysis/gate/checks.js";
export type { ArmVerdict } from "./analysis/gate/judge.js";
export type { Verdict } from "./analysis/gate/sequential.js";
export type { Row } from "./analysis/row.js";
export type { Price } from "./api/prices.js";
export * from "./schedule/execute.js";
export type { Trace } from "./trace/trace.js";
export type {
  AnalyzeOptions,
  CheckOptions,
  CheckSummary,
  GateOptions,
  LogSummary,
  McpCheckOptions,
  RecordingSummary,
  RecordOptions,
  RunOptions,
  ScenarioSource,
  ServeOptions,
  Server,
  Summary,
  WrittenScenario as Scenario,
};
export { InputError };
