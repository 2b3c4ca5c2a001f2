import { formatShare, listOf, plural } from "../../base/words.js";
import type { GateRules } from "../../scenario/schema.js";
import { isInShard } from "../../trace/run.js";
import type { Arm, ArmName } from "../arm.js";
import type { Estimate } from "../statistics.js";
import { TAIL_95 } from "../statistics.js";
import type { Tally } from "../tally.js";
import { baselineRules, type IntervalRule, liesWithin, ownRules } from "./interval-rules.js";
import { SequentialTest, type TestSettings, testSettings, type Verdict } from "./sequential.js";
import { type TrialJudge, trialJudge } from "./trial-rules.js";

export interface Check {
  rule: string;
  /** `shown`: for information only. */
  verdict: Verdict | "shown";
  /** With its 95% interval. Against a baseline it is a ratio. */
  estimate: Estimate | null;
  message: string;
}

export interface ArmVerdict extends ArmName {
  verdict: Verdict;
  checks: Check[];
  /** The first bad trial, from 0. */
  badTrial: number | null;
  /** What differs from the baseline's scenario; `null` with no baseline. */
  changes: string[] | null;
}

export interface Judgement {
  result: ArmVerdict;
  /** How many trials to have run before judging again. No more than have run, if it is settled. */
  wanted: number;
}

/** An arm is given up once this many trials, and this share of all, have failed with nothing to judge. */
const TOO_MANY_FAILED = { trials: 3, share: 0.25 };
const FIRST_LOOK = 7;

/** The trial counts at which intervals are looked at. They are fixed beforehand, and share the false alarms. */
export function plannedLooks(maxTrials: number): number[] {
  const looks: number[] = [];
  for (let look = FIRST_LOOK; look * 1.5 <= maxTrials; look *= 2) looks.push(look);
  return [...looks, maxTrials];
}

/** Wilson's 95% interval for a share. */
function shareInterval(good: number, total: number): Estimate | null {
  if (!total) return null;
  const [z, value] = [1.96, good / total];
  const reach = z * Math.sqrt(good * (1 - value) + z ** 2 / 4);
  const [low, high] = [-reach, reach].map((side) =>
    Math.min(1, Math.max(0, (good + z ** 2 / 2 + side) / (total + z ** 2))),
  );
  return { value, low: low ?? null, high: high ?? null };
}

function describe({ value, low, high }: Estimate, format: (value: number) => string): string {
  return low === null || high === null
    ? format(value)
    : `${format(value)} (95% interval ${format(low)} to ${format(high)})`;
}

function passRateCheck(
  test: SequentialTest,
  settings: TestSettings,
  rules: GateRules,
  whyBad: string | undefined,
): Check {
  const total = test.good + test.bad;
  const estimate = shareInterval(test.good, total);
  const own = (["tools_per_response", "rounds"] as const).flatMap((name) =>
    rules[name] ? `${name} ${rules[name]}` : [],
  );
  const sentences = [
    estimate
      ? `${test.good} of ${plural(total, "trial")} good: ${describe(estimate, formatShare)}.`
      : "No trial could be judged.",
    test.verdict !== "passed" && `Expected: ${formatShare(settings.passRate)}.`,
    whyBad ?? (own.length > 0 && total > 0 && `They met ${listOf(own)}.`),
    !test.verdict && !test.bad && total > 0 && `A pass needs ${test.trialsToPass()} more.`,
  ];
  return {
    rule: "pass_rate",
    verdict: test.verdict ?? "inconclusive",
    estimate,
    message: sentences.filter(Boolean).join(" "),
  };
}

interface Tails {
  regress: number;
  pass: number;
}

