import { contenderName, type Ranking } from "../analysis/ranking.js";
import type { Change } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import type { Estimate } from "../analysis/statistics.js";
import {
  formatChange,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatSpeedup,
  formatUsd,
} from "../base/format.js";

/** A table whose cells are already formatted, for every output that people read. */
export interface Table {
  type: "table";
  head: string[];
  /** Which columns hold words rather than numbers. */
  isText: boolean[];
  rows: string[][];
  /** In a comparison of runs: what each row shows. */
  changes?: readonly Change[];
}

export type Column<Item> = [head: string, cell: (item: Item) => string | null, kind?: "text"];

export const UNKNOWN = "–";

/** A column whose cells are all `null` is left out. */
export function tableOf<Item>(items: readonly Item[], columns: (Column<Item> | false)[]): Table {
  const filled = columns
    .filter((column) => column !== false)
    .map(([head, cell, kind]) => ({ head, isText: kind === "text", cells: items.map(cell) }))
    .filter(({ cells }) => cells.some((cell) => cell !== null));
  return {
    type: "table",
    head: filled.map(({ head }) => head),
    isText: filled.map(({ isText }) => isText),
    rows: items.map((_, row) => filled.map(({ cells }) => cells[row] ?? UNKNOWN)),
  };
}

export function shown(value: number | null | undefined, format: (value: number) => string): string | null {
  return typeof value === "number" ? format(value) : null;
}

/** A value just above 1 gets two decimals, so that "1.0" always means that the model never batched. */
export const formatPerResponse = (value: number): string => value.toFixed(value > 1 && value < 1.05 ? 2 : 1);
export function range(bounds: Omit<Estimate, "value"> | null, format: (value: number) => string): string | null {
  if (!bounds || bounds.low === null || bounds.high === null) return null;
  return `${format(bounds.low)} … ${format(bounds.high)}`;
}

/** Both are means for a trial. A rare failure keeps enough digits not to read as none. */
export function failedCallsCell(row: Row | undefined): string | null {
  const failed = (mean: number): string => (mean < 1 ? String(Number(mean.toPrecision(1))) : formatMean(mean));
  return shown(row?.failedCalls, (mean) => `${failed(mean)} of ${formatMean(row?.calls ?? 0)}`);
}

export function tokensCell({ inputTokens, outputTokens }: Pick<Row, "inputTokens" | "outputTokens">): string | null {
  return shown(inputTokens, (input) => `${formatCount(input)} / ${formatCount(outputTokens ?? 0)}`);
}

/** Formats all the times of a column in the same unit. */
export function timeFormat(rows: readonly Row[]): (ms: number) => string {
  const longestMs = rows.reduce((longest, row) => Math.max(longest, row.wallMs?.mean ?? 0), 0);
  return (ms) => formatMs(ms, longestMs);
}

function costFormat(rows: readonly Row[]): (usd: number) => string {
  const least = rows.reduce((usd, row) => Math.min(usd, row.costUsd || usd), 1);
  return (usd) => formatUsd(usd, least);
}

export function strategyTable(rows: readonly Row[]): Table {
  const time = timeFormat(rows);
  const varies = rows.some(({ wallMs }) => wallMs && shown(wallMs.low, time) !== shown(wallMs.high, time));
  const hasBadTrials = rows.some((row) => row.correct !== 1 || row.failed);
  const hasAgent = rows.some((row) => row.strategy === "agent");
  return tableOf(rows, [
    ["strategy", (row) => row.strategy, "text"],
    rows.some((row) => row.failed) && ["failed", (row) => `${row.failed} of ${row.trials + row.failed}`],
    hasBadTrials && ["correct", (row) => shown(row.correct, formatShare)],
    rows.some((row) => row.failedCalls) && ["failed calls", failedCallsCell],
    ["wall time", (row) => shown(row.wallMs?.mean, time) ?? UNKNOWN],
    varies && ["95% interval", (row) => range(row.wallMs, (ms) => time(ms).replace(/ .*/, ""))],
    ["speed-up", (row) => shown(row.speedup?.value, formatSpeedup)],
    ["tools/response", (row) => shown(row.toolsPerResponse, formatPerResponse) ?? UNKNOWN],
    rows.length === 1 && ["rounds", (row) => shown(row.rounds, formatMean)],
    ["requests", (row) => shown(row.requests, formatMean)],
    ["tokens in/out", tokensCell],
    ["cost", (row) => shown(row.costUsd, costFormat(rows))],
    hasAgent && !hasBadTrials && ["overlap", (row) => shown(row.overlap, (share) => share.toFixed(2))],
  ]);
}

/** `rows` are those of the ranking's scenario and strategy. */
export function rankingTable({ places }: Ranking, rows: readonly Row[]): Table {
  const time = timeFormat(rows);
  const rowOf = ({ model, variant }: Ranking["places"][number]): Row | undefined =>
    rows.find((row) => row.model === model && row.variant === variant);
  return tableOf(places, [
    ["#", ({ rank }) => shown(rank, String)],
    ["arm", (place) => contenderName(place, places), "text"],
    ["tools/response", (place) => shown(rowOf(place)?.toolsPerResponse, formatPerResponse)],
    ["correct", (place) => shown(rowOf(place)?.correct, formatShare)],
    rows.some((row) => row.failedCalls) && ["failed calls", (place) => failedCallsCell(rowOf(place))],
    ["wall time", (place) => shown(rowOf(place)?.wallMs?.mean, time)],
    ["cost", (place) => shown(rowOf(place)?.costUsd, costFormat(rows))],
    ["vs. best (95%)", ({ wallRatio }) => range(wallRatio, formatChange)],
    ["difference", ({ difference }) => (difference === "unranked" ? null : difference), "text"],
  ]);
}
