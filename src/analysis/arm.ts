import type { Cloned } from "../base/cloned.js";
import type { Scenario } from "../scenario/schema.js";
import { isSameSetup, type SetupId } from "../scenario/setup.js";
import { type ArmKind, concurrencyOf } from "../trace/strategies.js";
import type { Failure, Trace } from "../trace/trace.js";
import { EfficiencyTally } from "./efficiency.js";
import { CallTally } from "./failed-calls.js";
import { ALL_KINDS, FINDING_KINDS, type FindingKind } from "./findings/kinds.js";
import { FindingTally } from "./findings/tally.js";
import { METRICS, type Metric } from "./metrics.js";
import { analyseTrial } from "./trial.js";
import { Unchecked } from "./unchecked.js";

export interface ArmName extends SetupId {
  strategy: ArmKind;
}

export const isSameArm = (a: ArmName, b: ArmName): boolean => isSameSetup(a, b) && a.strategy === b.strategy;

/** A trial has a cell for each metric, followed by these two. All are NaN until the trial is added. */
const STATE = METRICS.length;
const LOOP_FINDING = STATE + 1;
const STRIDE = STATE + 2;
/** Trials are kept in pages, since one growing array would need three times its size while it is copied. */
const PAGE_TRIALS = 64;
const [COMPLETED, FAILED] = [1, 2];

/** The first trials keep their whole traces for drawing: from 5 to 200 trials, with about 4,000 calls in total. */
function trialsToKeep(scenario: Scenario | null): number {
  return Math.min(200, Math.max(5, Math.floor(4000 / (scenario?.calls.length || 1))));
}

/** Stores the trials of one arm as a few numbers each. The results do not depend on the order of adding. */
export class Arm {
  readonly findings = new FindingTally();
  readonly efficiency = new EfficiencyTally();
  readonly calls = new CallTally();
  /** Why completed trials were not correct, with the first such trial and their number. */
  readonly mistakes = new Map<string, { trial: number; trials: number }>();
  readonly failures = new Map<number, Failure>();
  readonly kept = new Map<number, Trace>();
  slowest: { trial: number; trace: Trace; wallMs: number } | undefined;
  /** One more than the highest trial number. */
  length = 0;
  completed = 0;
  correct = 0;
  /** Whether its trials are an agent's, which plays all the conversations that a scenario lists. */
  playsConversations = false;
  retries = 0;
  retryWaitMs = 0;
  readonly unchecked = new Unchecked();
  /** Whether a failed write kept an expected call from ever running, in a trial that completed. */
  hasUnrunCalls = false;
  readonly pages: Float64Array[] = [];

  constructor(
    readonly name: ArmName,
    readonly scenario: Scenario | null,
    private readonly keptTrials = trialsToKeep(scenario),
  ) {}

  add(trial: number, recorded: Trace): void {
    const { name, scenario } = this;
    const { trace, metrics, ideal, findings, mistake, hasUnrunCalls } = analyseTrial(recorded, name.strategy, scenario);
    const cells = this.cellsFor(trial);
    for (let index = 0; index < STATE; index++) cells[index] = metrics[METRICS[index] as Metric];
    cells[STATE] = trace.failure ? FAILED : COMPLETED;
    const loopFinding = findings.find(({ kind }) => FINDING_KINDS[kind].layer === "loop");
    cells[LOOP_FINDING] = loopFinding ? ALL_KINDS.indexOf(loopFinding.kind) : -1;

    this.findings.add(trial, trace, findings);
    this.playsConversations ||= trace.conversations !== undefined;
    this.retries += trace.retries;
    this.retryWaitMs += trace.retryWaitMs;
    if (name.strategy === "agent") this.unchecked.add(trace, scenario);
    if (trial < this.keptTrials) this.kept.set(trial, trace);
    if (trace.failure) {
      this.failures.set(trial, trace.failure);
      return;
    }
    this.failures.delete(trial);
    this.completed++;
    this.calls.add(trial, trace);
    if (metrics.correct) this.correct++;
    this.hasUnrunCalls ||= hasUnrunCalls;
    if (ideal) this.efficiency.add(metrics, ideal, concurrencyOf("agent", scenario?.max_concurrency));
    if (mistake) {
      const before = this.mistakes.get(mistake) ?? { trial, trials: 0 };
      this.mistakes.set(mistake, { trial: Math.min(trial, before.trial), trials: before.trials + 1 });
    }
    const lead = metrics.wallMs - (this.slowest?.wallMs ?? -1);
    if (lead > 0 || (lead === 0 && trial < (this.slowest?.trial ?? 0)))
      this.slowest = { trial, trace, wallMs: metrics.wallMs };
  }

