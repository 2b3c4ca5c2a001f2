import type { Change, ComparisonSummary, Report } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import {
  formatChange,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatUsd,
  listOf,
  plural,
} from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import { isSameSetup, setupTitle } from "../../scenario/setup.js";
import { mainArmKind } from "../../trace/strategies.js";
import {
  type Block,
  type Cell,
  FEW,
  heading,
  inSection,
  type Link,
  type Medium,
  paragraph,
  type ReportLayout,
  SEE_ALL,
  type Section,
  type Table,
  VERDICTS,
} from "../blocks.js";
import { type Panel, panelsOf } from "../panels.js";
import { formatPerResponse, rangeCell, shown, tableOf } from "../tables.js";
import { comparedSetupBlock, setupsLayout } from "./setups.js";
import { FINDINGS, failureSentences, setupKey } from "./shared.js";

/** Compares saved runs. What got worse comes first, in the report and in each table. */

const CHANGE_FORMATS: Record<string, [name: string, format: (value: number, scale: number) => string]> = {
  failed: ["failed trials", formatShare],
  correct: ["correct trials", formatShare],
  wallMs: ["wall time", formatMs],
  toolsPerResponse: ["tools/response", formatPerResponse],
  rounds: ["rounds", formatMean],
  toolMs: ["waiting for tools", formatMs],
  tokens: ["tokens", formatCount],
  costUsd: ["cost", formatUsd],
  failedCalls: ["failed calls", formatShare],
};

/** A sentence names the first few measures, and leaves the rest to the table. */
const MAX_NAMED = 3;
const DIRECTIONS = ["worse", "better", null] as const;

/** One set-up in one later run. */
interface Compared {
  title: string;
  run: string;
  /** The worse ones first, and within each direction those of the main strategy. */
  changes: [Change, ...Change[]];
  direction: Change["direction"];
}

const CHANGES: Section = { id: "changes", title: "What changed", partNoun: "comparison" };
const BADGES = { worse: { ...VERDICTS.regressed, word: "Worse" }, better: { ...VERDICTS.passed, word: "Better" } };

const armKey = (arm: Row | Change): string => `${setupKey(arm)} ${arm.strategy}`;
const measureName = ({ measure }: Change): string => CHANGE_FORMATS[measure]?.[0] ?? measure;

function byDirection<Each extends Pick<Change, "direction">>(items: Each[]): Each[] {
  return DIRECTIONS.flatMap((direction) => items.filter((item) => item.direction === direction));
}

function comparisonsOf({ changes }: ComparisonSummary): Compared[] {
  const comparisons = groupBy(changes, setupKey).map((group): Compared => {
    const main = mainArmKind(group.map(({ strategy }) => strategy));
    const mainFirst = group.toSorted((a, b) => Number(b.strategy === main) - Number(a.strategy === main));
    const sorted = byDirection(mainFirst) as typeof group;
    return { title: setupTitle(group[0]), run: group[0].run, changes: sorted, direction: sorted[0].direction };
  });
  // A change in failures, which has no ratio, outweighs any change in time or cost.
  const size = ({ changes: [{ ratio, direction }] }: Compared): number =>
    !direction ? 0 : ratio ? Math.abs(Math.log(ratio.value)) : Number.MAX_VALUE;
  return byDirection(comparisons.sort((a, b) => size(b) - size(a)));
}

/** Formats the value before or after a change. Both get the same unit. */
function formatSide(change: Change, side: "before" | "after"): string {
  const format = CHANGE_FORMATS[change.measure]?.[1] ?? String;
  return format(change[side] ?? 0, Math.max(change.before ?? 0, change.after ?? 0));
}

const isExact = ({ ratio }: Change): boolean => typeof ratio?.low === "number" && ratio.low === ratio.high;

/** Says whether chance could explain a change. */
function chanceSentence(change: Change): string {
  const { ratio, isClear } = change;
  const interval = rangeCell(ratio, formatChange)?.text;
  if (isClear && isExact(change)) return "Every trial changed alike, so that is not chance.";
  const why =
    interval && !isExact(change) ? `: the 95% interval of the change in ${measureName(change)} is ${interval}` : "";
  return isClear ? `That is beyond chance${why}.` : `That may be chance${why}.`;
}

function changeTable(title: string, changes: readonly Change[], links: Map<string, Link>): Table {
  const verdict = ({ before, after, direction }: Change): Cell | string => {
    if (before === null || after === null) return "unknown";
    return direction ? { text: direction, tone: BADGES[direction].tone } : "not clear";
  };
  const table = tableOf(title, changes, [
    ["measure", measureName, "text"],
    ["strategy", (change) => ({ text: change.strategy, link: links.get(armKey(change)) }), "text"],
    ["difference", verdict, "text"],
    ["before", (change) => shown(change.before, () => formatSide(change, "before"))],
    ["after", (change) => shown(change.after, () => formatSide(change, "after"))],
    ["change", (change) => shown(change.ratio?.value, formatChange)],
    ["95% interval", (change) => (isExact(change) ? "no spread" : rangeCell(change.ratio, formatChange))],
  ]);
  return { ...table, isOrdered: true };
}

