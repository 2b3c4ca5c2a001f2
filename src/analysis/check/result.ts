import type { Finding } from "../findings/kinds.js";
import type { ProbeGroup } from "./probes.js";

export type ProbeFinding = Pick<Finding, "kind" | "layer" | "message" | "fix" | "costMs">;

/** One line of a report card. */
export interface ProbeResult {
  name: string;
  group: ProbeGroup;
  status: "passed" | "failed" | "skipped";
  /** What a loop must do to pass. */
  description: string;
  findings: ProbeFinding[];
  /** What went wrong, apart from the findings. */
  failure?: string;
  /** Why it was skipped. */
  reason?: string;
  cost?: string;
  fix?: string;
  /** Another probe that failed for the same cause, and is the one to fix first. */
  sameAs?: string;
  /** The command that runs a failed probe alone. It has a placeholder for the agent's command, which may hold a key. */
  rerun?: string;
}
