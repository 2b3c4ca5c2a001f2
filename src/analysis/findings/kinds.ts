import type { ToolCall } from "../../trace/trace.js";

type Layer = "model" | "loop" | "tools" | "server";
type Remedy = { layer: Layer; fix: string };

function fixesIn<Kind extends string>(layer: Layer, fixes: Record<Kind, string>): Record<Kind, Remedy> {
  const entries = Object.entries<string>(fixes).map(([kind, fix]) => [kind, { layer, fix }]);
  return Object.fromEntries(entries);
}

/** For each kind of finding, the layer to fix and what to change there. */
export const FINDING_KINDS = {
  ...fixesIn("model", {
    "not-batched":
      "Ask for independent calls together in the system prompt (try --system own+strong), or try another model.",
    "early-call":
      "Say in the tool's description which result it needs, and tell the model to batch only independent calls.",
    "duplicate-call": "Make the result say plainly that the call succeeded, and tell the model not to repeat calls.",
  }),
  ...fixesIn("loop", {
    "parallel-disabled":
      "Remove disable_parallel_tool_use, or parallel_tool_calls: false. To keep writes in order, order them in the loop.",
    "ran-serially": "Start all the reads of a response before awaiting any.",
    "partly-serial":
      "Start the next read as soon as any ends, allow 8 or more at once, and let no tool block the others.",
    "dead-time":
      "Remove sleeps and polling from the loop, and move slow work such as saving or logging out of the way of the next request.",
    "executed-twice":
      "Keep each call's result under its id, and use that result when the loop resumes or retries a batch.",
    "write-race": "Run each write alone, in the order asked, and run nothing after one that fails.",
    "over-limit": "Limit how many tools run at once.",
    "split-history":
      "Send a response back as one turn, followed by all its results together. Split turns teach the model not to batch.",
    "calls-as-text": "Send the calls back as the API gave them, and each result under the id of its call.",
    "altered-call":
      "Append the response to the history exactly as it came, with every call, id, signature and thinking block.",
    "rewritten-history":
      "Only append to the history. To shorten it, drop or summarise whole rounds, or clear old results. Merged rounds teach the model to batch calls that depend on each other.",
    "missing-result": "Send a result for every call. If a call failed or was skipped, send an error as its result.",
    "extra-result": "Send exactly one result for each call of the last response, under the id that the model gave it.",
    "swapped-result":
      "Keep each call's id with its result, instead of pairing them by the order in which they finish. Keep the current user or call in no object that conversations share.",
    "text-before-results": "Put the results first, and any text or images after the last of them.",
    "lost-siblings":
      "Catch each tool's failure separately, and send it as that call's result beside the others, also after a timeout or an interrupt.",
    "late-call":
      "When a call is given up, take it out of the queue, and check that it is still wanted just before it starts.",
    "oversized-batch":
      "Limit the size of a batch's results together, and not only that of each. Share a budget of tokens among the calls.",
    "hung-calls":
      "Look for a call that holds a lock or a slot while it waits for another that needs it, as a sub-agent may. If the calls are only slow, raise --agent-timeout.",
    "extra-requests":
      "Send the new requests beside one that the app makes anyway, or remove them. If they must come in turn, record the app again.",
  }),
  ...fixesIn("tools", {
    "unsafe-overlap":
      'The calls usually share something that serves one at a time, such as a database session, a browser tab, a token or a file. Give each call its own, or make them take turns and give their tools the same "lock". If the field may differ, add it to the tool\'s "ignore".',
    "broken-tool":
      "Mend the tool. If earlier runs have used up its test data, restore that with --reset COMMAND. If its results have changed on purpose, record the app again.",
    "server-serial": `Let the MCP server work on several calls at once: move blocking work to a thread or make it async, and give each call its own connection. If a lock keeps its data right, keep it, and declare it with --max-concurrency 1 in a check, or with "lock" on a scenario's tools.`,
    "server-busy":
      "Have the MCP server accept calls that overlap. If it has a limit, it should queue the calls beyond it, and not refuse them.",
    "missing-hint":
      "If the tool changes nothing, give it the annotation readOnlyHint: true. Without it, Claude Code and Codex run the tool alone.",
  }),
  ...fixesIn("server", {
    "flag-ignored":
      "This server can return several calls even with parallel use off, so order them in the loop. Its serial figures are not really serial.",
  }),
};

export type FindingKind = keyof typeof FINDING_KINDS;

/** Whether a finding shows a fault of the app, of which one sighting is enough. A server's times can vary by chance. */
export const isFault = (kind: FindingKind): boolean =>
  FINDING_KINDS[kind].layer === "loop" || kind === "unsafe-overlap" || kind === "broken-tool";

export const ALL_KINDS = Object.keys(FINDING_KINDS) as FindingKind[];

/** What one conversation showed. */
export interface TrialFinding {
  kind: FindingKind;
  evidence: string;
  /** The calls that it is about, which a waterfall marks. */
  calls?: readonly ToolCall[];
  /** The time it cost, where that can be estimated. */
  costMs?: number;
  /** For `ran-serially`: that the cause was seen inside a tool. */
  cause?: "lock" | "blocking";
  /** For `over-limit`, the most calls that may run at once. */
  limit?: number;
}

export type PlacedFinding = TrialFinding & { conversation: number };

export interface Finding extends Remedy {
  kind: FindingKind;
  message: string;
  /** The number of trials that have this finding. */
  trials: number;
  /** The first of those trials, counting from 0. */
  trial: number;
  /** The conversation in that trial that has the finding, counting from 0. */
  conversation: number;
  /** In logs: the file and line of its first example. */
  place?: string;
  /** The mean time that it cost those trials. */
  costMs: number | null;
}
