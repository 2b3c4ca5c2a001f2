import { ADDRESS_ADVICE } from "../../api/environment.js";
import { formatMs } from "../../base/format.js";
import { MIB } from "../../base/limits.js";
import { withAbandonedCalls, withHungCalls } from "../../observe/results.js";
import { mainConversationsOf, stepsOf } from "../../trace/conversations.js";
import { endsTurn, type Failure, failureOf, hasFaults, type ModelRequest, type Trace } from "../../trace/trace.js";
import type { RequestLimit } from "./limits.js";

/** Why a run ended before its agent did. A server that ends in a trial has crashed, and was not stopped. */
export type AgentStop =
  | { kind: "hang"; quietMs: number }
  | { kind: "loop"; limit: RequestLimit }
  | { kind: "output"; maxBytes: number }
  | { kind: "mismatch" }
  | { kind: "server-ended"; status: string };

export const stopAgent = (run: AbortController, stop: AgentStop): void => run.abort(stop);

const EXCEEDED: Record<RequestLimit["kind"], (max: number) => string> = {
  conversations: (max) => `began over ${max} conversations`,
  "side-requests": (max) => `made over ${max} side requests in a row`,
  turns: (max) => `went on for over ${max} user turns`,
  requests: (max) => `made over ${max} requests (max_requests)`,
};

/** The rest of a sentence that begins with "The agent". */
function describeStop(stop: AgentStop): string {
  switch (stop.kind) {
    case "hang":
      return `made no request for ${formatMs(stop.quietMs)}, and was stopped (--agent-timeout)`;
    case "loop":
      return `${EXCEEDED[stop.limit.kind](stop.limit.max)}, and was stopped`;
    case "output":
      return `printed over ${stop.maxBytes / MIB} MiB, and was stopped`;
    case "mismatch":
      return "left the scenario, and was stopped";
    case "server-ended":
      return `ended with ${stop.status}`;
  }
}

/** Why a conversation has no answer: a failure, or the rest of a sentence that begins with "The agent". */
function endingOf(last: ModelRequest): Failure | string | null {
  if (last.endMs === null) return "ended while a response was still arriving";
  const failure = failureOf(last);
  // A gate leaves out trials in which the provider failed. This one counts, because the agent wrote the request.
  if (failure?.kind === "rejected" && last.errorCause !== "account" && !last.faults)
    return { ...failure, kind: "agent" };
  const isUnfinished =
    last.stop === "pause" || (last.stop === "tool_use" && !endsTurn(last) && last.calls.some((call) => call.expected));
  return failure ?? (isUnfinished ? "ended before the model had answered" : null);
}

/**
 * Completes the trace of an agent that has ended. `failedWith` is its exit status if that was not 0. In a serial
 * run, a sound agent may stop early at its own limit on turns.
 */
export function endTrial(recorded: Trace, isSerial: boolean, failedWith: string | null, stop?: AgentStop): Trace {
  const abandoned = withAbandonedCalls(recorded, !failedWith && !stop && !isSerial);
  const trace = stop?.kind === "hang" && !hasFaults(abandoned) ? withHungCalls(abandoned) : abandoned;
  const endings = mainConversationsOf(trace).flatMap(
    ({ steps }) => endingOf(steps.at(-1)?.request as ModelRequest) ?? [],
  );
  const failures = endings.filter((ending) => typeof ending !== "string");
  const exit = failedWith ? `ended with ${failedWith}` : endings.find((ending) => typeof ending === "string");
  let what = stop ? describeStop(stop) : exit;
  if (!trace.requests.length) what = `${what ?? "ended"}, and sent abreast no model request`;
  const message = trace.requests.length ? `The agent ${what}.` : `The agent ${what}. ${ADDRESS_ADVICE}`;
  const stoppedFor = stop?.kind === "server-ended" ? undefined : stop?.kind;
  const agentFailure: Failure | null = what ? { kind: "agent", ...(stoppedFor && { stoppedFor }), message } : null;
  const failure = stop ? agentFailure : (failures[0] ?? agentFailure);
  // If the agent did not wait for a response, that response ends when the agent's next request starts.
  const requests = stepsOf(trace).map(({ request, next }) =>
    request.endMs === null && !failure ? { ...request, endMs: next?.startMs ?? request.startMs } : request,
  );
  return { ...trace, requests, failure };
}