  /** Adds the trials of another arm after its own. Only for logs, so nothing that needs an answer key is added. */
  append(later: Cloned<Arm>): void {
    const offset = this.length;
    for (let trial = 0; trial < later.length; trial++) {
      const start = (trial % PAGE_TRIALS) * STRIDE;
      const page = later.pages[Math.floor(trial / PAGE_TRIALS)] as Float64Array;
      this.cellsFor(offset + trial).set(page.subarray(start, start + STRIDE));
    }
    this.findings.append(later.findings, offset);
    this.calls.append(later.calls, offset);
    this.efficiency.merge(later.efficiency);
    for (const key of ["completed", "retries", "retryWaitMs"] as const) this[key] += later[key];
    for (const [trial, failure] of later.failures) this.failures.set(offset + trial, failure);
    for (const [trial, trace] of later.kept) if (offset + trial < this.keptTrials) this.kept.set(offset + trial, trace);
    if (later.slowest && later.slowest.wallMs > (this.slowest?.wallMs ?? -1))
      this.slowest = { ...later.slowest, trial: offset + later.slowest.trial };
  }

  /** Whether the provider, and not the model or the loop, made the trial fail. */
  failedAtProvider(trial: number): boolean {
    const kind = this.failures.get(trial)?.kind;
    return kind === "unavailable" || (kind === "rejected" && !this.loopFinding(trial));
  }

  /** How many trials there are, apart from those in which the provider failed. */
  get judged(): number {
    return this.completed + [...this.failures.keys()].filter((trial) => !this.failedAtProvider(trial)).length;
  }

  has(trial: number): boolean {
    return !Number.isNaN(this.cell(trial, STATE));
  }

  isCompleted(trial: number): boolean {
    return this.cell(trial, STATE) === COMPLETED;
  }

  /** Unlike `sample`, this also returns the value of a failed trial. */
  value(metric: Metric, trial: number): number {
    return this.cell(trial, METRICS.indexOf(metric));
  }

  loopFinding(trial: number): FindingKind | undefined {
    return ALL_KINDS[this.cell(trial, LOOP_FINDING)];
  }

  /** Returns one value for each trial, which is NaN if the trial did not complete. */
  sample(measure: Measure, maxTrials = this.length): Float64Array {
    const column = METRICS.indexOf(measure as Metric);
    const valueAt = measure in DERIVED ? DERIVED[measure as keyof typeof DERIVED] : undefined;
    const values = new Float64Array(Math.min(this.length, maxTrials)).fill(Number.NaN);
    for (let trial = 0; trial < values.length; trial++) {
      const page = this.pages[Math.floor(trial / PAGE_TRIALS)];
      const start = (trial % PAGE_TRIALS) * STRIDE;
      if (page?.[start + STATE] !== COMPLETED) continue;
      values[trial] = valueAt ? valueAt(this, trial) : (page[start + column] as number);
    }
    return values;
  }

  private cell(trial: number, index: number): number {
    return this.pages[Math.floor(trial / PAGE_TRIALS)]?.[(trial % PAGE_TRIALS) * STRIDE + index] ?? Number.NaN;
  }

  private cellsFor(trial: number): Float64Array {
    this.length = Math.max(this.length, trial + 1);
    const number = Math.floor(trial / PAGE_TRIALS);
    this.pages[number] ??= new Float64Array(PAGE_TRIALS * STRIDE).fill(Number.NaN);
    return this.pages[number].subarray((trial % PAGE_TRIALS) * STRIDE);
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
