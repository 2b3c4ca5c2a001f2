import { getOrAdd } from "../base/lists.js";
import { MIN_QUIET_MS, type SkipRule } from "../base/skipping-clock.js";
import { conflicts } from "../tools/schedule.js";
import { hasFailed, isRunning, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";

/**
 * When abreast may skip its own waits. From outside, an agent that is blocked looks like one that is asleep, or at work
 * in a tool of its own. But abreast knows which calls it has handed out and not yet received.
 */

/** The quiet before a skip when the agent may act, but need not. */
const LONG_QUIET_MS = 400;
const NEVER = Number.POSITIVE_INFINITY;

/** What the runs of one set-up have shown of its agent. */
export class AgentHabits {
  /** The tools that it has called at `ABREAST_TOOLS_URL`. */
  readonly served = new Set<string>();
  hasSeveralConversations = false;

  learn({ conversation, calls }: ModelRequest): void {
    this.hasSeveralConversations ||= conversation > 0;
    for (const call of calls) if (call.startMs !== null) this.served.add(call.name);
  }

  /** Whether the agent has answered one of these calls by itself. */
  ranOwnTool(request: ModelRequest): boolean {
    return this.unserved(request).some((call) => call.sentBack);
  }

  /** Whether the run was asked for a write that abreast did not simulate. Such a run is never discarded. */
  mayHaveWritten({ requests }: Pick<Trace, "requests">): boolean {
    return requests.some((request) => this.unserved(request).some(({ effect }) => effect !== "read"));
  }

  private unserved({ calls }: ModelRequest): ToolCall[] {
    // A sound loop runs nothing after a failed write, and may run no write after any failure.
    const failed = calls.findIndex((call) => call.startMs !== null && call.sentBack === "error");
    return calls.filter(
      ({ name, expected, isFinal, startMs, sentBack }, place) =>
        expected !== null &&
        !isFinal &&
        startMs === null &&
        !this.served.has(name) &&
        !(failed >= 0 && place > failed && sentBack === "error"),
    );
  }
}

/** The quiet that the latest request of one conversation needs before a skip. */
function quietMsFor({ calls, endMs }: ModelRequest, nowMs: number, served: ReadonlySet<string>): number {
  const firstEndMs = calls.reduce((first, call) => Math.min(first, call.endMs ?? first), NEVER);
  const running = calls.filter(isRunning);
  // The agent may be backing off before it retries a call.
  if (calls.some(hasFailed)) return NEVER;
  // A finding about reads that take turns then rests on real time alone.
  if (endMs !== null && running.some(({ effect, startMs }) => effect === "read" && Number(startMs) >= firstEndMs))
    return NEVER;
  const owed = calls.filter(({ startMs, readyMs, isFinal }) => startMs === null && !isFinal && (readyMs ?? 0) <= nowMs);
  if (!owed.length) return MIN_QUIET_MS;
  // An owed call may be running as the agent's own tool, or be about to start. A sound loop holds it back only until
  // the response has ended, or for the sake of a write.
  const isHeldBack = (call: ToolCall): boolean =>
    served.has(call.name) && (endMs === null || running.some((other) => conflicts(call, other)));
  const [first] = owed;
  return first && isHeldBack(first) && owed.every(({ name }) => served.has(name)) ? LONG_QUIET_MS : NEVER;
}

/**
 * The waits of a run that take real time: all of them, those for tools, or those for the request with that index. With
 * "model", it is each response that is the longest so far. That run hurries through its tools, so its times are wrong.
 */
export type RealWaits = "all" | "tools" | "model" | number | undefined;

export interface Skipping {
  habits: AgentHabits;
  realWaits?: RealWaits;
  /** Whether the run is to be checked. If so, it stops skipping when the agent turns out to have its own tools. */
  isTentative: boolean;
  /** Is called when the run is only waiting. */
  onWait?(): void;
}

/** What a run skipped, and the waits that its trace does not show. */
export interface Skips {
  hasSkippedTools: boolean;
  /** The indexes of the requests during which it skipped. */
  requests: Set<number>;
  /** By a request's index, the longest time for which its response sent nothing. */
  silences: Map<number, number>;
  /** By a tool's name, its longest run. A trace shows a call and its retries as one. */
  longestRuns: Map<string, number>;
}

/** Applies the policy to one run. */
export class SkipPolicy implements SkipRule {
  readonly skips: Skips = { hasSkippedTools: false, requests: new Set(), silences: new Map(), longestRuns: new Map() };
  private readonly latest = new Map<number, ModelRequest>();
  private readonly indexes = new Map<ModelRequest, number>();
  private readonly longest = { ms: 0, silenceMs: 0, requests: new Set<ModelRequest>() };
  private hasOwnTools = false;

  constructor(
    private readonly skipping: Skipping,
    private readonly nowMs: () => number,
    readonly isBusy?: SkipRule["isBusy"],
  ) {}

  noteRequest(request: ModelRequest): void {
    const { habits, isTentative } = this.skipping;
    const previous = this.latest.get(request.conversation);
    getOrAdd(this.indexes, request, () => this.indexes.size);
    this.latest.set(request.conversation, request);
    habits.learn(previous ?? request);
    if (isTentative && previous && habits.ranOwnTool(previous)) this.hasOwnTools = true;
  }

  readonly noteResponse = (request: ModelRequest, ms: number, silenceMs: number): void => {
    const { longest } = this;
    this.skips.silences.set(this.indexes.get(request) ?? 0, silenceMs);
    if (ms > longest.ms + 1 || silenceMs > longest.silenceMs + 1) longest.requests.add(request);
    [longest.ms, longest.silenceMs] = [Math.max(ms, longest.ms), Math.max(silenceMs, longest.silenceMs)];
  };

  readonly noteToolRun = (name: string, ms: number): void => {
    this.skips.longestRuns.set(name, Math.max(ms, this.skips.longestRuns.get(name) ?? 0));
  };

  quietMs(): number {
    const { habits, realWaits, isTentative } = this.skipping;
    const requests = [...this.latest.values()];
    for (const request of requests) habits.learn(request);
    if (realWaits === "all" || this.hasOwnTools) return NEVER;
    if (realWaits === "tools" ? this.isRunningTools() : this.inFlight().includes(Number(realWaits))) return NEVER;
    // If this write turns out to be the agent's own, the run has to be kept, and so must be a real one.
    if (isTentative && !habits.served.size && habits.mayHaveWritten({ requests })) return NEVER;
    // Another conversation can begin at any moment.
    const leastMs = habits.hasSeveralConversations ? LONG_QUIET_MS : MIN_QUIET_MS;
    const nowMs = this.nowMs();
    if (realWaits === "model")
      return requests.some((each) => each.endMs === null && this.longest.requests.has(each)) ? NEVER : leastMs;
    return Math.max(leastMs, ...requests.map((request) => quietMsFor(request, nowMs, habits.served)));
  }

  onSkip(): void {
    this.skips.hasSkippedTools ||= this.isRunningTools();
    for (const index of this.inFlight()) this.skips.requests.add(index);
  }

  onWait(): void {
    this.skipping.onWait?.();
  }

  private isRunningTools(): boolean {
    return [...this.latest.values()].some(({ calls }) => calls.some(isRunning));
  }

  private inFlight(): number[] {
    return [...this.latest.values()].flatMap((each) => (each.endMs === null ? (this.indexes.get(each) ?? []) : []));
  }
}
