import { extent } from "d3-array";
import type { Row } from "../analysis/row.js";
import { formatCount, formatMs, formatShare, formatSpeedup, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { REFERENCE } from "../trace/strategies.js";
import type { Panel } from "./panels.js";
import { failedCallsCell, formatPerResponse, shown, type Table, tableOf, timeFormat } from "./tables.js";

/** What a report says of many set-ups at once. */

const hasRow = (test: (row: Row) => unknown) => (panel: Panel) => panel.arms.some(({ row }) => test(row));

/** The gravest comes first. */
const PROBLEMS: [name: string, test: (panel: Panel) => boolean][] = [
  ["regressed", ({ gate }) => gate?.verdict === "regressed"],
  ["inconclusive", ({ gate }) => gate?.verdict === "inconclusive"],
  ["failed trials", hasRow((row) => row.failed)],
  ["incorrect trials", hasRow((row) => row.incorrect)],
  ["findings", hasRow((row) => row.findings.length)],
  ["failed calls", hasRow((row) => row.failedCalls)],
];

export const problemOf = (panel: Panel): string | undefined => PROBLEMS.find(([, test]) => test(panel))?.[0];

export function worstFirst(panels: Panel[]): Panel[] {
  const names = [...PROBLEMS.map(([name]) => name), undefined];
  return names.flatMap((name) => panels.filter((panel) => problemOf(panel) === name));
}

export function problemSentence(panels: Panel[]): string {
  const troubled = worstFirst(panels).filter(problemOf);
  const counts = groupBy(troubled, problemOf).map((group) => {
    const problem = problemOf(group[0]);
    return `${formatCount(group.length)} ${problem === group[0].gate?.verdict ? "" : "with "}${problem}`;
  });
  const all = plural(panels.length, "set-up");
  if (!troubled.length) return `None of the ${all} has a failure or a finding.`;
  return `${formatCount(troubled.length)} of ${all} ${troubled.length > 1 ? "have" : "has"} a problem: ${listOf(counts)}.`;
}

export function manySetupsSentence(panels: Panel[]): string {
  const rows = panels.map(({ main }) => main.row).filter(({ wallMs }) => wallMs);
  const across = `Across ${plural(rows.length, "set-up")}, ${rows[0]?.strategy}`;
  const between = (value: (row: Row) => number | undefined, format: (value: number) => string): string =>
    [...new Set(extent(rows, value).map((bound) => format(bound ?? 0)))].join(" to ");
  return rows.every(({ speedup }) => speedup) && rows[0]?.strategy !== REFERENCE
    ? `${across} is ${between(({ speedup }) => speedup?.value, formatSpeedup)} as fast as serial.`
    : `${across} takes ${between(({ wallMs }) => wallMs?.mean, formatMs)}.`;
}

export function overviewTable(panels: Panel[]): Table {
  const time = timeFormat(panels.map(({ main }) => main.row));
  const isGate = panels.some(({ gate }) => gate);
  return tableOf(panels, [
    ["set-up", ({ title }) => title, "text"],
    isGate
      ? ["verdict", ({ gate }) => gate?.verdict ?? null, "text"]
      : ["problem", (panel) => problemOf(panel) ?? null, "text"],
    ["wall time", ({ main }) => shown(main.row.wallMs?.mean, time)],
    ["speed-up", ({ main }) => shown(main.row.speedup?.value, formatSpeedup)],
    ["tools/response", ({ main }) => shown(main.row.toolsPerResponse, formatPerResponse)],
    ["correct", ({ main }) => shown(main.row.correct, formatShare)],
    panels.some(({ main }) => main.row.failedCalls) && ["failed calls", ({ main }) => failedCallsCell(main.row)],
    ["cost", ({ main }) => shown(main.row.costUsd, formatUsd)],
  ]);
}
