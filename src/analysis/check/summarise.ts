import type { Card } from "../../trace/run.js";
import { drawingOf, type Report } from "../report.js";
import type { Row } from "../row.js";
import { entriesOf, summaryOf } from "../summarise.js";
import type { Tally } from "../tally.js";
import { verdictOf } from "./judge.js";
import type { ProbeResult } from "./result.js";

/** A probe's row has only the findings that count in that probe. */
function rowFor(row: Row, checks: ProbeResult[]): Row {
  const { findings = [] } = checks.find(({ name }) => name === row.scenario) ?? {};
  return { ...row, findings: row.findings.filter(({ kind }) => findings.some((each) => each.kind === kind)) };
}

/** The report of `check --agent`, whether it has just run or was saved. */
export function summariseCheck(tally: Tally, { strict, stopped, ...card }: Card): Report<"check"> {
  const checks = card.checks as ProbeResult[];
  const entries = entriesOf(tally)
    .filter(({ arm }) => arm.length > 0)
    .map(({ arm, row }) => ({ arm, row: rowFor(row, checks) }));
  const verdict = verdictOf(checks, Boolean(stopped));
  return {
    kind: "check",
    summary: { verdict, strict, checks, ...summaryOf(tally.header, entries), notes: [], stopped },
    drawings: entries.map(drawingOf),
  };
}
