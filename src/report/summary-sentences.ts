import type { Change, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, listOf, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { setupTitle } from "../scenario/matrix.js";
import { mainArmKind } from "../trace/strategies.js";
import { formatSide, isRise, MEASURES } from "./tables.js";

/** Says how many trials failed or were not correct, in the worst arm. Every output puts this before any time. */
export function failureSentence({ results, source }: Summary): string | undefined {
  const badShare = (row: Row): number => (row.failed + (row.incorrect ?? 0)) / (row.trials + row.failed);
  const badRows = source === "log" ? [] : results.filter((row) => badShare(row) > 0);
  const [worst] = badRows.toSorted((a, b) => badShare(b) - badShare(a));
  if (!worst) return undefined;
  const { trials, failed, incorrect } = worst;
  const placeOf = (row: Row): string => `${row.run} ${setupTitle(row)}`;
  const similar = badRows.filter(
    (row) => placeOf(row) === placeOf(worst) && row.failed === failed && row.incorrect === incorrect,
  );
  const siblings = results.filter((row) => placeOf(row) === placeOf(worst));
  const where = present([
    worst.run,
    new Set(results.map(setupTitle)).size > 1 && setupTitle(worst),
    similar.length < siblings.length && listOf(similar.map((row) => row.strategy)),
  ]);
  const wrong = `${incorrect === 1 ? "was" : "were"} not correct`;
  const what = failed
    ? `${formatCount(failed)} of ${plural(trials + failed, "trial")} failed${incorrect ? `, and ${incorrect} more ${wrong}` : ""}`
    : `${formatCount(incorrect ?? 0)} of ${plural(trials, "trial")} ${wrong}`;
  const others = badRows.length - similar.length;
  return present([
    where.length ? `In ${where.join(", ")}, ${what}.` : `${what}.`,
    others > 0 && `${plural(others, "other arm")} also had trials that failed or were not correct.`,
    failed > 0 && trials > 0 && "Times leave out the failed trials.",
  ]).join(" ");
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
  const comparisons = groupBy(changes, (change) => `${change.run} ${setupTitle(change)}`).map((group) => {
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
