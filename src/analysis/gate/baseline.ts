import { InputError } from "../../base/errors.js";
import { formatSpeedup, listOf, plural } from "../../base/format.js";
import { type Bound, parseRatio } from "../../scenario/quantities.js";
import { idOf, isSameSetup, type Setup, scenarioChanges, setupName } from "../../scenario/setup.js";
import {
  BASELINE_METRICS,
  type BaselineArm,
  type BaselineMetric,
  type ClockKind,
  originOf,
  type RunHeader,
} from "../../trace/run.js";
import { mainArmKind } from "../../trace/strategies.js";
import type { Arm } from "../arm.js";
import { explanationOf, isGain, movementOf, profileOf, ratioOf } from "../compare/measures.js";
import { known, meanOf, shareInterval } from "../statistics.js";
import type { Tally } from "../tally.js";
import { MIN_DETECTABLE_MS } from "../trial/durations.js";
import type { IntervalRule } from "./interval-rules.js";
import { testSettings } from "./sequential.js";
import { trialJudge } from "./trial-rules.js";

/** More baseline trials than this would hardly narrow the intervals. */
const MAX_BASELINE_TRIALS = 200;
const DEFAULT_TOLERANCE = "25%";

function baselineFor(setup: Setup, header: RunHeader, baseline: Tally, file: string): BaselineArm {
  const strategy = mainArmKind(header.runners);
  const index = baseline.header.setups.findIndex((other) => isSameSetup(idOf(setup), idOf(other)));
  const arm = baseline.arm(index, strategy);
  if (!arm?.scenario || !arm.completed) {
    const contents = `It holds ${listOf(baseline.header.setups.map(setupName))}, as ${listOf(baseline.header.runners)}`;
    throw new InputError(
      `The baseline ${file} has no completed trial of ${setupName(setup)} as ${strategy}. ${contents}. Record the baseline again. To gate a change of prompt, change the prompt in the scenario instead of using --system.`,
    );
  }
  const trials = [...Array(Math.min(arm.length, MAX_BASELINE_TRIALS)).keys()];
  const total = trials.filter((trial) => arm.has(trial)).length;
  const correct = trials.filter((trial) => arm.value("correct", trial));
  const { passRate, dropTo } = testSettings(setup.scenario.gate);
  if (!correct.length || correct.length < total * Math.min(dropTo, 0.5)) {
    throw new InputError(
      `In the baseline ${file}, ${total - correct.length} of ${plural(total, "trial")} of ${setupName(setup)} failed or were not correct, so it cannot be used as a baseline. "abreast report ${file}" shows why. Record the baseline again.`,
    );
  }
  const extraRounds = correct.map((trial) => arm.value("extraRounds", trial)).sort((a, b) => a - b);
  const countWithin = (limit: number): number => extraRounds.filter((extra) => extra <= limit).length;
  // In a short run, a model that has the expected pass rate often falls a little below it by chance.
  const tookMinRounds = countWithin(0) >= correct.length * (passRate - 0.15) - 1e-9;
  const limit = extraRounds[Math.floor((correct.length - 1) / 2)] ?? 0;
  const share = shareInterval(countWithin(limit), correct.length)?.low ?? 0;
  const judge = trialJudge(setup.scenario.gate ?? {}, arm, tookMinRounds);
  const good = correct.filter((trial) => judge(trial) === "good");
  const counted = new Set(good.length ? good : correct);
  const values = BASELINE_METRICS.map((metric) => {
    const sample = arm.sample(metric);
    return [
      metric,
      trials.map((trial) => (counted.has(trial) && Number.isFinite(sample[trial]) ? sample[trial] : null)),
    ];
  });
  return {
    changes: scenarioChanges(arm.scenario, setup.scenario),
    tookMinRounds,
    good: good.length && good.length < total * passRate ? [good.length, total] : undefined,
    usualExtraRounds: tookMinRounds ? undefined : { limit, share },
    leftOut: correct.length < total ? { trials: total - correct.length, of: total } : undefined,
    values: Object.fromEntries(values),
    profile: profileOf(arm, [...counted]),
  };
}

/** Matches each set-up with its arm in the baseline. Throws if the baseline cannot be used. */
export function matchBaseline(header: RunHeader, baseline: Tally, file: string): BaselineArm[] {
  checkSameSource(header, baseline, file);
  return header.setups.map((setup) => baselineFor(setup, header, baseline, file));
}

export function checkSameSource(header: RunHeader, baseline: Tally, file: string): void {
  const [theirs, ours] = [originOf(baseline.header), originOf(header)];
  if (theirs !== ours) {
    throw new InputError(
      `The baseline ${file} is a ${theirs} run, and this is a ${ours} one. Record a ${ours} baseline.`,
    );
  }
}

/** This is added to both sides of a ratio, so that zero has a ratio and a little jitter is not a regression. */
function floorOf(metric: BaselineMetric, clock: ClockKind): number {
  if (metric === "toolMs" && clock === "real") return 50;
  return metric === "overlap" ? 0.01 : 1e-9;
}

/**
 * Compares an arm with its baseline, and bounds each ratio by the tolerance. Bad trials are left to the sequential
 * test, because even one of them would widen every interval here.
 */
export function baselineRules(
  arm: Arm,
  baseline: BaselineArm,
  clock: ClockKind,
  isGood: (trial: number) => boolean,
): IntervalRule[] {
  const tolerance = parseRatio(arm.scenario?.gate?.tolerance ?? DEFAULT_TOLERANCE) ?? 0;
  const waitedMs = meanOf(Float64Array.from(baseline.values.toolMs, (value) => value ?? Number.NaN)) ?? Number.NaN;
  const waits = arm.sample("toolMs").map((value, trial) => (isGood(trial) ? value : Number.NaN));
  const isNegligible = (trials: number): boolean =>
    (meanOf(waits.subarray(0, trials)) ?? Number.NaN) - waitedMs < MIN_DETECTABLE_MS;
  return BASELINE_METRICS.flatMap((metric): IntervalRule | [] => {
    const before = Float64Array.from(baseline.values[metric], (value) => value ?? Number.NaN);
    if (!known(before).length) return [];
    const after = arm.sample(metric).map((value, trial) => (isGood(trial) ? value : Number.NaN));
    const raised = (sample: Float64Array): Float64Array => sample.map((value) => value + floorOf(metric, clock));
    const bound: Bound = isGain(metric)
      ? { operator: ">=", limit: Math.max(0, 1 - tolerance) }
      : { operator: "<=", limit: 1 + tolerance };
    const movement = (trials: number): string =>
      movementOf(metric, meanOf(before) ?? 0, meanOf(after.subarray(0, trials)));
    return {
      name: `baseline ${metric}`,
      // Model time is not judged, because the provider may simply be slow that day.
      bound: metric === "modelMs" ? null : bound,
      estimate: (trials, tail) => ratioOf(raised(before), raised(after.subarray(0, trials)), undefined, tail),
      format: formatSpeedup,
      subject: (trials) => `${movement(trials)}. In a typical trial, the ratio`,
      regression: (trials) => ({
        problem: movement(trials),
        ...explanationOf(metric, baseline, arm, [...Array(trials).keys()].filter(isGood)),
      }),
      isNegligible: clock === "real" && (metric === "toolMs" || metric === "overlap") ? isNegligible : undefined,
      // A run in which nothing can overlap has no overlap figure. Its loss shows in rounds and waiting instead.
      isOptional: metric === "overlap",
    };
  });
}
