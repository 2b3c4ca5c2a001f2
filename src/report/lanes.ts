import TinyQueue from "tinyqueue";
import { isTimed, type TimedCall, type Trace } from "../trace/trace.js";

/** A trace's timed calls, packed so that none overlaps another in its lane. */
export function lanesOf({ requests }: Trace): TimedCall[][] {
  const calls = requests.flatMap((request) => request.calls.filter(isTimed)).sort((a, b) => a.startMs - b.startMs);
  const lanes: TimedCall[][] = [];
  const busy = new TinyQueue<{ lane: number; endMs: number }>([], (a, b) => a.endMs - b.endMs);
  const free = new TinyQueue<number>();
  for (const call of calls) {
    for (let next = busy.peek(); next && next.endMs <= call.startMs; next = busy.peek())
      free.push(busy.pop()?.lane ?? 0);
    const lane = free.pop() ?? lanes.push([]) - 1;
    lanes[lane]?.push(call);
    busy.push({ lane, endMs: call.endMs });
  }
  return lanes;
}

export function endOf({ requests }: Trace): number {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  return spans.reduce((latest, { startMs, endMs }) => Math.max(latest, endMs ?? startMs ?? 0), 0);
}
