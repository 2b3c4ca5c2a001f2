import {
  distinctListOf,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatUsd,
  listOf,
} from "../../base/format.js";
import { getOrAdd, groupBy, present } from "../../base/lists.js";
import type { BaselineMetric, Profile } from "../../trace/run.js";
import type { ToolCall } from "../../trace/trace.js";
import type { Arm } from "../arm.js";
import { isFailedCall } from "../failed-calls.js";
import { meanInterval, roundNoise } from "../statistics.js";

/** Says why a gate fell behind its baseline, from what else clearly moved. It names nothing that the trials do not show. */

/** A smaller change is no explanation, even if it is certain. */
const MIN_CHANGE = 0.05;
/** On the real clock, a quick tool can slow down by this much for no reason. */
const MIN_TOOL_MS = 20;
const MAX_TOOLS_NAMED = 3;
const MEASURES = ["rounds", "toolsPerResponse", "overlap", "outputTokens", "costUsd"] as const;

/** What to change if nothing more is known than which measure got worse. */
const FIXES: Partial<Record<BaselineMetric, string>> = {
  rounds: "have the model ask for independent calls together",
  overlap: "start the reads of a response together, and check any limit on calls at once",
};

const durationOf = ({ soloMs, startMs, endMs }: ToolCall): number =>
  soloMs ?? (endMs ?? Number.NaN) - (startMs ?? Number.NaN);

/** The 95% interval of each figure that could explain a regression, over those of `trials` whose traces were kept. */
export function profileOf(arm: Arm, trials: number[]): Profile {
  const samples = new Map<string, number[]>();
  const add = (name: string, value: number): unknown => getOrAdd(samples, name, () => []).push(value);
  const measured = MEASURES.map((measure) => [measure, arm.sample(measure)] as const);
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
      for (const call of byTool.get(name) ?? []) add(`ms ${name}`, durationOf(call));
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
  text: string;
  fix?: string;
}

export interface Explanation {
  cause: string;
  fix: string;
}

function causesOf(metric: BaselineMetric, before: Profile, now: Profile): Cause[] {
  /** Says how a figure moved, but only if the two intervals lie apart. */
  const moved = (name: string, format: (value: number, scale: number) => string, least = 0): string | undefined => {
    // A tool that is missing from a profile, if there is one, was never called.
    const [old, fresh] = [
      before[name] ?? (before.rounds && name.startsWith("calls ") ? ([0, 0, 0] as const) : undefined),
      now[name],
    ];
    if (!old || !fresh) return undefined;
    const [lower, higher] = name === "overlap" || name === "toolsPerResponse" ? [fresh, old] : [old, fresh];
    if (higher[0] <= lower[2] || higher[1] - lower[1] <= Math.max(least, MIN_CHANGE * lower[1])) return undefined;
    return `from ${format(old[1], fresh[1])} to ${format(fresh[1], fresh[1])}`;
  };
  const cause = (subject: string, change: string | undefined, fix?: string): Cause[] =>
    change ? [{ text: `${subject} went ${change}`, fix }] : [];
  const perTool = (kind: string, causeFor: (tool: string, name: string) => Cause[]): Cause[] => {
    const rise = (name: string): number => (now[name]?.[1] ?? 0) - (before[name]?.[1] ?? 0);
    return Object.keys(now)
      .filter((name) => name.startsWith(kind))
      .sort((a, b) => rise(b) - rise(a))
      .flatMap((name) => causeFor(name.slice(kind.length), name))
      .slice(0, MAX_TOOLS_NAMED);
  };
  const moreWork = [
    ...cause("failed calls", moved("failedCalls", formatMean), "find out why the calls fail"),
    ...perTool("calls ", (tool, name) => cause(`calls of ${tool}`, moved(name, formatMean), "cut the extra calls")),
  ];
  const moreRounds = cause("rounds", moved("rounds", formatMean), moreWork.length ? undefined : FIXES.rounds);
  // More calls add results and output too, and then neither is at fault.
  const ifSameWork = (fix: string): string | undefined => (moreWork.length || moreRounds.length ? undefined : fix);
  const byMetric: Record<BaselineMetric, Cause[]> = {
    toolMs: [
      ...perTool("ms ", (tool, name) =>
        cause(`the time for a call of ${tool}`, moved(name, formatMs, MIN_TOOL_MS), `make ${tool} quicker`),
      ),
      ...moreWork,
      ...moreRounds,
      ...cause("overlap", moved("overlap", formatShare), FIXES.overlap),
    ],
    tokens: [
      ...cause(
        "the first request's tokens",
        moved("firstTokens", formatCount),
        "shorten the prompt or the tools' descriptions",
      ),
      ...cause(
        "the tokens that calls and results add",
        moved("addedTokens", formatCount),
        ifSameWork("shorten the tools' results"),
      ),
      ...cause("output tokens", moved("outputTokens", formatCount), ifSameWork("ask for a shorter answer")),
      ...moreWork,
      ...moreRounds,
      ...cause("the cost of a trial", moved("costUsd", formatUsd)),
    ],
    rounds: [...moreWork, ...cause("tools per response", moved("toolsPerResponse", formatMean))],
    overlap: [],
    modelMs: [],
  };
  return byMetric[metric];
}

/** `changes` are the differences between the two scenarios. */
export function explanationOf(metric: BaselineMetric, before: Profile, now: Profile, changes: string[]): Explanation {
  const causes = causesOf(metric, before, now);
  const seen = listOf(
    causes.map(({ text }) => text),
    12,
  );
  const fixes =
    distinctListOf(present(causes.map(({ fix }) => fix)), 12) || (FIXES[metric] ?? "undo the change that caused it");
  const edits = changes.length ? ` The scenario has changed: ${listOf(changes, 3)}.` : "";
  return {
    cause: seen ? `In the same trials, ${seen}.` : `The trials show no clear cause.${edits}`,
    fix: `${fixes.replace(/^./, (letter) => letter.toUpperCase())}.`,
  };
}
