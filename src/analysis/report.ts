import { present } from "../base/lists.js";
import type { ClockKind, FORMAT, Source } from "../trace/run.js";
import type { Trace } from "../trace/trace.js";
import type { ArmName } from "./arm.js";
import type { ProbeResult } from "./check/result.js";
import type { ArmVerdict } from "./gate/judge.js";
import type { Verdict } from "./gate/sequential.js";
import type { LogFacts } from "./log/facts.js";
import type { Ranking } from "./ranking.js";
import type { Entry, Row } from "./row.js";
import type { Saving } from "./saving.js";
import { type Estimate, known } from "./statistics.js";

/** How one measure of one arm moved between two saved runs. */
export interface Change extends ArmName {
  run: string;
  measure: string;
  before: number | null;
  after: number | null;
  /** After ÷ before. */
  ratio: Estimate | null;
  isClear: boolean;
  /** It is `null` unless the change is clear. */
  direction: "worse" | "better" | null;
}

/** The JSON output. Every other output says the same things. A summary of logs has all the `LogFacts`. */
export interface Summary extends Partial<LogFacts> {
  format: typeof FORMAT;
  source: Source;
  clock: ClockKind | null;
  seed: number | null;
  /** Where the numbers came from, in a sentence or two. */
  provenance: string;
  /** For an agent: how much waiting for the mock and its tools was skipped. The times include it. */
  skippedMs?: number;
  /** Token counts, and so costs, are the mock's estimates. */
  estimatedTokens: boolean;
  results: Row[];
  savings: Saving[];
  rankings: Ranking[];
  /** Warnings about the numbers, each with what to do about it. */
  notes: string[];
  /** Why the run ended before it was done. */
  stopped?: string;
  /** All that this command spent, on failed trials too. `null` if a model was unpriced. */
  spentUsd?: number | null;
  runFile?: string;
  /** The scenario that `record` wrote. */
  scenarioFile?: string;
  verdict?: Verdict;
  gate?: ArmVerdict[];
  changes?: Change[];
  /** The report card of `check`. */
  checks?: ProbeResult[];
  /** Whether a failed `portable` probe fails the check. */
  strict?: boolean;
  /** Set if the report card is of an MCP server. */
  subject?: "mcp";
}

export type CheckSummary = Summary & Required<Pick<Summary, "verdict" | "checks">>;

export interface DrawnTrial {
  trial: number;
  wallMs: number | null;
  trace: Trace;
}

/** The data for drawing one row. */
export interface Drawing {
  /** The first trials, the slowest trial and an example of each finding, in trial order. */
  trials: DrawnTrial[];
  /** The one of `trials` that is nearest to the median wall time. */
  typical: number | null;
  slowest: number | null;
  /** The wall times of all completed trials, sorted. */
  walls: Float64Array;
  /** The scenario's limit on calls at once, which `idealSpans` needs. */
  maxConcurrency?: number;
}

export interface Report<S extends Summary = Summary> {
  summary: S;
  /** One for each of the summary's `results`. */
  drawings: Drawing[];
  /** For logs: the requests of each of the first `candidates`. */
  excerpts?: Trace[];
  /** An error message for each output that could not be written. */
  outputErrors?: string[];
}

/** Whether a gate reached a verdict, or a run finished with at least one completed trial. */
export function hasAnswer({ verdict, stopped, results }: Summary): boolean {
  if (verdict) return verdict !== "inconclusive";
  const agents = results.filter((row) => row.strategy === "agent");
  return !stopped && (agents.length ? agents : results).some((row) => row.trials > 0);
}

export function drawingOf({ arm, row }: Entry): Drawing {
  const traces = new Map(arm.kept);
  for (const { trial, trace } of present([arm.slowest, ...arm.findings.examples()])) traces.set(trial, trace);
  const walls = arm.sample("wallMs");
  const wallOf = (trial: number): number | null => (Number.isFinite(walls[trial]) ? (walls[trial] as number) : null);
  const trials = [...traces]
    .sort(([a], [b]) => a - b)
    .map(([trial, trace]) => ({ trial, trace, wallMs: wallOf(trial) }));
  const distance = ({ wallMs }: DrawnTrial): number =>
    wallMs === null ? Number.MAX_VALUE : Math.abs(wallMs - (row.wallMs?.p50 ?? 0));
  const [typical] = trials.toSorted((a, b) => distance(a) - distance(b));
  return {
    trials,
    typical: typical?.trial ?? null,
    slowest: arm.slowest?.trial ?? null,
    walls: known(walls).sort(),
    maxConcurrency: arm.scenario?.max_concurrency,
  };
}
