import type { Change, Summary } from "../analysis/report.js";
import { formatCount, formatMs, formatShare, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { setupTitle } from "../scenario/matrix.js";
import { mainArmKind } from "../trace/strategies.js";
import { type Block, heading, paragraph } from "./blocks.js";
import { placeOf } from "./summary-sentences.js";
import { formatChange, formatMean, formatPerResponse, range, shown, type Table, tableOf } from "./tables.js";

/** The sections of a report that compares saved runs. */

const MEASURES: Record<string, [name: string, format: (value: number, scale: number) => string]> = {
  failed: ["failed trials", formatShare],
  correct: ["correct trials", formatShare],
  wallMs: ["wall time", formatMs],
  toolsPerResponse: ["tools/response", formatPerResponse],
  rounds: ["rounds", formatMean],
  toolMs: ["waiting for tools", formatMs],
  tokens: ["tokens", formatCount],
  costUsd: ["cost", formatUsd],
};

function isRise({ ratio, before, after }: Change): boolean {
  return ratio ? ratio.value > 1 : (after ?? 0) > (before ?? 0);
}

/** Formats the value before or after a change. Both get the same unit. */
function formatSide(change: Change, side: "before" | "after"): string {
  const format = MEASURES[change.measure]?.[1] ?? String;
  return format(change[side] ?? 0, Math.max(change.before ?? 0, change.after ?? 0));
}

function changeTable(changes: readonly Change[]): Table {
  const isFlawless = ({ measure, before, after }: Change): boolean =>
    before === after && ((measure === "failed" && before === 0) || (measure === "correct" && before === 1));
  const listed = changes.filter((change) => (change.before !== null || change.after !== null) && !isFlawless(change));
  const startsGroup = (change: Change): boolean =>
    listed.find(({ strategy }) => strategy === change.strategy) === change;
  const verdict = (change: Change): string => {
    if (change.before === null || change.after === null) return "unknown";
    return !change.isClear ? "no clear difference" : isRise(change) ? "clearly higher" : "clearly lower";
  };
  return tableOf(listed, [
    ["strategy", (change) => (startsGroup(change) ? change.strategy : ""), "text"],
    ["measure", (change) => MEASURES[change.measure]?.[0] ?? change.measure, "text"],
    ["before", (change) => shown(change.before, () => formatSide(change, "before"))],
    ["after", (change) => shown(change.after, () => formatSide(change, "after"))],
    ["change", (change) => shown(change.ratio?.value, formatChange)],
    ["95% interval", (change) => range(change.ratio, formatChange)],
    ["difference", verdict, "text"],
  ]);
}

function describeChange(change: Change): string {
  const name = MEASURES[change.measure]?.[0] ?? change.measure;
  return `${name} went from ${formatSide(change, "before")} to ${formatSide(change, "after")}`;
}

function oneComparison(changes: [Change, ...Change[]], base: string | undefined): string {
  const { run, strategy } = changes[0];
  const wall = changes.find(({ measure }) => measure === "wallMs");
  const clear = changes.filter((change) => change.isClear && change !== wall);
  const others = listOf(clear.map(describeChange), 9);
  const differs = `${run} clearly differs from ${base}: ${others}.`;
  if (!wall || wall.before === null || wall.after === null) {
    return others ? differs : `No wall time can be compared with that of ${base}.`;
  }
  const times = `${strategy} takes ${formatSide(wall, "after")} against ${formatSide(wall, "before")}`;
  const how = isRise(wall) ? "slower" : "quicker";
  // If the share of failed or correct trials changed, say that before any time.
  if (others && (!wall.isClear || clear.some(({ measure }) => measure === "failed" || measure === "correct"))) {
    return `${differs} In the trials that completed, ${times}.`;
  }
  if (!wall.isClear) return `${run} is not clearly different from ${base}: ${times}.`;
  const cost = clear.find((change) => change.measure === "costUsd" && isRise(change) !== isRise(wall));
  return `${run} is clearly ${how} than ${base}: ${times}.${cost ? ` But ${describeChange(cost)}.` : ""}`;
}

/** Says what a comparison of runs found, using each set-up's main strategy. */
export function changeSentence({ changes = [], results }: Summary): string {
  const base = results[0]?.run;
  const comparisons = groupBy(changes, placeOf).map((group) => {
    const strategy = mainArmKind(group.map((change) => change.strategy));
    return group.filter((change) => change.strategy === strategy) as typeof group;
  });
  if (comparisons[0] && comparisons.length === 1) return oneComparison(comparisons[0], base);
  const clear = comparisons.flat().filter(({ isClear }) => isClear);
  const counts = Object.entries(MEASURES).flatMap(([measure, [name]]) =>
    groupBy(
      clear.filter((change) => change.measure === measure),
      isRise,
    ).map((group) => `${name} clearly ${isRise(group[0]) ? "rose" : "fell"} in ${group.length}`),
  );
  return `Of ${plural(comparisons.length, "comparison")} with ${base}, ${listOf(counts, 20) || "none shows a clear difference"}.`;
}

export function changeBlocks({ changes = [], results }: Summary): Block[] {
  const note = "Before and after are means. The change is that of a typical trial: the geometric mean of the ratios.";
  return groupBy(changes, placeOf).flatMap((group) => [
    heading(`${setupTitle(group[0])} · ${results[0]?.run} → ${group[0].run}`),
    changeTable(group),
    paragraph(note, "faint"),
  ]);
}
