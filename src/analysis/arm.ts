import type { Scenario } from "../scenario/schema.js";
import { isSameSetup, type SetupId } from "../scenario/setup.js";
import type { ArmKind } from "../trace/strategies.js";
import type { Failure, Trace } from "../trace/trace.js";
import { EfficiencyTally } from "./efficiency.js";
import { CallTally } from "./failed-calls.js";
import { type FindingKind, isFault, type TrialFinding } from "./findings/kinds.js";
import { FindingTally } from "./findings/tally.js";
import type { ServerCalls } from "./trial/durations.js";
import { analyseTrial } from "./trial/index.js";
import { METRICS, type Metric } from "./trial/metrics.js";
import type { Reason } from "./trial/score.js";
import { Unchecked } from "./unchecked.js";

export interface ArmName extends SetupId {
  strategy: ArmKind;
}

export const isSameArm = (a: ArmName, b: ArmName): boolean => isSameSetup(a, b) && a.strategy === b.strategy;

/** The first trials keep their whole traces for drawing: from 5 to 200 trials, with about 4,000 calls in total. */
function trialsToKeep(scenario: Scenario | null): number {
  return Math.min(200, Math.max(5, Math.floor(4000 / (scenario?.calls.length || 1))));
}

const OFFSETS = Object.fromEntries(METRICS.map((metric, offset) => [metric, offset])) as Record<Metric, number>;
const placeOf = (metric: Metric, trial: number): number => trial * METRICS.length + OFFSETS[metric];

/** Stores the trials of one arm as a few numbers each. The results do not depend on the order of adding. */
export class Arm {
  readonly findings = new FindingTally();
  readonly efficiency = new EfficiencyTally();
  readonly calls = new CallTally();
  /** Why completed trials were not correct, with the first such trial and their number. */
  readonly mistakes = new Map<string, Reason & { trial: number; trials: number }>();
  readonly failures = new Map<number, Failure>();
  readonly kept = new Map<number, Trace>();
  slowest: { trial: number; trace: Trace; wallMs: number } | undefined;
  completed = 0;
  correct = 0;
  /** Whether its trials are an agent's, which plays all the conversations that a scenario lists. */
  playsConversations = false;
  retries = 0;
  retryWaitMs = 0;
  readonly unchecked = new Unchecked();
  /** Whether a failed write kept an expected call from ever running, in a trial that completed. */
  hasUnrunCalls = false;
  /** One more than the highest trial number. */
  length = 0;
  /** Each trial's metrics, one trial after another. They are kept outside the heap, since a log can have a million trials. */
  private values = new Float64Array();
  /** For drawing: the findings of each trace that is still held. */
  readonly findingsIn = new WeakMap<Trace, TrialFinding[]>();
  /** The kinds of finding in each trial that has any. */
  readonly trialFindings = new Map<number, FindingKind[]>();

  constructor(
    readonly name: ArmName,
    readonly scenario: Scenario | null,
    private readonly keptTrials = trialsToKeep(scenario),
  ) {}

  /** Each trial may be added only once. */
  add(trial: number, recorded: Trace, serverCalls?: ServerCalls): void {
    const { name, scenario } = this;
    const { trace, metrics, ideal, findings, mistake, hasUnrunCalls } = analyseTrial(
      recorded,
      name.strategy,
      scenario,
      serverCalls,
    );
    this.makeRoomFor(trial);
    for (const metric of METRICS) this.values[placeOf(metric, trial)] = metrics[metric];
    const kinds = findings.map(({ kind }) => kind);
    if (kinds.length) this.trialFindings.set(trial, kinds);
    if (kinds.length) this.findingsIn.set(trace, findings);

    this.findings.add(trial, trace, findings);
    this.playsConversations ||= trace.conversations !== undefined;
    this.retries += trace.retries;
    this.retryWaitMs += trace.retryWaitMs;
    if (name.strategy === "agent") this.unchecked.add(trial, trace, scenario);
    if (trial < this.keptTrials) this.kept.set(trial, trace);
    if (trace.failure) {
      this.failures.set(trial, trace.failure);
      return;
    }
    this.completed++;
    this.calls.add(trial, trace);
    if (metrics.correct) this.correct++;
    this.hasUnrunCalls ||= hasUnrunCalls;
    if (ideal) this.efficiency.add(metrics, ideal);
    if (mistake) {
      const before = this.mistakes.get(mistake.clause) ?? { trial, trials: 0 };
      this.mistakes.set(mistake.clause, {
        ...mistake,
        trial: Math.min(trial, before.trial),
        trials: before.trials + 1,
      });
    }
    const lead = metrics.wallMs - (this.slowest?.wallMs ?? -1);
    if (lead > 0 || (lead === 0 && trial < (this.slowest?.trial ?? 0)))
      this.slowest = { trial, trace, wallMs: metrics.wallMs };
  }

  /** Whether the provider, and not the model or the loop, made the trial fail. */
  failedAtProvider(trial: number): boolean {
    const kind = this.failures.get(trial)?.kind;
    return kind === "unavailable" || (kind === "rejected" && !this.faultIn(trial));
  }

  /** How many trials there are, apart from those in which the provider failed. */
  get judged(): number {
    return this.completed + [...this.failures.keys()].filter((trial) => !this.failedAtProvider(trial)).length;
  }

  has(trial: number): boolean {
    return !Number.isNaN(this.value("requests", trial));
  }

  isCompleted(trial: number): boolean {
    return this.has(trial) && !this.failures.has(trial);
  }

  /** Unlike `sample`, this also returns the value of a failed trial. */
  value(metric: Metric, trial: number): number {
    return this.values[placeOf(metric, trial)] ?? Number.NaN;
  }

  faultIn(trial: number): FindingKind | undefined {
    return this.trialFindings.get(trial)?.find(isFault);
  }

  /** Returns one value for each trial, which is NaN if the trial did not complete. */
  sample(measure: Measure, maxTrials = this.length): Float64Array {
    return this.valuesOf(measure, Math.min(this.length, maxTrials), (trial) => this.isCompleted(trial));
  }

  /** The same, with the trials that failed through the model's fault. One that loops spends the most. */
  spent(measure: Measure): Float64Array {
    return this.valuesOf(measure, this.length, (trial) => !this.failedAtProvider(trial));
  }

  private valuesOf(measure: Measure, trials: number, counts: (trial: number) => boolean): Float64Array {
    const valueAt =
      measure in DERIVED
        ? (trial: number): number => DERIVED[measure as keyof typeof DERIVED](this, trial)
        : (trial: number): number => this.value(measure as Metric, trial);
    return new Float64Array(trials).map((_, trial) => (counts(trial) ? valueAt(trial) : Number.NaN));
  }

  private makeRoomFor(trial: number): void {
    this.length = Math.max(this.length, trial + 1);
    if (this.length * METRICS.length <= this.values.length) return;
    const longer = new Float64Array(Math.floor(1.25 * this.length) * METRICS.length).fill(Number.NaN);
    longer.set(this.values);
    this.values = longer;
  }
}

const DERIVED = {
  tokens: (arm: Arm, trial: number): number => arm.value("inputTokens", trial) + arm.value("outputTokens", trial),
  overlap: (arm: Arm, trial: number): number =>
    Math.min(1, Math.max(0, arm.value("savedMs", trial) / arm.value("possibleMs", trial))),
  toolsPerResponse: (arm: Arm, trial: number): number =>
    arm.value("toolCalls", trial) / arm.value("toolResponses", trial),
};

export type Measure = Metric | keyof typeof DERIVED;
