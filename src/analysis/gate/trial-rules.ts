import { plural } from "../../base/words.js";
import { meets } from "../../scenario/quantities.js";
import type { GateRules } from "../../scenario/schema.js";
import type { BaselineArm } from "../../trace/run.js";
import type { Arm } from "../arm.js";
import { boundOf, toleranceOf } from "./interval-rules.js";

/** Why a trial is bad; `null` if it is good; `undefined` if it failed before it could show either. */
export type TrialJudge = (trial: number) => string | null | undefined;

export function trialJudge(
  rules: GateRules,
  arm: Arm,
  baseline: Pick<BaselineArm, "tookMinRounds"> | undefined,
): TrialJudge {
  const [perResponse, roundsBound] = [boundOf(rules, "tools_per_response"), boundOf(rules, "rounds")];
  // A baseline that did not take the fewest rounds itself is compared with instead.
  const mustBeFewest = !perResponse && !roundsBound && (baseline?.tookMinRounds ?? true);
  const slack = baseline ? toleranceOf(rules) : 0;
  return (trial) => {
    const finding = arm.loopFinding(trial);
    if (finding) return `it has the finding ${finding}`;
    if (arm.failures.get(trial)?.kind === "max-requests") return "it had no answer within max_requests";
    if (!arm.isCompleted(trial)) return undefined;
    if (!arm.value("correct", trial))
      return arm.firstMistake?.trial === trial ? arm.firstMistake.text : "it was not correct";
    const rounds = arm.value("rounds", trial);
    const tools = rounds ? arm.value("toolCalls", trial) / rounds : 0;
    if (perResponse && !meets(tools, perResponse)) {
      return `it had ${tools.toFixed(1)} tools per response, and the rule is tools_per_response ${rules.tools_per_response}`;
    }
    if (roundsBound && !meets(rounds, roundsBound))
      return `it took ${plural(rounds, "round")}, and the rule is rounds ${rules.rounds}`;
    const needed = rounds - arm.value("extraRounds", trial);
    if (mustBeFewest && rounds > needed * (1 + slack))
      return `it took ${plural(rounds, "round")} where ${needed} would do`;
    return null;
  };
}