/** The check, and whether another look could still settle it. */
function intervalCheck(rule: IntervalRule, looks: number[], trials: number, tails: Tails): [Check, boolean] {
  const { bound } = rule;
  let verdict: Check["verdict"] = bound ? "inconclusive" : "shown";
  let judgedAt = trials;
  for (const look of looks.filter((count) => bound && count <= trials)) {
    if (bound && liesWithin(rule.estimate(look, tails.regress), bound, false)) verdict = "regressed";
    else if (bound && liesWithin(rule.estimate(look, tails.pass), bound, true)) verdict = "passed";
    else continue;
    judgedAt = look;
    break;
  }
  const estimate = rule.estimate(judgedAt, TAIL_95);
  if (!estimate && rule.isOptional) verdict = "shown";
  const limit = bound ? `The rule is ${bound.operator} ${rule.format(bound.limit)}.` : "It is not judged.";
  const message = `${rule.subject(judgedAt)} ${estimate ? `is ${describe(estimate, rule.format)}` : "could not be measured"}. ${limit}`;
  const isStraddling = verdict === "inconclusive" && estimate && trials >= (looks.at(-1) ?? 0);
  const advice = isStraddling ? " More trials would narrow it: raise --max-trials, and those of any baseline." : "";
  const isHopeless = !estimate && trials >= (looks[0] ?? 0);
  return [{ rule: rule.name, verdict, estimate, message: message + advice }, verdict === "inconclusive" && !isHopeless];
}

function runTest(
  arm: Arm,
  judge: TrialJudge,
  settings: TestSettings,
): { test: SequentialTest; trials: number; unusable: number; badTrial: number | null } {
  const test = new SequentialTest(settings);
  let [trials, unusable] = [0, 0];
  let badTrial: number | null = null;
  // In trial order and with no gaps, so that quick trials cannot decide the verdict by finishing first.
  for (; trials < settings.maxTrials && arm.has(trials); trials++) {
    const fault = judge(trials);
    if (fault === undefined) unusable++;
    else test.add(fault === null);
    if (fault) badTrial ??= trials;
  }
  return { test, trials, unusable, badTrial };
}

export function overallVerdict(verdicts: readonly Check["verdict"][]): Verdict {
  if (verdicts.includes("regressed")) return "regressed";
  return verdicts.includes("inconclusive") || !verdicts.includes("passed") ? "inconclusive" : "passed";
}

/** Judges one set-up on the trials it has so far. The same trials always give the same verdict. */
export function judgeSetup(tally: Tally, setup: number): Judgement {
  const { setups, gate, clock } = tally.header;
  const arm = tally.mainArm(setup);
  const rules = arm.scenario?.gate ?? {};
  const baseline = gate?.baselines?.[setup];
  const judge = trialJudge(rules, arm, baseline);
  const intervalRules = [
    ...ownRules(rules, arm, tally.arm(setup, "serial")),
    ...(baseline ? baselineRules(rules, arm, baseline, clock, (trial) => judge(trial) === null) : []),
  ];

  // The chance of a false alarm is the whole gate's. Set-ups share it, then the two kinds of rule, then rules and looks.
  const settings = testSettings(rules);
  const judged = intervalRules.filter((rule) => rule.bound).length;
  const falseAlarms = settings.falseAlarms / setups.length / (judged ? 2 : 1);
  const looks = plannedLooks(settings.maxTrials);
  const tails = { regress: falseAlarms / judged / looks.length, pass: settings.misses };

  const { test, trials, unusable, badTrial } = runTest(arm, judge, { ...settings, falseAlarms });
  const intervals = intervalRules.map((rule) => intervalCheck(rule, looks, trials, tails));
  const whyBad = badTrial === null ? undefined : `Trial ${badTrial} was bad: ${judge(badTrial)}.`;
  const checks = [passRateCheck(test, settings, rules, whyBad), ...intervals.map(([check]) => check)];
  const hasTooManyFailed = unusable >= TOO_MANY_FAILED.trials && unusable > trials * TOO_MANY_FAILED.share;
  if (hasTooManyFailed) {
    const message = `${unusable} of ${plural(trials, "trial")} failed before they could be judged.`;
    checks.push({ rule: "failed trials", verdict: "inconclusive", estimate: null, message });
  }

  const verdict = overallVerdict(checks.map((check) => check.verdict));
  const nextLook = intervals.some(([, isOpen]) => isOpen) ? looks.find((look) => look > trials) : undefined;
  const next = test.verdict ? (nextLook ?? trials) : trials + test.nextWave();
  const wanted = verdict === "regressed" || hasTooManyFailed ? trials : Math.min(next, settings.maxTrials);
  return { result: { ...arm.name, verdict, checks, badTrial, changes: baseline?.changes ?? null }, wanted };
}

export function gatedSetups({ header }: Tally): number[] {
  return [...header.setups.keys()].filter((setup) => isInShard(header, setup, 0));
}
