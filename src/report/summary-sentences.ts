import type { Check } from "../analysis/gate/checks.js";
import type { ArmVerdict } from "../analysis/gate/judge.js";
import type { Change, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { distinctListOf, formatCount, formatUsd, listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { setupTitle } from "../scenario/setup.js";
import { ruleName } from "./gate-items.js";

/** A key for one set-up in one run. */
export const placeOf = (arm: Row | Change): string => `${arm.run} ${setupTitle(arm)}`;

/** Says how many trials failed or were not correct, in the worst arm. Every output puts this before any time. */
export function failureSentence({ results, source }: Summary): string | undefined {
  const badShare = (row: Row): number => (row.failed + (row.incorrect ?? 0)) / (row.trials + row.failed);
  const badRows = source === "log" ? [] : results.filter((row) => badShare(row) > 0);
  const [worst] = badRows.toSorted((a, b) => badShare(b) - badShare(a));
  if (!worst) return undefined;
  const { trials, failed, incorrect } = worst;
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

export function verdictSentence({ verdict, gate = [] }: Summary): string {
  if (!verdict) return "";
  const unchecked = new Set(gate.flatMap((arm) => arm.unchecked)).size;
  const things = plural(unchecked, "thing");
  if (verdict === "passed") return unchecked ? `The gate passed, but could not check ${things}.` : "The gate passed.";
  const besides = unchecked ? ` It could not check ${things}.` : "";
  const arms = gate.filter((arm) => arm.verdict === verdict);
  const named = (some: ArmVerdict[], nameOf: (check: Check) => string): string =>
    distinctListOf(some.flatMap(({ checks }) => checks.filter((check) => check.verdict === verdict).map(nameOf)));
  const titles = (some: ArmVerdict[]): string => listOf(some.map(setupTitle), 3);
  const isOpen = ({ rule, verdict }: Check): boolean => verdict === "inconclusive" && rule !== "unchecked";
  if (verdict === "inconclusive" && unchecked && !arms.some(({ checks }) => checks.some(isOpen)))
    return `The gate is inconclusive, because it could not check ${things} in ${titles(arms)}. To accept that, add --allow-unchecked.`;
  if (verdict === "inconclusive")
    return `The gate is inconclusive, on ${named(arms, ruleName)} in ${titles(arms)}. That is neither a pass nor a regression.${besides}`;
  const [first, others] = [arms.slice(0, 1), arms.slice(1)];
  const problems = named(first, (check) => check.problem ?? check.message.replace(/\.$/, ""));
  const also = others.length ? ` It also failed in ${titles(others)}.` : "";
  return `The gate failed in ${titles(first)}: ${problems}.${also}${besides}`;
}

/** Says where the numbers came from, what they cost, and where they are saved. */
export function sourceSentence({
  provenance,
  results,
  checks,
  changes,
  clock,
  seed,
  spentUsd,
  runFile,
}: Summary): string {
  return present([
    provenance,
    // A check takes no seed, and compared runs may differ in theirs. An agent's provenance says how it was timed.
    seed !== null &&
      !checks &&
      !changes &&
      (results.some(({ strategy }) => strategy === "agent") ? `Seed ${seed}.` : `Seed ${seed}, ${clock} clock.`),
    typeof spentUsd === "number" && `Spent ${formatUsd(spentUsd)}.`,
    runFile && `Saved in ${runFile}`,
  ]).join(" ");
}
