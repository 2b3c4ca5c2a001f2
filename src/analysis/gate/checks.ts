import { formatShare, listOf, plural, upperFirst } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { GateRules } from "../../scenario/schema.js";
import type { Arm } from "../arm.js";
import { type Finding, isFault } from "../findings/kinds.js";
import { type Estimate, shareInterval, TAIL_95 } from "../statistics.js";
import { type Reason, sentencesOf } from "../trial/score.js";
import { MIN_LOSS_MS } from "../trial/waits.js";
import { type IntervalRule, liesWithin } from "./interval-rules.js";
import type { SequentialTest, Verdict } from "./sequential.js";

/** Turns the evidence on one rule into a check, with its verdict and its words. */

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

function describe({ value, low, high }: Estimate, format: (value: number) => string): string {
  return low === null || high === null || format(low) === format(high)
    ? format(value)
    : `${format(value)} (95% interval ${format(low)} to ${format(high)})`;
}

export interface TestRun {
  test: SequentialTest;
  trials: number;
  unjudged: number;
  firstBad?: Reason & { trial: number };
}

/** `ifAllGood` is a sentence to add if no trial was bad. */
export function shareCheck(rule: string, { test, firstBad }: TestRun, ifAllGood?: string): Check {
  const total = test.good + test.bad;
  const interval = shareInterval(test.good, total);
  const estimate = interval && test.settings.steadyTrials ? { ...interval, low: null, high: null } : interval;
  const sentences = [
    estimate
      ? `${test.good} of ${plural(total, "trial")} good: ${describe(estimate, formatShare)}.`
      : "No trial could be judged.",
    test.settings.expected
      ? `Expected: ${formatShare(test.settings.expected)}, as in the baseline.`
      : test.verdict !== "passed" && `Expected: ${formatShare(test.settings.passRate)}.`,
    firstBad ? `Trial ${firstBad.trial} was bad: ${sentencesOf(firstBad)}` : total > 0 && ifAllGood,
    !test.verdict && !test.bad && total > 0 && `A pass needs ${test.trialsToPass()} more.`,
  ];
  const check: Check = {
    rule,
    verdict: test.verdict ?? "inconclusive",
    estimate,
    message: present(sentences).join(" "),
  };
  if (check.verdict === "regressed") {
    check.problem = `${test.bad} of ${plural(total, "trial")} ${test.bad > 1 ? "were bad, the first" : "was bad,"} because ${firstBad?.clause}`;
  }
  return check;
}

export function passRateCheck(run: TestRun, rules: GateRules): Check {
  const own = present(
    (["tools_per_response", "rounds"] as const).map((name) => rules[name] && `${name} ${rules[name]}`),
  );
  const check = shareCheck("pass_rate", run, own.length ? `They met ${listOf(own)}.` : undefined);
  if (run.unjudged) check.message += ` This leaves out ${plural(run.unjudged, "trial")} in which the API failed.`;
  return check;
}

interface Tails {
  regress: number;
  pass: number;
}

/** Returns the check, and whether another look could still decide it. */
export function intervalCheck(rule: IntervalRule, looks: number[], trials: number, tails: Tails): [Check, boolean] {
  const { bound } = rule;
  let verdict: Check["verdict"] = bound ? "inconclusive" : "shown";
  let judgedAt = trials;
  for (const look of looks) {
    if (!bound || look > trials) break;
    if (rule.isNegligible?.(look)) verdict = "passed";
    else if (liesWithin(rule.estimate(look, tails.regress), bound, false)) verdict = "regressed";
    else if (liesWithin(rule.estimate(look, tails.pass), bound, true)) verdict = "passed";
    else continue;
    judgedAt = look;
    break;
  }
  const estimate = rule.estimate(judgedAt, TAIL_95);
  if (!estimate && rule.isOptional) verdict = "shown";
  const stated = bound ? `The rule is ${bound.operator} ${rule.format(bound.limit)}.` : "It is not judged.";
  const limit =
    verdict === "passed" && rule.isNegligible?.(judgedAt) ? "So small a change in time is no regression." : stated;
  const message = `${upperFirst(rule.subject(judgedAt))} ${estimate ? `is ${describe(estimate, rule.format)}` : "could not be measured"}. ${limit}`;
  const isStraddling = verdict === "inconclusive" && estimate && trials >= (looks.at(-1) ?? 0);
  const advice = isStraddling
    ? " To narrow the interval, raise --max-trials, and record any baseline with more trials."
    : "";
  // A rule that has no estimate at the first look will have none later.
  const isOpen = verdict === "inconclusive" && (estimate !== null || trials < (looks[0] ?? 0));
  const check: Check = { rule: rule.name, verdict, estimate, message: message + advice };
  if (verdict === "regressed" && estimate && bound) {
    const problem = `${rule.subject(judgedAt)} is ${rule.format(estimate.value)}, and must be ${bound.operator} ${rule.format(bound.limit)}`;
    Object.assign(check, rule.regression?.(judgedAt) ?? { problem });
  }
  return [check, isOpen];
}

/** The checks that need no statistics: faults that were seen, and what could not be seen. */

/** One stall of the machine looks like a pause of the loop, and can make quick reads seem to take turns. */
function mayBeStall({ kind, trials, costMs }: Finding): boolean {
  const isPause = kind === "dead-time" || kind === "partly-serial";
  return trials === 1 && (isPause || (kind === "ran-serially" && (costMs ?? 0) < MIN_LOSS_MS));
}

/** A model is random, but a loop that went wrong once has a fault. */
export function faultCheck(arm: Arm, trials: number): Check | undefined {
  const faults = arm.findings.findings(trials, "trial").filter((each) => isFault(each.kind) && !mayBeStall(each));
  if (!faults.length) return undefined;
  const problem = listOf(faults.map((each) => `${each.kind} was seen in ${each.trials} of ${plural(trials, "trial")}`));
  const message = `${problem}. A fault of the loop or its tools fails the gate, however seldom it shows.`;
  return { rule: "faults", verdict: "regressed", estimate: null, message, problem };
}

/** What keeps a gate from passing although its trials were good. */
export function serverChecks({ findings }: Arm, trials: number): Check[] {
  return findings.findings(trials, "trial").flatMap(({ kind, trials: count }): Check[] => {
    if (kind !== "server-serial" && kind !== "server-busy") return [];
    const message = `${count} of ${plural(trials, "trial")} had the finding ${kind}.`;
    return [{ rule: "MCP servers", verdict: "regressed", estimate: null, message }];
  });
}

export function uncheckedCheck(count: number): Check {
  const message =
    `The gate could not check ${plural(count, "thing")}, and so cannot pass. Make the change that each one names, ` +
    'or accept the gaps with --allow-unchecked, or with "allow_unchecked: true" under "gate".';
  return { rule: "unchecked", verdict: "inconclusive", estimate: null, message };
}
