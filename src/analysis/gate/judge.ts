import { plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { GateRules } from "../../scenario/schema.js";
import { type BaselineArm, hasAgent, isInShard, type RunHeader } from "../../trace/run.js";
import { REFERENCE } from "../../trace/strategies.js";
import type { Arm, ArmName } from "../arm.js";
import type { Tally } from "../tally.js";
import { baselineRules } from "./baseline.js";
import {
  type Check,
  faultCheck,
  intervalCheck,
  passRateCheck,
  serverChecks,
  shareCheck,
  type TestRun,
  uncheckedCheck,
} from "./checks.js";
import { ownRules } from "./interval-rules.js";
import { SequentialTest, type TestSettings, testSettings, type Verdict } from "./sequential.js";
import { extraRoundsJudge, hasRoundRule, type TrialJudge, trialJudge } from "./trial-rules.js";

export interface ArmVerdict extends ArmName {
  verdict: Verdict;
  checks: Check[];
  /** What the trials could not show, each with the reason and what to change. Only `allow_unchecked` lets these pass. */
  unchecked: string[];
  /** The first bad trial, counting from 0. */
  badTrial: number | null;
  /** What differs from the baseline's scenario, or `null` if there is no baseline. */
  changes: string[] | null;
  /** If it fell behind its baseline: the command that records a new one, with placeholders. */
  newBaseline?: string;
}

interface Judgement {
  result: ArmVerdict;
  /** The total number of trials to run before judging again. If the verdict is final, it is the number so far. */
  wanted: number;
}

/** The gate gives up on an arm once the API has failed in this many trials, and in over this share of them. */
const TOO_MANY_FAILED = { trials: 3, share: 0.25 };
const FIRST_LOOK = 7;

/** A look is a trial count at which intervals are judged. Looks are fixed in advance and share the false alarms. */
function plannedLooks(maxTrials: number, steadyTrials = maxTrials): number[] {
  const looks = steadyTrials < Math.min(FIRST_LOOK, maxTrials) ? [steadyTrials] : [];
  for (let look = FIRST_LOOK; look * 1.5 <= maxTrials; look *= 2) looks.push(look);
  return [...looks, maxTrials];
}

function runTest(arm: Arm, judge: TrialJudge, settings: TestSettings): TestRun {
  const run: TestRun = { test: new SequentialTest(settings), trials: 0, unjudged: 0 };
  // Trials are judged in order and with no gaps, so that quick trials cannot decide the verdict by finishing first.
  for (; run.trials < settings.maxTrials && arm.has(run.trials); run.trials++) {
    const verdict = judge(run.trials);
    if (verdict === "unjudged") run.unjudged++;
    else run.test.add(verdict === "good");
    if (typeof verdict === "object") run.firstBad ??= { ...verdict, trial: run.trials };
  }
  return run;
}

export function overallVerdict(verdicts: readonly Check["verdict"][]): Verdict {
  if (verdicts.includes("regressed")) return "regressed";
  return verdicts.includes("inconclusive") || !verdicts.includes("passed") ? "inconclusive" : "passed";
}

/** Whether every trial gives the app the same task, and the user has not asked for a test of a rate. */
export function isSteady({ scenario, unchecked }: Arm): boolean {
  const { pass_rate, drop_to, misses } = scenario?.gate ?? {};
  const isFixed = unchecked.hasOwnTools && !unchecked.hasServedTools && (scenario?.mock?.batch ?? 1) === 1;
  return isFixed && (pass_rate ?? drop_to ?? misses) === undefined;
}

/** A baseline that was not always good sets the rate to expect. The test allows for the error in that rate. */
function withBaselineRate(rules: GateRules, good: BaselineArm["good"]): TestSettings {
  if (!good || rules.pass_rate !== undefined || rules.drop_to !== undefined) return testSettings(rules);
  const [expected, total] = [good[0] / good[1], good[1]];
  const error = Math.sqrt((expected * (1 - expected)) / total);
  return { ...testSettings({ ...rules, pass_rate: Math.max(expected / 2, expected - error) }), expected };
}

function baselineCommand(header: RunHeader): string {
  const model = { live: "--live", replay: "--replay RUN", mock: "" }[header.source];
  const arm = hasAgent(header) ? "--agent COMMAND" : "--strategy parallel";
  return present(["abreast run SCENARIO", model, arm, "--trials 20 --out new-baseline.jsonl"]).join(" ");
}

/** Judges one set-up on the trials it has so far. The same trials always give the same verdict. */
export function judgeSetup(tally: Tally, setup: number): Judgement {
  const { setups, gate, clock, runners, source } = tally.header;
  const arm = tally.mainArm(setup);
  const rules = arm.scenario?.gate ?? {};
  const baseline = gate?.baselines?.[setup];
  const judge = trialJudge(rules, arm, baseline?.tookMinRounds);
  const intervalRules = [
    ...ownRules(rules, arm, tally.arm(setup, REFERENCE)),
    ...(baseline ? baselineRules(arm, baseline, clock, (trial) => judge(trial) === "good") : []),
  ];

  // The false alarm rate is for the whole gate. It is split among set-ups, the two kinds of rule, rules and looks.
  const settings = withBaselineRate(rules, baseline?.good);
  const usual = hasRoundRule(rules) ? undefined : baseline?.usualExtraRounds;
  const judged = intervalRules.filter((rule) => rule.bound).length + (usual ? 1 : 0);
  const falseAlarms = settings.falseAlarms / setups.length / (judged ? 2 : 1);
  const steadyTrials = isSteady(arm) ? gate?.steadyTrials : undefined;
  const looks = plannedLooks(settings.maxTrials, steadyTrials);
  const tails = { regress: falseAlarms / judged / looks.length, pass: settings.misses };

  const main = runTest(arm, judge, {
    ...settings,
    falseAlarms,
    steadyTrials,
  });
  const { trials, unjudged } = main;
  const runs = [main];
  const checks = [passRateCheck(main, rules)];
  if (usual) {
    const passRate = Math.min(usual.share, settings.passRate);
    const dropTo = (passRate * settings.dropTo) / settings.passRate;
    const own = { ...settings, expected: undefined, passRate, dropTo, falseAlarms: falseAlarms / judged };
    const run = runTest(arm, extraRoundsJudge(arm, judge, usual.limit), own);
    runs.push(run);
    checks.push(shareCheck("baseline batching", run, "They batched as well as the baseline usually did."));
  }
  const intervals = intervalRules.map((rule) => intervalCheck(rule, looks, trials, tails));
  checks.push(...intervals.map(([check]) => check));
  const hasTooManyFailed = unjudged >= TOO_MANY_FAILED.trials && unjudged > trials * TOO_MANY_FAILED.share;
  if (hasTooManyFailed) {
    const message = `The API failed in ${unjudged} of ${plural(trials, "trial")}, which is too many to leave out.`;
    checks.push({ rule: "failed trials", verdict: "inconclusive", estimate: null, message });
  }
  if (main.test.verdict === "passed") checks.push(...serverChecks(arm, trials));
  const fault = main.test.verdict !== "regressed" && faultCheck(arm, arm.completed + arm.failures.size);
  if (fault) checks.unshift(fault);
  const unchecked = arm.unchecked.list(runners.includes(REFERENCE), source === "live");
  if (unchecked.length && !rules.allow_unchecked && !checks.some((check) => check.verdict === "regressed"))
    checks.push(uncheckedCheck(unchecked.length));

  const verdict = overallVerdict(checks.map((check) => check.verdict));
  // Only a rule against the baseline has a second test, or gives a cause.
  const isBehind = runs[1]?.test.verdict === "regressed" || checks.some(({ cause }) => cause);
  const nextLook = intervals.some(([, isOpen]) => isOpen) ? looks.find((look) => look > trials) : undefined;
  const openTest = runs.find(({ test }) => !test.verdict)?.test;
  const next = openTest ? trials + openTest.nextWave() : (nextLook ?? trials);
  const wanted = verdict === "regressed" || hasTooManyFailed ? trials : Math.min(next, settings.maxTrials);
  const badTrial = runs.find(({ firstBad }) => firstBad)?.firstBad?.trial ?? null;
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
