import type { ReadStats } from "../../logs/outcomes.js";
import type { Estimate } from "../statistics.js";

/** The fields that only a summary of logs has, as `analyze --json` prints them. `null` is unknown. */
export interface LogFacts extends Pick<ReadStats, "files" | "skipped"> {
  /** The total of the candidates whose tools are known or likely to be safe to batch. `share` is of all responses. */
  saving: Omit<Saved, "inputTokens"> & { share: number | null };
  /** How `saving` was estimated, in words. */
  savingMethod: string;
  /** What `saving` is made of, with the costliest first. */
  habits: ModelHabit[];
  advice: Advice[];
  /** Of the time that overlapping the reads of a response could save, the share that was saved. */
  overlap: number | null;
  /** The conversations that began on each local day. */
  trend: (Counts & { day: string })[];
  split?: Split;
  totals: Totals;
  /** How many responses asked for each number of calls, from 1 up. */
  batchSizes: { size: number; responses: number }[];
  /** The cost of the responses that could be priced. */
  costUsd: number | null;
  /** Whether `costUsd` leaves out responses that have no usage or no price. */
  isCostPartial: boolean;
  models: (TrafficTotals & { model: string })[];
  conversationCount: number;
  /** The conversations with the most tool responses. */
  conversations: ConversationTraffic[];
  /** The best places to batch. */
  candidates: Candidate[];
  /** The totals of all candidates, including those that are not listed. */
  couldSave: Record<Confidence, Saved & { candidates: number }>;
}

export type HabitKind = "reads" | "mixed" | "searches" | "commands" | "to-do" | "parallel-off";

export interface ModelHabit extends Saved {
  kind: HabitKind;
  tool: string;
  /** The agent's file of instructions, or `null` for its system prompt. */
  file: string | null;
  /** The place of its longest candidate. */
  example: string;
}

export interface Advice extends Pick<ModelHabit, "file"> {
  lines: string[];
}

export interface Counts {
  conversations: number;
  responses: number;
  /** The responses, without those of conversations whose log hides the calls or their results. */
  judged: number;
  /** Those that could have been saved. */
  roundTrips: number;
  /** The responses that called tools directly, and their calls. */
  rounds: number;
  calls: number;
}

export interface Batching extends Omit<Counts, "judged" | "rounds" | "calls"> {
  share: number | null;
  toolsPerResponse: number | null;
}

export interface Comparison {
  /** After minus before. */
  change: Estimate | null;
  isClear: boolean;
}

export interface Split {
  at: string;
  before: Batching;
  after: Batching;
  share: Comparison;
  toolsPerResponse: Comparison;
  /** How many conversations began before the date and went on after it, and how many have no date. */
  straddling: number;
  undated: number;
}

export interface Totals {
  /** Those with a 2xx status, even if their stream then reported an error. */
  responses: number;
  /** Those with a call for the client to run. Tools that the provider runs count neither here nor in `toolCalls`. */
  toolResponses: number;
  /** `null` if the log says that there were calls, but lists none. */
  toolCalls: number | null;
  /** Of the responses that report usage. Input includes cache reads and writes. */
  inputTokens: number | null;
  outputTokens: number | null;
  /** The requests that got any other status. */
  errors: number;
}

export interface TrafficTotals extends Totals {
  toolsPerResponse: number | null;
  costUsd: number | null;
}

export interface ConversationTraffic extends TrafficTotals {
  /** Where it starts in the log. */
  place: string;
  models: string[];
}

/** How it is known that a candidate's calls only read: for certain, by their names, or not at all. */
export const CONFIDENCES = ["known", "likely", "unknown"] as const;
export type Confidence = (typeof CONFIDENCES)[number];

/** Estimates of the most that batching would save. */
export interface Saved {
  roundTrips: number;
  ms: number | null;
  inputTokens: number | null;
  costUsd: number | null;
}

/** A run of responses that could have been one: single independent reads, or to-do updates and the next step. */
export interface Candidate extends Saved {
  place: string;
  tools: string[];
  readOnly: Confidence;
  /** Set only if the user asks for message text. */
  inputs?: unknown[];
}

/** Adds an amount that may be unknown. The sum is unknown only if all its amounts are. */
export function addKnown(sum: number | null, amount: number | null | undefined): number | null {
  return typeof amount === "number" ? (sum ?? 0) + amount : sum;
}

export function addSaved(sum: Saved, added: Saved): Saved {
  sum.roundTrips += added.roundTrips;
  for (const key of ["ms", "inputTokens", "costUsd"] as const) sum[key] = addKnown(sum[key], added[key]);
  return sum;
}
