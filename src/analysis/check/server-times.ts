import { groupBy } from "../../base/lists.js";
import { LARGEST_GROUP, TIMED } from "../../measure/mcp/plan.js";
import { lengthOf } from "../../trace/intervals.js";
import { isTimed, type TimedCall, type Trace } from "../../trace/trace.js";
import { queueIn } from "../findings/servers.js";
import { MIN_SERVER_SAVING_MS } from "../trial/durations.js";

/** What the times in the trace of `check --mcp` show. From the client, calls in a queue look as if they overlap. */

/**
 * A call that waited its turn ends later by at least this share of the time alone, for each call before it. It is well
 * below 1, because a busy machine adds to the time alone, and calls in a queue share that delay.
 */
const TURN = 0.7;
/** Times alone are steady if the slower ones exceed the quickest by no more than this share and this time. */
const STEADY = { share: 0.25, ms: 10 };

const isSteady = (lowMs: number, highMs: number): boolean => highMs <= lowMs * (1 + STEADY.share) + STEADY.ms;

export interface TimedGroup {
  size: number;
  ms: number;
  /** How long its calls take one by one. */
  aloneMs: number;
}

export interface ServerTimes {
  /** `quick`: a queue would cost too little to see. `partly`: the calls overlapped, but not fully, and no limit explains that. */
  kind: "quick" | "cached" | "varied" | "serial" | "overlapped" | "free" | "limited" | "partly";
  /** The times of the calls that succeeded alone, in order. */
  aloneMs: number[];
  /** For each size, the quickest group in which no call failed. */
  groups: TimedGroup[];
  limit: number | null;
}

/** The fewest calls that the server must have worked on at once, for them to end this soon. */
function leastAtOnce(endsMs: number[], aloneMs: number): number {
  let count = 1;
  while (endsMs.some((ms, index) => index >= count && ms < aloneMs * (1 + TURN * Math.floor(index / count)))) count++;
  return count;
}

function limitIn(groups: TimedCall[][], aloneMs: number): Pick<ServerTimes, "kind" | "limit"> {
  const ends = groups.map((calls) => calls.map(lengthOf).sort((a, b) => a - b));
  const limit = Math.max(...ends.map((endsMs) => leastAtOnce(endsMs, aloneMs)));
  if (limit === LARGEST_GROUP) return { kind: "free", limit: null };
  // A lock around part of the work also makes the calls end in steps. Under a limit, the first ones do not wait.
  const atLimit = ends.filter((endsMs) => endsMs.length > limit && leastAtOnce(endsMs, aloneMs) === limit);
  const isLimit =
    limit > 1 && atLimit.length > 1 && atLimit.some((endsMs) => isSteady(aloneMs, endsMs[limit - 1] as number));
  return isLimit ? { kind: "limited", limit } : { kind: "partly", limit: null };
}

/** `overheadMs` is what a group costs with no work in it. */
export function serverTimes({ requests }: Trace, overheadMs: number): ServerTimes {
  const sent = requests
    .filter(({ conversation, calls }) => conversation === TIMED && calls.every(({ outcome }) => outcome === "ok"))
    .map(({ calls }) => calls.filter(isTimed));
  const [alone, together] = [sent.filter(({ length }) => length === 1).flat(), sent.filter(({ length }) => length > 1)];
  const byTool = groupBy(alone, ({ name }) => name).map((calls) => {
    const sorted = calls.map(lengthOf).sort((a, b) => a - b);
    // The slowest call is left out, since it may have met a cold start or a stall.
    return { name: calls[0].name, lowMs: sorted[0] as number, highMs: sorted.at(-2) ?? (sorted[0] as number) };
  });
  const aloneMsOf = ({ name }: TimedCall): number => byTool.find((tool) => tool.name === name)?.lowMs ?? 0;
  const groups = groupBy(together, ({ length }) => length).map((same) => ({
    size: same[0].length,
    ms: Math.min(...same.map((calls) => Math.max(...calls.map(lengthOf)))),
    aloneMs: same[0].reduce((sum, call) => sum + aloneMsOf(call), 0),
  }));
  const figures = { aloneMs: alone.map(lengthOf), groups, limit: null };
  const largest = together.filter(({ length }) => length === groups.at(-1)?.size);
  const times = largest[0]?.map(aloneMsOf) ?? [0];
  const [longestMs, totalMs] = [Math.max(...times), times.reduce((sum, ms) => sum + ms)];
  if (totalMs - longestMs < Math.max(MIN_SERVER_SAVING_MS, 3 * overheadMs)) {
    const wasSlow =
      byTool.length === 1 && longestMs > 0 && (figures.aloneMs[0] as number) > 2 * MIN_SERVER_SAVING_MS + 4 * longestMs;
    return { ...figures, kind: wasSlow ? "cached" : "quick" };
  }
  // A call in a group cannot be much quicker than a call alone, unless it had less to do.
  const didLess = together.flat().some((call) => !isSteady(lengthOf(call), aloneMsOf(call)));
  if (didLess || byTool.some(({ lowMs, highMs }) => !isSteady(lowMs, highMs))) return { ...figures, kind: "varied" };
  const tookTurns = (calls: TimedCall[]): unknown =>
    queueIn(calls.map((call) => ({ ...call, aloneMs: aloneMsOf(call) })));
  if (largest.length > 1 && largest.every(tookTurns)) return { ...figures, kind: "serial", limit: 1 };
  const canShowLimit = byTool.length === 1 && longestMs >= MIN_SERVER_SAVING_MS && times.length === LARGEST_GROUP;
  return { ...figures, ...(canShowLimit ? limitIn(together, longestMs) : { kind: "overlapped" }) };
}
