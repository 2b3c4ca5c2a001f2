import { present } from "../base/lists.js";
import type { ClockKind, FORMAT, Source } from "../trace/run.js";
import type { Trace } from "../trace/trace.js";
import type { ArmName } from "./arm.js";
import type { ProbeResult } from "./check/result.js";
import type { Ranking, Saving } from "./compare/arms.js";
import type { FindingKind } from "./findings/kinds.js";
import type { ArmVerdict } from "./gate/judge.js";
import type { Verdict } from "./gate/sequential.js";
import type { Candidate, LogFacts } from "./log/facts.js";
import type { Entry, Row } from "./row.js";
import { type Estimate, known } from "./statistics.js";
import type { Leaderboard } from "./suite/leaderboard.js";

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

/** A wait for the tools of one response, or for the model if `tools` is empty. */
export interface ListedWait {
  conversation: number;
  tools: string[];
  startMs: number;
  ms: number;
}

/** A stretch of time in which at least two conversations were at work. */
export interface Overlap {
  conversations: number[];
  startMs: number;
  ms: number;
  mostAtOnce: number;
}

/** A change to the app that would save time. */
export interface SuggestedChange {
  kind:
    | "batch-reads"
    | "overlap-reads"
    | "slow-tool"
    | "allow-parallel"
    | "overlap-sub-agents"
    | "overlap-side-request"
    | "idle-start";
  /** The most that it would save, added up over the places where it applies. */
  savedMs: number;
  /** What to do. */
  advice: string;
  /** What was seen, and what must be true for the saving to be real. */
  basis: string;
}

/** What a report on a recording leads with. */
export interface RecordingFacts {
  wallMs: number;
  modelMs: number;
  toolMs: number;
  neitherMs: number;
  /** `seen` is how many of them had the start and end of every call seen. */
  batches: { count: number; seen: number; longest: (ListedWait & { ran?: string })[] };
  overlaps: { count: number; ms: number; conversations: number; mostAtOnce: number; longest: Overlap[] };
  /** The first is the one that would save most. */
  changes: SuggestedChange[];
  longestWait: ListedWait | null;
}

/** The JSON output of a run, and the part that every other command's has too. */
export interface RunSummary extends Partial<Leaderboard> {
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
}

export interface GateSummary extends RunSummary {
  verdict: Verdict;
  gate: ArmVerdict[];
}

export interface ComparisonSummary extends RunSummary {
  changes: Change[];
}

export interface CheckSummary extends RunSummary {
  verdict: Verdict;
  /** The report card. */
  checks: ProbeResult[];
  /** Whether a failed `portable` probe fails the check. */
  strict?: boolean;
  /** Set if the report card is of an MCP server. */
  subject?: "mcp";
}

export type LogSummary = RunSummary & LogFacts;

export interface RecordingSummary extends LogSummary {
  recording: RecordingFacts;
  /** The scenario that was written. */
  scenarioFile?: string;
  /** The command that gates it. */
  next?: string;
}

/** The JSON output of any command, as the library returns it. */
export type Summary = RunSummary & Partial<GateSummary & ComparisonSummary & CheckSummary & RecordingSummary>;

/** The calls of a finding, by their places among all the calls of the trace. */
export interface Mark {
  kind: FindingKind;
  calls: number[];
}

export interface DrawnTrial {
  trial: number;
  wallMs: number | null;
  trace: Trace;
  marks?: Mark[];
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

interface SummaryByKind {
  run: RunSummary;
  gate: GateSummary;
  comparison: ComparisonSummary;
  check: CheckSummary;
  logs: LogSummary;
  recording: RecordingSummary;
}

export type ReportKind = keyof SummaryByKind;

interface ReportOf<Kind extends ReportKind> {
  kind: Kind;
  /** The JSON output. Every other output says the same things. */
  summary: SummaryByKind[Kind];
  /** One for each of the summary's `results`. */
  drawings: Drawing[];
  /** For logs: the requests of each of the first `candidates`. */
  excerpts?: { candidate: Candidate; trace: Trace }[];
  /** An error message for each output that could not be written. */
  outputErrors?: string[];
}

/** What a command found. `Report` is any kind, and `Report<"gate">` is one. */
export type Report<Kind extends ReportKind | RecordingSummary = ReportKind> = Kind extends ReportKind
  ? ReportOf<Kind>
  : ReportOf<"recording">;

export function verdictIn({ kind, summary }: Report): Verdict | undefined {
  return kind === "gate" || kind === "check" ? summary.verdict : undefined;
}

/** Whether a gate or a check reached a verdict, or a run finished with at least one completed trial. */
export function hasAnswer(report: Report): boolean {
  // Analysing a log succeeds even if every request in it got an error.
  if (report.kind === "logs") return true;
  const verdict = verdictIn(report);
  if (verdict) return verdict !== "inconclusive";
  const { stopped, results, leaderboard } = report.summary;
  if (leaderboard) return !stopped && leaderboard.some(({ score }) => score);
  const agents = results.filter((row) => row.strategy === "agent");
  return !stopped && (agents.length ? agents : results).some((row) => row.trials > 0);
}

export function drawingOf({ arm, row }: Entry): Drawing {
  const traces = new Map(arm.kept);
  for (const { trial, trace } of present([arm.slowest, ...arm.findings.examples()])) traces.set(trial, trace);
  const walls = arm.sample("wallMs");
  const wallOf = (trial: number): number | null => (Number.isFinite(walls[trial]) ? (walls[trial] as number) : null);
  const marksIn = (trace: Trace): Mark[] | undefined =>
    arm.findingsIn.get(trace)?.flatMap(({ kind, calls }) => {
      const own = new Set(calls);
      const places = trace.requests
        .flatMap((request) => request.calls)
        .flatMap((call, place) => (own.has(call) ? place : []));
      return row.findings.some((finding) => finding.kind === kind) ? { kind, calls: places } : [];
    });
  const trials = [...traces]
    .sort(([a], [b]) => a - b)
    .map(([trial, trace]) => ({ trial, trace, wallMs: wallOf(trial), marks: marksIn(trace) }));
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
