import {
  type Candidate,
  CONFIDENCES,
  type LogFacts,
  type Saved,
  type TrafficTotals,
} from "../../analysis/log/facts.js";
import type { LogSummary } from "../../analysis/report.js";
import { formatCount, formatMs, formatUsd, listOf, plural } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import {
  type Block,
  heading,
  inSection,
  itemBlocks,
  type Link,
  type ListItem,
  pageOnly,
  paragraph,
  type Section,
} from "../blocks.js";
import { batchSizeChart, MAX_CHARTED, spreadChart, usageCharts } from "../charts.js";
import type { Panel } from "../panels.js";
import { type ColumnOf, formatPerResponse, NO_VALUE, numberCell, shown, tableOf, tokensCell } from "../tables.js";
import { inputText } from "../text.js";
import { FINDINGS, findingsOf, findingsPart, idealSentences, idealTable, WATERFALL } from "./shared.js";

/** What the reports on logs and on a recording both say of their traffic. */

const LISTED = 10;
const INPUT_LENGTH = 180;

const FIGURES: Section = { id: "figures", title: "What the traffic holds" };
const CANDIDATES: Section = { id: "candidates", title: "Candidates for batching" };

/** A place is whole, so that it can be opened. It can be long, so it comes last. */
const PLACE_COLUMN: ColumnOf<{ place: string }> = ["starts at", ({ place }) => place, "place"];
const TRAFFIC_COLUMNS: ColumnOf<TrafficTotals>[] = [
  ["responses", ({ responses }) => numberCell(responses, formatCount)],
  ["calls", ({ toolCalls }) => numberCell(toolCalls, formatCount)],
  ["tools/response", ({ toolsPerResponse }) => numberCell(toolsPerResponse, formatPerResponse) ?? NO_VALUE],
  ["tokens in/out", tokensCell],
  ["cost", ({ costUsd }) => numberCell(costUsd, formatUsd)],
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

export function trafficTitle({ results, conversationCount }: LogSummary): string {
  return present([results[0]?.scenario, plural(conversationCount, "conversation")]).join(" · ");
}

/** The last sections of the page. Candidates come before the waterfall only if there are any. */
export function trafficSections({ candidates }: LogFacts, figuresTitle: string): Section[] {
  const figures = { ...FIGURES, title: figuresTitle };
  return candidates.length ? [FINDINGS, CANDIDATES, WATERFALL, figures] : [FINDINGS, WATERFALL, figures, CANDIDATES];
}

/** `models` has a panel for each of the summary's models, or none if the traffic is not split by model. */
export function trafficFigures(summary: LogSummary, models: Panel[]): Block[] {
  const { conversations, conversationCount } = summary;
  const arms = models.slice(0, MAX_CHARTED).map(({ main }) => main);
  const linkTo = (panel?: Panel): Link | undefined => panel && { waterfall: panel.waterfall };
  const title =
    conversationCount > LISTED ? `The ${LISTED} conversations with the most tool responses` : "Conversations";
  const figures = inSection(FIGURES, [
    tableOf("Models", summary.models, [
      ["model", ({ model }, index) => ({ text: model, link: linkTo(models[index]) }), "text"],
      ...TRAFFIC_COLUMNS,
    ]),
    paragraph(totalsSentence(summary), "strong"),
    idealTable(arms),
    batchSizeChart(summary),
    pageOnly(
      spreadChart(arms, "conversation"),
      ...usageCharts(arms, "conversation", false),
      models.length > arms.length && paragraph(`The charts show the first ${MAX_CHARTED} models.`, "faint"),
    ),
    conversationCount > 1 && heading(title),
    conversationCount > 1 && tableOf(title, conversations.slice(0, LISTED), [...TRAFFIC_COLUMNS, PLACE_COLUMN]),
  ]);
  return [figures, ...idealSentences(summary.results)];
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

function inputItems(candidates: Candidate[]): ListItem[] {
  return candidates.flatMap(({ place, tools, inputs }): ListItem[] => {
    const calls = inputs?.map((input, index) => {
      const siblings = inputs.filter((_, other) => tools[other] === tools[index]);
      return `\n${tools[index]} ${inputText(input, INPUT_LENGTH, siblings)}`;
    });
    return calls ? [{ label: place, tone: "faint", text: calls.join("") }] : [];
  });
}

/** `none` is the sentence for traffic with no candidate, and `linkTo` gets a candidate's index. */
export function candidateBlocks(facts: LogFacts, none: string, linkTo: (index: number) => Link | undefined): Block[] {
  const { candidates, couldSave, savingMethod, totals } = facts;
  const { title } = CANDIDATES;
  if (!candidates.length) return totals.toolCalls ? [heading(title), inSection(CANDIDATES, [paragraph(none)])] : [];
  const listed = candidates.slice(0, LISTED);
  const table = tableOf(title, listed, [
    ["calls", (candidate, index) => ({ text: toolsPhrase(candidate), link: linkTo(index) }), "text"],
    ["safe", ({ readOnly }) => readOnly, "text"],
    ["trips", ({ roundTrips }) => numberCell(roundTrips, formatCount)],
    ["time", ({ ms }) => numberCell(ms, (time) => formatMs(time, 5000))],
    ["tokens in", ({ inputTokens }) => numberCell(inputTokens, formatCount)],
    PLACE_COLUMN,
  ]);
  const sums = CONFIDENCES.filter((key) => couldSave[key].candidates).map(
    (key) =>
      `${plural(couldSave[key].candidates, "run")} ${CONDITIONS[key]} could save up to ${savedPhrase(couldSave[key])}.`,
  );
  const caveat = `${savingMethod} A result can prompt the next call without any sign, so these are estimates.`;
  const blocks = [
    table,
    ...itemBlocks(inputItems(listed)),
    paragraph(sums.join("\n"), "strong"),
    paragraph(caveat, "faint"),
  ];
  return [heading(title), inSection(CANDIDATES, blocks)];
}

/** Lists each model's findings, and then its failures. `isBrief` keeps the first of each finding and one failure, and no failed calls. */
export function trafficFindings(panels: Panel[], isBrief = false): Block[] {
  const entries = panels
    .flatMap((panel) => findingsOf(panel, panels.length === 1).map((item) => ({ item, model: panel.main.row.model })))
    .filter(({ item }) => !isBrief || item.kind !== "failed-calls")
    .sort((a, b) => Number(b.item.kind === "finding") - Number(a.item.kind === "finding"));
  const items = groupBy(entries, ({ item }) => (isBrief ? item.kind === "finding" && item.topic : item)).map(
    ([{ item, model }, ...rest]) => ({
      ...item,
      label: panels.length > 1 ? `${item.label} with ${model}` : item.label,
      text: rest.length ? `${item.text} --details lists ${formatCount(rest.length)} more.` : item.text,
    }),
  );
  return items.length ? [heading(FINDINGS.title), findingsPart(items)] : [];
}
