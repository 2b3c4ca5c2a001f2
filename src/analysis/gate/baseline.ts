import { InputError } from "../../base/errors.js";
import { listOf, plural } from "../../base/format.js";
import { scenarioChanges } from "../../scenario/changes.js";
import { idOf, isSameSetup, type Setup, setupName } from "../../scenario/setup.js";
import { type BaselineArm, originOf, type RunHeader } from "../../trace/run.js";
import { mainArmKind } from "../../trace/strategies.js";
import { shareInterval } from "../statistics.js";
import type { Tally } from "../tally.js";
import { profileOf } from "./causes.js";
import { BASELINE_METRICS } from "./interval-rules.js";
import { testSettings } from "./sequential.js";
import { trialJudge } from "./trial-rules.js";

/** More baseline trials than this would hardly narrow the intervals. */
const MAX_BASELINE_TRIALS = 200;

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
    usualExtraRounds: tookMinRounds ? undefined : { limit, share },
    leftOut: correct.length < total ? { trials: total - correct.length, of: total } : undefined,
    values: Object.fromEntries(values),
    profile: profileOf(arm, [...counted]),
  };
}

/** Matches each set-up with its arm in the baseline. Throws if the baseline cannot be used. */
export function matchBaseline(header: RunHeader, baseline: Tally, file: string): BaselineArm[] {
  const [theirs, ours] = [originOf(baseline.header), originOf(header)];
  if (theirs !== ours) {
    throw new InputError(
      `The baseline ${file} is a ${theirs} run, and this is a ${ours} one. Record a ${ours} baseline.`,
    );
  }
  return header.setups.map((setup) => baselineFor(setup, header, baseline, file));
}
