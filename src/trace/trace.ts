import type { ErrorCause } from "../api/errors.js";
import type { RequestForm } from "../api/habits.js";
import type { Usage } from "../api/usage.js";
import type { Stop } from "../api/wire.js";
import { canonical } from "../base/json.js";
import type { Effect } from "../scenario/schema.js";

/**
 * A trace is one trial, whatever was measured. `TraceBuilder` makes it, and nothing changes it afterwards. Times are
 * milliseconds from its first request, and `null` means unknown.
 */

/** `invalid`: an unknown tool or bad arguments. `skipped`: not executed. `cancelled`: stopped by an MCP client. */
export type Outcome = "ok" | "error" | "timeout" | "invalid" | "skipped" | "cancelled";

/**
 * What a preload saw of an app's own call.
 * - `work`: when its work began and ended.
 * - `queued`: the same, but its function had been called earlier, and began work only when another call ended.
 * - `entry`: it had no wait that the preload knows, so it starts when its function was called.
 * - `instant`: it ended at once, and gave way to nothing, so no call can have run in the middle of it.
 * - `vague`: it was too brief, or began work too late, for its times to show that it kept any turn.
 */
export type Sight = "work" | "queued" | "entry" | "instant" | "vague";

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** The arguments, or their raw text if it was not JSON. */
  readonly input: unknown;
  /** Its id in the answer key. */
  readonly expected: string | null;
  readonly effect: Effect | null;
  /** When the call was complete in the response. */
  readonly readyMs: number | null;
  readonly startMs: number | null;
  readonly endMs: number | null;
  readonly outcome: Outcome | null;
  readonly error?: string;
  /** How long abreast delayed the result, up to `endMs`, to see whether another call of the batch would start. */
  readonly pausedMs?: number;
  readonly sight?: Sight;
  /** For an agent's own tool: the file and line at which it blocked the event loop. */
  readonly blockedAt?: string;
  /** For an agent's own tool that was not seen: how long the same call took in the latest serial run. */
  readonly soloMs?: number;
  /** For an agent's own tool that ran a sub-agent: how long before the batch's results were sent that ended. */
  readonly endedEarlyMs?: number;
  /** What it touches, if its tool has a `resource`. The analysis fills in this and `lock` from the scenario. */
  readonly resource?: string;
  readonly lock?: string;
  /** An agent ran it again, though the model had asked once. */
  readonly wasRepeated?: true;
  /** It did so because it had stopped waiting for this read. */
  readonly wasGivenUp?: true;
  /** The agent offered it as an MCP server's tool. */
  readonly isMcp?: true;
  /** It came to abreast's MCP server, from the coding agent with this id or from an "other" client. */
  readonly mcpClient?: string;
  /** What someone else's loop told the model about it. */
  readonly sentBack?: "result" | "error";
  /** The call was made by the model's code, or only waits for other calls, so it says nothing about batching. */
  readonly indirect?: true;
  /** The id of the script that made it. In a log, such a call is `indirect` instead. */
  readonly script?: string;
  /** The model went on while it ran. */
  readonly isBackground?: true;
  /** The call ends the turn in place of an answer, so its result need not be sent. */
  readonly isFinal?: true;
}

type FaultKind =
  | "parallel-disabled"
  | "split-history"
  | "calls-as-text"
  | "altered-call"
  | "rewritten-history"
  | "missing-result"
  | "extra-result"
  | "swapped-result"
  | "text-before-results"
  | "lost-siblings"
  | "late-call"
  | "oversized-batch"
  | "hung-calls"
  | "unsafe-overlap"
  | "broken-tool";

/** A mistake of a loop or its tools. It is recorded when it is seen, because traces keep no messages or results. */
export interface Fault {
  kind: FaultKind;
  evidence: string;
}

