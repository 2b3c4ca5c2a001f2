import { shareLock } from "../../schedule/schedule.js";
import type { Step } from "../../trace/conversations.js";
import type { ModelRequest, ToolCall } from "../../trace/trace.js";
import {
  atOnceMs,
  type Duration,
  durationOf,
  MIN_DETECTABLE_MS,
  parallelMs,
  scheduledMs,
  totalMs,
  withoutResource,
} from "../trial/durations.js";
import { gapAfter, MIN_LOSS_MS } from "../trial/waits.js";

/** Judges a batch of an agent's own tools that no preload saw, by how long it took. */

/** A pool of at least this many calls is an agent's own limit, and no fault. */
export const FAIR_POOL = 8;
/** Below this share of the possible saving, tools count as serial. A loop's overhead alone can look like a third. */
const SERIAL_OVERLAP = 0.4;

/** `too varied` means that the batch looks faulty, but that chance could explain it. */
export type Unclear = "too quick" | "too varied" | "streamed";

interface Reads {
  verdict: "took turns" | "partly" | Unclear;
  calls: ToolCall[];
  lostMs: number;
}

/** The two rules that a batch can break by being too quick. */
export type Restraint = "order" | "limit";

export interface Shortfall {
  verdict: "broken" | Unclear;
  calls: ToolCall[];
  /** The least time in which the calls can run and keep the rule. */
  safeMs: number;
}

/** Each part is unset if it is clearly sound, or does not apply. */
export interface OwnBatch extends Partial<Record<Restraint, Shortfall>> {
  waitMs: number;
  calls: ToolCall[];
  untimed: ToolCall[];
  reads?: Reads;
}

/** The calls of a batch that ran, if any of them was the agent's own and was not seen. */
export function ownBatchIn({ calls }: ModelRequest): ToolCall[] | undefined {
  if (calls.length < 2) return undefined;
  const ran = calls.filter((call) => call.outcome !== "skipped" && !call.isFinal);
  // Beside calls that were seen, one that failed unseen was refused before it ran.
  const isWatched = ran.some(({ sight }) => sight);
  const isUnseen = ({ startMs, sentBack }: ToolCall): boolean =>
    startMs === null && (isWatched ? sentBack === "result" : sentBack !== undefined);
  return ran.length > 1 && ran.some(isUnseen) ? ran : undefined;
}

/** How long a loop without fault may take. It may have a pool of its own, and need not know of resources. */
export function fairMs(lengths: readonly Duration[], limit: number, pool = FAIR_POOL): number {
  return parallelMs(lengths.map(withoutResource), Math.min(limit, pool));
}

/** A call that failed may never have run. */
const isEvidence = ({ outcome }: ToolCall): boolean => outcome === "ok";

/** Takes the loop's own time out of each call's. A loop may start a call as soon as the stream has shown it. */
function netLengths({ endMs, loopMs = 0 }: ModelRequest, calls: ToolCall[]): Duration[] {
  return calls.flatMap((call) => {
    const readyMs = call.readyMs === null || endMs === null ? 0 : Math.min(0, call.readyMs - endMs);
    const ms = Math.max(0, durationOf(call).ms - loopMs);
    // No finding may rest on a guessed effect. A read has the most freedom, so what it may not do, no call may.
    return isEvidence(call) ? { effect: call.effect ?? "read", resource: call.resource, ms, readyMs } : [];
  });
}

function leastMs(restraint: Restraint, lengths: Duration[], limit: number): number {
  if (restraint === "order") return scheduledMs(lengths, Number.POSITIVE_INFINITY, false);
  if (lengths.length <= limit) return 0;
  // This holds for a pool that takes the calls in any order: two of the longest `limit + 1` must share a slot.
  const longest = lengths.map(({ ms }) => ms).sort((a, b) => b - a);
  const sharedMs = (longest[limit - 1] as number) + (longest[limit] as number);
  return (lengths[0]?.readyMs ?? 0) + Math.max(sharedMs, totalMs(lengths) / limit);
}

