import { distinctListOf, formatMs, namesOf } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { conflicts, shareLock } from "../../schedule/schedule.js";
import { byStart, lengthOf, mostAtOnce } from "../../trace/intervals.js";
import { didRun, hasFailed, isServed, type ModelRequest, type TimedCall, type ToolCall } from "../../trace/trace.js";
import { FAIR_POOL, fairMs, judgeOwnBatch, type Restraint } from "../own-tools/batch.js";
import type { Ideal } from "../trial/ideal.js";
import { MIN_LOSS_MS, type Wait } from "../trial/waits.js";
import type { TrialFinding } from "./kinds.js";

/**
 * Finds faults in how tools were run. It uses the order of starts and ends, which a slow machine cannot change. Own
 * tools that no preload saw show no such order, and are judged by the time of their batch.
 */

export const toolNamesOf = (calls: readonly ToolCall[]): string => distinctListOf(calls.map(({ name }) => name));

/** Splits the calls into groups of consecutive reads. */
function readGroups(calls: TimedCall[]): TimedCall[][] {
  const groups: TimedCall[][] = [[]];
  for (const call of calls) {
    if (call.effect === "read") groups.at(-1)?.push(call);
    else groups.push([]);
  }
  return groups;
}

function ranInTurn(reads: TimedCall[], responseEndMs: number): boolean {
  if (reads.every((call) => shareLock(call, reads[0] as TimedCall))) return false;
  const inOrder = reads.toSorted(byStart);
  const before = inOrder.slice(0, -1);
  // A read that starts while the response streams can end before the next is asked for, so nothing waited for it.
  const madeOneWait = before.some((call) => call.endMs > Math.max(responseEndMs, call.startMs));
  return madeOneWait && before.every((call, index) => call.endMs <= (inOrder[index + 1]?.startMs ?? 0));
}

/** An instant call can overlap nothing, and loses nothing by waiting. */
const canOverlap = ({ sight }: ToolCall): boolean => sight !== "instant";

/** A lock in a tool, a blocking call and a loop that awaits each call need three different fixes. */
function withCause(evidence: string, reads: readonly ToolCall[]): Pick<TrialFinding, "evidence" | "cause"> {
  const places = present(reads.map(({ blockedAt }) => blockedAt));
  if (places.length)
    return { cause: "blocking", evidence: `${evidence} A tool blocks the event loop at ${distinctListOf(places)}.` };
  if (!reads.some(({ sight }) => sight === "queued")) return { evidence };
  const why = "The loop started them together, but each began its work only when another had ended.";
  return { cause: "lock", evidence: `${evidence} ${why}` };
}

/** The reads of a batch that took turns. Some may have done so beside others that did not. */
function readsInTurn(calls: TimedCall[], responseEndMs: number): TimedCall[] | undefined {
  const groups = readGroups(calls).map((group) => group.filter(({ sight }) => sight !== "vague"));
  const blocking = groups.map((group) => group.filter(({ blockedAt, lock }) => blockedAt && !lock));
  const besideOthers = groups.flatMap((group) => {
    const queued = group.filter(({ sight }) => sight === "queued");
    const starts = new Set(queued.map(({ startMs }) => startMs));
    const firsts = group.filter(({ sight, endMs }) => sight === "work" && starts.has(endMs));
    // One late call may have waited for a slot in a pool of the others.
    return queued.length > 1 ? [[...firsts, ...queued]] : [];
  });
  return (
    blocking.find((group) => group.length > 1) ??
    [...groups, ...besideOthers].find((group) => ranInTurn(group, responseEndMs))
  );
}

/** Says how the reads of one response ran one after another, if they did. */
export function serialReads(wait: Wait): (TrialFinding & { costMs: number; calls: ToolCall[] }) | undefined {
  const { calls, endMs } = wait.request;
  if (calls.length < 2 || wait.limit < 2 || endMs === null) return undefined;
  const kind = "ran-serially";
  const reads = readsInTurn(calls.filter(didRun).filter(canOverlap), endMs);
  if (reads) {
    const { savedMs, possibleMs } = wait.saving();
    const evidence = `${namesOf(reads)} were asked for together, and ran one after another.`;
    return { kind, ...withCause(evidence, reads), calls: reads, costMs: possibleMs - Math.max(0, savedMs) };
  }
  const own = calls.some((call) => isServed(call) && didRun(call)) ? undefined : judgeOwnBatch(wait, wait.limit);
  if (own?.reads?.verdict !== "took turns") return undefined;
  const evidence = `${namesOf(own.reads.calls)} took ${formatMs(own.waitMs)} together, about as long as they take one at a time.`;
  return { kind, ...withCause(evidence, own.reads.calls), calls: own.reads.calls, costMs: own.reads.lostMs };
}

export function ranSerially(waits: readonly Wait[]): TrialFinding | undefined {
  let finding: (TrialFinding & { costMs: number }) | undefined;
  for (const wait of waits) {
    const found = serialReads(wait);
    if (found && finding) finding.costMs += found.costMs;
    else finding ??= found;
  }
  return finding;
}

/** Describes a batch of an agent's own tools that was too quick to have kept a rule. */
function tooQuickFor(restraint: Restraint, wait: Wait): string | undefined {
  const own = wait.request.safeAtLeastMs && judgeOwnBatch(wait, wait.limit);
  const short = own?.[restraint];
  if (!own || short?.verdict !== "broken") return undefined;
  return `${namesOf(short.calls)} took ${formatMs(own.waitMs, short.safeMs)} together, but need ${formatMs(short.safeMs)}`;
}

