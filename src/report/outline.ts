import type { ArmVerdict } from "../analysis/gate/judge.js";
import type { Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/matrix.js";
import type { TextBlock } from "./blocks.js";
import { type Block, findingItems, heading, type Item, itemBlocks, noteItem, paragraph, VERDICTS } from "./blocks.js";
import { isLogSummary, logBlocks } from "./log.js";
import { keptTrial, type Panel, panelsOf } from "./panels.js";
import { changeSentence, failureSentence } from "./summary-sentences.js";
import { changeTable, rankingTable, strategyTable } from "./tables.js";
import { TIMELINE_LEGEND, timeline } from "./timeline.js";

export function gateItems({ checks, changes }: ArmVerdict): Item[] {
  const items = checks.map(({ rule, verdict, message }): Item => {
    const { mark, tone } = VERDICTS[verdict];
    return { label: `${mark} ${rule}`, tone, text: message };
  });
  if (!changes) return items;
  const text = changes.join("; ") || "nothing in the scenario.";
  return [...items, { label: "· changed since the baseline", tone: "faint", text }];
}

function timelineBlocks({ arms, main, gate }: Panel): TextBlock[] {
  const trial = gate?.badTrial ?? main.drawing.typical;
  const lines = timeline(
    arms.flatMap((arm) => {
      const kept = keptTrial(arm, trial);
      return kept ? [{ label: arm.row.strategy, trace: kept.trace }] : [];
    }),
  );
  const caption = `Trial ${trial}${trial === gate?.badTrial ? ", a bad one" : ""} (${TIMELINE_LEGEND}):`;
  return lines.length ? [{ type: "drawing", caption, lines }] : [];
}

function cacheBlocks(rows: Row[]): Block[] {
  if (!rows.some((row) => row.cachedTokens || row.cacheWriteTokens)) return [];
  const parts = rows.map(
    (row) => `${row.strategy} ${formatCount(row.cachedTokens ?? 0)} / ${formatCount(row.cacheWriteTokens ?? 0)}`,
  );
  return [paragraph(`Of the input, cache reads / writes: ${parts.join(", ")}.`)];
}

function setupBlocks(panel: Panel, { results }: Summary): TextBlock[] {
  const { main, gate, saving } = panel;
  const rows = panel.arms.map(({ row }) => row);
  const isOnlySetup = results.every((row) => row.scenario !== main.row.scenario || isSameSetup(row, main.row));
  const isDrawn = gate ? gate.verdict === "regressed" : isOnlySetup;
  return present<TextBlock>([
    heading(present([setupTitle(main.row), plural(panel.trialCount, "trial"), gate?.verdict]).join(" · ")),
    rows.some((row) => row.trials) && strategyTable(rows),
    rows.some(({ speedup }) => speedup && speedup.low !== speedup.high) &&
      paragraph("Times are means. Speed-up is that of a typical trial: the geometric mean of the ratios.", "faint"),
    ...cacheBlocks(rows),
    ...itemBlocks(gate ? gateItems(gate) : []),
    ...(isDrawn ? timelineBlocks(panel) : []),
    isOnlySetup && saving && paragraph(saving.message, "strong"),
    ...itemBlocks(findingItems(rows)),
  ]);
}

function rankingBlocks({ rankings, results }: Summary): Block[] {
  return rankings.flatMap((ranking) => {
    const rows = results.filter((row) => row.scenario === ranking.scenario && row.strategy === ranking.strategy);
    const title = `${ranking.scenario} · side by side, as ${ranking.strategy}`;
    return [heading(title), rankingTable(ranking, rows), paragraph(ranking.message, "strong")];
  });
}

export function changeBlocks({ changes = [], results }: Summary): Block[] {
  const note = "Before and after are means. The change is that of a typical trial: the geometric mean of the ratios.";
  return groupBy(changes, (change) => `${change.run} ${setupTitle(change)}`).flatMap((group) => [
    heading(`${setupTitle(group[0])} · ${results[0]?.run} → ${group[0].run}`),
    changeTable(group),
    paragraph(note, "faint"),
  ]);
}

export function verdictSentence({ verdict, gate = [] }: Summary): string {
  if (!verdict) return "";
  if (verdict === "passed") return "The gate passed.";
  const arms = gate.filter((arm) => arm.verdict === verdict);
  const rules = new Set(
    arms.flatMap(({ checks }) => checks.filter((check) => check.verdict === verdict).map(({ rule }) => rule)),
  );
  const where = `${listOf([...rules])} in ${listOf(arms.map(setupTitle), 3)}`;
  return verdict === "regressed"
    ? `The gate failed: regressed on ${where}.`
    : `The gate is inconclusive, on ${where}. That is neither a pass nor a regression.`;
}

/** Says where the numbers came from, what they cost, and where they are saved. */
export function sourceSentence({ provenance, clock, seed, spentUsd, runFile }: Summary): string {
  return present([
    provenance,
    seed !== null && `Seed ${seed}, ${clock} clock.`,
    typeof spentUsd === "number" && `Spent ${formatUsd(spentUsd)}.`,
    runFile && `Saved in ${runFile}`,
  ]).join(" ");
}

function bodyBlocks(report: Report): TextBlock[] {
  const { summary } = report;
  if (isLogSummary(summary)) return logBlocks(summary);
  if (summary.changes) return [paragraph(changeSentence(summary), "strong"), ...changeBlocks(summary)];
  return [...panelsOf(report).flatMap((panel) => setupBlocks(panel, summary)), ...rankingBlocks(summary)];
}

export function outline(report: Report): TextBlock[] {
  const { summary } = report;
  const { notes, stopped, verdict } = summary;
  const failures = failureSentence(summary);
  return present<TextBlock>([
    failures && paragraph(failures, "bad"),
    ...bodyBlocks(report),
    ...itemBlocks(notes.map(noteItem)),
    paragraph(sourceSentence(summary), "faint"),
    stopped && paragraph(stopped, "warn"),
    verdict && paragraph(verdictSentence(summary), VERDICTS[verdict].tone),
  ]);
}
