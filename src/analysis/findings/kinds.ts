const EXECUTOR = 'In JavaScript, executeCalls from "abreast" does this.';

/** Every finding: the layer to mend, and what to change there. */
export const FINDING_KINDS = {
  "not-batched": {
    layer: "model",
    fix: "Ask for independent calls together in the system prompt (try --system own+strong), or try another model.",
  },
  "early-call": {
    layer: "model",
    fix: "Say in the tool's description which result it needs, and tell the model to batch only independent calls.",
  },
  "duplicate-call": {
    layer: "model",
    fix: "Make the result say plainly that the call succeeded, and tell the model not to repeat calls.",
  },
  "parallel-disabled": {
    layer: "loop",
    fix: "Remove disable_parallel_tool_use, or parallel_tool_calls: false. To keep writes in order, order them in the loop.",
  },
  "ran-serially": {
    layer: "loop",
    fix: `Start all the reads of a response before awaiting any. ${EXECUTOR}`,
  },
  "write-race": {
    layer: "loop",
    fix: `Run each write alone, in the order asked, and run nothing after one that fails. ${EXECUTOR}`,
  },
  "over-limit": {
    layer: "loop",
    fix: `Limit how many tools run at once. ${EXECUTOR}`,
  },
  "split-history": {
    layer: "loop",
    fix: "Send a response back as one turn, followed by all its results together. Split turns teach the model not to batch.",
  },
  "altered-call": {
    layer: "loop",
    fix: "Append the response to the history exactly as it came, with every call, id and thinking block.",
  },
  "missing-result": {
    layer: "loop",
    fix: "Answer every call. One that failed or was skipped gets an error as its result.",
  },
  "extra-result": {
    layer: "loop",
    fix: "Send exactly one result for each call of the last response, under the id that the model gave it.",
  },
  "swapped-result": {
    layer: "loop",
    fix: "Keep each call's id with its result, instead of pairing them by the order in which they finish.",
  },
  "text-before-results": {
    layer: "loop",
    fix: "Put the results first, and any text after them.",
  },
  "lost-siblings": {
    layer: "loop",
    fix: `Catch each tool's failure by itself, and send it as that call's result beside the others. ${EXECUTOR}`,
  },
  "flag-ignored": {
    layer: "server",
    fix: "Do not rely on this server to keep calls apart: order them in the loop. Its serial figures are not serial.",
  },
} as const;

export type FindingKind = keyof typeof FINDING_KINDS;

/** What one conversation showed. */
export interface TrialFinding {
  kind: FindingKind;
  evidence: string;
  /** The time it cost, where that can be estimated. */
  costMs?: number;
}

export type PlacedFinding = TrialFinding & { conversation: number };

export interface Finding {
  kind: FindingKind;
  layer: "model" | "loop" | "server";
  message: string;
  fix: string;
  /** In how many trials it was seen. */
  trials: number;
  /** The first of them, from 0. */
  trial: number;
  /** The conversation of that trial which shows it, from 0. */
  conversation: number;
  /** The mean time that it cost those trials. */
  costMs: number | null;
}
