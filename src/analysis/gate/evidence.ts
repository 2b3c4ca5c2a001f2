import { listOf, plural } from "../../base/format.js";
import type { Arm } from "../arm.js";
import type { Finding } from "../findings/kinds.js";
import { MIN_LOSS_MS } from "../trial/waits.js";
import type { Check } from "./checks.js";

/** The checks that need no statistics: faults that were seen, and what could not be seen. */

/** A gate does not pass if over this share of its trials look faulty, even though none is proved to be. */
const SUSPECT_SHARE = 2 / 3;

/** One stall of the machine looks like a pause of the loop, and can make quick reads seem to take turns. */
function mayBeStall({ kind, trials, costMs }: Finding): boolean {
  const isPause = kind === "dead-time" || kind === "partly-serial";
  return trials === 1 && (isPause || (kind === "ran-serially" && (costMs ?? 0) < MIN_LOSS_MS));
}

/** A model is random, but a loop that went wrong once has a fault. */
export function faultCheck(arm: Arm, trials: number): Check | undefined {
  const faults = arm.findings.findings(trials, "trial").filter((each) => each.layer === "loop" && !mayBeStall(each));
  if (!faults.length) return undefined;
  const problem = listOf(faults.map((each) => `${each.kind} was seen in ${each.trials} of ${plural(trials, "trial")}`));
  const message = `${problem}. A fault of the loop fails the gate, however seldom it shows.`;
  return { rule: "faults", verdict: "regressed", estimate: null, message, problem };
}

/** What keeps a gate from passing although its trials were good: real tools that are at fault, or look so. */
export function toolChecks({ unchecked, findings }: Arm, trials: number): Check[] {
  const checks = findings.findings(trials, "trial").flatMap(({ kind, trials: count }): Check[] => {
    if (kind !== "server-serial" && kind !== "server-busy") return [];
    const message = `${count} of ${plural(trials, "trial")} had the finding ${kind}.`;
    return [{ rule: "MCP servers", verdict: "regressed", estimate: null, message }];
  });
  if (unchecked.suspectTrials <= SUSPECT_SHARE * trials) return checks;
  const message =
    `In ${unchecked.suspectTrials} of ${plural(trials, "trial")}, a batch of the agent's own tools took too long or too little time to be sound. ` +
    "Their times vary too much to prove it. Have the agent call ABREAST_TOOLS_URL, or point its tools at data that answers in a steady time.";
  return [...checks, { rule: "own tools", verdict: "inconclusive", estimate: null, message }];
}

export function uncheckedCheck(count: number): Check {
  const message =
    `The gate could not check ${plural(count, "thing")}, and so cannot pass. Make the change that each one names, ` +
    'or accept the gaps with --allow-unchecked, or with "allow_unchecked: true" under "gate".';
  return { rule: "unchecked", verdict: "inconclusive", estimate: null, message };
}
