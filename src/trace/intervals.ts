export interface Interval {
  startMs: number;
  endMs: number;
}

// weather  |------|        Time that intervals share counts once.
// permit      |-------|    Time before `fromMs` or after `toMs` does not count.
export function coveredMs(intervals: readonly Interval[], fromMs: number, toMs = Number.POSITIVE_INFINITY): number {
  let covered = 0;
  let reached = fromMs;
  const isSorted = intervals.every(
    (each, index) => !index || each.startMs >= (intervals[index - 1] as Interval).startMs,
  );
  const sorted = isSorted ? intervals : intervals.toSorted((a, b) => a.startMs - b.startMs);
  for (const { startMs, endMs } of sorted) {
    covered += Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, reached));
    reached = Math.max(reached, endMs);
  }
  return covered;
}
