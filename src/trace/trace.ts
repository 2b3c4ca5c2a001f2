import type { Usage } from "../api/prices.js";
import { roundMs } from "../base/clock.js";
import type { Effect } from "../scenario/schema.js";

/** The one shape of everything measured. Times are milliseconds from the first request; `null` is unknown. */

export const STRATEGIES = ["serial", "batched", "parallel", "eager"] as const;
export type Strategy = (typeof STRATEGIES)[number];
/** What a row measures: a strategy of the built-in loop, the user's agent, or a log. */
export type ArmKind = Strategy | "agent" | "log";

/** `invalid`: an unknown tool or bad arguments. `skipped`: not executed. */
export type Outcome = "ok" | "error" | "timeout" | "invalid" | "skipped";

export interface ToolCall {
  id: string;
  name: string;
  /** The arguments; their raw text if that was not JSON. */
  input: unknown;
  /** Its id in the answer key. */
  expected: string | null;
  effect: Effect | null;
  /** When the response had shown the call to be complete. */
  readyMs: number | null;
  startMs: number | null;
  endMs: number | null;
  outcome: Outcome | null;
  error?: string;
  /** For an agent's own tool: how long the same call took in the trial's serial run. */
  soloMs?: number;
  /** An agent ran it again, though the model had asked once. */
  wasRepeated?: true;
  /** What someone else's loop told the model about it. */
  sentBack?: "result" | "error";
  /** Made by the model's code, or a wait for other calls; it says nothing about batching. */
  indirect?: true;
}

/**
 * `cut`: the stream ended before the response did. `rejected`: the HTTP status was not 2xx. `empty`: the model ended
 * its turn with neither a call nor any text.
 */
export type Stop = "tool_use" | "end" | "empty" | "pause" | "truncated" | "refusal" | "error" | "cut" | "rejected";

/**
 * What an API's error is due to. `temporary`: a rate limit, the server or the network. `account`: the key, the credit or
 * the address. `policy`: the provider blocked the content. `request`: something else is wrong with this request.
 */
export type ErrorCause = "temporary" | "account" | "policy" | "request";

export type FaultKind =
  | "parallel-disabled"
  | "split-history"
  | "altered-call"
  | "missing-result"
  | "extra-result"
  | "swapped-result"
  | "text-before-results"
  | "lost-siblings";

/** Something wrong with a request, noted as it passed because traces keep no messages. */
export interface Fault {
  kind: FaultKind;
  evidence: string;
}

export interface ModelRequest {
  startMs: number | null;
  endMs: number | null;
  stop: Stop;
  usage: Usage | null;
  costUsd: number | null;
  calls: ToolCall[];
  /** The model asked for, where someone else's loop chose it. */
  model?: string;
  /** The model that the response names, if that is not the one asked for. */
  servedModel?: string;
  /** Why it stopped, in the API's words, if it did not end well. */
  detail?: string;
  /** For an agent's request that was rejected or cut. */
  errorCause?: ErrorCause;
  parallelOff?: true;
  /** For an agent: when it sent the results of these calls, which need not be in its very next request. */
  answeredMs?: number;
  /** For an agent's own tools: a time that they would seldom pass if they ran together, by its serial runs. */
  togetherAtMostMs?: number;
  faults?: Fault[];
  /** A log tells that it asked for tools, but not for which. */
  hasUnlistedCalls?: true;
}

export interface Failure {
  /** `rejected`: the API refused a request. `unavailable`: it kept failing. `diverged`: a replay left its recording. */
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
  message: string;
}

export interface Trace {
  requests: ModelRequest[];
  failure: Failure | null;
  /** Requests that were sent again, and the time lost to them, which is in no other figure. */
  retries: number;
  retryWaitMs: number;
}

export function emptyTrace(): Trace {
  return { requests: [], failure: null, retries: 0, retryWaitMs: 0 };
}

/** Counts every time from the first request: a log's are by the calendar, and an agent's include its start-up. */
export function startAtZero({ requests }: Trace): void {
  const zero = requests.find(({ startMs }) => startMs !== null)?.startMs ?? null;
  const shifted = (ms: number | null): number | null => (ms === null || zero === null ? null : roundMs(ms - zero));
  for (const request of requests) {
    request.startMs = shifted(request.startMs);
    request.endMs = shifted(request.endMs);
    if (request.answeredMs !== undefined) request.answeredMs = shifted(request.answeredMs) ?? undefined;
    for (const call of request.calls) {
      call.readyMs = shifted(call.readyMs);
      call.startMs = shifted(call.startMs);
      call.endMs = shifted(call.endMs);
    }
  }
}

export function hasFailed({ outcome }: Pick<ToolCall, "outcome">): boolean {
  return outcome !== null && outcome !== "ok";
}

export type TimedCall = ToolCall & { startMs: number; endMs: number };

export function isTimed<T extends { startMs: number | null; endMs: number | null }>(
  span: T,
): span is T & { startMs: number; endMs: number } {
  return span.startMs !== null && span.endMs !== null;
}

/** The failure that a response's ending makes of its trial, if it does. */
export function failureOf({ stop, detail, errorCause }: ModelRequest): Failure | null {
  const because = detail ? ` (${detail})` : "";
  if (errorCause === "temporary") return { kind: "unavailable", message: `The API failed: ${detail}` };
  if (errorCause === "account") return { kind: "rejected", message: `The API refused the request: ${detail}` };
  if (stop === "empty") {
    return { kind: "empty", message: "The model ended its turn with no answer. Ask it for one in the prompt." };
  }
  if (stop === "refusal" || errorCause === "policy")
    return { kind: "refusal", message: `The model refused${because}.` };
  if (stop === "truncated") {
    const advice = /context_window|model_length/.test(because) ? "Send less" : "Raise max_tokens, or send less";
    return { kind: "truncated", message: `The response was truncated${because}. ${advice}.` };
  }
  if (stop === "rejected") return { kind: "rejected", message: `The API refused the request: ${detail}` };
  if (stop === "error" || stop === "cut") return { kind: "error", message: `The response failed${because}.` };
  return null;
}
