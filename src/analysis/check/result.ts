import type { Failure } from "../../trace/trace.js";
import type { Finding } from "../findings/kinds.js";
import type { ProbeGroup } from "./probes.js";

export type ProbeFinding = Pick<Finding, "kind" | "layer" | "message" | "fix" | "costMs">;

/** One line of a report card. */
export interface ProbeResult {
  name: string;
  group: ProbeGroup;
  status: "passed" | "failed" | "skipped";
  /** What a loop must do to pass, or what was measured of an MCP server's tool. */
  description: string;
  findings: ProbeFinding[];
  /** What went wrong, apart from the findings. */
  failure?: string;
  stoppedFor?: Failure["stoppedFor"];
  /** Why it was skipped. */
  reason?: string;
  /** Whether a failed probe fails the command. */
  counts?: boolean;
  cost?: string;
  fix?: string;
  /** Another probe that failed for the same cause, and is the one to fix first. */
  sameAs?: string;
  /** The command that runs a failed probe alone. It has a placeholder for the agent's command, which may hold a key. */
  rerun?: string;
  /** For an MCP server's tool: its time alone. */
  aloneMs?: number;
  /** For each size of group that was sent: its time, and how many times quicker that is than the calls one by one. */
  groups?: { size: number; ms: number; speedup: number }[];
  /** The most calls that the tool runs at once, or `null` if no limit was found. */
  limit?: number | null;
}
