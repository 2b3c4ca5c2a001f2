import { isRunning, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";

/** Whether the agent gave up waiting for a tool or a response. */
export function hasTimedOut({ requests, retries }: Trace): boolean {
  const wasLeft = (call: ToolCall, answeredMs = Number.POSITIVE_INFINITY): boolean => {
    const { startMs, endMs, outcome, sentBack, wasRepeated } = call;
    if (startMs === null || !sentBack) return false;
    if (outcome === "cancelled") return true;
    return Boolean(wasRepeated) || endMs === null || endMs > answeredMs || (outcome === "ok" && sentBack === "error");
  };
  return retries > 0 || requests.some(({ calls, answeredMs }) => calls.some((call) => wasLeft(call, answeredMs)));
}
/** The same, or else the agent failed while a tool or a response was on its way, as it would if a timeout threw. */
export function stoppedWaiting(trace: Trace): boolean {
  const isOnItsWay = ({ endMs, calls }: ModelRequest): boolean => endMs === null || calls.some(isRunning);
  return hasTimedOut(trace) || (trace.failure !== null && trace.requests.some(isOnItsWay));
}
