import { extent } from "d3-array";
import type { RunSummary } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import { distinctListOf, formatCount, formatMs, formatSpeedup, listOf, plural } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import { isSameSetup, setupTitle } from "../../scenario/setup.js";
import { REFERENCE } from "../../trace/strategies.js";
import {
  type Block,
  FEW,
  inSection,
  type Medium,
  pageOnly,
  paragraph,
  type ReportLayout,
  SEE_ALL,
  type Section,
  type Table,
  VERDICTS,
} from "../blocks.js";
import { savingChart, spreadChart, usageCharts } from "../charts.js";
import { type Panel, problemOf, worstFirst } from "../panels.js";
import { measureColumns, tableOf } from "../tables.js";
import {
  closingOf,
  failureBlocks,
  findingsOf,
  findingsPart,
  idealSentences,
  idealTable,
  type RowProblem,
  WATERFALL,
  waterfallPart,
} from "./shared.js";

/** What a run, a gate and a comparison say of each set-up, and of many set-ups at once. */

export const SIDE_BY_SIDE: Section = { id: "side-by-side", title: "Side by side", partNoun: "scenario" };

/** A report's set-ups. */
export interface Setups {
  summary: RunSummary;
  panels: Panel[];
  /** The one that the headline is about, which the page opens on. */
  leading: Panel | undefined;
}

const OVERLAP_MEANING =
  "Overlap is 1 if the reads of a response ran together as far as they could, and 0 if they ran one after another.";

function figuresSection({ panels }: Setups): Section {
  const title = `Time, tokens and cost${panels.length > 1 ? " of each arm" : ""}`;
  return { id: "figures", title, partNoun: "arm" };
}

/** An agent's provenance already says how it was timed. */
export function seedSentence({ seed, clock, results }: RunSummary): string {
  return results.some(({ strategy }) => strategy === "agent") ? `Seed ${seed}.` : `Seed ${seed}, ${clock} clock.`;
}

function trialCounts({ arms, trialCount }: Panel): string {
  const isUneven = arms.some(({ row }) => row.trials + row.failed < trialCount);
  return `${isUneven ? "up to " : ""}${plural(trialCount, "trial")}`;
}

function subjectOf({ panels }: Setups): string {
  const [first] = panels;
  if (first && panels.length === 1) return `${first.title} · ${trialCounts(first)}`;
  const scenarios = panels.map(({ main }) => main.row.scenario);
  return present([distinctListOf(scenarios, 4), plural(panels.length, "arm")]).join(" · ");
}

function strategyBlocks({ title, arms, waterfall }: Panel): Block[] {
  const rows = arms.map(({ row }) => row);
  const measures = measureColumns(arms);
  const hasBadTrials = rows.some((row) => row.correct !== 1 || row.failed);
  const hasOverlap =
    !hasBadTrials && rows.some((row) => row.strategy === "agent") && rows.some((row) => row.overlap !== null);
  const table = tableOf(`Arms of ${title}`, arms, [
    ["run", ({ row }) => row.run ?? null, "text"],
    ["strategy", ({ row }, arm) => ({ text: row.strategy, link: { waterfall, arm } }), "text"],
    measures.failed,
    hasBadTrials && measures.correct,
    measures.failedCalls,
    measures.wallTime,
    measures.interval,
    measures.speedup,
    measures.perResponse,
    rows.length === 1 && measures.rounds,
    measures.requests,
    measures.tokens,
    measures.cost,
    hasOverlap && measures.overlap,
  ]);
  const cached = rows.map(
    (row) => `${row.strategy} ${formatCount(row.cachedTokens ?? 0)} / ${formatCount(row.cacheWriteTokens ?? 0)}`,
  );
  return present([
    rows.some((row) => row.trials) ? table : pageOnly(table),
    rows.some(({ speedup }) => speedup && speedup.low !== speedup.high) &&
      paragraph("Times are means. Speed-up is that of a typical trial: the geometric mean of the ratios.", "faint"),
    hasOverlap && pageOnly(paragraph(OVERLAP_MEANING, "faint")),
    rows.some((row) => row.cachedTokens || row.cacheWriteTokens) &&
      paragraph(`Of the input, cache reads / writes: ${cached.join(", ")}.`),
  ]);
}

const savingsIn = ({ main }: Panel, { savings }: RunSummary) => savings.filter((each) => isSameSetup(each, main.row));

function figuresPart(panel: Panel, setups: Setups): Block {
  const { arms, title } = panel;
  const { summary, panels, leading } = setups;
  const saving = savingsIn(panel, summary).find(({ comparedWith }) => comparedWith === REFERENCE);
  const serialMs = arms.find(({ row }) => row.strategy === REFERENCE)?.row.wallMs?.mean;
  const charts = pageOnly(
    saving && serialMs !== undefined && savingChart(saving, serialMs),
    spreadChart(arms, "trial"),
    ...(arms.some(({ row }) => row.trials) ? usageCharts(arms, "trial", summary.estimatedTokens) : []),
  );
  const blocks = [...strategyBlocks(panel), idealTable(arms), charts];
  const note = { text: trialCounts(panel), tone: "faint" } as const;
  const fold: Block = { type: "fold", title, note, blocks, standsOut: panel === leading };
  return inSection(figuresSection(setups), panels.length > 1 ? [fold] : blocks);
}

