import { formatShare, listOf, plural } from "../../base/format.js";
import { getOrAdd, present } from "../../base/lists.js";
import { originOf, type RunHeader } from "../../trace/run.js";
import type { Arm, Measure } from "../arm.js";
import { contenderName, MOCK_CANNOT_TELL } from "../compare/arms.js";
import { type Estimate, known, meanOf, roundNoise } from "../statistics.js";
import { type BadTrial, firstBadTrial } from "./bad-trial.js";
import { clearlyBehind, differenceOf, type SuiteArm, scoreOf, shareOf, sharesOf, taskNamesOf } from "./scores.js";

/** One line of a leaderboard. Each figure is a mean over tasks, and docs/compare.md defines them. */
export interface Standing {
  /** The file that it came from, in a comparison of saved runs. */
  run?: string;
  model: string;
  variant: string;
  tasks: number;
  score: Estimate | null;
  /** Its score minus that of the first line, on the tasks that both have. */
  versusBest: Estimate | null;
  dropped: boolean;
  correct: number | null;
  earlyCalls: number | null;
  toolsPerResponse: number | null;
  rounds: number | null;
  wallMs: number | null;
  inputTokens: number | null;
  outputTokens: number | null;
  costUsd: number | null;
}

export interface SuiteFacts {
  name: string;
  /** Set only if one arm is clearly ahead of all the others. */
  winner: { model: string; variant: string } | null;
  message: string;
  /** Each list of `scores` is in the order of the leaderboard. */
  tags: { tag: string; tasks: number; scores: (number | null)[] }[];
  /** Those with the lowest scores come first. */
  tasks: { task: string; scores: (number | null)[] }[];
  /** The first bad trial of each task and arm. `arm` is an index into the leaderboard. */
  badTrials: ({ task: string; arm: number } & BadTrial)[];
}

export interface Leaderboard {
  leaderboard: Standing[];
  suite: SuiteFacts;
}

const MAX_BAD_TRIALS = 500;
/** An arm that did a smaller share of the tasks than this cannot lead. */
const MIN_SHARE_TO_LEAD = 0.8;

export const standingName = (standing: Standing, all: Standing[]): string =>
  present([standing.run, contenderName(standing, all)]).join(" · ");

/** A response that was cut off may hold hundreds of calls that were never made, so these leave failed trials out. */
const OF_BATCHING: Measure[] = ["toolCalls", "toolResponses", "rounds"];

export function taskMeansOf({ tasks }: SuiteArm, names: string[], measure: Measure): Float64Array {
  const read = OF_BATCHING.includes(measure) ? "sample" : "spent";
  return Float64Array.from(names, (name) => meanOf(tasks.get(name)?.arm[read](measure) ?? []) ?? Number.NaN);
}

function figuresOf(own: SuiteArm, names: string[]): Omit<Standing, "tasks" | "score" | "versusBest" | "dropped"> {
  const mean = (measure: Measure): number | null => meanOf(taskMeansOf(own, names, measure));
  const share = (count: (arm: Arm) => number): number | null =>
    meanOf(Float64Array.from(own.tasks.values(), ({ arm }) => count(arm) / arm.judged));
  const [calls, responses] = [mean("toolCalls"), mean("toolResponses")];
  return {
    model: own.model,
    variant: own.variant,
    correct: share((arm) => arm.correct),
    earlyCalls: share((arm) => arm.findings.counts.get("early-call")?.trials ?? 0),
    toolsPerResponse: responses ? roundNoise(Number(calls) / responses) : null,
    rounds: mean("rounds"),
    wallMs: mean("wallMs"),
    inputTokens: mean("inputTokens"),
    outputTokens: mean("outputTokens"),
    costUsd: mean("costUsd"),
  };
}