const fromTo = (change: Change): string => `from ${formatSide(change, "before")} to ${formatSide(change, "after")}`;

function comparedSentences({ title, run, changes, direction }: Compared, base: string | undefined): string[] {
  const { strategy } = changes[0];
  const own = changes.filter((change) => change.strategy === strategy);
  const described = (wanted: Change["direction"]): string =>
    listOf(
      own
        .flatMap((change) => (change.direction === wanted ? `${measureName(change)} went ${fromTo(change)}` : []))
        .slice(0, MAX_NAMED),
    );
  if (direction) {
    const gains = direction === "worse" && described("better");
    return present([
      `${title} got ${direction} from ${base} to ${run}.`,
      `As ${strategy}, ${described(direction)}.`,
      chanceSentence(changes[0]),
      gains && `But it got better in other ways: ${gains}.`,
    ]);
  }
  const wall = own.find(({ measure, before, after }) => measure === "wallMs" && before !== null && after !== null);
  const time = wall ? `As ${strategy}, wall time went ${fromTo(wall)}.` : "No wall time can be compared.";
  return present([
    `${title} shows no clear difference between ${base} and ${run}.`,
    time,
    wall && wall.before !== wall.after && chanceSentence(wall),
  ]);
}

/** Describes the comparison that got worst, or else best, and counts the others. */
export function changeSentences(summary: ComparisonSummary): string[] {
  const base = summary.results[0]?.run;
  const comparisons = comparisonsOf(summary);
  const [first] = comparisons;
  if (first && comparisons.length === 1) return comparedSentences(first, base);
  const all = plural(comparisons.length, "comparison");
  if (!first?.direction) return [`None of the ${all} with ${base} shows a clear difference.`];
  const counts = groupBy(comparisons, ({ direction }) => direction).map(
    (group) =>
      `${formatCount(group.length)} ${group[0].direction ? `got ${group[0].direction}` : "did not clearly change"}`,
  );
  return [...comparedSentences(first, base), `Of ${all}, ${listOf(counts)}.`];
}

function changeParts(summary: ComparisonSummary, panels: Panel[], { isTerminal }: Medium): Block[] {
  const links = new Map(
    panels.flatMap(({ arms, waterfall }) => arms.map(({ row }, arm) => [armKey(row), { waterfall, arm }] as const)),
  );
  const base = summary.results[0]?.run;
  const comparisons = comparisonsOf(summary);
  const hasMoved = ({ before, after }: Change): boolean => before !== after;
  const moved = comparisons.filter(({ changes }) => changes.some(hasMoved));
  const listed = isTerminal && moved.length > FEW.setups ? moved.slice(0, FEW.details) : moved;
  const hasRuns = new Set(comparisons.map(({ run }) => run)).size > 1;
  const titles = (some: Compared[]): string =>
    listOf(
      some.map(({ title, run }) => (hasRuns ? `${title} in ${run}` : title)),
      isTerminal ? FEW.setups / 2 : some.length,
    );
  const same = comparisons.filter(({ changes }) => !changes.some(hasMoved));
  const rest = groupBy(moved.slice(listed.length), ({ direction }) => direction).map(
    (group) => `${group[0].direction ? `Also ${group[0].direction}` : "No clear difference"}: ${titles(group)}.`,
  );
  const parts = listed.map(({ title, run, changes, direction }) => {
    const name = `${title} · ${base} → ${run} · ${direction ?? "no clear difference"}`;
    return inSection(CHANGES, [heading(name), changeTable(name, changes.filter(hasMoved), links)]);
  });
  const method =
    "Measures that stayed exactly the same are left out. Before and after are means. The change is that of a typical trial: the geometric mean of the ratios.";
  const remarks = inSection(CHANGES, [
    rest.length > 0 && paragraph([...rest, SEE_ALL].join("\n")),
    same.length > 0 && paragraph(`Exactly the same: ${titles(same)}.`),
    listed.length > 0 && paragraph(method, "faint"),
  ]);
  return [...parts, remarks];
}

export function comparisonLayout(report: Report<"comparison">, medium: Medium): ReportLayout {
  const { summary } = report;
  const panels = panelsOf(report);
  const [first] = comparisonsOf(summary);
  const leading = panels.find(({ arms }) => first && arms.some(({ row }) => isSameSetup(row, first.changes[0])));
  const setups = { summary, panels, leading };
  const sentences = changeSentences(summary);
  const blocks = [
    paragraph(sentences.join(" "), "strong"),
    ...changeParts(summary, panels, medium),
    ...panels.map((panel) => comparedSetupBlock(panel, setups)),
  ];
  const layout = setupsLayout(setups, blocks, [CHANGES, FINDINGS]);
  return {
    ...layout,
    headline: [...failureSentences(summary), ...sentences],
    badge: first?.direction ? { ...BADGES[first.direction], isInHeadline: false } : undefined,
    // The runs may come from different sources, so none is named.
    source: { text: layout.source.text },
  };
}
