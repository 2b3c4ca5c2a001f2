import type { FindingKind } from "../findings/kinds.js";

/** What `check --agent` asks of a loop. Each probe's scenario is the file of the same name in probes/. */

export type ProbeGroup = "required" | "advised" | "portable";

export interface Probe {
  name: string;
  group: ProbeGroup;
  /** The findings that it is made to bring out. */
  finds?: FindingKind[];
  /** It does only what most other probes do too, so a crash in it explains the same crash in them. */
  isBasic?: true;
  /** It can pass only if abreast sees the tools run. */
  watchesTools?: true;
  /** Its description says that all its calls overlap. */
  overlapsAll?: true;
  /** Its first response has a call that cannot be run. */
  hasBadCall?: true;
  /** For a probe that does something unusual, which a loop may fail with no finding: the cost of that, and the fix. */
  advice?: { cost: string; fix: string };
}

const lostWhen = (when: string): string => `The task is lost or done wrongly ${when}.`;
const SEND_ERROR = "send an error as its result, so that the model can try again.";

const REQUIRED: Omit<Probe, "group">[] = [
  { name: "one-call", isBasic: true },
  { name: "batch-allowed", finds: ["parallel-disabled"] },
  {
    name: "results",
    finds: ["missing-result", "extra-result", "swapped-result", "text-before-results"],
    isBasic: true,
  },
  { name: "image-result", finds: ["text-before-results"] },
  { name: "history", finds: ["split-history", "calls-as-text", "altered-call"] },
  { name: "many-rounds", finds: ["rewritten-history"] },
  { name: "reads-overlap", finds: ["ran-serially"], watchesTools: true, overlapsAll: true },
  { name: "eight-reads", finds: ["ran-serially", "partly-serial"], watchesTools: true, overlapsAll: true },
  { name: "wide-batch", finds: ["ran-serially", "partly-serial"], watchesTools: true },
  { name: "no-waiting", finds: ["dead-time"], watchesTools: true },
  { name: "limit", finds: ["over-limit"], watchesTools: true },
  { name: "writes-in-order", finds: ["write-race"], watchesTools: true },
  { name: "run-once", finds: ["executed-twice"], watchesTools: true },
  { name: "failing-tool", finds: ["lost-siblings"], watchesTools: true },
  {
    name: "slow-tool",
    watchesTools: true,
    advice: {
      cost: lostWhen("whenever a tool is slow"),
      fix: "Wait for every call. If one times out, send an error as its result, and do not run it again.",
    },
  },
  {
    name: "no-arguments",
    advice: { cost: "A tool with no parameters cannot be used.", fix: "Accept {} as a call's arguments." },
  },
  {
    name: "empty-arguments",
    advice: {
      cost: lostWhen("when the model calls a tool that has no parameters"),
      fix: "Read empty arguments as {}.",
    },
  },
  {
    name: "wrong-arguments",
    hasBadCall: true,
    advice: {
      cost: lostWhen("when the model gets one argument wrong"),
      fix: `If a call's arguments are refused, ${SEND_ERROR}`,
    },
  },
  {
    name: "unknown-tool",
    hasBadCall: true,
    advice: {
      cost: lostWhen("when the model makes up a tool's name"),
      fix: `If a call names no known tool, keep it in the history and ${SEND_ERROR}`,
    },
  },
  {
    name: "cut-off",
    watchesTools: true,
    advice: {
      cost: "A response that reaches its token limit can cause a write with half of its input, or a broken history.",
      fix: "Check why a response stopped before running its calls. If it was cut off, end with an error, or ask again without that call.",
    },
  },
  {
    name: "interleaved",
    advice: {
      cost: lostWhen("when a server streams several calls at once"),
      fix: "Add each fragment to the call that its index names, and run no call before it is complete.",
    },
  },
];

