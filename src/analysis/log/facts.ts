/** The fields that only a summary of logs has. docs/logs.md defines each field. `null` is unknown. */
export interface LogFacts {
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
  /** `leftOut` lists the first skipped files, starting with those that look like logs. */
  files: { read: number; passedOver: number; leftOut: LeftOutFile[] };
  /** How many entries could not be read, and where the first of them are. */
  skipped: { count: number; first: LeftOutFile[] };
}

export interface LeftOutFile {
  place: string;
  reason: string;
}

export interface Totals {
  responses: number;
  toolResponses: number;
  /** `null` if the log says that there were calls, but lists none. */
  toolCalls: number | null;
  inputTokens: number | null;
  outputTokens: number | null;
  errors: number;
}

export interface TrafficTotals extends Totals {
  toolsPerResponse: number | null;
  costUsd: number | null;
}

export interface ConversationTraffic extends TrafficTotals {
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

/** A run of responses with one call each, none of whose inputs came from the results between them. */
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
