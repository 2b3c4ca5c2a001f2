import TinyQueue from "tinyqueue";
import { roundMs } from "../base/clock.js";
import { mapped } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { type Access, resourceIn, Schedule } from "../tools/schedule.js";
import type { Step } from "../trace/conversations.js";
import { coveredMs } from "../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../trace/trace.js";
import { wasTurnedAway } from "./server-calls.js";

/** An agent's own tools are timed by gaps between requests. A difference smaller than this is lost in their noise. */
export const MIN_DETECTABLE_MS = 100;

/** The same for a server's calls, which are timed directly but compared with another run. */
export const MIN_SERVER_SAVING_MS = 50;

export interface Waiting {
  /** The time from the end of the response until its results were sent, or `null` if that is unknown. */
  waitMs: number | null;
  /** The saving over serial calls. For an agent's own tools it is noisy, and can be negative or over `possibleMs`. */
  savedMs: number;
  /** What running reads together could have saved. It is 0 if they could save nothing, or if that is unknown. */
  possibleMs: number;
}

/** A call of known length. */
export interface Length extends Access {
  ms: number;
  /** When it can start, measured from the end of the response. It is 0 or less. */
  readyMs?: number;
}

/** `ms` is NaN if the call's length is unknown. */
export function lengthOf(call: ToolCall): Length {
  const ms = isTimed(call) ? call.endMs - call.startMs : call.outcome === "skipped" ? 0 : (call.soloMs ?? Number.NaN);
  return { effect: call.effect, resource: call.resource, ms };
}

export const withoutResource = ({ effect, ms }: Length): Length => ({ effect, ms });
export const totalMs = (calls: readonly Length[]): number => calls.reduce((sum, { ms }) => sum + ms, 0);
export const atOnceMs = (calls: readonly Length[]): number =>
  calls.reduce((latest, { readyMs = 0, ms }) => Math.max(latest, readyMs + ms), 0);

/** A copy of the trace in which each call says what it touches. */
export function withResources(trace: Trace, scenario: Scenario | null): Trace {
  if (!scenario?.tools.some((tool) => tool.resource)) return trace;
  const fields = new Map(scenario.tools.map(({ name, resource }) => [name, resource]));
  const requests = trace.requests.map((request) => ({
    ...request,
    calls: request.calls.map((call) => ({ ...call, resource: resourceIn(call.input, fields.get(call.name)) })),
  }));
  return { ...trace, requests };
}

/** Plays calls through the scheduler, and returns how long after the end of the response the last one ends. */
export function scheduledMs(calls: readonly Length[], limit: number, holdsWrites: boolean): number {
  if (calls.length <= limit && calls.every(({ effect }) => effect === "read")) return atOnceMs(calls);
  if (Number.isNaN(totalMs(calls))) return Number.NaN;
  const schedule = new Schedule<Length>(limit);
  // Calls that end at the same moment end in the order in which they started, as on the virtual clock.
  const ends = new TinyQueue<{ call: Length; endMs: number; order: number }>(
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
export function parallelMs(calls: readonly Length[], limit: number, leadMs = 0): number {
  const streamed = (call: Length, index: number): Length => ({ ...call, readyMs: (index + 1 - calls.length) * leadMs });
  return scheduledMs(leadMs ? calls.map(streamed) : calls, limit, true);
}

export function gapAfter({ request: { endMs, answeredMs }, next }: Step): number | null {
  const sentMs = answeredMs ?? next?.startMs ?? null;
  return endMs === null || sentMs === null ? null : Math.max(0, sentMs - endMs);
}

/** A server's call may have waited in a queue, so only its time alone counts. A call that was refused saved nothing. */
function serverSaving(calls: readonly ToolCall[], busyMs: number, limit: number): Omit<Waiting, "waitMs"> | undefined {
  let refusedMs = 0;
  const lengths = calls.map((call) => {
    const [length, aloneMs] = [lengthOf(call), call.alone?.ms ?? Number.NaN];
    if (!call.server) return length;
    if (!wasTurnedAway(call, calls)) return { ...length, ms: Math.min(length.ms, aloneMs) };
    refusedMs += aloneMs;
    return { ...length, ms: aloneMs };
  });
  const possibleMs = totalMs(lengths) - parallelMs(lengths, limit);
  if (!(possibleMs >= MIN_SERVER_SAVING_MS)) return undefined;
  return { possibleMs, savedMs: Math.min(possibleMs, Math.max(0, totalMs(lengths) - refusedMs - busyMs)) };
}

export function waitingAfter(step: Step, limit: number): Waiting {
  const { request } = step;
  const ran = request.calls.filter((call) => call.outcome !== "skipped");
  if (!ran.length) return { waitMs: 0, savedMs: 0, possibleMs: 0 };
  const timed = ran.filter(isTimed);
  const busyMs = timed.length === ran.length && request.endMs !== null ? coveredMs(timed, request.endMs) : null;
  // An agent's overhead around its tools counts as waiting. In a log it does not, as the gap may be a user's time.
  const waitMs = request.answeredMs === undefined && busyMs !== null ? busyMs : gapAfter(step);
  const nothing = { waitMs, savedMs: 0, possibleMs: 0 };
  if (ran.length < 2 || waitMs === null) return nothing;

  if (busyMs !== null && ran.some((call) => call.server))
    return { ...nothing, ...serverSaving(request.calls, busyMs, limit) };
  const lengths = mapped(request.calls, lengthOf);
  const oneByOneMs = totalMs(lengths);
  const possibleMs = oneByOneMs - parallelMs(lengths, limit);
  if (!(possibleMs > 1e-6)) return nothing;
  if (busyMs !== null) return { waitMs, possibleMs, savedMs: Math.min(possibleMs, Math.max(0, oneByOneMs - busyMs)) };
  return possibleMs < MIN_DETECTABLE_MS ? nothing : { waitMs, possibleMs, savedMs: oneByOneMs - waitMs };
}
