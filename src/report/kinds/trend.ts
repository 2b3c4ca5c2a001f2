import { rollups } from "d3-array";
import { addCounts, batchingOf, noCounts } from "../../analysis/log/calendar.js";
import type { LogFacts } from "../../analysis/log/facts.js";
import { dayOf } from "../../analysis/log/period.js";
import { formatCount, formatShare, plural } from "../../base/format.js";
import { type Block, type Chart, paragraph, type Section } from "../blocks.js";
import { formatPerResponse, shown, tableOf } from "../tables.js";

/** How the batching in some logs changed over time. */

export const TREND: Section = { id: "trend", title: "Over time" };

const DAY_MS = 86_400_000;
/** A phone has room for about this many columns. */
const MAX_COLUMNS = 45;
const COLUMN_DAYS = [1, 7, 14, 28, 91, 364];

/** Days are counted on the calendar, so a change of the clocks moves no column. */
const numberOf = (day: string): number => Date.parse(day) / DAY_MS;
const dayNumbered = (number: number): string => new Date(number * DAY_MS).toISOString().slice(0, 10);

const TREND_MEASURES = [
  { name: "share", title: "Responses that could have been saved.", howToRead: "Lower is better.", format: formatShare },
  { name: "toolsPerResponse", title: "Tools per response.", howToRead: "Higher is better.", format: formatPerResponse },
] as const;

export function trendBlocks({ trend, split }: LogFacts): Block[] {
  if (trend.length < 2) return [];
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
  const isSplit = splitDay !== undefined && splitDay >= first && splitDay <= last;
  const [from, to] = [startOf(first), startOf(last) + days];
  const charts = TREND_MEASURES.map(
    ({ name, ...words }): Chart => ({
      type: "chart",
      shape: "columns",
      name: "trend",
      ...words,
      columns: columns.flatMap(({ start, conversations, [name]: value }) => {
        if (value === null) return [];
        const title = `${dayNumbered(start)}: ${words.format(value)}, in ${plural(conversations, "conversation")}`;
        return { at: (start - from) / days, value, title };
      }),
      count: (to - from) / days,
      split: isSplit ? (splitDay - from) / days : undefined,
      ends: [dayNumbered(from), dayNumbered(to - 1)],
    }),
  );
  const table = tableOf("Trend", columns, [
    ["from", ({ start }) => dayNumbered(start), "text"],
    ["conversations", ({ conversations }) => formatCount(conversations)],
    ["responses", ({ responses }) => formatCount(responses)],
    ["could have been saved", ({ share }) => shown(share, formatShare)],
    ["tools/response", ({ toolsPerResponse }) => shown(toolsPerResponse, formatPerResponse)],
  ]);
  const line = isSplit ? ` The dashed line is the start of ${dayNumbered(splitDay)}.` : "";
  return [
    paragraph(`A column holds the conversations that began in ${plural(days, "day")}.${line}`, "faint"),
    ...charts,
    { type: "fold", title: "The figures", blocks: [{ ...table, isOrdered: true }] },
  ];
}