export interface ModelRequest {
  /** The number of its conversation in the trace, from 0. */
  readonly conversation: number;
  /** The index of the request whose response it continues. */
  readonly parent: number | null;
  /** The time after `startMs` that was spent on retries and budget waits. */
  readonly pausedMs?: number;
  readonly startMs: number | null;
  readonly endMs: number | null;
  readonly stop: Stop;
  readonly usage: Usage | null;
  readonly costUsd: number | null;
  readonly calls: readonly ToolCall[];
  /** The model asked for, where someone else's loop chose it. */
  readonly model?: string;
  /** The model that the response names, if that is not the one asked for. */
  readonly servedModel?: string;
  /** The API's own words for why the response did not end normally. */
  readonly detail?: string;
  /** In the built-in loop: the start of what the model said, if it answered while expected calls were left. */
  readonly said?: string;
  /** For an agent's request that was rejected or cut. */
  readonly errorCause?: ErrorCause;
  readonly parallelOff?: true;
  /** The id of the coding agent that sent it. */
  readonly codingAgent?: string;
  /** The id of the framework, or failing that the language, that its headers name. */
  readonly framework?: string;
  /** For the mock's response with calls to an agent. It decides which habits of servers can show. */
  readonly form?: RequestForm;
  /** It continues a response, and has new text from the user. So the gap before it need not be a tool's time. */
  readonly hasUserText?: true;
  /** For an agent: when it sent the results of these calls, which need not be in its very next request. */
  readonly answeredMs?: number;
  /** For own tools that were not seen: an upper bound on this batch's time if they overlap, from the serial runs. */
  readonly togetherAtMostMs?: number;
  /** Likewise, lower bounds on its time if writes keep their turn, and if calls keep to `max_concurrency`. */
  readonly safeAtLeastMs?: { readonly order?: number; readonly limit?: number };
  /** The part of each call's `soloMs` that is the loop's own time for a step. */
  readonly loopMs?: number;
  readonly faults?: readonly Fault[];
  /** A log says that the response had calls, but does not list them. */
  readonly hasUnlistedCalls?: true;
  /** The log does not show whether it asked for tools. */
  readonly mayHaveCalls?: true;
  /** For a log that gives no other usage. */
  readonly outputTokens?: number;
}

export interface Failure {
  /** `rejected`: an HTTP error. `unavailable`: the API kept failing. `diverged`: a replay left its recording. */
  kind:
    | "refusal"
    | "truncated"
    | "empty"
    | "error"
    | "max-requests"
    | "rejected"
    | "unavailable"
    | "diverged"
    | "agent";
  /** Why abreast stopped an agent, if it did. `mismatch`: the agent left the scenario. */
  stoppedFor?: "hang" | "loop" | "output" | "mismatch";
  message: string;
}

/** What the requests of a conversation do not show. */
export interface ConversationInfo {
  /** A side conversation, such as a request for a title, offers the model none of the scenario's tools. */
  readonly role: "main" | "side";
  /** The scenario's tools that it never offered, and so was not expected to call. */
  readonly missingTools?: readonly string[];
  /** Its name among the scenario's `conversations`. */
  readonly name?: string;
  /** For a sub-agent, or a request that a tool made: the indexes of the request, and of its call, that started it. */
  readonly startedBy?: { readonly request: number; readonly call: number };
}

/** What a comparison of results showed besides faults. Each list has the names of tools. */
export interface ResultNotes {
  /** They differed when batched, but too seldom to rule out chance. */
  readonly undecided?: readonly string[];
  /** They differ so much between alone runs that nothing could be compared. */
  readonly varied?: readonly string[];
  /** They differ from the recording, in the same way in every run. */
  readonly drifted?: readonly string[];
}

export interface Trace {
  /** The requests of all its conversations, in the order in which they began. */
  readonly requests: readonly ModelRequest[];
  /** Indexed by conversation number. A conversation that is not listed is a main one. */
  readonly conversations?: readonly ConversationInfo[];
  readonly failure: Failure | null;
  /** It holds only some of what the agent did, so it need not have every call of the answer key. */
  readonly isPartial?: true;
  /** For an agent's own tools, over all the runs of the set-up up to this trial. */
  readonly results?: ResultNotes;
  /** For a recorded app: its new tools, and the conversations whose system prompt has changed. */
  readonly unrecorded?: { readonly tools: readonly string[]; readonly prompts: readonly string[] };
  /** For an agent: the longest that the machine kept abreast waiting while it ran, which shows how busy that was. */
  readonly stallMs?: number;
  /** For an agent: why this trial's serial run is not in the serial row. */
  readonly serialLeftOut?: "failed" | "cut short";
  /** For an agent: how much of its time abreast skipped, and did not wait for. The times include it. */
  readonly skippedMs?: number;
  /** It skipped waits, and a run in real time had shown the order of the agent's requests. */
  readonly hasControlRun?: true;
  /** For an agent: why its set-up went back to waiting in real time. It finishes a sentence after "because". */
  readonly whyRealTime?: string;
  /** How many requests were sent again, and the time that this took. All other times exclude it. */
  readonly retries: number;
  readonly retryWaitMs: number;
}

