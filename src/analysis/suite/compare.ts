import { InputError } from "../../base/errors.js";
import { formatShare, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { mainArmKind } from "../../trace/strategies.js";
import { isGain } from "../compare/measures.js";
import type { Change } from "../report.js";
import { isClearlyNotOne, known, meanOf, pairedRatio } from "../statistics.js";
import type { Tally } from "../tally.js";
import { counterpartOf, describeDifference, movedTasks } from "./gate.js";
import { type Leaderboard, leaderboardOf, taskMeansOf } from "./leaderboard.js";
import { differenceOf, isInBoth, sharesOf, suiteArmsOf } from "./scores.js";

const MEASURES = ["rounds", "wallMs", "tokens", "costUsd"] as const;

type Run = { file: string; tally: Tally };

/** Compares each arm of the later runs with the first run, on the tasks that both have. */
export function compareSuites(base: Run, others: Run[]): Leaderboard & { changes: Change[] } {
  const armsOf = ({ file, tally }: Run) => suiteArmsOf(tally).map((arm) => ({ ...arm, run: file }));
  const [baseArms, laterArms] = [armsOf(base), others.flatMap(armsOf)];
  const { header } = base.tally;
  const trials = Math.min(...[...baseArms, ...laterArms].map(({ tasks }) => [...tasks.values()][0]?.arm.length || 1));
  const [changes, sentences]: [Change[], string[]] = [[], []];
  for (const arm of laterArms) {
    const earlier = counterpartOf(arm, baseArms);
    const all = [...arm.tasks.keys()];
    const [own, theirs] = [sharesOf(arm, all), earlier ? sharesOf(earlier, all) : []];
    const names = all.filter((_, task) => isInBoth(own, theirs, task));
    if (!earlier || !names.length) continue;
    const [before, after] = [sharesOf(earlier, names), sharesOf(arm, names)];
    const difference = differenceOf(after, before, trials);
    if (!difference) continue;
    const { run, model, variant } = arm;
    const name = { scenario: header.suite?.name ?? "", model, variant, strategy: mainArmKind(header.runners), run };
    const direction = Number(difference.high) < 0 ? "worse" : Number(difference.low) > 0 ? "better" : null;
    const means = { before: meanOf(before), after: meanOf(after) };
    changes.push({ ...name, measure: "score", ...means, ratio: null, isClear: Boolean(direction), direction });
    for (const measure of MEASURES) {
      const [from, to] = [taskMeansOf(earlier, names, measure), taskMeansOf(arm, names, measure)];
      const ratio = pairedRatio(to, from);
      const isClear = ratio !== null && isClearlyNotOne(ratio, known(to).length);
      const way = Number(ratio?.value) > 1 === isGain(measure) ? "better" : "worse";
      changes.push({
        ...name,
        measure,
        before: meanOf(from),
        after: meanOf(to),
        ratio,
        isClear,
        direction: isClear ? way : null,
      });
    }
    const verdict = direction ? `is ${direction} than` : "does not clearly differ from";
    const scores = `${formatShare(means.before ?? 0)} to ${formatShare(means.after ?? 0)}`;
    sentences.push(
      ...present([
        `${run} · ${model} · ${variant} ${verdict} ${base.file}.`,
        `On ${plural(names.length, "task")}, the score went from ${scores}: ${describeDifference(difference)}.`,
        direction && movedTasks(names, before, after),
      ]),
    );
  }
  if (!changes.length)
    throw new InputError(
      `${base.file} shares no task with the other runs, or has several arms of which none matches. Arms are matched by model and variant.`,
    );
  const { leaderboard, suite } = leaderboardOf([...baseArms, ...laterArms], header, trials);
  return { leaderboard, suite: { ...suite, message: sentences.join(" ") }, changes };
}
