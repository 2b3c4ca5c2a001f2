import { ADDRESS_ADVICE } from "../api/environment.js";
import { withAbandonedCalls } from "../observe/results.js";
import { mainConversationsOf, stepsOf } from "../trace/conversations.js";
import { endsTurn, type Failure, failureOf, type ModelRequest, type Trace } from "../trace/trace.js";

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
 * Completes the trace of an agent that has ended. `failedWith` is its exit status if that was not 0, and `stopReason`
 * says why abreast stopped it, if it did. In a serial run, a sound agent may stop early at its own limit on turns.
 */
export function endTrial(recorded: Trace, isSerial: boolean, failedWith: string | null, stopReason?: string): Trace {
  const trace = withAbandonedCalls(recorded, !failedWith && !stopReason && !isSerial);
  const endings = mainConversationsOf(trace).flatMap(
    ({ steps }) => endingOf(steps.at(-1)?.request as ModelRequest) ?? [],
  );
  const failures = endings.filter((ending) => typeof ending !== "string");
  let what =
    stopReason ?? (failedWith ? `ended with ${failedWith}` : endings.find((ending) => typeof ending === "string"));
  if (!trace.requests.length) what = `${what ?? "ended"}, and sent abreast no model request`;
  const message = trace.requests.length ? `The agent ${what}.` : `The agent ${what}. ${ADDRESS_ADVICE}`;
  const agentFailure: Failure | null = what ? { kind: "agent", message } : null;
  const failure = stopReason ? agentFailure : (failures[0] ?? agentFailure);
  // If the agent did not wait for a response, that response ends when the agent's next request starts.
  const requests = stepsOf(trace).map(({ request, next }) =>
    request.endMs === null && !failure ? { ...request, endMs: next?.startMs ?? request.startMs } : request,
  );
  return { ...trace, requests, failure };
}