function outcomeOf(board: Standing[], isMock: boolean): Pick<SuiteFacts, "winner" | "message"> {
  const [best, ...others] = board;
  if (!best?.score) return { winner: null, message: "No trial could be judged." };
  const name = standingName(best, board);
  const result = `${formatShare(best.score.value)} on ${plural(best.tasks, "task")}`;
  if (!others.length) return { winner: null, message: `${name} scores ${result}.` };
  if (isMock && others.every(({ versusBest }) => !versusBest?.value))
    return { winner: null, message: MOCK_CANNOT_TELL };
  if (others.every(({ score }) => score?.value === best.score?.value))
    return { winner: null, message: `No winner: every arm scores ${result}.` };
  const close = others.filter(({ dropped, versusBest }) => !dropped && !(Number(versusBest?.high) < 0));
  const rivals = listOf(close.map((each) => standingName(each, board)));
  const message = close.length
    ? `No clear winner: ${name} leads with ${result}. Its lead over ${rivals} may be noise. More tasks or --trials would tell.`
    : `The winner is ${name}, with ${result}.`;
  return { winner: close.length ? null : { model: best.model, variant: best.variant }, message };
}

/** `arms` may be those of several runs. `trials` is how many each task has had. */
export function leaderboardOf(arms: (SuiteArm & { run?: string })[], header: RunHeader, trials: number): Leaderboard {
  const names = taskNamesOf(arms);
  const shares = arms.map((arm) => sharesOf(arm, names));
  const behind = header.suite?.dropsArms ? clearlyBehind(shares, trials) : [];
  const most = Math.max(...shares.map((own) => known(own).length));
  const lines = arms.map((arm, index) => {
    const own = shares[index] as Float64Array;
    const tasks = known(own).length;
    const isShort = [...arm.tasks.values()].some((each) => each.arm.length < trials);
    const dropped = Boolean(behind[index]) && isShort;
    const standing: Standing = {
      run: arm.run,
      ...figuresOf(arm, names),
      tasks,
      score: scoreOf(own),
      versusBest: null,
      dropped,
    };
    return { arm, shares: own, standing, canLead: !dropped && tasks >= MIN_SHARE_TO_LEAD * most };
  });
  type Line = (typeof lines)[number];
  const scoreIn = ({ standing }: Line): number => standing.score?.value ?? -1;
  lines.sort(
    (a, b) =>
      +b.canLead - +a.canLead || scoreIn(b) - scoreIn(a) || Number(a.standing.wallMs) - Number(b.standing.wallMs),
  );
  for (const line of lines.slice(1))
    line.standing.versusBest = differenceOf(line.shares, lines[0]?.shares ?? [], trials);

  const scoresOn = (tasks: number[]): (number | null)[] =>
    lines.map((line) => meanOf(tasks.map((task) => line.shares[task] as number)));
  const byTag = new Map<string, number[]>();
  for (const [task, name] of names.entries()) {
    const scenario = arms.find((arm) => arm.tasks.has(name))?.tasks.get(name)?.arm.scenario;
    for (const tag of scenario?.tags ?? []) getOrAdd(byTag, tag, () => []).push(task);
  }
  const tasks = names.map((task, index) => ({ task, scores: scoresOn([index]) }));
  const means = new Map(tasks.map((each) => [each, meanOf(each.scores.map((score) => score ?? Number.NaN)) ?? 2]));
  tasks.sort((a, b) => Number(means.get(a)) - Number(means.get(b)) || (a.task < b.task ? -1 : 1));
  const badTrials = lines.flatMap(({ arm }, index) => {
    const bad = [...arm.tasks].filter(([, each]) => shareOf(each.arm) < 1);
    const listed = bad.slice(0, Math.ceil(MAX_BAD_TRIALS / lines.length));
    return listed.map(([task, each]) => ({ task, arm: index, ...firstBadTrial(each.arm) }));
  });
  const leaderboard = lines.map(({ standing }) => standing);
  const tags = [...byTag]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([tag, own]) => ({ tag, tasks: own.length, scores: scoresOn(own) }));
  const outcome = outcomeOf(leaderboard, originOf(header) === "mock");
  return { leaderboard, suite: { name: header.suite?.name ?? "suite", ...outcome, tags, tasks, badTrials } };
}
