import { gapAfter, parallelMs, waitingAfter } from "../analysis/overlap.js";
import { directCalls } from "../analysis/score.js";
import { nextValueAtMost } from "../analysis/statistics.js";
import { roundMs } from "../base/clock.js";
import type { Trace } from "../trace/trace.js";

/** How often a loop that does overlap its tools may take longer than the bound, by chance: 1%, over the looks below. */
const FALSE_FINDING_RATE = 0.01 / 3;
/** Serial runs are repeated up to this many, to learn how much the tools vary. */
const MAX_RUNS_TO_DECIDE = 4;
const MAX_RUNS = 50;

export function ranOwnToolsInBatch({ requests }: Trace): boolean {
  return requests.some(
    ({ calls }) =>
      calls.length > 1 && calls.some((call) => call.startMs === null && call.sentBack && call.outcome !== "skipped"),
  );
}

/** How long an agent's own tools take alone: the gap after each response, when the mock hands out one call at a time. */
export class SoloTimes {
  /** Newest first. Each gives the time of every attempt at each expected call. */
  private readonly runs: Map<string, number[]>[] = [];

  constructor(private readonly limit: number) {}

  learn({ requests }: Trace): void {
    const gaps = new Map<string, number[]>();
    for (const [index, request] of requests.entries()) {
      const expected = directCalls(request)[0]?.expected;
      const gapMs = gapAfter(request, requests[index + 1]);
      if (expected && gapMs !== null) gaps.set(expected, [...(gaps.get(expected) ?? []), gapMs]);
    }
    if (this.runs.unshift(gaps) > MAX_RUNS) this.runs.pop();
  }

  /** Notes those times in a trace. Gives whether one more serial run could show that its tools took turns. */
  annotate({ requests }: Trace): boolean {
    const attempts = new Map<string | null, number>();
    for (const request of requests) {
      const byRun = request.calls.map((call) => {
        const attempt = attempts.get(call.expected) ?? 0;
        attempts.set(call.expected, attempt + 1);
        const times = this.runs.map((run) => run.get(call.expected ?? "")?.[attempt] ?? Number.NaN);
        if (call.startMs === null && Number.isFinite(times[0])) call.soloMs = roundMs(times[0] ?? 0);
        return { effect: call.effect, times };
      });
      if (request.calls.filter((call) => call.soloMs !== undefined).length < 2) continue;
      const together = this.runs.map((_, run) =>
        parallelMs(
          byRun.map(({ effect, times }) => ({ effect, ms: times[run] ?? Number.NaN })),
          this.limit,
        ),
      );
      const boundMs = nextValueAtMost(together, FALSE_FINDING_RATE);
      if (boundMs !== null) request.togetherAtMostMs = roundMs(boundMs);
    }
    const isUnclear = requests.some(
      (request, index) => waitingAfter(request, requests[index + 1], this.limit).ownTools === "too varied",
    );
    return isUnclear && this.runs.length < MAX_RUNS_TO_DECIDE;
  }
}