function shortfall(restraint: Restraint, request: ModelRequest, batch: OwnBatch, limit: number): Shortfall | undefined {
  if (batch.calls.every((call) => shareLock(call, batch.calls[0] as ToolCall))) return undefined;
  const early = netLengths(request, batch.calls);
  const late = early.map((length) => ({ ...length, readyMs: 0 }));
  const units = late.map((length) => ({ ...length, ms: 1 }));
  if (leastMs(restraint, units, limit) <= 1) return undefined;
  const { loopMs = 0 } = request;
  const netMs = batch.waitMs - loopMs;
  const [earlyMs, lateMs] = [leastMs(restraint, early, limit), leastMs(restraint, late, limit)];
  const found = { calls: batch.calls.filter(isEvidence), safeMs: earlyMs + loopMs };
  if (earlyMs - netMs >= MIN_DETECTABLE_MS)
    return { ...found, verdict: batch.waitMs < (request.safeAtLeastMs?.[restraint] ?? 0) ? "broken" : "too varied" };

  const fits = (soundMs: number, faultyMs: number): boolean =>
    Math.abs(soundMs - faultyMs) >= MIN_DETECTABLE_MS && Math.abs(netMs - soundMs) < Math.abs(netMs - faultyMs);
  if (fits(lateMs, atOnceMs(late)) && lateMs - netMs < MIN_DETECTABLE_MS) return undefined;
  if (fits(earlyMs, atOnceMs(early)) && fits(earlyMs, atOnceMs(late))) return undefined;
  return { ...found, verdict: lateMs - atOnceMs(late) > 2 * MIN_DETECTABLE_MS ? "streamed" : "too quick" };
}

function judgeReads({ togetherAtMostMs }: ModelRequest, { calls, waitMs }: OwnBatch, limit: number): Reads | undefined {
  const timesOf = (some: ToolCall[]): { savedMs: number; possibleMs: number } => {
    const lengths = some.map(durationOf).map(withoutResource);
    return { savedMs: totalMs(lengths) - waitMs, possibleMs: totalMs(lengths) - parallelMs(lengths, limit) };
  };
  const { possibleMs } = timesOf(calls);
  if (possibleMs < 1e-6) return undefined;
  if (possibleMs < MIN_DETECTABLE_MS) return { verdict: "too quick", calls, lostMs: 0 };
  // A sub-agent that ended early ran beside the other reads, and would hide that they took turns.
  const others = calls.filter(({ effect, endedEarlyMs = 0 }) => effect !== "read" || endedEarlyMs < MIN_LOSS_MS);
  const inTurn = [calls, others].find((some) => {
    const times = timesOf(some);
    return times.possibleMs >= MIN_DETECTABLE_MS && times.savedMs < SERIAL_OVERLAP * times.possibleMs;
  });
  const lengths = calls.map(durationOf);
  const lostMs = inTurn
    ? Math.min(waitMs, totalMs(lengths)) - parallelMs(lengths.map(withoutResource), limit)
    : waitMs - fairMs(lengths, limit);
  if (!inTurn && lostMs <= MIN_LOSS_MS) return undefined;
  // One slow batch proves nothing unless the serial runs agree with each other.
  const isBeyondChance = waitMs > (togetherAtMostMs ?? Number.POSITIVE_INFINITY);
  return { verdict: !isBeyondChance ? "too varied" : inTurn ? "took turns" : "partly", calls: inTurn ?? calls, lostMs };
}

export function judgeOwnBatch(step: Step, limit: number): OwnBatch | undefined {
  const { request } = step;
  const calls = ownBatchIn(request);
  const waitMs = calls ? gapAfter(step) : null;
  if (!calls || waitMs === null) return undefined;
  const batch = { waitMs, calls, untimed: calls.filter((call) => Number.isNaN(durationOf(call).ms)) };
  if (batch.untimed.length) return batch;
  return {
    ...batch,
    reads: judgeReads(request, batch, limit),
    order: shortfall("order", request, batch, limit),
    limit: shortfall("limit", request, batch, limit),
  };
}
