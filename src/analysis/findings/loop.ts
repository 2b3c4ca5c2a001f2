import { formatMs, listOf } from "../../base/format.js";
import type { Step } from "../../trace/conversations.js";
import { hasFailed, isTimed, type ModelRequest, type TimedCall } from "../../trace/trace.js";
import { waitingAfter } from "../overlap.js";
import type { TrialFinding } from "./kinds.js";

/** Finds faults in how tools were run. It uses the order of starts and ends, which a slow machine cannot change. */

function ranCalls({ calls }: ModelRequest): TimedCall[] {
  return calls.filter(isTimed).filter((call) => call.outcome !== "invalid");
}

/** Splits the calls into groups of consecutive reads. */
function readGroups(calls: TimedCall[]): TimedCall[][] {
  const groups: TimedCall[][] = [[]];
  for (const call of calls) {
    if (call.effect === "read") groups.at(-1)?.push(call);
    else groups.push([]);
  }
  return groups;
}

function tookTurns(reads: TimedCall[], responseEndMs: number): boolean {
  const inOrder = reads.toSorted((a, b) => a.startMs - b.startMs);
  const before = inOrder.slice(0, -1);
  // A read that starts while the response streams can end before the next is asked for, so nothing waited for it.
  const madeOneWait = before.some((call) => call.endMs > Math.max(responseEndMs, call.startMs));
  return madeOneWait && before.every((call, index) => call.endMs <= (inOrder[index + 1]?.startMs ?? 0));
}

export function ranSerially(steps: readonly Step[], limit: number): TrialFinding | undefined {
  let evidence: string | undefined;
  let costMs = 0;
  for (const step of steps) {
    const { calls, endMs } = step.request;
    if (calls.length < 2 || limit < 2 || endMs === null) continue;
    const ran = ranCalls(step.request);
    const reads = readGroups(ran).find((group) => tookTurns(group, endMs));
    if (!reads && ran.length) continue;
    const { waitMs, savedMs, possibleMs, ownTools } = waitingAfter(step, limit);
    if (reads)
      evidence ??= `${listOf(reads.map((call) => call.name))} were asked for together, and ran one after another.`;
    else if (ownTools === "took turns" && waitMs !== null) {
      const names = listOf(calls.map((call) => call.name));
      evidence ??= `${names} took ${formatMs(waitMs)} together, about as long as they take one at a time.`;
    } else continue;
    costMs += possibleMs - Math.max(0, savedMs);
  }
  return evidence ? { kind: "ran-serially", evidence, costMs } : undefined;
}

export function writeRace(steps: readonly Step[]): TrialFinding | undefined {
  for (const { request } of steps) {
    if (request.calls.length < 2) continue;
    let lastToEnd: TimedCall | undefined;
    let lastWrite: TimedCall | undefined;
    for (const call of ranCalls(request)) {
      const isWrite = call.effect === "write";
      const awaited = isWrite ? lastToEnd : lastWrite;
      let evidence: string | undefined;
      if (awaited && call.startMs < awaited.endMs) {
        const [write, other] = isWrite ? [call, awaited] : [awaited, call];
        const how = call.endMs <= awaited.startMs ? "ran out of order with" : "overlapped";
        evidence = `The write ${write.name} ${how} ${other.name}.`;
      } else if (isWrite && lastWrite && hasFailed(lastWrite)) {
        evidence = `The write ${call.name} ran although the write before it, ${lastWrite.name}, had failed.`;
      }
      if (evidence) return { kind: "write-race", evidence };
      if (!lastToEnd || call.endMs > lastToEnd.endMs) lastToEnd = call;
      if (isWrite) lastWrite = call;
    }
  }
  return undefined;
}

export function overLimit(steps: readonly Step[], limit: number): TrialFinding | undefined {
  let max = 0;
  for (const { request } of steps) {
    if (request.calls.length <= limit) continue;
    const ran = ranCalls(request);
    const starts = Float64Array.from(ran, (call) => call.startMs).sort();
    const ends = Float64Array.from(ran, (call) => call.endMs).sort();
    let ended = 0;
    for (const [index, startMs] of starts.entries()) {
      while ((ends[ended] ?? Number.POSITIVE_INFINITY) <= startMs) ended++;
      max = Math.max(max, index + 1 - ended);
    }
  }
  if (max <= limit) return undefined;
  return { kind: "over-limit", evidence: `${max} tools ran at once, and max_concurrency is ${limit}.` };
}
