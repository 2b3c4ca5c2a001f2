import { formatShare, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { GateRules } from "../../scenario/schema.js";
import { type Reason, sentencesOf, upperFirst } from "../score.js";
import { type Estimate, shareInterval, TAIL_95 } from "../statistics.js";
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
  const estimate = shareInterval(test.good, total);
  const sentences = [
    estimate
      ? `${test.good} of ${plural(total, "trial")} good: ${describe(estimate, formatShare)}.`
      : "No trial could be judged.",
    test.verdict !== "passed" && `Expected: ${formatShare(test.settings.passRate)}.`,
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
    if (liesWithin(rule.estimate(look, tails.regress), bound, false)) verdict = "regressed";
    else if (liesWithin(rule.estimate(look, tails.pass), bound, true)) verdict = "passed";
    else continue;
    judgedAt = look;
    break;
  }
  const estimate = rule.estimate(judgedAt, TAIL_95);
  if (!estimate && rule.isOptional) verdict = "shown";
  const limit = bound ? `The rule is ${bound.operator} ${rule.format(bound.limit)}.` : "It is not judged.";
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
