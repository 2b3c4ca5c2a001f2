import type { Ranking } from "../analysis/ranking.js";
import type { Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/setup.js";
import { FEW, heading, type Item, itemBlocks, paragraph, SEE_ALL, type TextBlock, type View } from "./blocks.js";
import { gateItems } from "./gate-items.js";
import { needlessIn } from "./needless.js";
import { manySetupsSentence, overviewTable, problemOf, problemSentence, worstFirst } from "./overview.js";
import { keptTrial, type Panel, panelsOf } from "./panels.js";
import { findingItems, idealBlocks } from "./row-items.js";
import { rankingTable, strategyTable } from "./tables.js";
import { TIMELINE_LEGEND, timeline } from "./timeline.js";

/** The sections of a report on a run or a gate. */

function timelineBlocks({ arms, main, gate }: Panel, width: number): TextBlock[] {
  const trial = gate?.badTrial ?? main.drawing.typical;
  const lines = timeline(
    arms.flatMap((arm) => {
      const kept = keptTrial(arm, trial);
      return kept ? [{ label: arm.row.strategy, trace: kept.trace, needless: needlessIn(kept.trace, arm) }] : [];
    }),
    width,
  );
  const caption = `Trial ${trial}${trial === gate?.badTrial ? ", a bad one" : ""} (${TIMELINE_LEGEND}):`;
  return lines.length ? [{ type: "drawing", caption, lines }] : [];
}

function cacheBlocks(rows: Row[]): TextBlock[] {
  if (!rows.some((row) => row.cachedTokens || row.cacheWriteTokens)) return [];
  const parts = rows.map(
    (row) => `${row.strategy} ${formatCount(row.cachedTokens ?? 0)} / ${formatCount(row.cacheWriteTokens ?? 0)}`,
  );
  return [paragraph(`Of the input, cache reads / writes: ${parts.join(", ")}.`)];
}

function setupBlocks(panel: Panel, { results }: Summary, width: number): TextBlock[] {
  const { main, gate, saving } = panel;
  const rows = panel.arms.map(({ row }) => row);
  const isOnlySetup = results.every((row) => row.scenario !== main.row.scenario || isSameSetup(row, main.row));
  const isDrawn = gate ? gate.verdict === "regressed" : isOnlySetup;
  const items = findingItems(rows);
  const isFailure = ({ tone }: Item): boolean => tone === "bad";
  return present<TextBlock>([
    heading(present([setupTitle(main.row), plural(panel.trialCount, "trial"), gate?.verdict]).join(" · ")),
    rows.some((row) => row.trials) && strategyTable(rows),
    rows.some(({ speedup }) => speedup && speedup.low !== speedup.high) &&
      paragraph("Times are means. Speed-up is that of a typical trial: the geometric mean of the ratios.", "faint"),
    ...cacheBlocks(rows),
    ...itemBlocks(items.filter(isFailure)),
    ...itemBlocks(gate ? gateItems(gate) : []),
    ...(isDrawn ? timelineBlocks(panel, width) : []),
    isOnlySetup && saving && paragraph(saving.message, "strong"),
    ...idealBlocks(rows),
    ...itemBlocks(items.filter((item) => !isFailure(item))),
  ]);
}

function rankingBlocks(ranking: Ranking, { results }: Summary): TextBlock[] {
  const rows = results.filter((row) => row.scenario === ranking.scenario && row.strategy === ranking.strategy);
  const title = `${ranking.scenario} · side by side, as ${ranking.strategy}`;
  return [heading(title), rankingTable(ranking, rows), paragraph(ranking.message, "strong")];
}

/** A report on many set-ups opens with an overview, and has the worst first. A terminal shows only its start. */
export function runBlocks(report: Report, { width, isTerminal }: View): TextBlock[] {
  const { summary } = report;
  const details = (panels: Panel[], rankings: Ranking[]): TextBlock[] => [
    ...panels.flatMap((panel) => setupBlocks(panel, summary, width)),
    ...rankings.flatMap((ranking) => rankingBlocks(ranking, summary)),
  ];
  const all = panelsOf(report);
  if (all.length <= FEW.setups) return details(all, summary.rankings);
  const panels = worstFirst(all);
  const times = panels.some(({ main }) => main.row.wallMs) && manySetupsSentence(panels);
  const lead = paragraph(present([problemSentence(panels), times]).join(" "), "strong");
  if (!isTerminal) return [lead, overviewTable(panels), ...details(panels, summary.rankings)];
  const rest = panels.slice(FEW.setups);
  const troubled = rest.filter(problemOf).length;
  return [
    lead,
    overviewTable(panels.slice(0, FEW.setups)),
    paragraph(`That leaves out ${plural(rest.length, "set-up")}, ${troubled || "none"} with a problem. ${SEE_ALL}`),
    ...details(panels.filter(problemOf).slice(0, FEW.details), summary.rankings.slice(0, FEW.details)),
  ];
}
