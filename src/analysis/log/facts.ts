/** What the summary of a log holds beyond that of a run. docs/logs.md defines each field. `null` is unknown. */
export interface LogFacts {
  totals: Totals;
  /** How many responses asked for each number of calls, from 1 up. */
  batchSizes: { size: number; responses: number }[];
  /** Of the responses that could be priced. */
  costUsd: number | null;
  /** Whether `costUsd` leaves out responses that have no usage or no price. */
  isCostPartial: boolean;
  models: (TrafficTotals & { model: string })[];
  conversationCount: number;
  /** Those with the most tool responses. */
  conversations: ConversationTraffic[];
  /** The best places to batch. */
  candidates: Candidate[];
  /** All candidates added up, those not listed too. */
  couldSave: Record<Confidence, Saved & { candidates: number }>;
  /** `leftOut` names the first of those passed over, with likely logs before the rest. */
  files: { read: number; passedOver: number; leftOut: LeftOutFile[] };
  /** What could not be read, and where the first of it stands. */
  skipped: { count: number; first: { place: string; reason: string }[] };
}

export interface LeftOutFile {
  place: string;
  reason: string;
}

export interface Totals {
  responses: number;
  toolResponses: number;
  /** `null` if the log tells that there were calls, and lists none. */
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
  /** Only when message text is asked for. */
  inputs?: unknown[];
}

/** Adds amounts of which some may be unknown; the sum is unknown only if all are. */
export function addKnown(sum: number | null, amount: number | null | undefined): number | null {
  return typeof amount === "number" ? (sum ?? 0) + amount : sum;
}
