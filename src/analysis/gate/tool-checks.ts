import { plural } from "../../base/format.js";
import type { Arm } from "../arm.js";
import type { Check } from "./checks.js";
import type { Verdict } from "./sequential.js";

/** What keeps a gate from passing although its trials were good: real tools that are at fault, or cannot be judged. */

/** A gate does not pass if over this share of its trials look faulty, even though none is proved to be. */
const SUSPECT_SHARE = 2 / 3;

/** `passedTrials` is the number of trials in which the arm passed its test, or 0 if it has not. */
export function toolChecks({ unchecked, findings }: Arm, passedTrials: number): Check[] {
  const { hasUntimed, hasTimedBatch, leftOut, suspectTrials } = unchecked;
  const checks: Check[] = [];
  const add = (rule: string, verdict: Verdict, message: string): number =>
    checks.push({ rule, verdict, estimate: null, message });
  for (const { kind, trials } of passedTrials ? findings.findings(passedTrials, "trial") : []) {
    if (kind === "server-serial" || kind === "server-busy")
      add("MCP servers", "regressed", `${trials} of ${plural(passedTrials, "trial")} had the finding ${kind}.`);
  }
  if (passedTrials && suspectTrials > SUSPECT_SHARE * passedTrials) {
    const message =
      `In ${suspectTrials} of ${plural(passedTrials, "trial")}, a batch of the agent's own tools took too long or too little time to be sound. ` +
      "Their times vary too much to prove it. Run the gate on a quieter machine, or make the tools' times steadier.";
    add("own tools", "inconclusive", message);
  }
  if (hasUntimed && !hasTimedBatch && leftOut.size) {
    const message =
      "Cannot tell whether the agent's tools overlap, because the serial runs ended before they had timed any batch. " +
      "A serial run has one call in each response, so allow the agent more steps, or have it call ABREAST_TOOLS_URL.";
    add("serial run", "inconclusive", message);
  }
  return checks;
}
