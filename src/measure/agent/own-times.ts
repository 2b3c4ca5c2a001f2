import { bisectRight, sum } from "d3-array";
import { roundMs } from "../../base/clock.js";
import { present } from "../../base/lists.js";
import type { Sighting } from "../../preload/protocol.js";
import type { TraceBuilder } from "../../trace/builder.js";
import { byStart, gapsIn, type Interval, lengthOf, startingIn } from "../../trace/intervals.js";
import { hasFailed, isTimed, type ModelRequest, type Sight, type ToolCall } from "../../trace/trace.js";
import { CLOCK_ERROR_MS, type OwnRun, runsByCall } from "./own-runs.js";
import { HOLD_MS } from "./preload.js";

/** Gives an app's own calls the times that its preload saw. */

/** A busy machine may take this long to pass a lock from one call to the next. */
const HAND_OVER_MS = 50;
/** Enough to keep two moments in their order. */
const SLIVER_MS = 0.01;

/** `startMs` is when its work began, until `withLocks` has moved it. */
interface Span extends Interval {
  call: ToolCall;
  run: OwnRun;
  sight: Sight;
}

function spanOf(call: ToolCall, run: OwnRun, { answeredMs }: ModelRequest, nowMs: number): Span {
  const clamped = (ms: number): number =>
    Math.max(call.readyMs ?? ms, answeredMs && ms < answeredMs + CLOCK_ERROR_MS ? Math.min(ms, answeredMs) : ms);
  const { enteredMs, workMs, endMs = nowMs } = run;
  const sight = workMs === undefined ? "entry" : "work";
  return { call, run, sight, startMs: clamped(workMs ?? enteredMs), endMs: clamped(endMs) };
}

/** A call's end is reported a little after it has let the next one go, which must not look like an overlap. */
function trimEnds(batch: Span[]): void {
  const sorted = batch.toSorted(byStart);
  for (const span of batch) {
    const { run, startMs, endMs } = span;
    const keptThread = !run.gaveWay && !run.asksModel && run.endMs !== undefined;
    const fromMs = keptThread ? startMs : Math.max(run.hold?.[1] ?? 0, endMs - HAND_OVER_MS, (startMs + endMs) / 2);
    const next = startingIn({ startMs: fromMs, endMs }, sorted).find(
      (other) => other.startMs > startMs && (keptThread || other.run.enteredMs < fromMs),
    );
    span.endMs = next?.startMs ?? endMs;
    const isInstant = span.sight === "entry" && (keptThread || run.threw) && lengthOf(span) < HOLD_MS;
    if (isInstant) Object.assign(span, { sight: "instant", endMs: Math.min(endMs, span.endMs + SLIVER_MS) });
  }
}

/** Before its first wait, a call was at work since it was entered, or else since the call that it waited for ended. */
function withLocks(spans: Span[]): void {
  const ends = spans.flatMap(({ sight, endMs }) => (sight === "instant" ? [] : endMs)).sort((a, b) => a - b);
  for (const span of spans.filter(({ sight }) => sight === "work")) {
    const { run, call, startMs: workMs } = span;
    const enteredMs = Math.min(workMs, Math.max(run.enteredMs, call.readyMs ?? 0));
    span.startMs = Math.max(enteredMs, ends[bisectRight(ends, workMs) - 1] ?? 0);
    // It may as well have waited for something that the preload does not know.
    if (span.startMs > enteredMs) span.sight = workMs - span.startMs > HAND_OVER_MS ? "vague" : "queued";
    if (!run.hold && lengthOf(span) < HAND_OVER_MS / 2) span.sight = "vague";
  }
}

const holdOf = ({ run: { hold } }: Span): Interval[] => (hold ? [{ startMs: hold[0], endMs: hold[1] }] : []);

