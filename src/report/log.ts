import {
  type Candidate,
  CONFIDENCES,
  type Confidence,
  type LogFacts,
  type Saved,
  type TrafficTotals,
} from "../analysis/log/facts.js";
import type { Row } from "../analysis/row.js";
import { clip, formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { type Block, findingItems, type Item } from "./blocks.js";
import { type Column, formatPerResponse, shown, tableOf, UNKNOWN } from "./tables.js";

/** The sections of a report on logs. */

const LISTED = 10;
const BAR_WIDTH = 40;
const PLACE_LENGTH = 36;
const INPUT_LENGTH = 80;

/** Its end tells most. */
const shortPlace = (place: string): string =>
  place.length > PLACE_LENGTH ? `…${[...place].slice(1 - PLACE_LENGTH).join("")}` : place;

const TRAFFIC_COLUMNS: Column<TrafficTotals>[] = [
  ["responses", ({ responses }) => formatCount(responses)],
  ["calls", ({ toolCalls }) => shown(toolCalls, formatCount)],
  ["tools/response", ({ toolsPerResponse }) => shown(toolsPerResponse, formatPerResponse) ?? UNKNOWN],
  [
    "tokens in/out",
    ({ inputTokens, outputTokens }) =>
      shown(inputTokens, (sum) => `${formatCount(sum)} / ${formatCount(outputTokens ?? 0)}`),
  ],
  ["cost", ({ costUsd }) => shown(costUsd, formatUsd)],
];

function totalsSentence({ totals, costUsd, isCostPartial }: LogFacts): string {
  const atLeast = isCostPartial ? "at least " : "";
  const { responses, toolResponses, toolCalls, inputTokens, outputTokens, errors } = totals;
  const calls = toolCalls === null ? "tools" : plural(toolCalls, "tool call");
  return [
    `${plural(responses, "response")}, of which ${toolResponses ? `${formatCount(toolResponses)} asked for ${calls}` : "none asked for a tool"}.`,
    errors > 0 && `${plural(errors, "request")} got an error.`,
    inputTokens !== null &&
      `${formatCount(inputTokens)} tokens in and ${formatCount(outputTokens ?? 0)} out${costUsd === null ? "" : `, for ${atLeast}${formatUsd(costUsd)}`}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function modelBlocks(facts: LogFacts, name: string): Block[] {
  return [
    { type: "heading", text: `${name} · ${plural(facts.conversationCount, "conversation")}` },
    {
      type: "table",
      table: tableOf(facts.models, [["model", ({ model }) => model, "text"], ...TRAFFIC_COLUMNS]),
    },
    { type: "text", text: totalsSentence(facts), tone: "strong" },
  ];
}

export function batchSizeBlocks({ batchSizes }: LogFacts): Block[] {
  if (!batchSizes.length) return [];
  const counts = batchSizes.map(({ responses }) => responses);
  const [most, all] = [Math.max(...counts), counts.reduce((sum, count) => sum + count)];
  const sizeWidth = String(batchSizes.at(-1)?.size).length;
  const lines = batchSizes.map(({ size, responses }) => {
    const bar = "█".repeat(Math.max(1, Math.round((responses / most) * BAR_WIDTH)));
    return `${String(size).padStart(sizeWidth)} ${bar} ${formatCount(responses)} (${formatShare(responses / all)})`;
  });
  return [{ type: "drawing", caption: "Responses, by how many calls they asked for:", lines }];
}

export function conversationBlocks({ conversations, conversationCount }: LogFacts): Block[] {
  if (conversationCount < 2) return [];
  const which =
    conversationCount > LISTED ? `The ${LISTED} conversations with the most tool responses` : "Conversations";
  return [
    { type: "heading", text: which },
    {
      type: "table",
      table: tableOf(conversations.slice(0, LISTED), [
        ["starts at", ({ place }) => shortPlace(place), "text"],
        ...TRAFFIC_COLUMNS,
      ]),
    },
  ];
}

function savedPhrase({ roundTrips, ms, inputTokens, costUsd }: Saved): string {
  const parts = [
    plural(roundTrips, "round trip"),
    shown(ms, formatMs),
    shown(inputTokens, (count) => plural(count, "input token")),
    shown(costUsd, formatUsd),
  ];
  return listOf(parts.filter((part) => part !== null));
}

const CONDITIONS: Record<Confidence, string> = {
  known: "of known reads",
  likely: "of likely reads",
  unknown: "of tools whose effect is unknown, if they only read,",
};

function toolsPhrase({ tools }: Candidate): string {
  return groupBy(tools, String)
    .map((same) => (same.length > 1 ? `${same[0]} ×${same.length}` : same[0]))
    .join(", ");
}

function inputItems(candidates: Candidate[]): Item[] {
  return candidates.flatMap(({ place, tools, inputs }): Item[] => {
    const calls = inputs?.map((input, index) => `\n${tools[index]} ${clip(JSON.stringify(input), INPUT_LENGTH)}`);
    return calls ? [{ label: place, tone: "faint", text: calls.join("") }] : [];
  });
}

export function candidateBlocks({ candidates, couldSave, totals }: LogFacts): Block[] {
  if (!totals.toolCalls) return [];
  const heading: Block = { type: "heading", text: "Candidates for batching" };
  if (!candidates.length)
    return [heading, { type: "text", text: "None: no single reads in a row were independent of each other." }];
  const listed = candidates.slice(0, LISTED);
  const sums = CONFIDENCES.filter((key) => couldSave[key].candidates).map(
    (key) =>
      `${plural(couldSave[key].candidates, "run")} ${CONDITIONS[key]} could save up to ${savedPhrase(couldSave[key])}.`,
  );
  return [
    heading,
    {
      type: "table",
      table: tableOf(listed, [
        ["starts at", ({ place }) => shortPlace(place), "text"],
        ["calls", toolsPhrase, "text"],
        ["read-only", ({ readOnly }) => readOnly, "text"],
        ["trips", ({ roundTrips }) => formatCount(roundTrips)],
        ["time", ({ ms }) => shown(ms, (time) => formatMs(time, 5000))],
        ["tokens in", ({ inputTokens }) => shown(inputTokens, formatCount)],
      ]),
    },
    { type: "items", items: inputItems(listed) },
    { type: "text", text: sums.join("\n"), tone: "strong" },
    {
      type: "text",
      text: "Trips, time and tokens are what batching would save, as estimates. No input in a run came from its results, but a result may still have prompted the next call.",
      tone: "faint",
    },
  ];
}

/** Each kind of trouble once, with the models that had it. */
export function findingBlocks(rows: readonly Row[]): Block[] {
  const items = rows.flatMap((row) =>
    findingItems([row]).map((item) => ({
      ...item,
      label: item.label + (rows.length > 1 ? ` with ${row.model}` : ""),
    })),
  );
  return items.length
    ? [
        { type: "heading", text: "Findings" },
        { type: "items", items },
      ]
    : [];
}
