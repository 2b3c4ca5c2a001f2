import { plural } from "../../base/format.js";
import { meets } from "../../scenario/quantities.js";
import type { GateRules } from "../../scenario/schema.js";
import type { Arm } from "../arm.js";
import type { FindingKind } from "../findings/kinds.js";
import type { Reason } from "../trial/score.js";
import { boundOf } from "./interval-rules.js";

/** `unjudged` means that the provider failed, so the trial is no evidence about the model or the loop. */
type TrialVerdict = "good" | "unjudged" | Reason;
export type TrialJudge = (trial: number) => TrialVerdict;

/** Either of these rules replaces the default rule that a trial must take the fewest rounds possible. */
export function hasRoundRule(rules: GateRules): boolean {
  return rules.tools_per_response !== undefined || rules.rounds !== undefined;
}

/** `tookMinRounds` is false if the baseline took more than the fewest rounds. `extraRoundsJudge` then judges rounds. */
export function trialJudge(rules: GateRules, arm: Arm, tookMinRounds = true): TrialJudge {
  const [perResponse, roundsBound] = [boundOf(rules, "tools_per_response"), boundOf(rules, "rounds")];
  const mustBeFewest = !hasRoundRule(rules) && tookMinRounds;
  const findingIn = (trial: number, kind: FindingKind): Reason => {
    const count = arm.findings.counts.get(kind);
    return { clause: `it has the finding ${kind}`, more: count?.trial === trial ? count.first.evidence : undefined };
  };
  const whyWasteful = (trial: number): string | Reason | undefined => {
    const [rounds, tools] = [arm.value("rounds", trial), arm.value("usefulPerResponse", trial) || 0];
    if (perResponse && !meets(tools, perResponse))
      return `it had ${tools.toFixed(1)} tools per response apart from repeated and invalid calls, and the rule is tools_per_response ${rules.tools_per_response}`;
    if (roundsBound && !meets(rounds, roundsBound))
      return `it took ${plural(rounds, "round")}, and the rule is rounds ${rules.rounds}`;
    const waste = arm.trialFindings.get(trial)?.find((kind) => kind === "early-call" || kind === "duplicate-call");
    if (waste) return findingIn(trial, waste);
    const extra = arm.value("extraRounds", trial);
    return mustBeFewest && extra ? `it took ${plural(rounds, "round")} where ${rounds - extra} would do` : undefined;
  };
  return (trial) => {
    const finding = arm.faultIn(trial);
    if (finding) return { clause: `it has the finding ${finding}` };
    if (arm.failedAtProvider(trial)) return "unjudged";
    const failure = arm.failures.get(trial);
    if (failure) return { clause: "it failed", more: failure.message.replace(/\.?$/, ".") };
    if (!arm.value("correct", trial))
      return [...arm.mistakes.values()].find((first) => first.trial === trial) ?? { clause: "it was not correct" };
    const why = whyWasteful(trial);
    return typeof why === "string" ? { clause: why } : (why ?? "good");
  };
}

/** Judges the trials that are otherwise good by whether they batched as well as the baseline usually did. */
export function extraRoundsJudge(arm: Arm, judge: TrialJudge, limit: number): TrialJudge {
  return (trial) => {
    if (judge(trial) !== "good") return "unjudged";
    const extra = arm.value("extraRounds", trial);
    const clause = `it took ${plural(extra, "round")} more than it needed, and the baseline's median is ${limit}`;
    return extra > limit ? { clause } : "good";
  };
}
