import type { Prices } from "../api/prices.js";
import type { Setup } from "../scenario/matrix.js";
import { type ArmKind, REFERENCE } from "./strategies.js";
import type { Trace } from "./trace.js";

/** The version of the run file and of the JSON output. */
export const FORMAT = 1;

export type Source = "mock" | "live" | "replay" | "log";
export type ClockKind = "virtual" | "real";

export interface Shard {
  /** From 1. */
  index: number;
  count: number;
}

export type BaselineMetric = "rounds" | "toolMs" | "overlap" | "tokens" | "modelMs";

/** As much of a baseline as the gate needs, so that a run file alone gives the verdict again. */
export interface BaselineArm {
  /** What differs between the two scenarios. */
  changes: string[];
  /** Whether the baseline reliably took the fewest rounds possible. */
  tookMinRounds: boolean;
  /** If it did not: the median of its extra rounds, and a lower bound on the share of its trials that took no more. */
  usualExtraRounds?: { limit: number; share: number };
  /** How many of its trials were left out because they failed or were not correct, and how many it has. */
  leftOut?: { trials: number; of: number };
  /** By trial; `null` where the trial does not count, or the value is unknown. */
  values: Record<BaselineMetric, (number | null)[]>;
}

/** The limits on spending that the user gave. Each has a default. */
export interface BudgetLimits {
  /** In dollars. */
  maxCost?: number;
  requestCap?: number;
}

/** The first line of a run file: everything that decides what the trials are. */
export interface RunHeader {
  abreast: "run";
  format: typeof FORMAT;
  startedAt: string;
  source: Exclude<Source, "log">;
  /** For a replay: where the recording came from. */
  recordedFrom?: "mock" | "live";
  clock: ClockKind;
  seed: number;
  /** For each set-up. A gate may stop sooner. */
  trials: number;
  runners: ArmKind[];
  setups: Setup[];
  /** Without credentials or a query. */
  baseUrl?: string;
  /** A fingerprint of the agent's command, which may itself hold a key. */
  agent?: string;
  shard?: Shard;
  /** The prices that the user gave. */
  prices?: Prices;
  /** For a live run. `tooSmall` is a limit that was reached before even one trial had finished. */
  budget?: BudgetLimits & { tooSmall?: BudgetLimits };
  /** For a gate: one baseline for each set-up, if it was given any. */
  gate?: { baselines?: BaselineArm[] };
}

/** A further line: one trial of one set-up, under each strategy. */
export interface TrialRecord {
  /** An index into the header's `setups`. */
  setup: number;
  /** From 0. */
  trial: number;
  traces: Partial<Record<ArmKind, Trace>>;
}

/** A gate's sequential test needs all of a set-up's trials in one place; a run's can be dealt out one by one. */
export function isInShard({ shard, gate, trials }: RunHeader, setup: number, trial: number): boolean {
  return !shard || (gate ? setup : setup * trials + trial) % shard.count === shard.index - 1;
}

/** Whether the API gave a conversation nothing to measure, so that resuming should try it again. */
export function isRetriedOnResume({ failure, requests }: Trace): boolean {
  return (
    (failure?.kind === "rejected" || failure?.kind === "unavailable") && !requests.some((request) => request.faults)
  );
}

/** Tells the run's own origin, or that of the recording which it replays. */
export function originOf({ source, recordedFrom }: RunHeader): string {
  return recordedFrom ?? source;
}

/** Whether its trials take neither money nor real time. */
export function isFree({ source, clock }: RunHeader): boolean {
  return source !== "live" && clock === "virtual";
}

export function hasAgent({ runners }: RunHeader): boolean {
  return runners.includes("agent");
}

/** A gate runs the reference strategy only for the set-ups whose rules need it. */
export function armKindsFor({ gate, runners }: RunHeader, { scenario }: Setup): ArmKind[] {
  return gate && !scenario.gate?.speedup ? runners.filter((kind) => kind !== REFERENCE) : runners;
}