function setupBlocks(panel: Panel, setups: Setups, rules: Block[]): Block[] {
  const { arms, main, gate, trialCount } = panel;
  const { summary, panels, leading } = setups;
  const isOnlySetup = summary.results.every((row) => row.scenario !== main.row.scenario || isSameSetup(row, main.row));
  const isDrawnAsText = gate ? gate.verdict === "regressed" : isOnlySetup;
  const waterfall = waterfallPart(panel, panel === leading);
  const findings = findingsOf(panel, panels.length === 1);
  const isBadTrial = ({ kind }: RowProblem): boolean => kind === "failure" || kind === "mistake";
  const setup = setupTitle(main.row);
  return present<Block>([
    { type: "heading", text: present([setup, plural(trialCount, "trial"), gate?.verdict]).join(" · "), setup },
    figuresPart(panel, setups),
    findingsPart(findings.filter(isBadTrial)),
    ...rules,
    isDrawnAsText ? waterfall : pageOnly(waterfall),
    ...(isOnlySetup ? savingsIn(panel, summary) : []).map(({ message }) => paragraph(message, "strong")),
    ...idealSentences(arms.map(({ row }) => row)),
    findingsPart(findings.filter((each) => !isBadTrial(each))),
  ]);
}

/** The details of a set-up in a comparison, whose text has only what changed. */
export function comparedSetupBlock(panel: Panel, setups: Setups): Block {
  const waterfall = waterfallPart(panel, panel === setups.leading);
  return pageOnly(findingsPart(findingsOf(panel, false)), waterfall, figuresPart(panel, setups));
}

export function problemSentence(panels: Panel[]): string {
  const troubled = worstFirst(panels).filter(problemOf);
  const counts = groupBy(troubled, problemOf).map(
    (group) => `${formatCount(group.length)} ${problemOf(group[0])?.counted}`,
  );
  const all = plural(panels.length, "arm");
  if (!troubled.length) return `None of the ${all} has a failure or a finding.`;
  return `${formatCount(troubled.length)} of ${all} ${troubled.length > 1 ? "have" : "has"} a problem: ${listOf(counts)}.`;
}

export function manySetupsSentence(panels: Panel[]): string {
  const rows = panels.map(({ main }) => main.row).filter(({ wallMs }) => wallMs);
  const across = `Across ${plural(rows.length, "arm")}, ${rows[0]?.strategy}`;
  const between = (value: (row: Row) => number | undefined, format: (value: number) => string): string =>
    [...new Set(extent(rows, value).map((bound) => format(bound ?? 0)))].join(" to ");
  return rows.every(({ speedup }) => speedup) && rows[0]?.strategy !== REFERENCE
    ? `${across} is ${between(({ speedup }) => speedup?.value, formatSpeedup)} as fast as serial.`
    : `${across} takes ${between(({ wallMs }) => wallMs?.mean, formatMs)}.`;
}

function overviewTable(panels: Panel[]): Table {
  const entries = panels.map((panel) => ({ ...panel, row: panel.main.row }));
  const { wallTime, speedup, perResponse, correct, failedCalls, cost } = measureColumns(entries);
  return tableOf("All arms", entries, [
    ["arm", ({ title, waterfall }) => ({ text: title, link: { waterfall } }), "text"],
    ["verdict", ({ gate }) => (gate ? { text: gate.verdict, tone: VERDICTS[gate.verdict].tone } : null), "text"],
    ["problem", (panel) => (panel.gate ? null : (problemOf(panel)?.name ?? null)), "text"],
    wallTime,
    speedup,
    perResponse,
    correct,
    failedCalls,
    cost,
  ]);
}

/** Whether the report has so many set-ups that a terminal gets only its start. */
export const isCutShort = ({ panels }: Setups, { isTerminal }: Medium): boolean =>
  Boolean(isTerminal) && panels.length > FEW.setups;

/** Lays out every set-up. A report on many opens with an overview, and has the worst first. */
export function allSetupBlocks(setups: Setups, medium: Medium, rulesOf: (panel: Panel) => Block[] = () => []): Block[] {
  const { summary, panels } = setups;
  const details = (some: Panel[]): Block[] => some.flatMap((panel) => setupBlocks(panel, setups, rulesOf(panel)));
  const sorted = worstFirst(panels);
  const caption = pageOnly(paragraph(`These are the means for ${panels[0]?.main.row.strategy}.`, "faint"));
  const overview = (some: Panel[]): Block => inSection(SIDE_BY_SIDE, [caption, overviewTable(some)]);
  if (panels.length <= FEW.setups) {
    const isOneRanking = summary.rankings[0]?.places.length === panels.length;
    return [pageOnly(panels.length > 1 && !isOneRanking && overview(sorted)), ...details(panels)];
  }
  const times = panels.some(({ main }) => main.row.wallMs) && manySetupsSentence(sorted);
  const lead = paragraph(present([problemSentence(panels), times]).join(" "), "strong");
  if (!isCutShort(setups, medium)) return [lead, overview(sorted), ...details(sorted)];
  const rest = sorted.slice(FEW.setups);
  const troubled = rest.filter(problemOf).length;
  return [
    lead,
    overview(sorted.slice(0, FEW.setups)),
    paragraph(`That leaves out ${plural(rest.length, "arm")}, ${troubled || "none"} with a problem. ${SEE_ALL}`),
    ...details(sorted.filter(problemOf).slice(0, FEW.details)),
  ];
}

/** The layout of a report on set-ups, around the `blocks` and first `sections` of its kind. */
export function setupsLayout(
  setups: Setups,
  blocks: Block[],
  sections: Section[],
  seed?: string,
): Omit<ReportLayout, "headline"> {
  return {
    subject: subjectOf(setups),
    blocks: [...failureBlocks(setups.summary), ...blocks],
    sections: [...sections, WATERFALL, figuresSection(setups)],
    ...closingOf(setups.summary, seed),
  };
}
