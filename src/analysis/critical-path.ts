import { stepsOf } from "../trace/conversations.js";
import { isTimed, type ModelRequest, type TimedCall, type ToolCall, type Trace } from "../trace/trace.js";

// model     |====|              |====|     With two slots, quote waited for stock's, and the next
// stock          |---|                     request waited for quote. Those two are the chain;
// customer       |-------|                 nothing waited for customer.
// quote              |----------|
function chainAfter(request: ModelRequest, untilMs: number): TimedCall[] {
  const byEnd = request.calls.filter(isTimed).sort((a, b) => a.endMs - b.endMs);
  const responseEndMs = request.endMs ?? Number.NEGATIVE_INFINITY;
  const chain: TimedCall[] = [];
  let [fromMs, toMs] = [responseEndMs, untilMs];
  for (const call of byEnd.reverse()) {
    if (call.endMs > toMs) continue;
    if (call.endMs <= fromMs) break;
    chain.push(call);
    // A call that began while the response streamed can only have waited for calls that ended after it was ready.
    fromMs = call.startMs < responseEndMs ? (call.readyMs ?? call.startMs) : responseEndMs;
    toMs = call.startMs;
  }
  return chain;
}

/** Finds the calls that decided the wall time: the last call to end before each request, and those it waited for. */
export function criticalCalls(trace: Trace): Set<ToolCall> {
  return new Set(
    stepsOf(trace).flatMap(({ request, next }) => {
      const nextMs = next?.startMs;
      // If one call has no known times, any of the calls may have been the last.
      const isKnown = request.calls.every((call) => isTimed(call) || call.outcome === "skipped");
      return typeof nextMs === "number" && isKnown ? chainAfter(request, nextMs) : [];
    }),
  );
}
