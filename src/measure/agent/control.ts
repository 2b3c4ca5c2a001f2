import { greatest } from "d3-array";
import { formatMs } from "../../base/format.js";
import { stageTimes } from "../../mock/pacing.js";
import { drawnLatency } from "../../mock/tools.js";
import type { KeyCall } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { scriptsOf } from "../../scenario/scripts.js";
import { hasTimedOut, type Trace } from "../../trace/trace.js";

/**
 * A skip hides the agent's own timers: a timeout never fires, and a rate limiter looks like lost time. So one trial of
 * each set-up, the control run, waits in real time, and the trials that skip are compared with it.
 */

/** A run that skips may pause this much longer than the control run, or by this share of its time if that is more. */
const TOLERANCE = { ms: 100, share: 0.02 };

/** About how long a sound agent waits in a trial. */
function waitingMs(scenario: Scenario, seed: number, trial: number): number {
  let totalMs = 0;
  for (const { key } of scriptsOf(scenario)) {
    const doneMs = new Map<KeyCall, number>();
    let toolsMs = 0;
    for (const call of key.inOrderOfNeed) {
      const startMs = call.needs.reduce((latest, need) => Math.max(latest, doneMs.get(need) ?? 0), 0);
      const endMs = startMs + drawnLatency(call, seed, trial);
      doneMs.set(call, endMs);
      toolsMs = Math.max(toolsMs, endMs);
    }
    totalMs += toolsMs;
    for (let round = 0; round <= key.minRounds; round++)
      totalMs += stageTimes(scenario, { seed, trial }, round, round < key.minRounds ? 1 : 0).at(-1) ?? 0;
  }
  return totalMs;
}

/** The trial with the longest latencies is the likeliest to reach a timeout. */
export function slowestTrial(scenario: Scenario, seed: number, trials: number[]): number | undefined {
  return greatest(trials, (trial) => waitingMs(scenario, seed, trial));
}

/** The time from each of abreast's deliveries until the agent next sent something, added up. */
function pausedMs({ requests }: Trace): number {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  const ready = requests.flatMap(({ calls }) => calls.map(({ readyMs }) => readyMs));
  const sorted = (times: (number | null)[]): Float64Array =>
    Float64Array.from(times.filter((ms) => ms !== null)).sort();
  const deliveries = sorted([...spans.map(({ endMs }) => endMs), ...ready]);
  let [delivered, lastMs, totalMs] = [0, 0, 0];
  for (const startMs of sorted(spans.map(({ startMs }) => startMs))) {
    for (; Number(deliveries[delivered]) < startMs; delivered++)
      lastMs = Math.max(lastMs, Number(deliveries[delivered]));
    totalMs += startMs - lastMs;
    lastMs = startMs;
  }
  return totalMs;
}

/** The sign that a timer of the agent's may have fired in a run, as the end of a sentence about that run. */
export function signOfTimeout(trace: Trace): string | undefined {
  if (hasTimedOut(trace)) return "repeated a request or a call, or did not use a result, as if it had timed out";
  return trace.failure ? "failed" : undefined;
}

/** Likewise, the sign that the agent was waiting for a timer that began before a skip. */
export function signOfRateLimit(quick: Trace, control: Trace): string | undefined {
  const expectedMs = pausedMs(control) * Math.max(1, quick.requests.length / control.requests.length);
  const wallMs = quick.requests.at(-1)?.endMs ?? 0;
  // Each hand-over wakes two processes, and either can meet a stall.
  const allowedMs = Math.max(TOLERANCE.ms, TOLERANCE.share * wallMs) + 2 * (quick.stallMs ?? 0);
  const extraMs = pausedMs(quick) - expectedMs;
  return extraMs > allowedMs ? `paused ${formatMs(extraMs)} longer when its waits were skipped` : undefined;
}
