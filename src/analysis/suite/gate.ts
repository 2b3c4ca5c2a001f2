import { InputError } from "../../base/errors.js";
import { formatShare, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { meets, parseBound, parseShare } from "../../scenario/quantities.js";
import { isInShard, originOf, type RunHeader } from "../../trace/run.js";
import { mainArmKind, REFERENCE } from "../../trace/strategies.js";
import { type Check, faultCheck, uncheckedCheck } from "../gate/checks.js";
import { liesWithin } from "../gate/interval-rules.js";
import { type ArmVerdict, overallVerdict } from "../gate/judge.js";
import { testSettings } from "../gate/sequential.js";
import { type Estimate, known, meanOf, type Sample } from "../statistics.js";
import type { Tally } from "../tally.js";
import { differenceOf, isInBoth, type SuiteArm, scoreOf, shareOf, sharesOf, suiteArmsOf } from "./scores.js";

/** Judges a suite by its score, after each trial of all its tasks. */

/** The gate passes only if it can rule out a drop in the score of this much. */
const DROP_TO_CATCH = 0.15;
/** Later looks share most of their data with earlier ones, so all of them together count as about this many. */
const LOOKS = 3;
const MAX_MOVED = 8;
/** A gate does not pass if the provider failed on over this share of the tasks. */
const MAX_UNJUDGED = 0.25;

/** A large suite's interval soon stops narrowing, since the baseline's own error remains. */
export const suiteGateTrials = (tasks: number): number => Math.min(30, Math.max(6, Math.ceil(200 / tasks)));

export const formatPoints = (share: number, digits = 1): string =>
  `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(digits)}`;

export const describeDifference = ({ value, low, high }: Estimate): string =>
  `${formatPoints(value)} points (95% interval ${formatPoints(low ?? value)} to ${formatPoints(high ?? value)})`;

/** The tasks that moved most, with those that moved in the direction of the whole first. */
export function movedTasks(names: string[], before: Sample, after: Sample): string | undefined {
  const sign = Math.sign(differenceOf(after, before, 1)?.value || -1);
  const changeOf = (task: number): number => sign * (Number(after[task]) - Number(before[task]));
  const moved = [...names.keys()].filter((task) => changeOf(task)).sort((a, b) => changeOf(b) - changeOf(a));
  const listed = moved
    .slice(0, MAX_MOVED)
    .map((task) => `${names[task]} (${formatShare(Number(before[task]))} to ${formatShare(Number(after[task]))})`);
  return moved.length ? `The tasks that moved most: ${listOf(listed, MAX_MOVED)}.` : undefined;
}

/** The same arm of another run, or else its only one, so that two models or prompts can be compared. */
export const counterpartOf = ({ model, variant }: Omit<SuiteArm, "tasks">, others: SuiteArm[]): SuiteArm | undefined =>
  others.find((other) => other.model === model && other.variant === variant) ?? (others[1] ? undefined : others[0]);

/** For each set-up, the baseline's share of good trials on its task. Throws if the baseline cannot be used. */
export function baselineScores({ setups }: RunHeader, baseline: Tally, file: string): (number | null)[] {
  const arms = suiteArmsOf(baseline);
  const scores = setups.map(({ scenario: { name, model }, variant }) => {
    const arm = counterpartOf({ model, variant }, arms);
    if (!arm)
      throw new InputError(
        `The baseline ${file} has several arms, and none is ${model} · ${variant}. Record it again.`,
      );
    const share = shareOf(arm.tasks.get(name)?.arm);
    return Number.isNaN(share) ? null : share;
  });
  if (scores.some((score) => score !== null)) return scores;
  throw new InputError(`The baseline ${file} has no trial of any of these tasks. Record it again.`);
}

/** `falseAlarms` is this check's own part of that rate. */
export function baselineVerdict(
  before: Sample,
  after: Sample,
  trials: number,
  falseAlarms: number,
  misses: number,
): Check["verdict"] {
  if (Number(differenceOf(after, before, trials, falseAlarms / LOOKS)?.high) < 0) return "regressed";
  return (differenceOf(after, before, trials, misses / 2)?.low ?? -1) > -DROP_TO_CATCH ? "passed" : "inconclusive";
}

function baselineCheck(
  names: string[],
  before: Float64Array,
  after: Float64Array,
  verdict: Check["verdict"],
  trials: number,
): Check {
  const estimate = differenceOf(after, before, trials);
  const paired = (shares: Float64Array): Float64Array => shares.filter((_, task) => isInBoth(before, after, task));
  const [from, to] = [before, after].map((shares) => formatShare(meanOf(paired(shares)) ?? 0));
  const problem = `the score went from ${from} to ${to}`;
  const [failing, added] = [before.filter((share) => share === 0).length, names.length - known(before).length];
  const sentences = present([
    estimate
      ? `On ${plural(paired(after).length, "task")}, ${problem}: ${describeDifference(estimate)}.`
      : "No task could be compared.",
    failing > 0 && `The baseline already failed ${plural(failing, "task")} in every trial.`,
    added > 0 && `It lacks ${plural(added, "task")}, which this check leaves out.`,
    verdict === "inconclusive" &&
      `A drop of ${100 * DROP_TO_CATCH} points is not ruled out. Record the baseline with more trials, or add tasks.`,
    verdict !== "passed" && movedTasks(names, before, after),
  ]);
  return {
    rule: "baseline score",
    verdict,
    estimate,
    message: sentences.join(" "),
    ...(verdict === "regressed" && { problem }),
  };
}

/** With no rule and no baseline, the model is a mock or a replay, and every trial must be good. */
function scoreCheck(
  shares: Float64Array,
  rule: string | undefined,
  isRandom: boolean,
  tails: [regress: number, pass: number],
): Check {
  const bound = parseBound(rule ?? ">= 100%", parseShare);
  const estimate = scoreOf(shares);
  if (!bound || !estimate)
    return { rule: "score", verdict: "inconclusive", estimate, message: "No trial could be judged." };
  let verdict: Check["verdict"] = meets(estimate.value, bound) ? "passed" : "regressed";
  if (isRandom && !liesWithin(scoreOf(shares, tails[verdict === "passed" ? 1 : 0]), bound, verdict === "passed"))
    verdict = "inconclusive";
  const range = isRandom
    ? ` (95% interval ${formatShare(estimate.low ?? 0)} to ${formatShare(estimate.high ?? 1)})`
    : "";
  const limit = `${bound.operator} ${formatShare(bound.limit)}`;
  const advice = verdict === "inconclusive" ? " To narrow the interval, add tasks." : "";
  const message = `The score is ${formatShare(estimate.value)}${range}. The rule is ${limit}.${advice}`;
  const problem = `the score is ${formatShare(estimate.value)}, and must be ${limit}`;
  return { rule: "score", verdict, estimate, message, ...(verdict === "regressed" && { problem }) };
}

function judgeArm(own: SuiteArm, { header }: Tally, armCount: number): { result: ArmVerdict; wanted: number } {
  const [names, parts] = [[...own.tasks.keys()], [...own.tasks.values()]];
  const { scores } = header.gate ?? {};
  const rules = parts[0]?.arm.scenario?.gate ?? {};
  const { falseAlarms, misses } = testSettings(rules);
  const rate = falseAlarms / armCount / (scores && rules.score ? 2 : 1);
  // Only whole passes over the tasks are judged, so that quick trials cannot decide by finishing first.
  let trials = 0;
  while (trials < header.trials && parts.every(({ arm }) => arm.has(trials))) trials++;
  const shares = sharesOf(own, names, Math.max(1, trials));
  const before = Float64Array.from(parts, ({ setup }) => scores?.[setup] ?? Number.NaN);
  const isRandom = originOf(header) === "live" && rules.score !== undefined;
  const checks = present([
    scores &&
      baselineCheck(
        names,
        before,
        shares,
        trials ? baselineVerdict(before, shares, trials, rate, misses) : "inconclusive",
        trials || 1,
      ),
    (rules.score || !scores) && scoreCheck(shares, rules.score, isRandom, [rate / LOOKS, misses]),
    ...parts
      .map(({ arm }) => faultCheck(arm, arm.completed + arm.failures.size))
      .filter(Boolean)
      .slice(0, 1),
  ]);
  const unjudged = names.length - known(shares).length;
  const isMissing = !trials || unjudged > MAX_UNJUDGED * names.length;
  if (isMissing) {
    const message = `${unjudged} of ${plural(names.length, "task")} have no trial that could be judged.`;
    checks.push({ rule: "missing trials", verdict: "inconclusive", estimate: null, message });
  }
  const gaps = parts.flatMap(({ arm }) =>
    arm.unchecked.list(header.runners.includes(REFERENCE), header.source === "live"),
  );
  const unchecked = [...new Set(gaps)];
  const isOpen = overallVerdict(checks.map(({ verdict }) => verdict)) === "inconclusive" && !(trials && isMissing);
  if (unchecked.length && !rules.allow_unchecked) checks.push(uncheckedCheck(unchecked.length));
  const name = {
    scenario: header.suite?.name ?? "",
    model: own.model,
    variant: own.variant,
    strategy: mainArmKind(header.runners),
  };
  const verdict = overallVerdict(checks.map((check) => check.verdict));
  return {
    result: { ...name, verdict, checks, unchecked, badTrial: null, changes: null },
    wanted: isOpen ? Math.min(trials + 1, header.trials) : trials,
  };
}

/** `wanted` is how many trials each task of an arm should have had before it is judged again. */
export function judgeSuite(tally: Tally): { own: SuiteArm; result: ArmVerdict; wanted: number }[] {
  const arms = suiteArmsOf(tally);
  const { header } = tally;
  return arms.map((own) => {
    const judged = judgeArm(own, tally, arms.length);
    const hasAll = [...own.tasks.values()].every(({ setup }) => isInShard(header, setup, 0));
    // A shard cannot see the whole suite, so it runs as many trials as most verdicts need.
    return { own, ...judged, wanted: hasAll ? judged.wanted : Math.min(LOOKS, header.trials) };
  });
}
