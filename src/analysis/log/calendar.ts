import { getOrAdd } from "../../base/lists.js";
import { differenceOfRates, mapEstimate, roundNoise } from "../statistics.js";
import type { Batching, Comparison, Counts, LogFacts, Split } from "./facts.js";
import { dayOf, type Period } from "./period.js";

/** With fewer conversations on either side of a split, their spread says too little for an interval. */
export const MIN_CONVERSATIONS = 5;

const DAILY_COUNTS = ["conversations", "responses", "judged", "roundTrips", "rounds", "calls"] as const;

export const noCounts = (): Counts => ({
  conversations: 0,
  responses: 0,
  judged: 0,
  roundTrips: 0,
  rounds: 0,
  calls: 0,
});

export function addCounts(sum: Counts, added: Counts): Counts {
  for (const key of DAILY_COUNTS) sum[key] += added[key];
  return sum;
}

export function batchingOf({ conversations, responses, judged, roundTrips, rounds, calls }: Counts): Batching {
  const share = judged ? roundNoise(roundTrips / judged) : null;
  return { conversations, responses, roundTrips, share, toolsPerResponse: rounds ? roundNoise(calls / rounds) : null };
}

/** No change can be larger than `limit`. */
function comparePeriods(
  before: Counts[],
  after: Counts[],
  top: keyof Counts,
  bottom: keyof Counts,
  limit: number,
): Comparison {
  const fewest = Math.min(...[before, after].map((side) => side.filter((each) => each.rounds && each[bottom]).length));
  if (!fewest) return { change: null, isClear: false };
  const clusters = (side: Counts[]): [number, number][] => side.map((each) => [each[top], each[bottom]]);
  const change = mapEstimate(differenceOfRates(clusters(after), clusters(before)), (value) =>
    Math.max(-limit, Math.min(limit, value)),
  );
  if (fewest < MIN_CONVERSATIONS) return { change: { ...change, low: null, high: null }, isClear: false };
  return { change, isClear: Number(change.low) > 0 || Number(change.high) < 0 };
}

/** Sorts conversations by when they began. That is when an agent reads its instructions, so each one counts whole. */
export class Calendar {
  readonly days = new Map<string, Counts>();
  /** Only for a split, whose interval needs each conversation. */
  readonly before: Counts[] = [];
  readonly after: Counts[] = [];
  /** How many conversations have no date, began outside the period, or began before the split and went on after it. */
  undated = 0;
  outside = 0;
  straddling = 0;
  /** When the first and the last conversation began, whether or not they count. */
  firstMs = Infinity;
  lastMs = -Infinity;

  constructor(readonly period: Period) {}

  /** Whether a conversation counts. Call this once for each. */
  admit(beganMs: number | null): boolean {
    const { since, until } = this.period;
    if (beganMs === null) {
      this.undated++;
      return since === undefined && until === undefined;
    }
    [this.firstMs, this.lastMs] = [Math.min(this.firstMs, beganMs), Math.max(this.lastMs, beganMs)];
    const isInside = beganMs >= (since ?? -Infinity) && beganMs < (until ?? Infinity);
    if (!isInside) this.outside++;
    return isInside;
  }

  add(beganMs: number, endedMs: number, counts: Counts): void {
    addCounts(getOrAdd(this.days, dayOf(beganMs), noCounts), counts);
    const { split } = this.period;
    if (split === undefined) return;
    (beganMs < split ? this.before : this.after).push(counts);
    if (beganMs < split && endedMs >= split) this.straddling++;
  }

  trend(): LogFacts["trend"] {
    return [...this.days].sort(([a], [b]) => (a < b ? -1 : 1)).map(([day, counts]) => ({ day, ...counts }));
  }

  split(): Split | undefined {
    const { before, after, straddling, undated, period } = this;
    if (period.split === undefined) return undefined;
    return {
      at: new Date(period.split).toISOString(),
      before: batchingOf(before.reduce(addCounts, noCounts())),
      after: batchingOf(after.reduce(addCounts, noCounts())),
      share: comparePeriods(before, after, "roundTrips", "judged", 1),
      toolsPerResponse: comparePeriods(before, after, "calls", "rounds", Infinity),
      straddling,
      undated,
    };
  }
}
