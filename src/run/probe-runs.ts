import { judgeProbe, needsSecondTrial, skipped, wasStopped, whyNotApplicable } from "../analysis/check/judge.js";
import type { Probe } from "../analysis/check/probes.js";
import type { ProbeResult } from "../analysis/check/result.js";
import { groupBy } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import type { Trace } from "../trace/trace.js";
import type { MeasureCommand } from "./options.js";
import { makePlan } from "./plan.js";
import { Session } from "./session.js";

/**
 * How long an agent may go without a request, unless the user says. The first probe must allow for a slow start. The
 * others add the time that the start took, and are less patient with an agent that has already hung.
 */
const PATIENCE_MS = { first: 15_000, later: 8_000, afterHang: 2_000 };

export interface ProbeRun {
  probe: Probe;
  scenario: Scenario;
  result: ProbeResult;
  trace?: Trace;
  /** What the agent printed as it failed. */
  notices?: string[];
}

/** Runs the trials of a check: the first probe alone, to learn how the agent starts and calls the API, and then the rest. */
export class ProbeRuns {
  readonly runs: ProbeRun[];
  private finished = 0;

  constructor(
    probes: [Probe, Scenario][],
    private readonly command: MeasureCommand,
    private readonly knowsLimit: boolean,
  ) {
    const reason = "The check was interrupted before this probe had run.";
    this.runs = probes.map(([probe, scenario]) => ({ probe, scenario, result: skipped(probe, scenario, reason) }));
  }

  async run(): Promise<void> {
    const [first, ...rest] = this.runs;
    if (!first) return;
    const startMs = performance.now();
    await this.runTrials([first], PATIENCE_MS.first);
    const { trace } = first;
    if (!trace) return;
    if (!trace.requests.length) {
      for (const each of this.runs) each.result = skipped(each.probe, each.scenario, trace.failure?.message ?? "");
      return;
    }
    const elapsedMs = performance.now() - startMs;
    // After a hang, the time that the agent itself took is what is left over from the timeout.
    const timeoutMs = wasStopped(trace)
      ? PATIENCE_MS.afterHang + (elapsedMs % PATIENCE_MS.first)
      : PATIENCE_MS.later + 2 * elapsedMs;
    const applicable = rest.filter((each) => {
      const reason = whyNotApplicable(each.scenario, trace);
      if (reason) each.result = skipped(each.probe, each.scenario, reason);
      return !reason;
    });
    this.finished += rest.length - applicable.length;
    // A server reads its variables only as it starts, so it is started again for another limit.
    for (const group of groupBy(applicable, ({ scenario }) => scenario.max_concurrency))
      await this.runTrials(group, timeoutMs);
    const doubtful = this.runs.filter(({ result }) => needsSecondTrial(result));
    for (const each of doubtful) await this.runTrials([each], timeoutMs);
  }

  private async runTrials(runs: ProbeRun[], usualTimeoutMs: number): Promise<void> {
    const { signal, onProgress, agentTimeoutMs = Math.ceil(usualTimeoutMs / 1000) * 1000 } = this.command;
    if (signal?.aborted) return;
    const plan = await makePlan({ ...this.command, agentTimeoutMs, scenarios: runs.map(({ scenario }) => scenario) });
    // A trial's notices come just before its record.
    const notices: string[] = [];
    const onNotice = (text: string): unknown => notices.push(text);
    const session = new Session(plan, { signal, onNotice }, ({ setup, traces }) => {
      const [run, trace] = [runs[setup] as ProbeRun, traces.agent as Trace];
      if (!run.trace) onProgress?.({ done: ++this.finished, total: this.runs.length });
      const result = judgeProbe(run.probe, run.scenario, trace, this.knowsLimit);
      Object.assign(run, { trace, result, notices: notices.splice(0) });
    });
    await session.run();
  }
}
