import { max, rollups } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { addCounts, batchingOf, noCounts } from "../../analysis/log/calendar.js";
import type { Batching, LogFacts } from "../../analysis/log/facts.js";
import { dayOf } from "../../analysis/log/period.js";
import { formatCount, formatShare, plural } from "../../base/format.js";
import { formatPerResponse, shown, tableOf } from "../tables.js";
import { Axis, Levels, percent, type Scale, scaleTo, spanning } from "./axis.js";
import { TableView } from "./table.js";

const DAY_MS = 86_400_000;
/** A phone has room for about this many columns. */
const MAX_COLUMNS = 45;
const COLUMN_DAYS = [1, 7, 14, 28, 91, 364];

/** Days are counted on the calendar, so a change of the clocks moves no column. */
const numberOf = (day: string): number => Date.parse(day) / DAY_MS;
const dayNumbered = (number: number): string => new Date(number * DAY_MS).toISOString().slice(0, 10);

interface Columns {
  columns: (Batching & { start: number })[];
  days: number;
  x: Scale;
  /** The first day after the split. */
  split: number | undefined;
}

function columnsOf({ trend, split }: LogFacts): Columns {
  const [first, last] = [numberOf(trend[0]?.day ?? ""), numberOf(trend.at(-1)?.day ?? "")];
  const days = COLUMN_DAYS.find((length) => last - first < length * MAX_COLUMNS) ?? last - first;
  const splitDay = split && numberOf(dayOf(Date.parse(split.at)));
  // No column has days from both sides of the split.
  const anchor = splitDay ?? first;
  const startOf = (day: number): number => anchor + days * Math.floor((day - anchor) / days);
  const columns = rollups(
    trend,
    (group) => batchingOf(group.reduce(addCounts, noCounts())),
    ({ day }) => startOf(numberOf(day)),
  ).map(([start, batching]) => ({ start, ...batching }));
  const isInside = splitDay !== undefined && splitDay >= first && splitDay <= last;
  return { columns, days, x: scaleTo(startOf(last) + days, startOf(first)), split: isInside ? splitDay : undefined };
}

interface Measure {
  name: "share" | "toolsPerResponse";
  title: string;
  howToRead: string;
  format: (value: number) => string;
}

const MEASURES: Measure[] = [
  { name: "share", title: "Responses that could have been saved.", howToRead: "Lower is better.", format: formatShare },
  { name: "toolsPerResponse", title: "Tools per response.", howToRead: "Higher is better.", format: formatPerResponse },
];

function TrendChart({ columns, days, x, split, name, title, howToRead, format }: Columns & Measure): VNode {
  const y = scaleLinear([0, max(columns, (column) => column[name]) || 0.1], [0, 100]).nice(4);
  const [from = 0, to = 0] = x.domain();
  const ticks = [
    { at: 0, text: dayNumbered(from) },
    { at: 100, text: dayNumbered(to - 1) },
  ];
  return (
    <figure class="card chart trend">
      <figcaption>
        <b>{title}</b> {howToRead}
      </figcaption>
      <div class="plane" role="img" aria-label={`${title} The table below has the figures.`}>
        <Levels scale={y} format={format} />
        {columns.map(
          ({ start, conversations, [name]: value }) =>
            value !== null && (
              <i
                class={`column ${start >= (split ?? -Infinity) ? "saved" : "whole"}`}
                style={`${spanning(x, start + 0.1 * days, start + 0.9 * days)};height:${percent(y(value))}`}
                title={`${dayNumbered(start)}: ${format(value)}, in ${plural(conversations, "conversation")}`}
              />
            ),
        )}
        {split !== undefined && <i class="split" style={`left:${percent(x(split))}`} />}
        <Axis ticks={ticks} />
      </div>
    </figure>
  );
}

/** Needs logs from at least two days. */
export function Trend({ facts }: { facts: LogFacts }): VNode {
  const chart = columnsOf(facts);
  const { columns, days, split } = chart;
  const table = tableOf(columns, [
    ["from", ({ start }) => dayNumbered(start), "text"],
    ["conversations", ({ conversations }) => formatCount(conversations)],
    ["responses", ({ responses }) => formatCount(responses)],
    ["could have been saved", ({ share }) => shown(share, formatShare)],
    ["tools/response", ({ toolsPerResponse }) => shown(toolsPerResponse, formatPerResponse)],
  ]);
  return (
    <>
      <p class="lead">
        A column holds the conversations that began in {plural(days, "day")}.
        {split !== undefined && ` The dashed line is the start of ${dayNumbered(split)}.`}
      </p>
      <div class="charts">
        {MEASURES.map((measure) => (
          <TrendChart {...chart} {...measure} />
        ))}
      </div>
      <details>
        <summary>The figures</summary>
        <TableView table={table} name="Trend" isOrdered />
      </details>
    </>
  );
}
