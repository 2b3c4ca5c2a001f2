import { roundMs } from "../base/clock.js";
import { stepsOf } from "../trace/conversations.js";
import type { Interval } from "../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../trace/trace.js";
import { gapAfter } from "./overlap.js";
import { directCalls } from "./score.js";

/** A conversation's wait for the model, or for the tools of one response. */
export interface Activity extends Interval {
  conversation: number;
  /** The index of the request, or of the request that asked for the calls. */
  request: number;
  /** The calls that it waited for. There are none if it waited for the model. */
  calls: readonly ToolCall[];
}

/** A stretch of time in which at least two conversations were at work. */
export interface Overlap {
  conversations: number[];
  startMs: number;
  ms: number;
  mostAtOnce: number;
}

export const lengthOf = ({ startMs, endMs }: Interval): number => roundMs(endMs - startMs);

export const isSide = ({ conversations }: Trace, conversation: number): boolean =>
  conversations?.[conversation]?.role === "side";

/** Everything that the figures count as model time or tool time, in order of start. */
export function activitiesOf(trace: Trace): Activity[] {
  const activities = stepsOf(trace).flatMap((step, index): Activity[] => {
    const { request, next } = step;
    if (request.stop === "rejected" || !isTimed(request)) return [];
    const { conversation, startMs, endMs } = request;
    const asking = { conversation, request: index, startMs, endMs, calls: [] };
    const calls = directCalls(request);
    const gapMs = calls.length && next && next.stop !== "rejected" && gapAfter(step);
    return gapMs ? [asking, { ...asking, startMs: endMs, endMs: endMs + gapMs, calls }] : [asking];
  });
  return activities.sort((a, b) => a.startMs - b.startMs);
}

/** A conversation that waits for its own sub-agent does not count as running beside it. */
export function overlapsOf(trace: Trace, activities: Activity[]): Overlap[] {
  const delegating = new Set(trace.conversations?.map((info) => info?.startedBy?.request));
  const edges = activities
    .filter((activity) => lengthOf(activity) > 0 && !(activity.calls.length && delegating.has(activity.request)))
    .flatMap(({ conversation, startMs, endMs }) => [
      { conversation, ms: startMs, change: 1 },
      { conversation, ms: roundMs(endMs), change: -1 },
    ])
    .sort((a, b) => a.ms - b.ms);
  const overlaps: Overlap[] = [];
  const active = new Map<number, number>();
  let started: number[] = [];
  let open: { members: Set<number>; startMs: number; mostAtOnce: number } | undefined;
  for (const [index, { conversation, ms, change }] of edges.entries()) {
    const count = (active.get(conversation) ?? 0) + change;
    if (count) active.set(conversation, count);
    else active.delete(conversation);
    if (change > 0) started.push(conversation);
    // One activity ends where the next begins, so all the edges of a moment are applied before anything is counted.
    if (edges[index + 1]?.ms === ms) continue;
    if (active.size > 1) {
      open ??= { members: new Set(active.keys()), startMs: ms, mostAtOnce: 0 };
      for (const number of started) open.members.add(number);
      open.mostAtOnce = Math.max(open.mostAtOnce, active.size);
    } else if (open) {
      const { members, startMs, mostAtOnce } = open;
      const conversations = [...members].sort((a, b) => a - b);
      overlaps.push({ conversations, startMs, ms: roundMs(ms - startMs), mostAtOnce });
      open = undefined;
    }
    started = [];
  }
  return overlaps;
}
