/**
 * The arithmetic of `check --mcp`. From the client, calls in a queue look as if they overlap, so a group is compared
 * with the time alone. A busy machine can only add time. So a quick group proves overlap, and a slow one must repeat.
 */

export const GROUP_SIZES = [2, 4, 8] as const;
export const LARGEST_GROUP = 8;
/**
 * A call that waited its turn ends later by at least this share of the time alone, for each call before it. It is well
 * below 1, because a busy machine adds to the time alone, and calls in a queue share that delay.
 */
const TURN = 0.7;
/** Times alone are steady if the slower ones exceed the quickest by no more than this share and this time. */
const STEADY = { share: 0.25, ms: 10 };

/** Calls that were sent at the same moment. Times are from that moment, less the way to the server and back. */
export interface Group {
  size: number;
  /** When the calls that succeeded ended, in order. */
  endsMs: number[];
  /** The errors of the others. */
  refusals: string[];
}

export function isSteady(lowMs: number, highMs: number): boolean {
  return highMs <= lowMs * (1 + STEADY.share) + STEADY.ms;
}

/** The usual range of a tool's times alone. It leaves out a slow first call, and the slowest quarter of many. */
export function usualRange(aloneMs: readonly number[]): { lowMs: number; highMs: number } {
  const [first = 0, ...later] = aloneMs;
  const kept = later.length >= 2 && first > Math.max(...later) ? later : aloneMs;
  const sorted = kept.toSorted((a, b) => a - b);
  return { lowMs: sorted[0] ?? 0, highMs: sorted[Math.ceil(0.75 * (sorted.length - 1))] ?? 0 };
}

/** The fewest calls that the server must have worked on at once, for them to end this soon. */
export function leastAtOnce({ endsMs }: Group, aloneMs: number): number {
  let count = 1;
  const isPossible = (endMs: number, index: number): boolean =>
    index < count || endMs >= aloneMs * (1 + TURN * Math.floor(index / count));
  while (!endsMs.every(isPossible)) count++;
  return count;
}

/** Whether the calls ended in waves of `limit`, each near when it was due. The error allowed grows from `share` of a turn. */
export function cameInWaves({ endsMs }: Group, aloneMs: number, limit: number, share: number): boolean {
  const isNear = (endMs: number, wave: number): boolean =>
    Math.abs(endMs - wave * aloneMs) <= (share * aloneMs * (wave + 1)) / 2;
  // A server that blocks may send no answer until it has done all the work.
  const isHeldBack = limit === 1 && endsMs.every((endMs) => isNear(endMs, endsMs.length));
  return isHeldBack || endsMs.every((endMs, index) => isNear(endMs, 1 + Math.floor(index / limit)));
}

/** Whether calls that take these times alone took about as long together as they would one at a time. */
export function tookTurns(aloneMs: readonly number[], togetherMs: number): boolean {
  const longestMs = Math.max(...aloneMs);
  return togetherMs >= longestMs + TURN * (aloneMs.reduce((sum, ms) => sum + ms) - longestMs);
}