export function raceIn(request: ModelRequest): Pick<TrialFinding, "evidence" | "calls"> | undefined {
  if (!request.calls.some((call) => call.effect === "write")) return undefined;
  // Of the calls with the same effect on the same resource, only the last to end matters.
  const lastToEnd = new Map<string, TimedCall>();
  const keyOf = (isWrite: boolean, resource?: string): string =>
    `${isWrite}${resource === undefined ? "" : ` ${resource}`}`;
  const failed: TimedCall[] = [];
  for (const call of request.calls.filter(didRun)) {
    const isWrite = call.effect === "write";
    const races = (earlier: TimedCall | undefined): boolean =>
      earlier !== undefined &&
      canOverlap(call) &&
      (isWrite || earlier.effect === "write") &&
      call.startMs < earlier.endMs &&
      conflicts(call, earlier) &&
      !shareLock(call, earlier);
    const rivals = [true, false].flatMap((writes) => [keyOf(writes, undefined), keyOf(writes, call.resource)]);
    const mayRace = call.resource === undefined || rivals.some((key) => races(lastToEnd.get(key)));
    const earlier = mayRace && [...lastToEnd.values()].find(races);
    if (earlier) {
      const [write, other] = isWrite ? [call, earlier] : [earlier, call];
      const how = call.endMs <= earlier.startMs ? "ran out of order with" : "overlapped";
      const where = call.resource !== undefined && earlier.resource !== undefined ? " on the same resource" : "";
      const unseen = [write, other].filter(({ sight }) => sight === "entry");
      const doubt = unseen.length
        ? ` The preload knows no wait of ${toolNamesOf(unseen)}, so a lock inside could not be seen.`
        : "";
      return { evidence: `The write ${write.name} ${how} ${other.name}${where}.${doubt}`, calls: [write, other] };
    }
    const undone = isWrite && failed.find((write) => conflicts(write, call));
    if (undone)
      return {
        evidence: `The write ${call.name} ran although the write before it, ${undone.name}, had failed.`,
        calls: [undone, call],
      };
    if (isWrite && hasFailed(call)) failed.push(call);
    const key = keyOf(isWrite, call.resource);
    if (canOverlap(call) && call.endMs >= (lastToEnd.get(key)?.endMs ?? call.endMs)) lastToEnd.set(key, call);
  }
  return undefined;
}

export function writeRace(waits: readonly Wait[]): TrialFinding | undefined {
  for (const wait of waits) {
    if (wait.request.calls.length < 2) continue;
    const times = tooQuickFor("order", wait);
    const race =
      raceIn(wait.request) ??
      (times && {
        evidence: `${times} if each write runs alone, so a write overlapped another call.`,
        calls: wait.request.calls,
      });
    if (race) return { kind: "write-race", ...race };
  }
  return undefined;
}

export function overLimit(waits: readonly Wait[], limit: number): TrialFinding | undefined {
  for (const wait of waits) {
    const { calls } = wait.request;
    if (calls.length <= limit) continue;
    const [most, times] = [mostAtOnce(calls.filter(didRun).filter(canOverlap)), tooQuickFor("limit", wait)];
    const evidence = times
      ? `${times} with a max_concurrency of ${limit}. So more ran at once.`
      : `${most} tools ran at once, and max_concurrency is ${limit}.`;
    if (times || most > limit) return { kind: "over-limit", limit, evidence, calls };
  }
  return undefined;
}

const isRepeat = ({ wasRepeated, wasGivenUp }: ToolCall): boolean => Boolean(wasRepeated && !wasGivenUp);

export function executedTwice(waits: readonly Wait[]): TrialFinding | undefined {
  for (const { request } of waits) {
    if (!request.calls.some(isRepeat)) continue;
    const repeated = request.calls.filter(isRepeat);
    const evidence = `The model asked once for ${namesOf(repeated)}, and the loop ran ${repeated.length > 1 ? "each" : "it"} again although it had not failed.`;
    return { kind: "executed-twice", evidence, calls: repeated };
  }
  return undefined;
}

/** The rest finds time that a loop lost. Unlike the order of calls, times also depend on how busy the machine is. */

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
  calls: readonly ToolCall[];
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
    return {
      ms: own.lostMs,
      beyondMs: own.lostMs - allowedMs - stallMs,
      evidence: () => describe(own.lostMs, ""),
      calls: reads,
    };
  }
  const [durations, most] = [wait.durations(), mostAtOnce(request.calls.filter(didRun))];
  const pool = Math.max(most, FAIR_POOL);
  const ms = busyMs - fairMs(durations, limit, pool);
  // Each call on the longest chain may have started a hand-over late, and one may have met the longest stall.
  const padded = durations.map((duration) => ({ ...duration, ms: duration.ms + allowedMs }));
  const beyondMs =
    busyMs - stallMs - fairMs(padded, limit, pool) - (durations.length * allowedMs) / STARTS_PER_HAND_OVER;
  const cause = most < Math.min(limit, FAIR_POOL, reads.length) ? `at most ${most} ran at once` : "some started late";
  return reads.length > 1
    ? { ms, beyondMs, evidence: () => describe(ms, `, because ${cause}`), calls: reads }
    : undefined;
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
    return { ms, beyondMs: ms - allowedMs, evidence, calls: request.calls };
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
    return [{ kind, evidence: costs[0].evidence(), calls: costs[0].calls, costMs: total("ms") }];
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
