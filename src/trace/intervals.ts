import { groupBy } from "../base/lists.js";

export interface Interval {
  startMs: number;
  endMs: number;
}

export const lengthOf = ({ startMs, endMs }: Interval): number => endMs - startMs;
export const byStart = (a: Interval, b: Interval): number => a.startMs - b.startMs;
export const overlap = (a: Interval, b: Interval): boolean => a.startMs < b.endMs && b.startMs < a.endMs;

// weather  |------|        Time that intervals share counts once.
// permit      |-------|    Time before `fromMs` or after `toMs` does not count.
export function coveredMs(intervals: readonly Interval[], fromMs: number, toMs = Number.POSITIVE_INFINITY): number {
  let covered = 0;
  let reached = fromMs;
  for (const { startMs, endMs } of intervals.toSorted(byStart)) {
    covered += Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, reached));
    reached = Math.max(reached, endMs);
  }
  return covered;
}

/** The parts of `whole` that none of the intervals covers. */
export function gapsIn(whole: Interval, intervals: readonly Interval[]): Interval[] {
  const gaps: Interval[] = [];
  let reachedMs = whole.startMs;
  for (const { startMs, endMs } of [...intervals.toSorted(byStart), { startMs: whole.endMs, endMs: whole.endMs }]) {
    const gap = { startMs: reachedMs, endMs: Math.min(startMs, whole.endMs) };
    if (lengthOf(gap) > 0) gaps.push(gap);
    reachedMs = Math.max(reachedMs, endMs);
  }
  return gaps;
}

/** A stretch of time in which at least two owners were at work. */
interface Crowd<Owner> extends Interval {
  owners: Set<Owner>;
  mostAtOnce: number;
}

/** Intervals that have the same owner do not count as overlapping, and nor do those that only touch. */
export function crowdsIn<Item extends Interval, Owner>(
  items: readonly Item[],
  ownerOf: (item: Item) => Owner,
): Crowd<Owner>[] {
  const edges = items
    .filter((item) => lengthOf(item) > 0)
    .flatMap((item) => [
      { owner: ownerOf(item), ms: item.startMs, change: 1 },
      { owner: ownerOf(item), ms: item.endMs, change: -1 },
    ]);
  const crowds: Crowd<Owner>[] = [];
  const active = new Map<Owner, number>();
  let open: Crowd<Owner> | undefined;
  for (const moment of groupBy(
    edges.sort((a, b) => a.ms - b.ms),
    ({ ms }) => ms,
  )) {
    const [{ ms }] = moment;
    for (const { owner, change } of moment) active.set(owner, (active.get(owner) ?? 0) + change);
    for (const { owner } of moment) if (!active.get(owner)) active.delete(owner);
    if (active.size > 1) {
      open ??= { startMs: ms, endMs: ms, owners: new Set(active.keys()), mostAtOnce: 0 };
      for (const { owner } of moment) if (active.has(owner)) open.owners.add(owner);
      open.mostAtOnce = Math.max(open.mostAtOnce, active.size);
    } else if (open) {
      crowds.push({ ...open, endMs: ms });
      open = undefined;
    }
  }
  return crowds;
}

/** The most intervals that share a moment. It is 1 if none overlap. */
export function mostAtOnce(intervals: readonly Interval[]): number {
  return crowdsIn(intervals, (each) => each).reduce((most, crowd) => Math.max(most, crowd.mostAtOnce), 1);
}

/** Those of `sorted`, which is in order of start, that begin during `whole`. */
export function startingIn<Item extends Interval>(whole: Interval, sorted: readonly Item[]): Item[] {
  const firstFrom = (ms: number): number => {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((sorted[middle] as Item).startMs < ms) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return sorted.slice(firstFrom(whole.startMs), firstFrom(whole.endMs));
}
