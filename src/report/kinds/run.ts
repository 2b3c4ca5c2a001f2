import { contenderName, type Ranking } from "../../analysis/compare/arms.js";
import type { Report } from "../../analysis/report.js";
import { isMostlyBad } from "../../analysis/row.js";
import { formatChange, formatMs } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { setupTitle } from "../../scenario/setup.js";
import { type Block, FEW, heading, inSection, type Medium, pageOnly, paragraph, type ReportLayout } from "../blocks.js";
import { KEYS, MAX_CHARTED, scatterChart, spreadChart } from "../charts.js";
import { type Panel, panelsOf, problemOf, worstFirst } from "../panels.js";
import { formatPerResponse, measureColumns, numberCell, rangeCell, tableOf } from "../tables.js";
import { shortText } from "../text.js";
import {
  allSetupBlocks,
  isCutShort,
  manySetupsSentence,
  problemSentence,
  type Setups,
  SIDE_BY_SIDE,
  seedSentence,
  setupsLayout,
} from "./setups.js";
import { agentIdeal, FINDINGS, failureSentences } from "./shared.js";

/** The places of a ranking, each with its name and its set-up. */
function contendersOf({ scenario, places }: Ranking, panels: Panel[]) {
  const own = panels.filter(({ main }) => main.row.scenario === scenario);
  const byName = new Map(own.map((panel) => [setupTitle(panel.main.row), panel]));
  return places.flatMap((place) => {
    const panel = byName.get(setupTitle({ ...place, scenario }));
    return panel ? { ...place, name: contenderName(place, places), panel, row: panel.main.row } : [];
  });
}

/** Compares the models and prompts of one scenario. */
function rankingPart(ranking: Ranking, { summary, panels }: Setups): Block {
  const { scenario, strategy, message } = ranking;
  const contenders = contendersOf(ranking, panels);
  const { perResponse, correct, failedCalls, wallTime, cost } = measureColumns(contenders);
  const table = tableOf(`Models and prompts of ${scenario}`, contenders, [
    ["key", (_, index) => KEYS.charAt(index), "key"],
    ["#", ({ rank }) => numberCell(rank, String)],
    ["arm", ({ name, panel: { waterfall } }) => ({ text: name, link: { waterfall } }), "text"],
    perResponse,
    correct,
    failedCalls,
    wallTime,
    cost,
    ["vs. best (95%)", ({ wallRatio }) => rangeCell(wallRatio, formatChange)],
    ["difference", ({ difference }) => (difference === "unranked" ? null : difference), "text"],
  ]);
  const charted = contenders
    .slice(0, MAX_CHARTED)
    .map(({ name, panel }, index) => ({ ...panel.main, key: KEYS.charAt(index), label: shortText(name) }));
  return inSection(SIDE_BY_SIDE, [
    heading(`${scenario} · side by side, as ${strategy}`),
    table,
    paragraph(message, "strong"),
    pageOnly(
      contenders.length > MAX_CHARTED && paragraph(`The charts show the first ${MAX_CHARTED} arms.`, "faint"),
      scatterChart(charted, summary.estimatedTokens),
      spreadChart(charted, "trial"),
    ),
  ]);
}

/** A ranking's whole message is under its table. */
function rankingSentence(ranking: Ranking, panels: Panel[]): string {
  const best = contendersOf(ranking, panels).find(({ rank }) => rank === 1);
  if (!best) return ranking.message;
  const time = formatMs(best.row.wallMs?.mean ?? 0);
  return ranking.winner
    ? `The winner is ${best.name}, at ${time}.`
    : `No clear winner: ${best.name} leads, at ${time}.`;
}

function resultSentences({ summary: { rankings, savings, results }, panels }: Setups): string[] {
  const [first] = panels;
  if (!first || !panels.some(({ main }) => main.row.wallMs)) {
    const isAnyTimed = results.some(({ wallMs }) => wallMs);
    return [
      isAnyTimed ? `No trial of ${first?.main.label} completed.` : "No trial completed, so nothing was measured.",
    ];
  }
  if (panels.length > 1) {
    const ranking = results.every(({ scenario }) => scenario === first.main.row.scenario) && rankings[0];
    const result = ranking ? rankingSentence(ranking, panels) : manySetupsSentence(panels);
    return present([result, panels.some(problemOf) && problemSentence(panels)]);
  }
  if (isMostlyBad(first.main.row)) return [];
  const { strategy, wallMs, toolsPerResponse } = first.main.row;
  const batching =
    toolsPerResponse === null ? "no tool calls" : `${formatPerResponse(toolsPerResponse)} tools per response`;
  const who = strategy === "agent" ? "The agent" : `The ${strategy} strategy`;
  if (savings.length) return savings.toSorted((a, b) => b.totalMs - a.totalMs).map(({ message }) => message);
  return [`${who} takes ${formatMs(wallMs?.mean ?? 0)}, with ${batching}.`];
}

export function runLayout(report: Report<"run">, medium: Medium): ReportLayout {
  const { summary } = report;
  const panels = panelsOf(report);
  const best = summary.rankings[0] && contendersOf(summary.rankings[0], panels).find(({ rank }) => rank === 1);
  const setups = { summary, panels, leading: best?.panel ?? worstFirst(panels)[0] };
  const rankings = isCutShort(setups, medium) ? summary.rankings.slice(0, FEW.details) : summary.rankings;
  const blocks = [...allSetupBlocks(setups, medium), ...rankings.map((ranking) => rankingPart(ranking, setups))];
  return {
    ...setupsLayout(setups, blocks, [SIDE_BY_SIDE, FINDINGS], seedSentence(summary)),
    // What an agent loses against the ideal matters more than what it gains on serial.
    headline: [...failureSentences(summary), ...agentIdeal(summary), ...resultSentences(setups)],
  };
}
