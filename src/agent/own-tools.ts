import { gapAfter, parallelMs, waitingAfter } from "../analysis/overlap.js";
import { directCalls } from "../analysis/score.js";
import { nextValueAtMost } from "../analysis/statistics.js";
import { roundMs } from "../base/clock.js";
import { getOrAdd } from "../base/lists.js";
import { mainConversationsOf, stepsOf, withoutPauses } from "../trace/conversations.js";
import type { Trace } from "../trace/trace.js";

/** The chance that overlapping tools exceed the bound. It is 1% in all, split over up to three checks. */
const FALSE_FINDING_RATE = 0.01 / 3;
/** Up to this many serial runs are made to learn how much the tools' times vary. */
const MAX_RUNS_TO_DECIDE = 4;
const MAX_RUNS = 50;

export function ranOwnToolsInBatch({ requests }: Trace): boolean {
  return requests.some(
    ({ calls }) =>
      calls.length > 1 && calls.some((call) => call.startMs === null && call.sentBack && call.outcome !== "skipped"),
  );
}

/** Measures an agent's own tools by the gap after each response, in runs where the mock sends one call at a time. */
export class SoloTimes {
  /** The serial runs, newest first. Each maps an expected call to the times of its attempts. */
  private readonly runs: Map<string, number[]>[] = [];

  constructor(private readonly limit: number) {}

  /** Each conversation of a serial run counts as one run. */
  learn(trace: Trace): void {
    for (const { steps } of mainConversationsOf(withoutPauses(trace))) {
      const gaps = new Map<string, number[]>();
      for (const step of steps) {
        const [expected, gapMs] = [directCalls(step.request)[0]?.expected, gapAfter(step)];
        if (expected && gapMs !== null) getOrAdd(gaps, expected, () => []).push(gapMs);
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
        const soloMs = call.startMs === null ? times[0] : undefined;
        return { call: soloMs === undefined ? call : { ...call, soloMs: roundMs(soloMs) }, times };
      });
      const calls = timed.map(({ call }) => call);
      if (calls.filter((call) => call.soloMs !== undefined).length < 2) return { ...request, calls };
      const together = this.runs.map((_, run) => {
        const lengths = timed.map(({ call, times }) => ({ effect: call.effect, ms: times[run] ?? Number.NaN }));
        return parallelMs(lengths, this.limit);
      });
      const boundMs = nextValueAtMost(together, FALSE_FINDING_RATE);
      return { ...request, calls, togetherAtMostMs: boundMs === null ? undefined : roundMs(boundMs) };
    });
    return { ...trace, requests };
  }

  /** Whether another serial run is needed to decide if the tools of an annotated trace overlapped. */
  needsMoreRuns(trace: Trace): boolean {
    const steps = stepsOf(withoutPauses(trace));
    const isUnclear = steps.some((step) => waitingAfter(step, this.limit).ownTools === "too varied");
    return isUnclear && this.runs.length < MAX_RUNS_TO_DECIDE * mainConversationsOf(trace).length;
  }
}
