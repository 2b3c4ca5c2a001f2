import { roundMs } from "../base/clock.js";
import { byStart, crowdsIn, type Interval, lengthOf } from "../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../trace/trace.js";
import { directCalls } from "./score.js";
import { accountOf } from "./trial/waits.js";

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

export const isSide = ({ conversations }: Trace, conversation: number): boolean =>
  conversations?.[conversation]?.role === "side";

/** Everything that the figures count as model time or tool time, in order of start. */
export function activitiesOf(trace: Trace): Activity[] {
  const activities = accountOf(trace).waits.flatMap((wait, index): Activity[] => {
    const { request } = wait;
    if (request.stop === "rejected" || !isTimed(request)) return [];
    const { conversation, startMs, endMs } = request;
    const asking = { conversation, request: index, startMs, endMs, calls: [] };
    const calls = directCalls(request);
    const didWait = calls.length > 0 && wait.isMeasured && wait.gapMs > 0;
    return didWait ? [asking, { ...asking, startMs: endMs, endMs: roundMs(wait.endMs), calls }] : [asking];
  });
  return activities.sort(byStart);
}

/** A conversation that waits for its own sub-agent does not count as running beside it. */
export function overlapsOf(trace: Trace, activities: Activity[]): Overlap[] {
  const delegating = new Set(trace.conversations?.map((info) => info?.startedBy?.request));
  const working = activities.filter(({ calls, request }) => !(calls.length && delegating.has(request)));
  return crowdsIn(working, ({ conversation }) => conversation).map((crowd) => ({
    conversations: [...crowd.owners].sort((a, b) => a - b),
    startMs: crowd.startMs,
    ms: roundMs(lengthOf(crowd)),
    mostAtOnce: crowd.mostAtOnce,
  }));
}
