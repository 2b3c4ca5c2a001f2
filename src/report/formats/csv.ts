import { stringify } from "csv-stringify/sync";
import { isSameArm } from "../../analysis/arm.js";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import type { Report } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import type { Standing } from "../../analysis/suite/leaderboard.js";
import { printable } from "../text.js";

type CsvValue = string | number | null | undefined;

const PLAIN_FIELDS = [
  "modelMs",
  "toolMs",
  "toolsPerResponse",
  "requests",
  "rounds",
  "minRounds",
  "overlap",
  "correct",
  "inputTokens",
  "outputTokens",
  "cachedTokens",
  "cacheWriteTokens",
  "costUsd",
  "retries",
  "retryWaitMs",
] as const;

/** Writes one row for each arm. Every command but `check` gives the same columns, and unknown values are empty. */
export function renderCsv({ kind, summary }: Report): string {
  if (kind === "check") return csvOf(checkRecords(summary.checks, summary.provenance));
  if (summary.leaderboard) return csvOf(leaderboardRecords(summary.leaderboard, summary.provenance));
  const verdicts = kind === "gate" ? summary.gate : [];
  const gateOf = (row: Row): ArmVerdict | undefined => verdicts.find((arm) => isSameArm(arm, row));
  const columns: Record<string, (row: Row) => CsvValue> = {
    scenario: (row) => row.scenario,
    model: (row) => row.model,
    variant: (row) => row.variant,
    strategy: (row) => row.strategy,
    trials: (row) => row.trials,
    failed: (row) => row.failed,
    wallMs: (row) => row.wallMs?.mean,
    wallLowMs: (row) => row.wallMs?.low,
    wallHighMs: (row) => row.wallMs?.high,
    wallP50Ms: (row) => row.wallMs?.p50,
    wallP95Ms: (row) => row.wallMs?.p95,
    speedup: (row) => row.speedup?.value,
    speedupLow: (row) => row.speedup?.low,
    speedupHigh: (row) => row.speedup?.high,
    ...Object.fromEntries(PLAIN_FIELDS.map((field) => [field, (row: Row) => row[field]])),
    findings: (row) => row.findings.map(({ kind }) => kind).join(" "),
    verdict: (row) => gateOf(row)?.verdict,
    incorrect: (row) => row.incorrect,
    modelsCalled: (row) => row.modelsCalled?.join(" "),
    idealMs: (row) => row.idealMs,
    efficiency: (row) => row.efficiency,
    unchecked: (row) =>
      gateOf(row)
        ?.unchecked.map((text) => `Could not check ${text}`)
        .join(" "),
    run: (row) => row.run,
    // The runs of a comparison may differ in these three fields, so the provenance gives them instead.
    ...Object.fromEntries(
      (["source", "clock", "seed"] as const).map((field) => [field, (row: Row) => (row.run ? null : summary[field])]),
    ),
    provenance: () => [summary.provenance, summary.stopped].filter(Boolean).join(" "),
    calls: (row) => row.calls,
    failedCalls: (row) => row.failedCalls,
  };
  const records = summary.results.map((row) => Object.values(columns).map((cell) => cell(row)));
  return csvOf([Object.keys(columns), ...records]);
}

function leaderboardRecords(leaderboard: readonly Standing[], provenance: string): CsvValue[][] {
  const records = leaderboard.map(({ run, model, variant, tasks, score, versusBest, dropped, ...figures }) => ({
    ...{ model, variant, tasks, score: score?.value, scoreLow: score?.low, scoreHigh: score?.high },
    ...{ versusBest: versusBest?.value, versusBestLow: versusBest?.low, versusBestHigh: versusBest?.high },
    ...{ dropped: String(dropped), ...figures, run, provenance },
  }));
  return [Object.keys(records[0] ?? {}), ...records.map((record) => Object.values(record))];
}

/** A head, and a row for each probe. */
function checkRecords(checks: readonly ProbeResult[], provenance: string): CsvValue[][] {
  const fields = ["name", "group", "status", "description", "failure", "reason", "cost", "fix", "sameAs"] as const;
  const kindsOf = ({ findings }: ProbeResult): string => findings.map(({ kind }) => kind).join(" ");
  const rows = checks.map((check) => [...fields.map((field) => check[field]), kindsOf(check), provenance]);
  return [[...fields, "findings", "provenance"], ...rows];
}

function csvOf(records: CsvValue[][]): string {
  return stringify(records, {
    // A spreadsheet would run text that starts like a formula. A number, such as a negative seed, must stay a number.
    cast: { string: (text) => printable(text).replace(/^(?=\s*[=+\-@＝＋－＠])/, "'") },
  });
}
