import { getOrAdd } from "../../base/lists.js";
import type { Arm } from "../arm.js";
import { trialJudge } from "../gate/trial-rules.js";
import { type Estimate, known, mapEstimate, meanInterval, meanOf, type Sample, TAIL_95 } from "../statistics.js";
import type { Tally } from "../tally.js";

/** A suite's figures. The task is the unit of every interval, and arms are compared task by task. */

/** One model and variant, over all the tasks. */
export interface SuiteArm {
  model: string;
  variant: string;
  /** For each task's name, its set-up's index and its trials. */
  tasks: Map<string, { setup: number; arm: Arm }>;
}

export function suiteArmsOf(tally: Tally): SuiteArm[] {
  const arms = new Map<string, SuiteArm>();
  for (const [setup, { scenario, variant }] of tally.header.setups.entries()) {
    const { name, model } = scenario;
    const own = getOrAdd(arms, `${model}\n${variant}`, () => ({ model, variant, tasks: new Map() }));
    own.tasks.set(name, { setup, arm: tally.mainArm(setup) });
  }
  return [...arms.values()];
}

export const taskNamesOf = (arms: SuiteArm[]): string[] => [...new Set(arms.flatMap(({ tasks }) => [...tasks.keys()]))];

/** A task's share of good trials, or NaN if it has none that could be judged. */
export function shareOf(arm: Arm | undefined, trials = arm?.length ?? 0): number {
  if (!arm) return Number.NaN;
  const judge = trialJudge(arm.scenario?.gate ?? {}, arm);
  const verdicts = Array.from({ length: trials }, (_, trial) => (arm.has(trial) ? judge(trial) : "unjudged"));
  return verdicts.filter((each) => each === "good").length / verdicts.filter((each) => each !== "unjudged").length;
}

export const sharesOf = ({ tasks }: SuiteArm, names: string[], trials?: number): Float64Array =>
  Float64Array.from(names, (name) => shareOf(tasks.get(name)?.arm, trials));

/** Whether a task has a share in both samples. */
export const isInBoth = (a: Sample, b: Sample, task: number): boolean =>
  !Number.isNaN(Number(a[task]) + Number(b[task]));

/** Tasks that all came out the same do not show that none can differ. So, as in Agresti's method, two extremes are added. */
function intervalWith(
  values: Sample,
  extremes: [number, number],
  limits: [number, number],
  tail: number,
): Estimate | null {
  const value = meanOf(values);
  if (value === null) return null;
  const { low, high } = meanInterval([...known(values), ...extremes], tail) as Estimate;
  const ends = { value, low: Math.min(value, low ?? value), high: Math.max(value, high ?? value) };
  return mapEstimate(ends, (end) => Math.min(limits[1], Math.max(limits[0], end)));
}

export const scoreOf = (shares: Sample, tail = TAIL_95): Estimate | null => intervalWith(shares, [0, 1], [0, 1], tail);

/** The mean of `a − b` over the tasks that both have. `trials` is how many trials each share rests on. */
export function differenceOf(a: Sample, b: Sample, trials: number, tail = TAIL_95): Estimate | null {
  const differences = Float64Array.from(a, (share, task) => share - (b[task] ?? Number.NaN));
  return intervalWith(differences, [-1 / trials, 1 / trials], [-1, 1], tail);
}

/** An arm is dropped if so large a gap to another would arise this seldom by chance, on at least this many tasks. */
const DROP = { tail: 0.005, tasks: 12, arms: 3 };

/** For each arm's shares, whether another arm is clearly ahead of it. */
export function clearlyBehind(shares: Float64Array[], trials: number): boolean[] {
  return shares.map(
    (own) =>
      shares.length >= DROP.arms &&
      shares.some((other) => {
        const common = own.reduce((count, _, task) => count + Number(isInBoth(own, other, task)), 0);
        return common >= DROP.tasks && Number(differenceOf(own, other, trials, DROP.tail)?.high) < 0;
      }),
  );
}
