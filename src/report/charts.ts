import { bin, max, range, sum } from "d3-array";
import { SAVING_CAUSES, type Saving } from "../analysis/compare/arms.js";
import type { LogFacts } from "../analysis/log/facts.js";
import type { Row } from "../analysis/row.js";
import { formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { REFERENCE } from "../trace/strategies.js";
import { type BarChart, type Block, type Chart, type ChartLine, paragraph } from "./blocks.js";
import type { PanelArm } from "./panels.js";
import { rangeCell, timeFormats } from "./tables.js";

/** The charts of a report, as data. A chart that would show nothing is `undefined`. */

/** More lines than this make a chart that no one can read. */
export const MAX_CHARTED = 52;
export const KEYS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const BINS = 100;

function barLine(label: string, length: number, value: string): ChartLine {
  return { label, value, marks: [{ look: "whole", from: 0, to: length }] };
}

function barChart(name: string, title: string, howToRead: string, lines: ChartLine[]): Chart & BarChart {
  const longest = max(lines, ({ marks = [] }) => max(marks, ({ to }) => to)) ?? 0;
  return { type: "chart", shape: "bars", name, title, howToRead, lines, max: longest };
}

/** Steps down from serial's wall time to that of the saving's strategy, one cause at a time. */
export function savingChart(saving: Saving, serialMs: number): Chart | undefined {
  const causes = SAVING_CAUSES.map(({ field, cause }) => [cause, saving[field]]);
  const known = causes.filter((cause): cause is [string, number] => cause[1] !== null);
  // With no cause to show, it would only repeat the chart of wall times.
  if (!known.length) return undefined;
  const restMs = known.reduce((rest, [, ms]) => rest - ms, saving.totalMs);
  if (Math.abs(restMs) > 0.001) known.splice(saving.roundTripsMs === null ? 0 : 1, 0, ["other causes", restMs]);
  let reachedMs = serialMs;
  const steps = known.map(([label, ms]): ChartLine => {
    reachedMs -= ms;
    const [from, to] = [Math.min(reachedMs, reachedMs + ms), Math.max(reachedMs, reachedMs + ms)];
    const value = `${ms < 0 ? "+" : ms > 0 ? "−" : ""}${formatMs(Math.abs(ms), serialMs)}`;
    return { label, value, marks: [{ look: ms < 0 ? "lost" : "saved", from, to }] };
  });
  const whole = (label: string, ms: number): ChartLine => barLine(label, ms, formatMs(ms, serialMs));
  const lines = [whole(REFERENCE, serialMs), ...steps, whole(saving.strategy, serialMs - saving.totalMs)];
  const howToRead = "Each step shows what one cause takes off serial's mean wall time.";
  return barChart("saving", "Where the saving comes from.", howToRead, lines);
}

export function batchSizeChart({ batchSizes }: LogFacts): Chart | undefined {
  if (!batchSizes.length) return undefined;
  const count = (sizes: LogFacts["batchSizes"]): number => sum(sizes, ({ responses }) => responses);
  const lines = batchSizes.slice(0, MAX_CHARTED).map(({ size, responses: own }, index) => {
    const [label, responses] =
      index === MAX_CHARTED - 1 ? [`${size} or more`, count(batchSizes.slice(index))] : [plural(size, "call"), own];
    return barLine(label, responses, `${formatCount(responses)} (${formatShare(responses / count(batchSizes))})`);
  });
  const howToRead =
    "Responses, by how many calls they asked for. Tool searches, waits, answers and the calls of scripts are left out.";
  return barChart("batches", "Batch sizes.", howToRead, lines);
}

export function spreadChart(arms: PanelArm[], noun: string): Chart | undefined {
  const timed = arms.filter(({ row }) => row.wallMs);
  const isSteady = timed.every(({ drawing }) => drawing.walls[0] === drawing.walls.at(-1));
  if (!timed.length || (isSteady && arms.length < 2)) return undefined;
  const { time, bareTime } = timeFormats(timed.map(({ row }) => row));
  const longestMs = max(timed, ({ row, drawing }) => Math.max(drawing.walls.at(-1) ?? 0, row.wallMs?.high ?? 0));
  const maxMs = 1.02 * (longestMs || 1);
  const binned = bin()
    .domain([0, maxMs])
    .thresholds(range(1, BINS).map((step) => (step * maxMs) / BINS));
  const lines = arms.map(({ label, row: { wallMs }, drawing }): ChartLine => {
    if (!wallMs) return { label, value: "unknown" };
    const { mean, low, high, p50, p95 } = wallMs;
    if (isSteady) return barLine(label, mean, time(mean));
    const interval = rangeCell(wallMs, bareTime);
    return {
      label,
      value: `${time(mean)}${interval ? ` (${interval.text})` : ""}`,
      more: `p50 ${time(p50)}, p95 ${time(p95)}`,
      histogram: binned(drawing.walls).map(({ length }) => length),
      marks: present([
        low !== null && high !== null && { look: "interval", from: low, to: high },
        { look: "mean", from: mean, to: mean },
      ]),
    };
  });
  const howToRead = !isSteady
    ? `Columns count ${noun}s. The dot is the mean, and the line through it its 95% interval.`
    : timed.some(({ row }) => row.trials > 1)
      ? `Every ${noun} of a row took the same time, so there is no spread.`
      : `One ${noun} gives no spread and no interval.`;
  return {
    ...barChart(isSteady ? "steady" : "spread", "Wall times.", howToRead, lines),
    max: maxMs,
    hasTimeAxis: true,
  };
}

export function usageCharts(arms: PanelArm[], noun: string, isEstimate: boolean): Chart[] {
  // A single bar compares with nothing, and the table already gives its value.
  if (arms.length < 2) return [];
  const howToRead = `The mean for one ${noun}${isEstimate ? ", as the mock estimates it" : ""}.`;
  const tokens = arms.map(({ label, row: { inputTokens: input, outputTokens: output, cachedTokens } }): ChartLine => {
    if (input === null || output === null) return { label, value: "unknown" };
    return {
      label,
      value: `${formatCount(input)} / ${formatCount(output)}`,
      more: cachedTokens ? `${formatCount(cachedTokens)} read from cache` : undefined,
      marks: [
        { look: "whole", from: 0, to: input },
        { look: "output", from: input, to: input + output },
      ],
    };
  });
  const costs = arms.map(({ label, row: { costUsd } }) =>
    costUsd === null ? { label, value: "unknown" } : barLine(label, costUsd, formatUsd(costUsd)),
  );
  const legend = Object.entries({ whole: "input", output: "output" });
  return [
    { ...barChart("tokens", "Tokens in / out.", howToRead, tokens), legend },
    barChart("cost", "Cost.", howToRead, costs),
  ];
}

/** Each `key` is the arm's letter in the table above the chart. */
export function scatterChart(arms: { key: string; label: string; row: Row }[], isEstimate: boolean): Block {
  const points = arms.flatMap(({ key, label, row: { wallMs, costUsd: usd } }) => {
    if (!wallMs || usd === null) return [];
    const { mean: ms, low, high } = wallMs;
    const title = `${key}: ${label}, ${formatMs(ms)}, ${formatUsd(usd)}`;
    return { key, title, x: ms, low: low ?? ms, high: high ?? ms, usd };
  });
  const missing = arms.filter(({ key }) => !points.some((point) => point.key === key)).map(({ label }) => label);
  const note = missing.length ? `Not drawn, as time or cost is unknown: ${listOf(missing)}.` : "";
  if (!points.length) return paragraph(note, "faint");
  const howToRead = present([
    "Lower left is quicker and cheaper. Letters are those of the table, and a line is the 95% interval of the mean time.",
    isEstimate && "Costs are the mock's estimates.",
    note,
  ]).join(" ");
  return {
    type: "chart",
    shape: "scatter",
    name: "scatter",
    title: "Time against cost.",
    howToRead,
    xIs: "time",
    points,
  };
}
