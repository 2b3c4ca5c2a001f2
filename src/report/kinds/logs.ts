import { rollups, sum } from "d3-array";
import { addCounts, batchingOf, MIN_CONVERSATIONS, noCounts } from "../../analysis/log/calendar.js";
import type { Batching, Comparison, HabitKind, LogFacts, ModelHabit, Split } from "../../analysis/log/facts.js";
import { worstOf } from "../../analysis/log/habits.js";
import { dayOf, momentOf } from "../../analysis/log/period.js";
import type { Report } from "../../analysis/report.js";
import { clip, formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import {
  type Block,
  type Cell,
  type Chart,
  heading,
  inSection,
  itemBlocks,
  type Link,
  type ListItem,
  type Medium,
  pageOnly,
  paragraph,
  type ReportLayout,
  type Section,
} from "../blocks.js";
import { panelsOf } from "../panels.js";
import { plotOf, type Waterfall } from "../plot.js";
import { formatPerResponse, rangeCell, shown, tableOf } from "../tables.js";
import { shortText } from "../text.js";
import { closingOf, WATERFALL } from "./shared.js";
import {
  candidateBlocks,
  toolsPhrase,
  trafficFigures,
  trafficFindings,
  trafficSections,
  trafficTitle,
} from "./traffic.js";

/** A report on logs leads with what could have been saved, by which change, and whether a change helped. */

const TOOL_LENGTH = 64;
const MINUTE_MS = 60_000;
/** Logs can have so many notes that they would push the advice off the page's first screen. */
const MAX_UNFOLDED_NOTES = 2;

const SPLIT: Section = { id: "split", title: "Did it help?" };
const TREND: Section = { id: "trend", title: "Over time" };
const ADVICE: Section = { id: "habits", title: "What to change" };

const HABIT_PHRASES: Record<HabitKind, string> = {
  reads: "one call at a time",
  mixed: "then other tools, one call at a time",
  searches: "one search at a time",
  commands: "one read-only command at a time",
  "to-do": "alone in a response",
  "parallel-off": "with parallel tool use turned off",
};

function formatSpan(ms: number): string {
  const minutes = ms / MINUTE_MS;
  if (minutes < 2) return formatMs(ms);
  return minutes < 120 ? `${Math.round(minutes)} minutes` : `${(minutes / 60).toFixed(1)} hours`;
}

const amountsOf = ({ ms, costUsd }: Pick<ModelHabit, "ms" | "costUsd">): string[] =>
  present([shown(ms, formatSpan), shown(costUsd, formatUsd)]);

export function savingSentence({ saving, totals, couldSave }: LogFacts): string {
  const { roundTrips, share } = saving;
  if (!totals.toolResponses) return `No tool was asked for in ${plural(totals.responses, "response")}.`;
  if (share === null) return "The logs do not show which calls could have shared a response.";
  if (!roundTrips)
    return couldSave.unknown.roundTrips ? "No saving is certain." : "No response was found that could have been saved.";
  const amounts = listOf(amountsOf(saving));
  const part = share < 0.001 ? "Under 0.1%" : formatShare(share);
  return `${part} of responses could have been saved${amounts && `, about ${amounts}`}.`;
}

/** The figures that put the saving in proportion, a line for each. */
function contextLines(facts: LogFacts): string[] {
  const { saving, totals, batchSizes, overlap, couldSave, candidates, conversationCount } = facts;
  const rounds = sum(batchSizes, ({ responses }) => responses);
  const perResponse = formatPerResponse(sum(batchSizes, ({ size, responses }) => size * responses) / rounds);
  const all = `${plural(totals.responses, "response")} in ${plural(conversationCount, "conversation")}`;
  const counted = saving.roundTrips ? `That is ${formatCount(saving.roundTrips)} of ${all}` : `The logs hold ${all}`;
  const unsure = candidates.flatMap(({ readOnly, tools }) => (readOnly === "unknown" ? tools : []));
  const tools =
    listOf(
      [...new Set(unsure)].map((tool) => clip(tool, TOOL_LENGTH)),
      3,
    ) || "other tools";
  const { roundTrips } = couldSave.unknown;
  return present([
    totals.toolResponses > 0 && `${counted}${rounds ? `, at ${perResponse} tools per response` : ""}.`,
    overlap !== null && `Reads that shared a response had an overlap of ${overlap.toFixed(2)}, where 1 is the best.`,
    roundTrips > 0 &&
      `${formatCount(roundTrips)}${saving.roundTrips ? " more" : ""} could have been saved if calls of ${tools} only read. If so, add --read TOOL.`,
  ]);
}

function linkIn(waterfalls: Waterfall[], place: string | undefined): Link | undefined {
  const waterfall = waterfalls.find((each) => each.place === place);
  return waterfall && { waterfall };
}

function adviceBlocks({ habits, advice }: LogFacts, waterfalls: Waterfall[]): Block[] {
  const items = worstOf(habits).map(
    (habit): ListItem => ({
      label: `${clip(habit.tool, TOOL_LENGTH)}, ${HABIT_PHRASES[habit.kind]}`,
      tone: "strong",
      text: [plural(habit.roundTrips, "response"), ...amountsOf(habit)].join(", "),
      more: [{ text: `See ${habit.example}` }],
      link: linkIn(waterfalls, habit.example),
    }),
  );
  const additions = advice.map(({ file, lines }): Block => {
    return {
      type: "lines",
      caption: `Add to ${file ?? "the system prompt"}:`,
      lines: lines.map((line) => `- ${line}`),
    };
  });
  const others = habits.slice(items.length);
  const responses = plural(
    sum(others, ({ roundTrips }) => roundTrips),
    "response",
  );
  const rest =
    others.length > 0 && paragraph(`Another ${responses} went to ${plural(others.length, "smaller habit")}.`, "faint");
  return present([...itemBlocks(items), rest, ...additions]);
}

function splitSentence({ at, before, after, share, toolsPerResponse }: Split): string {
  const since = `since ${momentOf(Date.parse(at))}`;
  if (typeof toolsPerResponse.change?.low !== "number") {
    const counts = `${formatCount(before.conversations)} before it and ${formatCount(after.conversations)} after`;
    return `There are too few conversations to tell what has changed ${since}: ${counts}. Each side needs ${MIN_CONVERSATIONS} that call tools.`;
  }
  const moved = ({ change, isClear }: Comparison, up: string, down: string): string | false =>
    isClear && (Number(change?.value) > 0 ? up : down);
  const gains = new Set(present([moved(share, "worse", "better"), moved(toolsPerResponse, "better", "worse")]));
  if (!gains.size) return `Nothing has clearly changed ${since}.`;
  const changes = present([
    moved(share, "more to save", "less to save"),
    moved(toolsPerResponse, "larger batches", "smaller batches"),
  ]);
  return `Batching has ${gains.size > 1 ? "changed" : `been ${[...gains]}`} ${since}: ${listOf(changes)}.`;
}

function splitBlocks(split: Split): Block[] {
  const { before, after, straddling } = split;
  const signed = (value: number, digits: number): string => `${value > 0 ? "+" : ""}${value.toFixed(digits)}`;
  const twoPlaces = (value: number): string => value.toFixed(2);
  const measures = [
    { name: "conversations", key: "conversations", format: formatCount },
    { name: "responses", key: "responses", format: formatCount },
    { name: "could have been saved", key: "share", format: formatShare },
    { name: "tools/response", key: "toolsPerResponse", format: twoPlaces },
  ] as const;
  const changeOf = (key: keyof Batching): { change: string | null; interval: Cell | null } => {
    const change = key === "share" || key === "toolsPerResponse" ? split[key].change : null;
    const format = (value: number): string => (key === "share" ? signed(100 * value, 1) : signed(value, 2));
    const unit = key === "share" ? " points" : "";
    return { change: shown(change?.value, (value) => format(value) + unit), interval: rangeCell(change, format) };
  };
  const table = tableOf("Before and after", measures, [
    ["measure", ({ name }) => name, "text"],
    ["before", ({ key, format }) => shown(before[key], format)],
    ["after", ({ key, format }) => shown(after[key], format)],
    ["change", ({ key }) => changeOf(key).change],
    ["95% interval", ({ key }) => changeOf(key).interval],
  ]);
  const caveat = present([
    straddling > 0 && `"Before" has ${plural(straddling, "conversation")} that went on after the date.`,
    "Other tasks or another model can also cause a change.",
  ]);
  return [
    paragraph(splitSentence(split), "strong"),
    { ...table, isOrdered: true },
    paragraph(caveat.join("\n"), "faint"),
  ];
}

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

export function trendBlocks({ trend, split, conversationCount }: LogFacts): Block[] {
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
  const undated = conversationCount - sum(trend, ({ conversations }) => conversations);
  const leftOut = undated
    ? ` ${formatCount(undated)} of the ${formatCount(conversationCount)} have no date, and are left out.`
    : "";
  return [
    paragraph(`A column holds the conversations that began in ${plural(days, "day")}.${leftOut}${line}`, "faint"),
    ...charts,
    { type: "fold", title: "The figures", blocks: [{ ...table, isOrdered: true }] },
  ];
}

/** A waterfall for each of the first candidates, with only its requests. */
function candidateWaterfalls({ excerpts = [] }: Report<"logs">): Waterfall[] {
  return excerpts.map(({ trace, candidate: { place, tools } }, index) => {
    const label = shortText(toolsPhrase({ tools }));
    return {
      title: `candidate ${index + 1}: ${label}`,
      nouns: { trial: "conversation", setup: "model" },
      place,
      total: 1,
      median: null,
      bad: null,
      main: 0,
      arms: [{ label, kind: "log", slowest: null }],
      isUrgent: true,
      trials: [0],
      plotsOf: () => [plotOf(trace, "log")],
    };
  });
}

/** `isBrief` leaves out the tables, which would push the answer off a terminal's screen. */
export function logsLayout(report: Report<"logs">, { isBrief }: Medium): ReportLayout {
  const { summary } = report;
  const panels = panelsOf(report);
  const candidates = candidateWaterfalls(report);
  const waterfalls = [...panels.map(({ waterfall }) => waterfall), ...candidates];
  const [saving, context] = [savingSentence(summary), contextLines(summary)];
  const none = "None. The logs have no run of single, independent reads.";
  const details = [
    heading(trafficTitle(summary)),
    ...trafficFigures(summary, panels),
    ...candidateBlocks(summary, none, (index) => linkIn(candidates, summary.candidates[index]?.place)),
  ];
  const closing = closingOf(summary);
  if (isBrief) closing.source.text += " Add --details for the tables.";
  return {
    subject: trafficTitle(summary),
    headline: [saving],
    lead: context.join(" "),
    blocks: present([
      paragraph(saving, "strong"),
      context.length > 0 && paragraph(context.join("\n")),
      summary.split && inSection(SPLIT, splitBlocks(summary.split)),
      inSection(ADVICE, adviceBlocks(summary, candidates)),
      ...trafficFindings(panels, isBrief),
      ...(isBrief ? [] : details),
      pageOnly(
        inSection(TREND, trendBlocks(summary)),
        inSection(
          WATERFALL,
          waterfalls.map((waterfall) => ({ type: "waterfall", waterfall })),
        ),
      ),
    ]),
    sections: [SPLIT, ADVICE, TREND, ...trafficSections(summary, "What the logs hold")],
    areNotesFolded: summary.notes.length > MAX_UNFOLDED_NOTES,
    ...closing,
  };
}
