import { formatChange, formatCount, formatMs, formatShare, formatSpeedup, formatUsd } from "../../base/format.js";
import { type Bound, meets, parseBound, parseRatio } from "../../scenario/quantities.js";
import { type GateRules, RULE_LIMITS, type RuleName } from "../../scenario/schema.js";
import type { BaselineArm, BaselineMetric, ClockKind } from "../../trace/run.js";
import type { Arm, Measure } from "../arm.js";
import { whyNotReference } from "../row.js";
import {
  type Estimate,
  known,
  mapEstimate,
  meanInterval,
  meanOf,
  pairedRatio,
  ratioOfMeans,
  type Sample,
  unpairedRatio,
} from "../statistics.js";

const DEFAULT_TOLERANCE = "25%";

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
  /** For a rule against a baseline: what it measures, and how that moved in the first `trials` trials. */
  baseline?: { metric: BaselineMetric; change(trials: number): string };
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
    ["wall", "Wall time", meanEstimator(arm, "wallMs"), (ms) => formatMs(ms)],
    ["speedup", "Speed-up", speedup, formatSpeedup],
    ["overlap", "Overlap", overlap, formatShare],
    ["efficiency", "Efficiency", efficiency, formatShare],
    ["tokens", "The token count", meanEstimator(arm, "tokens"), formatCount],
    ["cost", "Cost", meanEstimator(arm, "costUsd"), formatUsd],
  ];
  return all.flatMap(([name, subject, estimate, format]) => {
    const bound = boundOf(rules, name);
    return bound ? [{ name, bound, estimate, format, subject: () => subject }] : [];
  });
}

const AGAINST_BASELINE: Record<BaselineMetric, [subject: string, format: (value: number, scale: number) => string]> = {
  rounds: ["Rounds", (rounds) => rounds.toFixed(1)],
  toolMs: ["Waiting for tools", formatMs],
  overlap: ["Overlap", formatShare],
  tokens: ["Tokens", formatCount],
  modelMs: ["Time in model requests", formatMs],
};
export const BASELINE_METRICS = Object.keys(AGAINST_BASELINE) as BaselineMetric[];

/** This is added to both sides of a ratio, so that zero has a ratio and a little jitter is not a regression. */
function floorOf(metric: BaselineMetric, clock: ClockKind): number {
  if (metric === "toolMs" && clock === "real") return 50;
  return metric === "overlap" ? 0.01 : 1e-9;
}

/** Pairing is exact when both runs drew the same latencies, but can use only the trials that both have. */
function narrowerRatio(now: Sample, before: Sample, tail: number): Estimate | null {
  const width = (ratio: Estimate | null): number =>
    ratio?.low && ratio.high ? ratio.high / ratio.low : Number.POSITIVE_INFINITY;
  const [paired, unpaired] = [pairedRatio(now, before, tail / 2), unpairedRatio(now, before, tail / 2, true)];
  const pairs = Array.from(now).filter((value, trial) => value > 0 && (before[trial] ?? 0) > 0).length;
  return pairs >= 3 && width(paired) < width(unpaired) ? paired : unpaired;
}

/** Bad trials are left to the sequential test, because even one of them would widen every interval here. */
export function baselineRules(
  rules: GateRules,
  arm: Arm,
  baseline: BaselineArm,
  clock: ClockKind,
  isGood: (trial: number) => boolean,
): IntervalRule[] {
  const tolerance = parseRatio(rules.tolerance ?? DEFAULT_TOLERANCE) ?? 0;
  return BASELINE_METRICS.flatMap((metric) => {
    const before = Float64Array.from(baseline.values[metric], (value) => value ?? Number.NaN);
    if (!known(before).length) return [];
    const now = arm.sample(metric).map((value, trial) => (isGood(trial) ? value : Number.NaN));
    const raised = (sample: Float64Array): Float64Array => sample.map((value) => value + floorOf(metric, clock));
    const [subject, format] = AGAINST_BASELINE[metric];
    const bound: Bound =
      metric === "overlap"
        ? { operator: ">=", limit: Math.max(0, 1 - tolerance) }
        : { operator: "<=", limit: 1 + tolerance };
    const change = (trials: number): string => {
      const [from, to] = [meanOf(before) ?? 0, meanOf(now.subarray(0, trials))];
      const scale = Math.max(from, to ?? 0);
      const [old, fresh] = [format(from, scale), to === null ? "unknown" : format(to, scale)];
      if (old === fresh) return `${subject} stayed at ${old}`;
      return `${subject} went from ${old} to ${fresh}${from && to !== null ? ` (${formatChange(to / from)})` : ""}`;
    };
    return {
      name: `baseline ${metric}`,
      // Model time is not judged, because the provider may simply be slow that day.
      bound: metric === "modelMs" ? null : bound,
      estimate: (trials: number, tail: number) => narrowerRatio(raised(now.subarray(0, trials)), raised(before), tail),
      format: formatSpeedup,
      subject: (trials: number) => `${change(trials)}. In a typical trial, the ratio`,
      baseline: { metric, change },
      // A run in which nothing can overlap has no overlap figure. Its loss shows in rounds and waiting instead.
      isOptional: metric === "overlap",
    };
  });
}

/** Whether the whole interval meets the bound, or the whole interval fails it. */
export function liesWithin(estimate: Estimate | null, bound: Bound, isMet: boolean): boolean {
  return [estimate?.low, estimate?.high].every((end) => typeof end === "number" && meets(end, bound) === isMet);
}
