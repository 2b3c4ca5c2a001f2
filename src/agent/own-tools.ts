import { gapAfter, parallelMs, waitingAfter } from "../analysis/overlap.js";
import { directCalls } from "../analysis/score.js";
import { nextValueAtMost } from "../analysis/statistics.js";
import { roundMs } from "../base/clock.js";
import { mainConversationsOf, stepsOf, withoutPauses } from "../trace/conversations.js";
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

  /** Each conversation of a serial run counts as one run. */
  learn(trace: Trace): void {
    for (const { steps } of mainConversationsOf(withoutPauses(trace))) {
      const gaps = new Map<string, number[]>();
      for (const step of steps) {
        const [expected, gapMs] = [directCalls(step.request)[0]?.expected, gapAfter(step)];
        if (expected && gapMs !== null) gaps.set(expected, [...(gaps.get(expected) ?? []), gapMs]);
      }
      if (this.runs.unshift(gaps) > MAX_RUNS) this.runs.pop();
    }
  }

  /** A copy of the trace with `soloMs` on each call, and `togetherAtMostMs` on each batch. */
  annotate(trace: Trace): Trace {
    const attempts = new Map<string, number>();
    const requests = trace.requests.map((request) => {
      const timed = request.calls.map((call) => {
        const [id, label] = [call.expected ?? "", `${request.conversation} ${call.expected}`];
        const attempt = attempts.get(label) ?? 0;
        attempts.set(label, attempt + 1);
        // A conversation that offers only some of the tools has no time for the others.
        const times = this.runs.flatMap((run) => run.get(id)?.[attempt] ?? []);
        return {
          call: call.startMs === null && times[0] !== undefined ? { ...call, soloMs: roundMs(times[0]) } : call,
          times,
        };
      });
      const calls = timed.map(({ call }) => call);
      if (calls.filter((call) => call.soloMs !== undefined).length < 2) return { ...request, calls };
      const together = this.runs.map((_, run) =>
        parallelMs(
          timed.map(({ call, times }) => ({ effect: call.effect, ms: times[run] ?? Number.NaN })),
          this.limit,
        ),
      );
      const boundMs = nextValueAtMost(together, FALSE_FINDING_RATE);
      return { ...request, calls, togetherAtMostMs: boundMs === null ? undefined : roundMs(boundMs) };
    });
    return { ...trace, requests };
  }

  /** Whether another serial run is needed to decide if the tools of an annotated trace overlapped. */
  needsMoreRuns(trace: Trace): boolean {
    const isUnclear = stepsOf(withoutPauses(trace)).some(
      (step) => waitingAfter(step, this.limit).ownTools === "too varied",
    );
    return isUnclear && this.runs.length < MAX_RUNS_TO_DECIDE * mainConversationsOf(trace).length;
  }
}
