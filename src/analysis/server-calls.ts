import { getOrAdd } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { withoutPauses } from "../trace/conversations.js";
import type { Interval } from "../trace/intervals.js";
import type { Traces } from "../trace/run.js";
import { callLabel, didRun, isTimed, type TimedCall, type ToolCall, type Trace } from "../trace/trace.js";

/**
 * From the client, calls that wait in an MCP server's queue look as if they overlap. Only the time that the same
 * call took alone, in another arm of the trial, shows what the server did.
 */

const overlap = (a: Interval, b: Interval): boolean => a.startMs < b.endMs && b.startMs < a.endMs;

/** The calls to servers that ran while no other did. */
function loneCalls(trace: Trace, servers: ReadonlyMap<string, string>): TimedCall[] {
  const calls = withoutPauses(trace)
    .requests.flatMap((request) => request.calls.filter(didRun))
    .filter(({ name }) => servers.has(name))
    .sort((a, b) => a.startMs - b.startMs);
  let busyUntilMs = Number.NEGATIVE_INFINITY;
  return calls.filter(({ startMs, endMs }, index) => {
    const isAlone = startMs >= busyUntilMs && endMs <= (calls[index + 1]?.startMs ?? endMs);
    busyUntilMs = Math.max(busyUntilMs, endMs);
    return isAlone;
  });
}

/** Copies of a trial's traces in which each call to a server names that server, and says how it went alone. */
export function withAloneTimes(traces: Traces, scenario: Scenario | undefined): Traces {
  if (!scenario?.tools.some((tool) => tool.server)) return traces;
  const servers = new Map(scenario.tools.flatMap(({ name, server }) => (server ? [[name, server] as const] : [])));
  const known = new Map<string, { ms: number; didFail: boolean }>();
  for (const call of Object.values(traces).flatMap((trace) => loneCalls(trace, servers))) {
    const alone = getOrAdd(known, callLabel(call), () => ({ ms: Number.POSITIVE_INFINITY, didFail: false }));
    // A cold start or a busy machine can only add time.
    alone.ms = Math.min(alone.ms, call.endMs - call.startMs);
    alone.didFail ||= call.outcome !== "ok";
  }
  const annotated = (call: ToolCall): ToolCall =>
    servers.has(call.name) && didRun(call)
      ? { ...call, server: servers.get(call.name), alone: known.get(callLabel(call)) }
      : call;
  const copy = (trace: Trace): Trace => ({
    ...trace,
    requests: trace.requests.map((request) => ({ ...request, calls: request.calls.map(annotated) })),
  });
  return Object.fromEntries(Object.entries(traces).map(([kind, trace]) => [kind, copy(trace)]));
}

/** Whether a call that succeeds alone failed while its server had another. */
export function wasTurnedAway(call: ToolCall, batch: readonly ToolCall[]): boolean {
  if (call.outcome !== "error" || call.alone?.didFail !== false || !isTimed(call)) return false;
  return batch.some(
    (other) => other !== call && other.server === call.server && isTimed(other) && overlap(call, other),
  );
}
