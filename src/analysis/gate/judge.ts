import { formatShare, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { GateRules } from "../../scenario/schema.js";
import { type BaselineMetric, hasAgent, isInShard, type RunHeader } from "../../trace/run.js";
import { REFERENCE } from "../../trace/strategies.js";
import type { Arm, ArmName } from "../arm.js";
import { type Estimate, shareInterval, TAIL_95 } from "../statistics.js";
import type { Tally } from "../tally.js";
import { type Explanation, explanationOf, profileOf } from "./causes.js";
import { baselineRules, type IntervalRule, liesWithin, ownRules } from "./interval-rules.js";
import { SequentialTest, type TestSettings, testSettings, type Verdict } from "./sequential.js";
import { toolChecks } from "./tool-checks.js";
import { extraRoundsJudge, hasRoundRule, type TrialJudge, trialJudge } from "./trial-rules.js";

export interface Check {
  rule: string;
  /** `shown` means that the check is for information only. */
  verdict: Verdict | "shown";
  /** The estimate has a 95% interval. In a check against a baseline, it is a ratio. */
  estimate: Estimate | null;
  message: string;
  /** For a check that regressed: what is wrong, as a short clause. */
  problem?: string;
  /** For a regression against a baseline: what else moved in the same trials, and what to change. */
  cause?: string;
  fix?: string;
}

export interface ArmVerdict extends ArmName {
  verdict: Verdict;
  checks: Check[];
  /** What the trials could not show, each with the reason and what to change. The verdict does not cover these. */
  unchecked: string[];
  /** The first bad trial, counting from 0. */
  badTrial: number | null;
  /** What differs from the baseline's scenario, or `null` if there is no baseline. */
  changes: string[] | null;
  /** If it fell behind its baseline: the command that records a new one, with placeholders. */
  newBaseline?: string;
}

export interface Judgement {
  result: ArmVerdict;
  /** The total number of trials to run before judging again. If the verdict is final, it is the number so far. */
  wanted: number;
}

/** The gate gives up on an arm once the API has failed in this many trials, and in over this share of them. */
const TOO_MANY_FAILED = { trials: 3, share: 0.25 };
const FIRST_LOOK = 7;

/** A look is a trial count at which intervals are judged. Looks are fixed in advance and share the false alarms. */
function plannedLooks(maxTrials: number): number[] {
  const looks: number[] = [];
  for (let look = FIRST_LOOK; look * 1.5 <= maxTrials; look *= 2) looks.push(look);
  return [...looks, maxTrials];
}

function describe({ value, low, high }: Estimate, format: (value: number) => string): string {
  return low === null || high === null || format(low) === format(high)
    ? format(value)
    : `${format(value)} (95% interval ${format(low)} to ${format(high)})`;
}

interface TestRun {
  test: SequentialTest;
  trials: number;
  unjudged: number;
  firstBad?: { trial: number; whyBad: string };
}

function runTest(arm: Arm, judge: TrialJudge, settings: TestSettings): TestRun {
  const run: TestRun = { test: new SequentialTest(settings), trials: 0, unjudged: 0 };
  // Trials are judged in order and with no gaps, so that quick trials cannot decide the verdict by finishing first.
  for (; run.trials < settings.maxTrials && arm.has(run.trials); run.trials++) {
    const verdict = judge(run.trials);
    if (verdict === "unjudged") run.unjudged++;
    else run.test.add(verdict === "good");
    if (typeof verdict === "object") run.firstBad ??= { trial: run.trials, ...verdict };
  }
  return run;
}

/** `badly` says what the bad trials did, and `ifAllGood` is a sentence to add if no trial was bad. */
function shareCheck(rule: string, { test, firstBad }: TestRun, badly: string, ifAllGood?: string): Check {
  const total = test.good + test.bad;
  const estimate = shareInterval(test.good, total);
  const sentences = [
    estimate
      ? `${test.good} of ${plural(total, "trial")} good: ${describe(estimate, formatShare)}.`
      : "No trial could be judged.",
    test.verdict !== "passed" && `Expected: ${formatShare(test.settings.passRate)}.`,
    firstBad ? `Trial ${firstBad.trial} was bad: ${firstBad.whyBad}.` : total > 0 && ifAllGood,
    !test.verdict && !test.bad && total > 0 && `A pass needs ${test.trialsToPass()} more.`,
  ];
  const check: Check = {
    rule,
    verdict: test.verdict ?? "inconclusive",
    estimate,
    message: present(sentences).join(" "),
  };
  if (check.verdict === "regressed") check.problem = `${test.bad} of ${plural(total, "trial")} ${badly}`;
  return check;
}

function passRateCheck(run: TestRun, rules: GateRules): Check {
  const own = present(
    (["tools_per_response", "rounds"] as const).map((name) => rules[name] && `${name} ${rules[name]}`),
  );
  const check = shareCheck(
    "pass_rate",
    run,
    run.test.bad === 1 ? "was bad" : "were bad",
    own.length ? `They met ${listOf(own)}.` : undefined,
  );
  if (run.unjudged) check.message += ` This leaves out ${plural(run.unjudged, "trial")} in which the API failed.`;
  return check;
}

interface Tails {
  regress: number;
  pass: number;
}

type Explainer = (metric: BaselineMetric, trials: number) => Explanation;

/** Returns the check, and whether another look could still decide it. */
function intervalCheck(
  rule: IntervalRule,
  looks: number[],
  trials: number,
  tails: Tails,
  explain: Explainer,
): [Check, boolean] {
  const { bound } = rule;
  let verdict: Check["verdict"] = bound ? "inconclusive" : "shown";
  let judgedAt = trials;
  for (const look of looks) {
    if (!bound || look > trials) break;
    if (liesWithin(rule.estimate(look, tails.regress), bound, false)) verdict = "regressed";
    else if (liesWithin(rule.estimate(look, tails.pass), bound, true)) verdict = "passed";
    else continue;
    judgedAt = look;
    break;
  }
  const estimate = rule.estimate(judgedAt, TAIL_95);
  if (!estimate && rule.isOptional) verdict = "shown";
  const limit = bound ? `The rule is ${bound.operator} ${rule.format(bound.limit)}.` : "It is not judged.";
  const message = `${rule.subject(judgedAt)} ${estimate ? `is ${describe(estimate, rule.format)}` : "could not be measured"}. ${limit}`;
  const isStraddling = verdict === "inconclusive" && estimate && trials >= (looks.at(-1) ?? 0);
  const advice = isStraddling
    ? " To narrow the interval, raise --max-trials, and record any baseline with more trials."
    : "";
  // A rule that has no estimate at the first look will have none later.
  const isOpen = verdict === "inconclusive" && (estimate !== null || trials < (looks[0] ?? 0));
  const check: Check = { rule: rule.name, verdict, estimate, message: message + advice };
  if (verdict === "regressed" && estimate && bound) {
    const { baseline, format } = rule;
    const problem = baseline
      ? baseline.change(judgedAt)
      : `${rule.subject(judgedAt)} is ${format(estimate.value)}, and must be ${bound.operator} ${format(bound.limit)}`;
    Object.assign(
      check,
      { problem: problem.replace(/^./, (letter) => letter.toLowerCase()) },
      baseline && explain(baseline.metric, judgedAt),
    );
  }
  return [check, isOpen];
}

export function overallVerdict(verdicts: readonly Check["verdict"][]): Verdict {
  if (verdicts.includes("regressed")) return "regressed";
  return verdicts.includes("inconclusive") || !verdicts.includes("passed") ? "inconclusive" : "passed";
}

function baselineCommand(header: RunHeader): string {
  const model = { live: "--live", replay: "--replay RUN", mock: "" }[header.source];
  const arm = hasAgent(header) ? "--agent COMMAND" : "--strategy parallel";
  return present(["abreast run SCENARIO", model, arm, "--trials 20 --out new-baseline.jsonl"]).join(" ");
}

/** Judges one set-up on the trials it has so far. The same trials always give the same verdict. */
export function judgeSetup(tally: Tally, setup: number): Judgement {
  const { setups, gate, clock, runners } = tally.header;
  const arm = tally.mainArm(setup);
  const rules = arm.scenario?.gate ?? {};
  const baseline = gate?.baselines?.[setup];
  const judge = trialJudge(rules, arm, baseline?.tookMinRounds);
  const intervalRules = [
    ...ownRules(rules, arm, tally.arm(setup, REFERENCE)),
    ...(baseline ? baselineRules(rules, arm, baseline, clock, (trial) => judge(trial) === "good") : []),
  ];

  // The false alarm rate is for the whole gate. It is split among set-ups, the two kinds of rule, rules and looks.
  const settings = testSettings(rules);
  const usual = hasRoundRule(rules) ? undefined : baseline?.usualExtraRounds;
  const judged = intervalRules.filter((rule) => rule.bound).length + (usual ? 1 : 0);
  const falseAlarms = settings.falseAlarms / setups.length / (judged ? 2 : 1);
  const looks = plannedLooks(settings.maxTrials);
  const tails = { regress: falseAlarms / judged / looks.length, pass: settings.misses };

  const main = runTest(arm, judge, { ...settings, falseAlarms });
  const { trials, unjudged } = main;
  const runs = [main];
  const checks = [passRateCheck(main, rules)];
  if (usual) {
    const passRate = Math.min(usual.share, settings.passRate);
    const dropTo = (passRate * settings.dropTo) / settings.passRate;
    const own = { ...settings, passRate, dropTo, falseAlarms: falseAlarms / judged };
    const run = runTest(arm, extraRoundsJudge(arm, judge, usual.limit), own);
    runs.push(run);
    checks.push(
      shareCheck(
        "baseline batching",
        run,
        "batched worse than the baseline usually did",
        "They batched as well as the baseline usually did.",
      ),
    );
  }
  const explain: Explainer = (metric, count) => {
    const good = [...Array(count).keys()].filter((trial) => judge(trial) === "good");
    return explanationOf(metric, baseline?.profile ?? {}, profileOf(arm, good), baseline?.changes ?? []);
  };
  const intervals = intervalRules.map((rule) => intervalCheck(rule, looks, trials, tails, explain));
  checks.push(...intervals.map(([check]) => check));
  const hasTooManyFailed = unjudged >= TOO_MANY_FAILED.trials && unjudged > trials * TOO_MANY_FAILED.share;
  if (hasTooManyFailed) {
    const message = `The API failed in ${unjudged} of ${plural(trials, "trial")}, which is too many to leave out.`;
    checks.push({ rule: "failed trials", verdict: "inconclusive", estimate: null, message });
  }
  checks.push(...toolChecks(arm, main.test.verdict === "passed" ? trials : 0));

  const verdict = overallVerdict(checks.map((check) => check.verdict));
  const isBehind = checks.some((check) => check.verdict === "regressed" && check.rule.startsWith("baseline"));
  const nextLook = intervals.some(([, isOpen]) => isOpen) ? looks.find((look) => look > trials) : undefined;
  const openTest = runs.find(({ test }) => !test.verdict)?.test;
  const next = openTest ? trials + openTest.nextWave() : (nextLook ?? trials);
  const wanted = verdict === "regressed" || hasTooManyFailed ? trials : Math.min(next, settings.maxTrials);
  const badTrial = runs.find(({ firstBad }) => firstBad)?.firstBad?.trial ?? null;
  const unchecked = arm.unchecked.list(runners.includes(REFERENCE));
  return {
    result: {
      ...arm.name,
      verdict,
      checks,
      unchecked,
      badTrial,
      changes: baseline?.changes ?? null,
      ...(isBehind && { newBaseline: baselineCommand(tally.header) }),
    },
    wanted,
  };
}

export function gatedSetups({ header }: Tally): number[] {
  return [...header.setups.keys()].filter((setup) => isInShard(header, setup, 0));
}
