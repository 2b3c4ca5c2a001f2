import { type Candidate, CONFIDENCES, type LogFacts, type Saved, type TrafficTotals } from "../analysis/log/facts.js";
import type { LogSummary, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { type Block, heading, type Item, itemBlocks, paragraph, type TextBlock } from "./blocks.js";
import { inputText } from "./input-text.js";
import { answerBlocks } from "./log-answer.js";
import { findingItems, idealBlocks } from "./row-items.js";
import { type Column, formatPerResponse, shown, tableOf, tokensCell, UNKNOWN } from "./tables.js";

/** The sections of a report on logs. */

const LISTED = 10;
const BAR_WIDTH = 32;
const INPUT_LENGTH = 180;

export const isLogSummary = (summary: Summary): summary is LogSummary => summary.totals !== undefined;

export const PLACE_HEAD = "starts at";
/** A place is whole, so that it can be opened. It can be long, so it comes last. */
const PLACE_COLUMN: Column<{ place: string }> = [PLACE_HEAD, ({ place }) => place, "text"];
const TRAFFIC_COLUMNS: Column<TrafficTotals>[] = [
  ["responses", ({ responses }) => formatCount(responses)],
  ["calls", ({ toolCalls }) => shown(toolCalls, formatCount)],
  ["tools/response", ({ toolsPerResponse }) => shown(toolsPerResponse, formatPerResponse) ?? UNKNOWN],
  ["tokens in/out", tokensCell],
  ["cost", ({ costUsd }) => shown(costUsd, formatUsd)],
];

function totalsSentence({ totals, costUsd, isCostPartial }: LogFacts): string {
  const cost = costUsd === null ? "" : `, for ${isCostPartial ? "at least " : ""}${formatUsd(costUsd)}`;
  const { responses, toolResponses, toolCalls, inputTokens, outputTokens, errors } = totals;
  const calls = toolCalls === null ? "tools" : plural(toolCalls, "tool call");
  const asked = toolResponses ? `${formatCount(toolResponses)} asked for ${calls}` : "none asked for a tool";
  return present([
    `${plural(responses, "response")}, of which ${asked}.`,
    errors > 0 && `${plural(errors, "request")} got an error.`,
    inputTokens !== null && `${formatCount(inputTokens)} tokens in and ${formatCount(outputTokens ?? 0)} out${cost}.`,
  ]).join(" ");
}

export function modelBlocks(facts: LogFacts): Block[] {
  const table = tableOf(facts.models, [["model", ({ model }) => model, "text"], ...TRAFFIC_COLUMNS]);
  return [table, paragraph(totalsSentence(facts), "strong")];
}

function batchSizeBlocks({ batchSizes }: LogFacts): TextBlock[] {
  if (!batchSizes.length) return [];
  const counts = batchSizes.map(({ responses }) => responses);
  const [max, total] = [Math.max(...counts), counts.reduce((sum, count) => sum + count)];
  const sizeWidth = String(batchSizes.at(-1)?.size).length;
  const lines = batchSizes.map(({ size, responses }) => {
    const bar = "█".repeat(Math.max(1, Math.round((responses / max) * BAR_WIDTH)));
    return `${String(size).padStart(sizeWidth)} ${bar} ${formatCount(responses)} (${formatShare(responses / total)})`;
  });
  return [{ type: "drawing", caption: "Responses, by how many calls they asked for:", lines }];
}

export function conversationBlocks({ conversations, conversationCount }: LogFacts): Block[] {
  if (conversationCount < 2) return [];
  const title =
    conversationCount > LISTED ? `The ${LISTED} conversations with the most tool responses` : "Conversations";
  return [heading(title), tableOf(conversations.slice(0, LISTED), [...TRAFFIC_COLUMNS, PLACE_COLUMN])];
}

function savedPhrase({ roundTrips, ms, inputTokens, costUsd }: Saved): string {
  const tokens = shown(inputTokens, (count) => plural(count, "input token"));
  return listOf(present([plural(roundTrips, "round trip"), shown(ms, formatMs), tokens, shown(costUsd, formatUsd)]));
}

const CONDITIONS: Record<Candidate["readOnly"], string> = {
  known: "known to be safe to batch",
  likely: "likely to be safe to batch",
  unknown: "of tools whose effect is unknown, if they only read,",
};

export function toolsPhrase({ tools }: Pick<Candidate, "tools">): string {
  return groupBy(tools, String)
    .map((same) => (same.length > 1 ? `${same[0]} ×${same.length}` : same[0]))
    .join(", ");
}

function inputItems(candidates: Candidate[]): Item[] {
  return candidates.flatMap(({ place, tools, inputs }): Item[] => {
    const calls = inputs?.map((input, index) => {
      const siblings = inputs.filter((_, other) => tools[other] === tools[index]);
      return `\n${tools[index]} ${inputText(input, INPUT_LENGTH, siblings)}`;
    });
    return calls ? [{ label: place, tone: "faint", text: calls.join("") }] : [];
  });
}

export const CANDIDATES_TITLE = "Candidates for batching";

export function candidateBlocks({ candidates, couldSave, source, savingMethod }: LogSummary): Block[] {
  const subject = source === "log" ? "The logs have" : "The recording has";
  if (!candidates.length) return [paragraph(`None. ${subject} no run of single, independent reads.`)];
  const listed = candidates.slice(0, LISTED);
  const table = tableOf(listed, [
    ["calls", toolsPhrase, "text"],
    ["safe", ({ readOnly }) => readOnly, "text"],
    ["trips", ({ roundTrips }) => formatCount(roundTrips)],
    ["time", ({ ms }) => shown(ms, (time) => formatMs(time, 5000))],
    ["tokens in", ({ inputTokens }) => shown(inputTokens, formatCount)],
    PLACE_COLUMN,
  ]);
  const sums = CONFIDENCES.filter((key) => couldSave[key].candidates).map(
    (key) =>
      `${plural(couldSave[key].candidates, "run")} ${CONDITIONS[key]} could save up to ${savedPhrase(couldSave[key])}.`,
  );
  const caveat = `${savingMethod} A result can prompt the next call without any sign, so these are estimates.`;
  return [table, ...itemBlocks(inputItems(listed)), paragraph(sums.join("\n"), "strong"), paragraph(caveat, "faint")];
}

/** Lists each model's findings, and then its failures. `isBrief` keeps the first of each finding and one failure, and no failed calls. */
function findingBlocks(rows: readonly Row[], isBrief = false): Block[] {
  const entries = rows
    .flatMap((row) =>
      findingItems([isBrief ? { ...row, failedCalls: null } : row]).map((item) => ({ item, model: row.model })),
    )
    .sort((a, b) => Number(!a.item.more) - Number(!b.item.more));
  const items = groupBy(entries, ({ item }) => (isBrief ? item.more && item.label : item)).map(
    ([{ item, model }, ...rest]): Item => ({
      ...item,
      label: rows.length > 1 ? `${item.label} with ${model}` : item.label,
      text: rest.length ? `${item.text} --details lists ${formatCount(rest.length)} more.` : item.text,
    }),
  );
  return items.length ? [heading("Findings"), ...itemBlocks(items)] : [];
}

export function logTitle({ results, conversationCount }: LogSummary): Block {
  return heading(`${results[0]?.scenario ?? ""} · ${plural(conversationCount, "conversation")}`);
}

/** `isBrief` leaves out the tables, which would push the answer off a terminal's screen. */
export function logBlocks(summary: LogSummary, isBrief: boolean): TextBlock[] {
  const details = isBrief ? [] : [logTitle(summary), ...trafficBlocks(summary, [])];
  return [...answerBlocks(summary), ...findingBlocks(summary.results, isBrief), ...details];
}

export function trafficBlocks(summary: LogSummary, findings = findingBlocks(summary.results)): TextBlock[] {
  return [
    ...modelBlocks(summary),
    ...batchSizeBlocks(summary),
    ...conversationBlocks(summary),
    ...idealBlocks(summary.results),
    ...findings,
    ...(summary.totals.toolCalls ? [heading(CANDIDATES_TITLE), ...candidateBlocks(summary)] : []),
  ];
}
