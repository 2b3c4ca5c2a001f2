import TinyQueue from "tinyqueue";
import { roundMs } from "../../base/clock.js";
import { getOrAdd } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import { type Access, resourceIn, Schedule } from "../../schedule/schedule.js";
import { withoutPauses } from "../../trace/conversations.js";
import { crowdsIn, lengthOf } from "../../trace/intervals.js";
import type { Traces } from "../../trace/run.js";
import { callLabel, didRun, isTimed, type TimedCall, type ToolCall, type Trace } from "../../trace/trace.js";

/** How long calls take: alone, and together under the scheduler. */

/** An agent's own tools are timed by gaps between requests. A difference smaller than this is lost in their noise. */
export const MIN_DETECTABLE_MS = 100;

/** The same for a server's calls, which are timed directly but compared with another run. */
export const MIN_SERVER_SAVING_MS = 50;

/** What the scheduler needs to know of a call, and how long the call takes. */
export interface Duration extends Access {
  ms: number;
  /** When it can start, measured from the end of the response. It is 0 or less. */
  readyMs?: number;
}

/** `ms` is NaN if the call's length is unknown. */
export function durationOf(call: ToolCall): Duration {
  const ms = isTimed(call) ? lengthOf(call) : call.outcome === "skipped" ? 0 : (call.soloMs ?? Number.NaN);
  return { effect: call.effect, resource: call.resource, lock: call.lock, ms };
}

export const withoutResource = ({ effect, lock, ms }: Duration): Duration => ({ effect, lock, ms });
export const totalMs = (calls: readonly Duration[]): number => calls.reduce((sum, { ms }) => sum + ms, 0);
export const atOnceMs = (calls: readonly Duration[]): number =>
  calls.reduce((latest, { readyMs = 0, ms }) => Math.max(latest, readyMs + ms), 0);

/** A copy of the trace in which each call says what it touches, and which lock it takes. */
export function withResources(trace: Trace, scenario: Scenario | null): Trace {
  if (!scenario?.tools.some((tool) => tool.resource || tool.lock)) return trace;
  const tools = new Map(scenario.tools.map((tool) => [tool.name, tool]));
  const described = (call: ToolCall): ToolCall => {
    const { resource, lock } = tools.get(call.name) ?? {};
    return { ...call, resource: resourceIn(call.input, resource), lock };
  };
  const requests = trace.requests.map((request) => ({ ...request, calls: request.calls.map(described) }));
  return { ...trace, requests };
}

/** Plays calls through the scheduler, and returns how long after the end of the response the last one ends. */
export function scheduledMs(calls: readonly Duration[], limit: number, holdsWrites: boolean): number {
  if (calls.length <= limit && calls.every(({ effect, lock }) => effect === "read" && !lock)) return atOnceMs(calls);
  if (Number.isNaN(totalMs(calls))) return Number.NaN;
  const schedule = new Schedule<Duration>(limit);
  // Calls that end at the same moment end in the order in which they started, as on the virtual clock.
  const ends = new TinyQueue<{ call: Duration; endMs: number; order: number }>(
    [],
    (a, b) => roundMs(a.endMs - b.endMs) || a.order - b.order,
  );
  let [started, lastEndMs] = [0, 0];
  const startAll = (nowMs: number): void => {
    for (let call = schedule.start(); call; call = schedule.start())
      ends.push({ call, endMs: nowMs + call.ms, order: started++ });
  };
  const runUntil = (untilMs: number): void => {
    for (let first = ends.peek(); first && first.endMs < untilMs; first = ends.peek()) {
      ends.pop();
      schedule.end(first.call);
      lastEndMs = Math.max(lastEndMs, first.endMs);
      startAll(first.endMs);
    }
  };
  schedule.holdsWrites = holdsWrites;
  for (const call of calls) {
    runUntil(call.readyMs ?? 0);
    schedule.add(call);
    startAll(call.readyMs ?? 0);
  }
  runUntil(0);
  schedule.holdsWrites = false;
  startAll(0);
  runUntil(Number.POSITIVE_INFINITY);
  return lastEndMs;
}

/**
 * How long the `parallel` strategy takes over calls of known length. A tool of unknown effect counts as a write. With
 * `leadMs`, reads start while the response streams, as in `eager`: each is ready that long before the next.
 */
export function parallelMs(calls: readonly Duration[], limit: number, leadMs = 0): number {
  const streamed = (call: Duration, index: number): Duration => ({
    ...call,
    readyMs: (index + 1 - calls.length) * leadMs,
  });
  return scheduledMs(leadMs ? calls.map(streamed) : calls, limit, true);
}

/** A call to an MCP server, and how the same call went when no other was running. */
export interface ServerCall {
  server: string;
  /** It is NaN if the call never ran alone. */
  aloneMs: number;
  worksAlone: boolean;
}

/** Gives `undefined` for a call that no server ran. */
export type ServerCalls = (call: ToolCall) => ServerCall | undefined;
export const NO_SERVERS: ServerCalls = () => undefined;

/**
 * From the client, calls that wait in an MCP server's queue look as if they overlap. Only the time that the same
 * call took alone, in any arm of the trial, shows what the server did.
 */
export function serverCallsIn(traces: Traces, scenario: Scenario | undefined): ServerCalls {
  if (!scenario?.tools.some((tool) => tool.server)) return NO_SERVERS;
  const servers = new Map(scenario.tools.map(({ name, server }) => [name, server]));
  const loneRuns = new Map<string, TimedCall[]>();
  for (const { requests } of Object.values(traces).map(withoutPauses)) {
    const calls = requests.flatMap((request) => request.calls.filter(didRun)).filter(({ name }) => servers.get(name));
    const crowded = new Set(crowdsIn(calls, (call) => call).flatMap(({ owners }) => [...owners]));
    for (const call of calls) if (!crowded.has(call)) getOrAdd(loneRuns, callLabel(call), () => []).push(call);
  }
  return (call) => {
    const server = servers.get(call.name);
    if (!server || !didRun(call)) return undefined;
    const runs = loneRuns.get(callLabel(call));
    // A cold start or a busy machine can only add time.
    const aloneMs = runs ? Math.min(...runs.map(lengthOf)) : Number.NaN;
    return { server, aloneMs, worksAlone: runs?.every(({ outcome }) => outcome === "ok") ?? false };
  };
}
