import type { Row } from "../analysis/row.js";
import type { Estimate } from "../analysis/statistics.js";
import {
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatSpeedup,
  formatUsd,
  timeAndUnit,
} from "../base/format.js";
import type { Cell, Column, Table } from "./blocks.js";

/** Makes tables, and the cells that several of them have. `null` is an unknown value. */

export type ColumnOf<Entry> = [
  head: string,
  cell: (entry: Entry, index: number) => Cell | string | null,
  kind?: Column["kind"],
];

type Format = (value: number) => string;

export const NO_VALUE = "–";

/** A column whose cells are all `null` is left out. */
export function tableOf<Entry>(name: string, entries: readonly Entry[], wanted: (ColumnOf<Entry> | false)[]): Table {
  const columns = wanted
    .filter((column) => column !== false)
    .flatMap(([head, cellOf, kind = "number"]) => {
      const cells = entries.map(cellOf);
      if (cells.every((cell) => cell === null)) return [];
      return { head, kind, cells: cells.map((cell) => cell ?? NO_VALUE).map(asCell) };
    });
  return { type: "table", name, columns };
}

const asCell = (cell: Cell | string): Cell => (typeof cell === "string" ? { text: cell } : cell);

export function shown(value: number | null | undefined, format: Format): string | null {
  return typeof value === "number" ? format(value) : null;
}

export function numberCell(value: number | null | undefined, format: Format): Cell | null {
  return typeof value === "number" ? { text: format(value), value } : null;
}

export function rangeCell(bounds: Omit<Estimate, "value"> | null, format: Format): Cell | null {
  if (!bounds || bounds.low === null || bounds.high === null) return null;
  return { text: `${format(bounds.low)} … ${format(bounds.high)}`, value: bounds.low };
}

/** A value just above 1 gets two decimals, so that "1.0" always means that the model never batched. */
export const formatPerResponse: Format = (value) => value.toFixed(value > 1 && value < 1.05 ? 2 : 1);

/** Both are means for a trial. A rare failure keeps enough digits not to read as none. */
export function failedCallsCell({ failedCalls, calls }: Row): Cell | null {
  const failed: Format = (mean) => (mean < 1 ? String(Number(mean.toPrecision(1))) : formatMean(mean));
  return numberCell(failedCalls, (mean) => `${failed(mean)} of ${formatMean(calls ?? 0)}`);
}

export function tokensCell({ inputTokens, outputTokens }: Pick<Row, "inputTokens" | "outputTokens">): Cell | null {
  return numberCell(inputTokens, (input) => `${formatCount(input)} / ${formatCount(outputTokens ?? 0)}`);
}

/** Formats that give all the times of these rows the same unit and decimals. A bare time leaves out the unit. */
export function timeFormats(rows: readonly Row[]): Record<"time" | "bareTime", Format> {
  const longestMs = rows.reduce((longest, row) => Math.max(longest, row.wallMs?.mean ?? 0), 0);
  return { time: (ms) => formatMs(ms, longestMs), bareTime: (ms) => timeAndUnit(ms, longestMs)[0] };
}

/** The columns for the measures of these arms, from which a table picks. One that would say nothing is `false`. */
export function measureColumns(arms: readonly { row: Row }[]) {
  const rows = arms.map(({ row }) => row);
  const { time, bareTime } = timeFormats(rows);
  const leastUsd = rows.reduce((usd, row) => Math.min(usd, row.costUsd || usd), 1);
  const varies = rows.some(({ wallMs }) => wallMs && shown(wallMs.low, time) !== shown(wallMs.high, time));
  const column = (head: string, cell: (row: Row) => Cell | string | null): ColumnOf<{ row: Row }> => [
    head,
    ({ row }) => cell(row),
  ];
  const failed = (row: Row): Cell => ({ text: `${row.failed} of ${row.trials + row.failed}`, value: row.failed });
  return {
    failed: rows.some((row) => row.failed) && column("failed", failed),
    correct: column("correct", (row) => numberCell(row.correct, formatShare)),
    failedCalls: rows.some((row) => row.failedCalls) && column("failed calls", failedCallsCell),
    wallTime: column("wall time", (row) => numberCell(row.wallMs?.mean, time) ?? NO_VALUE),
    interval: varies && column("95% interval", (row) => rangeCell(row.wallMs, bareTime)),
    speedup: column("speed-up", (row) => numberCell(row.speedup?.value, formatSpeedup)),
    perResponse: column("tools/response", (row) => numberCell(row.toolsPerResponse, formatPerResponse) ?? NO_VALUE),
    rounds: column("rounds", (row) => numberCell(row.rounds, formatMean)),
    requests: column("requests", (row) => numberCell(row.requests, formatMean)),
    tokens: column("tokens in/out", tokensCell),
    cost: column("cost", (row) => numberCell(row.costUsd, (usd) => formatUsd(usd, leastUsd))),
    overlap: column("overlap", (row) => numberCell(row.overlap, (share) => share.toFixed(2))),
  };
}