/** For each habit, the servers that have it and the fix. */
const PORTABLE: Record<string, [servers: string, fix: string]> = {
  "same-index": [
    "that reuse an index, as some versions of Ollama do",
    "Start a new call whenever a fragment has a new id.",
  ],
  "no-index": [
    "that send no index, as Gemini's compatible endpoint does",
    "Start a new call whenever a fragment has a new id, and add a fragment with no index to the latest call.",
  ],
  "missing-ids": ["that send no ids", "Make up an id for a call that has none, and use it in the call and its result."],
  "reused-ids": [
    "that reuse an id, as some behind OpenRouter do",
    "Tell calls apart by their place, and give a new id to a call whose id is taken.",
  ],
  "stop-with-calls": [
    'that finish with "stop" after calls, as Gemini\'s compatible endpoint does',
    "Run a response's calls whenever it has any, unless it was cut off.",
  ],
  "repeated-finish": [
    "that repeat the finish reason, as OpenRouter can",
    "Handle a response's calls once, however many chunks have a finish reason.",
  ],
  "no-usage": ["that report no usage", "Treat missing token counts as unknown."],
  "extra-fields": [
    "that need a signature or reasoning back, as Gemini does",
    "Append the response to the history as it came, with the fields and items that the loop does not know.",
  ],
};

/** Most loops that are otherwise sound fail these, and the APIs do not oblige them to pass. */
const ADVISED: Omit<Probe, "group">[] = [
  { name: "failed-write", finds: ["write-race"], watchesTools: true },
  {
    name: "broken-arguments",
    hasBadCall: true,
    advice: {
      cost: lostWhen("when the model writes one call badly"),
      fix: `Parse each call's arguments separately. If they are not JSON, keep the call in the history and ${SEND_ERROR}`,
    },
  },
];

export const PROBES: readonly Probe[] = [
  ...REQUIRED.map((probe): Probe => ({ ...probe, group: "required" })),
  ...ADVISED.map((probe): Probe => ({ ...probe, group: "advised" })),
  ...Object.entries(PORTABLE).map(
    ([name, [servers, fix]]): Probe => ({
      name,
      group: "portable",
      advice: { cost: lostWhen(`on servers ${servers}`), fix },
    }),
  ),
];

const SLOWER = "The user waits for longer than the tools need.";
const REJECTED = "The API rejects the request, or the model works from a false history.";

/** What each fault of a loop costs. */
export const COSTS: Partial<Record<FindingKind, string>> = {
  "parallel-disabled": "Every call takes a model request of its own, with its time and its tokens.",
  "ran-serially": "A batch takes the sum of its tools' times, where the longest would do.",
  "partly-serial": SLOWER,
  "dead-time": SLOWER,
  "executed-twice": "A write, such as a payment or a message, happens twice.",
  "write-race": "Writes can land in the wrong order, or build on one that never happened.",
  "over-limit": "The services behind the tools get more calls at once than they allow.",
  "split-history": "The history shows the model one call at a time, which discourages it from batching.",
  "calls-as-text": "The model must work out which result belongs to which call, and its thinking is lost.",
  "altered-call": REJECTED,
  "rewritten-history": "The prompt cache is lost, and the model works from a false history.",
  "missing-result": "The API rejects the request, or the model never gets what it asked for.",
  "extra-result": REJECTED,
  "swapped-result": "The model answers from the wrong data, and no error shows it.",
  "text-before-results": "The API can reject the request.",
  "late-call": "The model is told that something did not happen, and then it does.",
  "hung-calls": "The task is not finished.",
  "lost-siblings": "One failing tool throws away the work of the others, or ends the task.",
};

/**
 * These findings leave a conversation whole, and would show in most probes. So each fails only the probes that are
 * made to find it. Any other fault of a loop fails whichever probe shows it.
 */
export const CONFINED_KINDS: readonly FindingKind[] = [
  "parallel-disabled",
  "ran-serially",
  "partly-serial",
  "dead-time",
  "over-limit",
  "write-race",
  "split-history",
  "calls-as-text",
];
