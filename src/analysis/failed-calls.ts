import { hasFailed, type Outcome, type ToolCall, type Trace } from "../trace/trace.js";

/** The calls of one tool that failed in one way, over all of an arm's completed trials. */
export interface CallFailure {
  tool: string;
  outcome: Outcome;
  calls: number;
  /** The first trial with such a call, and that call's error if abreast ran the tool. */
  trial: number;
  error?: string;
}

export interface FailedCalls {
  /** Means for a completed trial. */
  calls: number | null;
  failedCalls: number | null;
  callFailures: CallFailure[];
}

const MAX_LISTED = 5;

/** For a call whose end nobody saw, only what the model was told shows how it went. */
export function isFailedCall(call: ToolCall): boolean {
  return hasFailed(call) || (call.outcome === null && call.sentBack === "error");
}

/** Counts an arm's tool calls, and those that failed. The result does not depend on the order of adding. */
export class CallTally {
  calls = 0;
  readonly failures = new Map<string, CallFailure>();

  add(trial: number, { requests }: Trace): void {
    for (const { calls } of requests) {
      for (const call of calls) {
        this.calls++;
        if (!isFailedCall(call)) continue;
        this.count({ tool: call.name, outcome: call.outcome ?? "error", calls: 1, trial, error: call.error });
      }
    }
  }

  result(trials: number): FailedCalls {
    const all = [...this.failures].sort(([a, x], [b, y]) => y.calls - x.calls || (a < b ? -1 : 1));
    const failed = all.reduce((sum, [, { calls }]) => sum + calls, 0);
    return {
      calls: trials ? this.calls / trials : null,
      failedCalls: trials ? failed / trials : null,
      callFailures: all.slice(0, MAX_LISTED).map(([, failure]) => failure),
    };
  }

  private count(failure: CallFailure): void {
    const key = `${failure.tool} ${failure.outcome}`;
    const before = this.failures.get(key);
    const first = before && before.trial <= failure.trial ? before : failure;
    this.failures.set(key, { ...first, calls: (before?.calls ?? 0) + failure.calls });
  }
}
