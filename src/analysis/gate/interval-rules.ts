import { formatCount, formatMs, formatShare, formatSpeedup, formatUsd } from "../../base/format.js";
import { type Bound, meets, parseBound } from "../../scenario/quantities.js";
import { type GateRules, RULE_LIMITS, type RuleName } from "../../scenario/schema.js";
import type { Arm, Measure } from "../arm.js";
import type { Explanation } from "../compare/measures.js";
import { whyNotReference } from "../row.js";
import { type Estimate, mapEstimate, meanInterval, pairedRatio, ratioOfMeans, type Sample } from "../statistics.js";

/** Makes an estimate from the first `trials` trials. */
type Estimator = (trials: number, tail: number) => Estimate | null;

/** A rule that is judged on a confidence interval. */
export interface IntervalRule {
  name: string;
  /** If this is `null`, the estimate is shown but never judged. */
  bound: Bound | null;
  estimate: Estimator;
  format(value: number): string;
  /** Says what is being estimated, given how many trials there are. */
  subject(trials: number): string;
  /** For a rule against a baseline: how its measure moved in the first `trials` trials, and why. */
  regression?(trials: number): Explanation & { problem: string };
  /** Whether the first `trials` trials differ from the baseline by too little to matter, whatever the ratio. */
  isNegligible?(trials: number): boolean;
  /** The gate can pass even if this rule has no estimate. */
  isOptional?: boolean;
}

export function boundOf(rules: GateRules, name: RuleName): Bound | null {
  const text = rules[name];
  return text === undefined ? null : parseBound(text, RULE_LIMITS[name][0]);
}

function clamp(estimate: Estimate | null, max = Number.POSITIVE_INFINITY): Estimate | null {
  return estimate && mapEstimate(estimate, (value) => Math.min(max, Math.max(0, value)));
}

/** The trials with no value could be the worst ones, so a sample with such gaps gives no estimate. */
function wholeSample(arm: Arm, measure: Measure, trials: number): Sample {
  const sample = arm.sample(measure, trials);
  return sample.some((value, trial) => Number.isNaN(value) && arm.isCompleted(trial)) ? [] : sample;
}

function meanEstimator(arm: Arm, measure: Measure): Estimator {
  return (trials, tail) => clamp(meanInterval(wholeSample(arm, measure, trials), tail));
}

export function ownRules(rules: GateRules, arm: Arm, serial: Arm | undefined): IntervalRule[] {
  const overlap: Estimator = (trials, tail) =>
    clamp(ratioOfMeans(arm.sample("savedMs", trials), arm.sample("possibleMs", trials), tail), 1);
  const efficiency: Estimator = (trials, tail) =>
    clamp(ratioOfMeans(wholeSample(arm, "idealMs", trials), arm.sample("wallMs", trials), tail), 1);
  const speedup: Estimator = (trials, tail) =>
    serial && !whyNotReference(serial)
      ? pairedRatio(serial.sample("wallMs", trials), arm.sample("wallMs"), tail)
      : null;
  const all: [RuleName, string, Estimator, IntervalRule["format"]][] = [
    ["wall", "wall time", meanEstimator(arm, "wallMs"), (ms) => formatMs(ms)],
    ["speedup", "speed-up", speedup, formatSpeedup],
    ["overlap", "overlap", overlap, formatShare],
    ["efficiency", "efficiency", efficiency, formatShare],
    ["tokens", "the token count", meanEstimator(arm, "tokens"), formatCount],
    ["cost", "cost", meanEstimator(arm, "costUsd"), formatUsd],
  ];
  return all.flatMap(([name, subject, estimate, format]) => {
    const bound = boundOf(rules, name);
    return bound ? [{ name, bound, estimate, format, subject: () => subject }] : [];
  });
}

/** Whether the whole interval meets the bound, or the whole interval fails it. */
export function liesWithin(estimate: Estimate | null, bound: Bound, isMet: boolean): boolean {
  return [estimate?.low, estimate?.high].every((end) => typeof end === "number" && meets(end, bound) === isMet);
}