/** A copy of a request in which `change` has been applied to every point in time. */
export function withTimes(request: ModelRequest, change: (ms: number) => number | null): Mutable<ModelRequest> {
  const moved = (ms: number | null): number | null => (ms === null ? null : change(ms));
  const calls = request.calls.map((call) => ({
    ...call,
    readyMs: moved(call.readyMs),
    startMs: moved(call.startMs),
    endMs: moved(call.endMs),
  }));
  const copy = { ...request, startMs: moved(request.startMs), endMs: moved(request.endMs), calls };
  if (request.answeredMs !== undefined) copy.answeredMs = moved(request.answeredMs) ?? undefined;
  return copy;
}

export type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

/** Two calls have the same label if they ask the same tool for the same input. */
export function callLabel({ name, input }: Pick<ToolCall, "name" | "input">): string {
  return name + canonical(input);
}

/** Whether the tool was run by abreast, or is in a log with its times. */
export const isServed = ({ startMs, sight }: ToolCall): boolean => startMs !== null && !sight;

export const didRun = (call: ToolCall): call is TimedCall => isTimed(call) && call.outcome !== "invalid";

export function hasFailed({ outcome }: Pick<ToolCall, "outcome">): boolean {
  return outcome !== null && outcome !== "ok";
}

export function isRunning({ startMs, endMs }: ToolCall): boolean {
  return startMs !== null && endMs === null;
}

/** Whether a response holds only further calls of a script, so that the model had no part in it. */
export function resumesScript({ calls: [call] }: ModelRequest, previous: ModelRequest | undefined): boolean {
  return call?.script !== undefined && call.script === previous?.calls[0]?.script;
}

export function hasFaults({ requests }: Pick<Trace, "requests">): boolean {
  return requests.some(({ faults }) => faults);
}

export function withFault(trace: Trace, request: ModelRequest, fault: Fault): Trace {
  const faulty = { ...request, faults: [...(request.faults ?? []), fault] };
  return { ...trace, requests: trace.requests.map((each) => (each === request ? faulty : each)) };
}

/** Whether the agent gave up waiting for a tool or a response. */
export function hasTimedOut({ requests, retries }: Trace): boolean {
  const wasLeft = (call: ToolCall, answeredMs = Number.POSITIVE_INFINITY): boolean => {
    const { endMs, outcome, sentBack, wasRepeated } = call;
    if (!isServed(call) || !sentBack) return false;
    if (outcome === "cancelled") return true;
    return Boolean(wasRepeated) || endMs === null || endMs > answeredMs || (outcome === "ok" && sentBack === "error");
  };
  return retries > 0 || requests.some(({ calls, answeredMs }) => calls.some((call) => wasLeft(call, answeredMs)));
}

/** Whether a response ends a user turn: with an answer, or with a call that takes the place of one. */
export function endsTurn({ stop, calls }: ModelRequest): boolean {
  return (
    stop === "end" || stop === "empty" || (stop === "truncated" && !calls.length) || calls.some((call) => call.isFinal)
  );
}

export type TimedCall = ToolCall & { startMs: number; endMs: number };

export function isTimed<T extends { startMs: number | null; endMs: number | null }>(
  span: T,
): span is T & { startMs: number; endMs: number } {
  return span.startMs !== null && span.endMs !== null;
}

/** Returns the trial's failure, if this response ended in a way that fails it. */
export function failureOf({ stop, detail, errorCause }: ModelRequest): Failure | null {
  const because = detail ? ` (${detail})` : "";
  if (errorCause === "temporary") return { kind: "unavailable", message: `The API failed: ${detail}` };
  if (errorCause === "account") return { kind: "rejected", message: `The API rejected the request: ${detail}` };
  if (stop === "empty")
    return { kind: "empty", message: "The model ended its turn with no answer. Ask it for one in the prompt." };
  if (stop === "refusal" || errorCause === "policy")
    return { kind: "refusal", message: `The model refused${because}.` };
  if (stop === "truncated") {
    const advice = /context_window|model_length/.test(because) ? "Send less" : "Raise max_tokens, or send less";
    return { kind: "truncated", message: `The response was truncated${because}. ${advice}.` };
  }
  if (stop === "rejected") return { kind: "rejected", message: `The API rejected the request: ${detail}` };
  if (stop === "error" || stop === "cut") return { kind: "error", message: `The response failed${because}.` };
  return null;
}
