import TinyQueue from "tinyqueue";
import { isTimed, type TimedCall, type Trace } from "../trace/trace.js";

/** Spans packed so that none overlaps another in its lane. */
export function packLanes<Span extends { startMs: number; endMs: number }>(spans: readonly Span[]): Span[][] {
  const lanes: Span[][] = [];
  const busy = new TinyQueue<{ lane: number; endMs: number }>([], (a, b) => a.endMs - b.endMs);
  const free = new TinyQueue<number>();
  for (const span of spans.toSorted((a, b) => a.startMs - b.startMs)) {
    for (let next = busy.peek(); next && next.endMs <= span.startMs; next = busy.peek())
      free.push(busy.pop()?.lane ?? 0);
    const lane = free.pop() ?? lanes.push([]) - 1;
    lanes[lane]?.push(span);
    busy.push({ lane, endMs: span.endMs });
  }
  return lanes;
}

export function lanesOf({ requests }: Trace): TimedCall[][] {
  return packLanes(requests.flatMap((request) => request.calls.filter(isTimed)));
}

export function endOf({ requests }: Trace): number {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  return spans.reduce((latest, { startMs, endMs }) => Math.max(latest, endMs ?? startMs ?? 0), 0);
}
