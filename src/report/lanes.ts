import TinyQueue from "tinyqueue";

/** Puts each span in the first lane in which it overlaps no other span. */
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
