import {
  distinctListOf,
  formatChange,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatUsd,
  listOf,
  upperFirst,
} from "../../base/format.js";
import { getOrAdd, groupBy, present } from "../../base/lists.js";
import type { BaselineArm, BaselineMetric, Profile } from "../../trace/run.js";
import type { Arm } from "../arm.js";
import { isFailedCall } from "../failed-calls.js";
import {
  type Estimate,
  meanInterval,
  pairedRatio,
  roundNoise,
  type Sample,
  TAIL_95,
  unpairedRatio,
} from "../statistics.js";
import { durationOf } from "../trial/durations.js";

/**
 * How a measure moved between two runs. `compare` lists every measure, a gate holds some to a bound, and the causes
 * of a regression are the others that clearly got worse.
 */

interface MeasureInfo {
  name: string;
  format(value: number, scale: number): string;
  /** More of it is better. */
  isGain?: true;
  /** A smaller change is no cause. */
  noise?: number;
  /** What to change if it got worse. A measure of each tool is given that tool's name. */
  fix?(tool: string): string;
  /** If one of these got worse too, this measure only follows from that, and its fix does not apply. */
  follows?: string[];
}

const MORE_WORK = ["failedCalls", "calls"] as const;

const TABLE = {
  correct: { name: "correct trials", format: formatShare, isGain: true },
  toolMs: { name: "waiting for tools", format: formatMs },
  modelMs: { name: "time in model requests", format: formatMs },
  rounds: {
    name: "rounds",
    format: (rounds) => rounds.toFixed(1),
    fix: () => "have the model ask for independent calls together",
    follows: [...MORE_WORK],
  },
  toolsPerResponse: { name: "tools per response", format: formatMean, isGain: true },
  overlap: {
    name: "overlap",
    format: formatShare,
    isGain: true,
    fix: () => "start the reads of a response together, and check any limit on calls at once",
  },
  tokens: { name: "tokens", format: formatCount },
  firstTokens: {
    name: "the first request's tokens",
    format: formatCount,
    fix: () => "shorten the prompt or the tools' descriptions",
  },
  addedTokens: {
    name: "the tokens that calls and results add",
    format: formatCount,
    fix: () => "shorten the tools' results",
    follows: [...MORE_WORK, "rounds"],
  },
  outputTokens: {
    name: "output tokens",
    format: formatCount,
    fix: () => "ask for a shorter answer",
    follows: [...MORE_WORK, "rounds"],
  },
  cachedTokens: {
    name: "tokens read from the cache",
    format: formatCount,
    isGain: true,
    fix: () => "keep the prompt's prefix the same, and move the cache's breakpoint to the latest message",
  },
  costUsd: { name: "the cost of a trial", format: formatUsd },
  failedCalls: { name: "failed calls", format: formatMean, fix: () => "find out why the calls fail" },
  // These two are measured for each tool. On the real clock, a quick tool can slow down a little for no reason.
  calls: { name: "calls of", format: formatMean, fix: () => "cut the extra calls" },
  ms: { name: "the time for a call of", format: formatMs, noise: 20, fix: (tool) => `make ${tool} quicker` },
} satisfies Record<string, MeasureInfo>;
type MeasureName = keyof typeof TABLE;
const MEASURES: Record<string, MeasureInfo> = TABLE;

export const isGain = (measure: string): boolean => MEASURES[measure]?.isGain ?? false;

/** Such as "rounds went from 1 to 3 (+200%)". `after` is `null` if it is unknown. */
export function movementOf(measure: MeasureName, before: number, after: number | null): string {
  const { name: subject, format } = TABLE[measure];
  const scale = Math.max(before, after ?? 0);
  const [from, to] = [format(before, scale), after === null ? "unknown" : format(after, scale)];
  if (from === to) return `${subject} stayed at ${from}`;
  return `${subject} went from ${from} to ${to}${before && after !== null ? ` (${formatChange(after / before)})` : ""}`;
}

/**
 * After ÷ before, in a typical trial. Pairing is exact when both runs drew the same latencies, but can use only the
 * trials that both have. If it is not known whether they did, the narrower interval is taken, and the two share `tail`.
 */
export function ratioOf(before: Sample, after: Sample, isPaired: boolean | undefined, tail = TAIL_95): Estimate | null {
  if (isPaired !== undefined) return (isPaired ? pairedRatio : unpairedRatio)(after, before, tail);
  const width = (ratio: Estimate | null): number =>
    ratio?.low && ratio.high ? ratio.high / ratio.low : Number.POSITIVE_INFINITY;
  const [paired, unpaired] = [pairedRatio(after, before, tail / 2), unpairedRatio(after, before, tail / 2, true)];
  const pairs = Array.from(after).filter((value, trial) => value > 0 && (before[trial] ?? 0) > 0).length;
  return pairs >= 3 && width(paired) < width(unpaired) ? paired : unpaired;
}

