import { formatMs, namesOf } from "../../base/format.js";
import { lengthOf, mostAtOnce } from "../../trace/intervals.js";
import { didRun } from "../../trace/trace.js";
import type { Ideal } from "../ideal.js";
import { FAIR_POOL, fairMs, judgeOwnBatch } from "../own-batch.js";
import { MIN_LOSS_MS, type Wait } from "../trial/waits.js";
import type { TrialFinding } from "./kinds.js";
import { serialReads, toolNamesOf } from "./loop.js";

/** Finds time that a loop lost. Unlike the order of calls, times also depend on how busy the machine is. */

/** A loss counts if it is over this share of the conversation's ideal time. */
const MIN_LOSS_SHARE = 0.1;
/** The time allowed for each hand-over between abreast and an agent, on an idle machine. */
const HAND_OVER_MS = 50;
/** The stall to assume where abreast did not measure how busy the machine was. */
const USUAL_STALL_MS = 50;
/** A hand-over wakes two processes, so at worst it meets the longest stall twice. Most meet a small part of it. */
const STALLS_PER_HAND_OVER = { worst: 2, usual: 0.25 };
/** Calls that start together still start one after another, and this many of them take as long as a hand-over. */
const STARTS_PER_HAND_OVER = 20;

interface Cost {
  ms: number;
  /** The part that a busy machine does not explain. */
  beyondMs: number;
  evidence(): string;
}

function queuing(wait: Wait, stallMs: number): Cost | undefined {
  const allowedMs = HAND_OVER_MS + STALLS_PER_HAND_OVER.usual * stallMs;
  const { request, busyMs, limit } = wait;
  if (wait.hasRepeats || serialReads(wait)) return undefined;
  const reads = request.calls.filter((call) => call.effect === "read");
  const describe = (ms: number, more: string): string =>
    `The calls to ${toolNamesOf(reads)} overlapped only in part. Their batch took ${formatMs(busyMs)} where ${formatMs(busyMs - ms, busyMs)} would do${more}.`;
  if (!wait.seen) {
    const own = judgeOwnBatch(wait, limit)?.reads;
    if (own?.verdict !== "partly") return undefined;
    return { ms: own.lostMs, beyondMs: own.lostMs - allowedMs - stallMs, evidence: () => describe(own.lostMs, "") };
  }
  const [durations, most] = [wait.durations(), mostAtOnce(request.calls.filter(didRun))];
  const pool = Math.max(most, FAIR_POOL);
  const ms = busyMs - fairMs(durations, limit, pool);
  // Each call on the longest chain may have started a hand-over late, and one may have met the longest stall.
  const padded = durations.map((duration) => ({ ...duration, ms: duration.ms + allowedMs }));
  const beyondMs =
    busyMs - stallMs - fairMs(padded, limit, pool) - (durations.length * allowedMs) / STARTS_PER_HAND_OVER;
  const cause = most < Math.min(limit, FAIR_POOL, reads.length) ? `at most ${most} ran at once` : "some started late";
  return reads.length > 1 ? { ms, beyondMs, evidence: () => describe(ms, `, because ${cause}`) } : undefined;
}

function idling({ request, idle, startMs, endMs }: Wait, allowedMs: number): Cost[] {
  return idle.map((stretch) => {
    const ms = lengthOf(stretch);
    const evidence = (): string => {
      const next = request.calls.find((call) => call.startMs === stretch.endMs);
      const isLast = stretch.endMs === endMs || !next;
      const where = isLast
        ? `before the results of ${namesOf(request.calls)} were sent`
        : `${stretch.startMs === startMs ? "between the response and the start of" : "before the start of"} ${next.name}`;
      return `${formatMs(ms)} passed with nothing running, ${where}.`;
    };
    return { ms, beyondMs: ms - allowedMs, evidence };
  });
}

export function lostTime(waits: readonly Wait[], ideal: Ideal): TrialFinding[] {
  const { stallMs = USUAL_STALL_MS } = ideal;
  const allowedMs = HAND_OVER_MS + STALLS_PER_HAND_OVER.worst * stallMs;
  const [queued, idle]: [Cost[], Cost[]] = [[], []];
  let idealMs = 0;
  for (const wait of waits) {
    const { startMs, endMs } = wait.request;
    idealMs += (endMs ?? 0) - (startMs ?? endMs ?? 0);
    if (!wait.isMeasured) continue;
    idealMs += Number.isNaN(wait.idealMs) ? wait.busyMs : wait.idealMs;
    const cost = wait.busyMs - wait.idealMs > HAND_OVER_MS && queuing(wait, stallMs);
    if (cost) queued.push(cost);
    idle.push(...idling(wait, allowedMs));
  }
  const finding = (kind: TrialFinding["kind"], all: Cost[]): TrialFinding[] => {
    const costs = all.filter(({ beyondMs }) => beyondMs > 0).sort((a, b) => b.ms - a.ms);
    const total = (field: "ms" | "beyondMs"): number => costs.reduce((sum, cost) => sum + cost[field], 0);
    if (!costs[0] || total("beyondMs") <= Math.max(MIN_LOSS_MS, MIN_LOSS_SHARE * idealMs)) return [];
    return [{ kind, evidence: costs[0].evidence(), costMs: total("ms") }];
  };
  return [...finding("partly-serial", queued), ...finding("dead-time", idle)];
}

/** The size of the agent's own pool, if that is what kept calls of this wait from starting. */
export function agentPoolIn(wait: Wait): number | undefined {
  const { request, seen, limit, busyMs, idealMs } = wait;
  if (!seen || request.calls.length <= FAIR_POOL) return undefined;
  const [durations, most] = [wait.durations(), mostAtOnce(seen.filter(didRun))];
  if (most < FAIR_POOL || most >= limit) return undefined;
  const pooledMs = fairMs(durations, limit, most);
  const byPoolMs = pooledMs - fairMs(durations, limit, limit);
  return byPoolMs > (busyMs - idealMs) / 2 && byPoolMs > HAND_OVER_MS ? most : undefined;
}
