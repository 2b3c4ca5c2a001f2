import { upperFirst } from "../../base/format.js";
import { groupBy } from "../../base/lists.js";
import { AnswerKey, chainDepths } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import type { Arm } from "../arm.js";
import { trialJudge } from "../gate/trial-rules.js";
import { type Reason, sentencesOf } from "../trial/score.js";

/** What a model did in a bad trial, beside what was expected. Calls are listed by round. */
export interface BadTrial {
  why: string;
  /** It is `null` for a late trial, whose trace is not kept. */
  asked: string[][] | null;
  expected: string[][];
  /** The start of its last answer. */
  said: string | null;
}

function expectedRounds(key: AnswerKey, { calls }: Scenario): string[][] {
  const depths = chainDepths(calls);
  return groupBy(key.inOrderOfNeed, ({ id }) => depths.get(id)).map((round) => round.map((call) => key.nameOf(call)));
}

/** The arm must have a bad trial. */
export function firstBadTrial(arm: Arm): BadTrial {
  const scenario = arm.scenario as Scenario;
  const [judge, key] = [trialJudge(scenario.gate ?? {}, arm), AnswerKey.of(scenario)];
  let trial = 0;
  while (!arm.has(trial) || typeof judge(trial) === "string") trial++;
  const requests = arm.kept.get(trial)?.requests;
  const rounds = requests?.filter(({ calls }) => calls.length);
  return {
    why: upperFirst(sentencesOf(judge(trial) as Reason)),
    asked: rounds?.map(({ calls }) => calls.map(({ name, input }) => key.describe(name, input))) ?? null,
    expected: expectedRounds(key, scenario),
    said: requests?.at(-1)?.said ?? null,
  };
}
