import { sum } from "d3-array";
import { MIN_CONVERSATIONS } from "../../analysis/log/calendar.js";
import type { Comparison, Habit, HabitKind, LogFacts, Split } from "../../analysis/log/facts.js";
import { worstOf } from "../../analysis/log/habits.js";
import { momentOf } from "../../analysis/log/period.js";
import type { Report } from "../../analysis/report.js";
import { clip, formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import {
  type Block,
  heading,
  type Item,
  itemBlocks,
  type Layout,
  type Medium,
  pageOnly,
  paragraph,
  partOf,
  type Section,
} from "../blocks.js";
import { panelsOf } from "../panels.js";
import { plotOf, type Waterfall } from "../plot.js";
import { formatPerResponse, rangeCell, shown, tableOf, UNKNOWN } from "../tables.js";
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
import { TREND, trendBlocks } from "./trend.js";

/** A report on logs leads with what could have been saved, by which change, and whether a change helped. */

const TOOL_LENGTH = 64;
const MINUTE_MS = 60_000;
/** Logs can have so many notes that they would push the advice off the page's first screen. */
const MAX_UNFOLDED_NOTES = 2;

const SPLIT: Section = { id: "split", title: "Did it help?" };
const ADVICE: Section = { id: "habits", title: "What to change" };

const HABITS: Record<HabitKind, string> = {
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

const amountsOf = ({ ms, costUsd }: Pick<Habit, "ms" | "costUsd">): string[] =>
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

function adviceBlocks({ habits, advice }: LogFacts): Block[] {
  const items = worstOf(habits).map(
    (habit): Item => ({
      label: `${clip(habit.tool, TOOL_LENGTH)}, ${HABITS[habit.kind]}`,
      tone: "strong",
      text: [plural(habit.roundTrips, "response"), ...amountsOf(habit)].join(", "),
      more: [{ text: `See ${habit.example}` }],
    }),
  );
  const additions = advice.map(({ file, lines }): Block => {
    return {
      type: "lines",
      caption: `Add to ${file ?? "the system prompt"}:`,
      lines: lines.map((line) => `- ${line}`),
    };
  });
  return [...itemBlocks(items), ...additions];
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
  const counted = (key: "conversations" | "responses"): (string | null)[] => [
    key,
    formatCount(before[key]),
    formatCount(after[key]),
  ];
  const compared = (
    name: string,
    key: "share" | "toolsPerResponse",
    format: (value: number) => string,
    formatChange: typeof format,
    unit = "",
  ): (string | null)[] => [
    name,
    ...[before, after].map((side) => shown(side[key], format) ?? UNKNOWN),
    shown(split[key].change?.value, (value) => formatChange(value) + unit),
    rangeCell(split[key].change, formatChange)?.text ?? null,
  ];
  const rows = [
    counted("conversations"),
    counted("responses"),
    compared("could have been saved", "share", formatShare, (share) => signed(100 * share, 1), " points"),
    compared(
      "tools/response",
      "toolsPerResponse",
      (value) => value.toFixed(2),
      (value) => signed(value, 2),
    ),
  ];
  const heads = ["measure", "before", "after", "change", "95% interval"];
  const table = tableOf(
    "Before and after",
    rows,
    heads.map((head, column) => [head, (row) => row[column] ?? null, column ? undefined : "text"]),
  );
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

/** A waterfall for each of the first candidates, with only its requests. */
function candidateWaterfalls({ summary, excerpts = [] }: Report<"logs">): Waterfall[] {
  return excerpts.map((trace, index) => {
    const { place, tools = [] } = summary.candidates[index] ?? {};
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
export function logsLayout(report: Report<"logs">, { isBrief }: Medium): Layout {
  const { summary } = report;
  const panels = panelsOf(report);
  const candidates = candidateWaterfalls(report);
  const waterfalls = [...panels.map(({ waterfall }) => waterfall), ...candidates];
  const [saving, context] = [savingSentence(summary), contextLines(summary)];
  const none = "None. The logs have no run of single, independent reads.";
  const details = [
    heading(trafficTitle(summary)),
    ...trafficFigures(summary, panels),
    ...candidateBlocks(summary, none, (index) => candidates[index] && { waterfall: candidates[index] }),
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
      summary.split && partOf(SPLIT, splitBlocks(summary.split)),
      partOf(ADVICE, adviceBlocks(summary)),
      ...trafficFindings(panels, isBrief),
      ...(isBrief ? [] : details),
      pageOnly(
        partOf(TREND, trendBlocks(summary)),
        partOf(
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