/** Takes out the time in which there was nothing but holds. Calls that overlapped still do. */
function removeHolds(builder: TraceBuilder, batches: Span[][]): void {
  const { requests } = builder.peek();
  const spans = batches.flat();
  const holds = spans.flatMap(holdOf);
  if (!holds.length) return;
  const busy = [
    ...spans.flatMap((span) => (span.run.asksModel ? [] : gapsIn(span, holdOf(span)))),
    ...spans.map(({ startMs }) => ({ startMs, endMs: startMs + SLIVER_MS })),
    ...requests.flatMap(({ startMs, endMs, answeredMs = null, calls }) => [
      { startMs, endMs: calls.some((call) => !isTimed(call) && call.outcome === "ok") ? answeredMs : endMs },
      ...calls.filter(({ sight }) => !sight),
    ]),
  ].filter(isTimed);
  const whole = { startMs: 0, endMs: holds.reduce((last, { endMs }) => Math.max(last, endMs), 0) };
  const removed = gapsIn(whole, [...gapsIn(whole, holds), ...busy]);
  const starts = removed.map(({ startMs }) => startMs);
  let totalMs = 0;
  const totals = removed.map((stretch) => (totalMs += lengthOf(stretch)));
  const moved = (ms: number): number => {
    const index = bisectRight(starts, ms) - 1;
    return roundMs(ms - (totals[index] ?? 0) + Math.max(0, (removed[index]?.endMs ?? 0) - ms));
  };
  builder.retime(moved);
  // A hold beside another call's work is still in the times, but is no part of the call that was held.
  for (const batch of batches) {
    const sorted = batch.toSorted(byStart);
    for (const span of batch.filter(({ run }) => run.hold && !run.asksModel)) {
      const workMs = sum(gapsIn(span, holdOf(span)), lengthOf);
      const lastStartMs = moved(startingIn(span, sorted).at(-1)?.startMs ?? span.startMs);
      const endMs = Math.max(moved(span.startMs) + workMs, lastStartMs + SLIVER_MS);
      builder.tool(span.call, { endMs: roundMs(Math.min(endMs, moved(span.endMs))) });
    }
  }
}

/** What a response's runs show besides their times. `blocks` are the blocking waits outside any call that was seen. */
function noteSigns(
  builder: TraceBuilder,
  request: ModelRequest,
  runs: Map<ToolCall, OwnRun[]>,
  blocks: Sighting[],
): void {
  const { calls, endMs, answeredMs = Number.POSITIVE_INFINITY } = request;
  const block = blocks.find((each) => Number(endMs) <= Number(each.endMs) && Number(each.endMs) <= answeredMs);
  let hasFailedWrite = false;
  for (const call of calls.filter(({ startMs, isFinal }) => startMs === null && !isFinal)) {
    const [first, ...later] = runs.get(call) ?? [];
    if (!first && hasFailedWrite && hasFailed(call)) builder.tool(call, { outcome: "skipped" });
    if (!first && block) builder.tool(call, { blockedAt: block.blockedAt });
    if (!first) continue;
    hasFailedWrite ||= call.effect === "write" && hasFailed(call);
    if (later.length && !hasFailed(call) && ![first, ...later].some(({ threw }) => threw))
      builder.tool(call, { wasRepeated: true });
    if (call.sentBack === "error" && (first.workMs ?? first.enteredMs) > answeredMs + CLOCK_ERROR_MS) {
      const evidence = `The loop told the model that ${call.name} had failed or timed out, and ran it afterwards.`;
      builder.fault(request, { kind: "late-call", evidence });
    }
  }
}

/** `onClock` turns a Unix time into one of the builder's. The app must have ended, or be idle. */
export function addOwnTimes(builder: TraceBuilder, sightings: Sighting[], onClock: (unixMs: number) => number): void {
  const at = (ms: number | undefined): number | undefined => ms && roundMs(onClock(ms));
  const timed = sightings.map((each): Sighting => {
    const { enteredMs, workMs, endMs, hold } = each;
    const times = { enteredMs: at(enteredMs), workMs: at(workMs), endMs: at(endMs) };
    return { ...each, ...times, hold: hold && (hold.map(at) as Sighting["hold"]) };
  });
  const { requests } = builder.peek();
  const isRun = (each: Sighting): each is OwnRun => each.enteredMs !== undefined && !each.isHandedOver;
  const runs = runsByCall(requests, timed.filter(isRun));
  const blocks = timed.filter(({ enteredMs, blockedAt }) => blockedAt && enteredMs === undefined);
  const nowMs = roundMs(onClock(Date.now()));
  const batches = requests.map((request) => {
    noteSigns(builder, request, runs, blocks);
    const batch = request.calls.map((call) => {
      const own = call.startMs === null && !call.isFinal ? (runs.get(call) ?? []) : [];
      const run = call.wasRepeated ? own[0] : own.at(-1);
      // The tries before the last are part of the call.
      const { enteredMs = 0, workMs = run?.workMs } = own[0] ?? {};
      return run && spanOf(call, { ...run, enteredMs, workMs }, request, nowMs);
    });
    return present(batch);
  });
  batches.forEach(trimEnds);
  withLocks(batches.flat());
  for (const { call, run, sight, startMs, endMs } of batches.flat()) {
    const isHung = run.endMs === undefined && !call.sentBack;
    const times = { startMs: roundMs(startMs), endMs: isHung ? null : roundMs(endMs) };
    builder.tool(call, { ...times, sight, blockedAt: run.blockedAt ?? undefined });
  }
  removeHolds(builder, batches);
}
