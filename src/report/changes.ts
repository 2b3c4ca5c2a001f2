import type { Change, Summary } from "../analysis/report.js";
import {
  formatChange,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatUsd,
  listOf,
  plural,
} from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { setupTitle } from "../scenario/setup.js";
import { mainArmKind } from "../trace/strategies.js";
import { type Block, FEW, heading, paragraph, SEE_ALL } from "./blocks.js";
import { placeOf } from "./summary-sentences.js";
import { formatPerResponse, range, shown, type Table, tableOf } from "./tables.js";

/** The sections of a report that compares saved runs. What got worse comes first, in the report and in each table. */

const MEASURES: Record<string, [name: string, format: (value: number, scale: number) => string]> = {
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
interface Comparison {
  title: string;
  run: string;
  /** The worse ones first, and within each direction those of the main strategy. */
  changes: [Change, ...Change[]];
  direction: Change["direction"];
}

const nameOf = ({ measure }: Change): string => MEASURES[measure]?.[0] ?? measure;

function byDirection<Item extends Pick<Change, "direction">>(items: Item[]): Item[] {
  return DIRECTIONS.flatMap((direction) => items.filter((item) => item.direction === direction));
}

export function comparisonsOf({ changes = [] }: Summary): Comparison[] {
  const comparisons = groupBy(changes, placeOf).map((group): Comparison => {
    const main = mainArmKind(group.map(({ strategy }) => strategy));
    const mainFirst = group.toSorted((a, b) => Number(b.strategy === main) - Number(a.strategy === main));
    const sorted = byDirection(mainFirst) as typeof group;
    return { title: setupTitle(group[0]), run: group[0].run, changes: sorted, direction: sorted[0].direction };
  });
  // A change in failures, which has no ratio, outweighs any change in time or cost.
  const size = ({ changes: [{ ratio, direction }] }: Comparison): number =>
    !direction ? 0 : ratio ? Math.abs(Math.log(ratio.value)) : Number.MAX_VALUE;
  return byDirection(comparisons.sort((a, b) => size(b) - size(a)));
}

/** Formats the value before or after a change. Both get the same unit. */
function formatSide(change: Change, side: "before" | "after"): string {
  const format = MEASURES[change.measure]?.[1] ?? String;
  return format(change[side] ?? 0, Math.max(change.before ?? 0, change.after ?? 0));
}

function changeTable(changes: readonly Change[]): Table {
  const varies = changes.some(({ ratio }) => ratio?.low !== ratio?.high);
  const verdict = ({ before, after, direction }: Change): string =>
    before === null || after === null ? "unknown" : (direction ?? "not clear");
  const table = tableOf(changes, [
    ["measure", nameOf, "text"],
    ["strategy", ({ strategy }) => strategy, "text"],
    ["difference", verdict, "text"],
    ["before", (change) => shown(change.before, () => formatSide(change, "before"))],
    ["after", (change) => shown(change.after, () => formatSide(change, "after"))],
    ["change", (change) => shown(change.ratio?.value, formatChange)],
    varies && ["95% interval", (change) => range(change.ratio, formatChange)],
  ]);
  return { ...table, changes };
}

const fromTo = (change: Change): string => `from ${formatSide(change, "before")} to ${formatSide(change, "after")}`;

function comparisonSentence({ title, run, changes, direction }: Comparison, base: string | undefined): string {
  const { strategy } = changes[0];
  const own = changes.filter((change) => change.strategy === strategy);
  const described = (wanted: Change["direction"]): string =>
    listOf(
      own
        .flatMap((change) => (change.direction === wanted ? `${nameOf(change)} went ${fromTo(change)}` : []))
        .slice(0, MAX_NAMED),
    );
  if (direction) {
    const gains = direction === "worse" && described("better");
    return `${title} got ${direction} from ${base} to ${run}. As ${strategy}, ${described(direction)}.${gains ? ` But it got better in other ways: ${gains}.` : ""}`;
  }
  const wall = own.find(({ measure, before, after }) => measure === "wallMs" && before !== null && after !== null);
  const time = wall ? `As ${strategy}, wall time went ${fromTo(wall)}.` : "No wall time can be compared.";
  return `${title} shows no clear difference between ${base} and ${run}. ${time}`;
}

/** Describes the comparison that got worst, or else best, and counts the others. */
export function changeSentence(summary: Summary): string {
  const base = summary.results[0]?.run;
  const comparisons = comparisonsOf(summary);
  const [first] = comparisons;
  if (first && comparisons.length === 1) return comparisonSentence(first, base);
  const all = plural(comparisons.length, "comparison");
  if (!first?.direction) return `None of the ${all} with ${base} shows a clear difference.`;
  const counts = groupBy(comparisons, ({ direction }) => direction).map(
    (group) =>
      `${formatCount(group.length)} ${group[0].direction ? `got ${group[0].direction}` : "did not clearly change"}`,
  );
  return `${comparisonSentence(first, base)} Of ${all}, ${listOf(counts)}.`;
}

/** `isTerminal` shortens a report on many set-ups. */
export function changeBlocks(summary: Summary, isTerminal = false): Block[] {
  const base = summary.results[0]?.run;
  const comparisons = comparisonsOf(summary);
  const hasMoved = ({ before, after }: Change): boolean => before !== after;
  const moved = comparisons.filter(({ changes }) => changes.some(hasMoved));
  const listed = isTerminal && moved.length > FEW.setups ? moved.slice(0, FEW.details) : moved;
  const hasRuns = new Set(comparisons.map(({ run }) => run)).size > 1;
  const titles = (some: Comparison[]): string =>
    listOf(
      some.map(({ title, run }) => (hasRuns ? `${title} in ${run}` : title)),
      isTerminal ? FEW.setups / 2 : some.length,
    );
  const same = comparisons.filter(({ changes }) => !changes.some(hasMoved));
  const rest = groupBy(moved.slice(listed.length), ({ direction }) => direction).map(
    (group) => `${group[0].direction ? `Also ${group[0].direction}` : "No clear difference"}: ${titles(group)}.`,
  );
  return present<Block>([
    ...listed.flatMap(({ title, run, changes, direction }) => [
      heading(`${title} · ${base} → ${run} · ${direction ?? "no clear difference"}`),
      changeTable(changes.filter(hasMoved)),
    ]),
    rest.length > 0 && paragraph([...rest, SEE_ALL].join("\n")),
    same.length > 0 && paragraph(`Exactly the same: ${titles(same)}.`),
    listed.length > 0 &&
      paragraph(
        "Measures that stayed exactly the same are left out. Before and after are means. The change is that of a typical trial: the geometric mean of the ratios.",
        "faint",
      ),
  ]);
}