/** For each measure of a gate, those that can explain why it got worse. */
const EXPLAINED_BY: Record<BaselineMetric, MeasureName[]> = {
  rounds: [...MORE_WORK, "toolsPerResponse"],
  toolMs: ["ms", ...MORE_WORK, "rounds", "overlap"],
  overlap: [],
  tokens: ["firstTokens", "addedTokens", "outputTokens", ...MORE_WORK, "rounds", "costUsd"],
  costUsd: ["firstTokens", "addedTokens", "outputTokens", ...MORE_WORK, "rounds", "cachedTokens"],
  modelMs: [],
};
const PROFILED = ["rounds", "toolsPerResponse", "overlap", "outputTokens", "cachedTokens", "costUsd"] as const;
/** A smaller change is no explanation, even if it is certain. */
const MIN_CHANGE = 0.05;
const MAX_TOOLS_NAMED = 3;

/** The 95% interval of each measure that could explain a regression, over those of `trials` whose traces were kept. */
export function profileOf(arm: Arm, trials: number[]): Profile {
  const samples = new Map<string, number[]>();
  const add = (name: string, value: number): unknown => getOrAdd(samples, name, () => []).push(value);
  const measured = PROFILED.map((measure) => [measure, arm.sample(measure)] as const);
  for (const trial of trials) {
    const requests = arm.kept.get(trial)?.requests;
    if (!requests) continue;
    const calls = requests.flatMap((request) => request.calls);
    const byTool = new Map(groupBy(calls, ({ name }) => name).map((group) => [group[0].name, group]));
    for (const [measure, sample] of measured) add(measure, sample[trial] ?? Number.NaN);
    // Of several conversations, this follows the first that calls a tool.
    const main = requests.find((request) => request.calls.length)?.conversation;
    const inputs = requests.flatMap(({ conversation, usage }) =>
      conversation === main && usage ? usage.inputTokens : [],
    );
    const [first = Number.NaN, last = Number.NaN] = [inputs[0], inputs.at(-1)];
    add("firstTokens", first);
    add("addedTokens", last - first);
    add("failedCalls", calls.filter(isFailedCall).length);
    for (const { name } of arm.scenario?.tools ?? []) {
      add(`calls ${name}`, byTool.get(name)?.length ?? 0);
      for (const call of byTool.get(name) ?? []) add(`ms ${name}`, durationOf(call).ms);
    }
  }
  return Object.fromEntries(
    [...samples].flatMap(([name, sample]) => {
      const { value = 0, low = null, high = null } = meanInterval(sample) ?? {};
      return low === null || high === null ? [] : [[name, [roundNoise(low), roundNoise(value), roundNoise(high)]]];
    }),
  );
}

interface Cause {
  measure: MeasureName;
  tool: string;
  before: number;
  after: number;
}

/** The measure, or each tool's, where it got worse and the two intervals lie apart. */
function clearlyWorse(measure: MeasureName, tools: string[], before: Profile, after: Profile): Cause[] {
  const causes = (measure === "calls" || measure === "ms" ? tools : [""]).flatMap((tool) => {
    const key = tool ? `${measure} ${tool}` : measure;
    // A tool that is missing from a profile, if there is one, was never called.
    const [old = measure === "calls" && before.rounds ? ([0, 0, 0] as const) : undefined, fresh] = [
      before[key],
      after[key],
    ];
    if (!old || !fresh) return [];
    const [lower, higher] = isGain(measure) ? [fresh, old] : [old, fresh];
    const leastChange = Math.max(MEASURES[measure]?.noise ?? 0, MIN_CHANGE * lower[1]);
    const isClear = higher[0] > lower[2] && higher[1] - lower[1] > leastChange;
    return isClear ? { measure, tool, before: old[1], after: fresh[1] } : [];
  });
  return causes.sort((a, b) => b.after - b.before - (a.after - a.before)).slice(0, MAX_TOOLS_NAMED);
}

export interface Explanation {
  cause: string;
  fix: string;
}

/** Says why `trials` fell behind a baseline in one measure. It names nothing that they do not show. */
export function explanationOf(
  metric: BaselineMetric,
  { profile = {}, changes }: BaselineArm,
  arm: Arm,
  trials: number[],
): Explanation {
  const [tools, now] = [arm.scenario?.tools.map(({ name }) => name) ?? [], profileOf(arm, trials)];
  const causes = EXPLAINED_BY[metric].flatMap((measure) => clearlyWorse(measure, tools, profile, now));
  const fixes = causes.flatMap(({ measure, tool }) => {
    const { fix, follows } = MEASURES[measure] as MeasureInfo;
    return fix && !causes.some((other) => follows?.includes(other.measure)) ? fix(tool) : [];
  });
  const seen = causes.map(({ measure, before, after, tool }) => {
    const { name, format } = TABLE[measure];
    return `${present([name, tool]).join(" ")} went from ${format(before, after)} to ${format(after, after)}`;
  });
  const edits = changes.length ? ` The scenario has changed: ${listOf(changes, 3)}.` : "";
  const fix = distinctListOf(fixes, 12) || (MEASURES[metric]?.fix?.("") ?? "undo the change that caused it");
  return {
    cause: seen.length ? `In the same trials, ${listOf(seen, 12)}.` : `The trials show no clear cause.${edits}`,
    fix: `${upperFirst(fix)}.`,
  };
}
