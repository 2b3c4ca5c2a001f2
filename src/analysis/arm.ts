import type { SetupId } from "../scenario/matrix.js";
import type { Scenario } from "../scenario/schema.js";
import type { ArmKind } from "../trace/strategies.js";
import type { Failure, Trace } from "../trace/trace.js";
import { FindingTally } from "./findings/index.js";
import { FINDING_KINDS, type FindingKind } from "./findings/kinds.js";
import { METRICS, type Metric, type TrialMetrics } from "./metrics.js";
import { known } from "./statistics.js";
import { analyseTrial } from "./trial.js";

export interface ArmName extends SetupId {
  strategy: ArmKind;
}

/** A trial's cells: each metric, then these two. */
const STATE = METRICS.length;
const LOOP_FINDING = STATE + 1;
const STRIDE = STATE + 2;
/** Trials are kept in pages, since one growing array would need three times its size while it is copied. */
const PAGE_TRIALS = 64;
const [ABSENT, COMPLETED, FAILED] = [0, 1, 2];
const KINDS = Object.keys(FINDING_KINDS) as FindingKind[];

/** Whole traces are kept for drawing: those of the first trials, as many as hold about this many calls. */
const KEPT = { max: 200, min: 5, calls: 4000 };

/** The trials of one arm, as a few numbers each. What it gives does not depend on the order in which they came. */
export class Arm {
  readonly findings = new FindingTally();
  readonly failures = new Map<number, Failure>();
  readonly kept = new Map<number, Trace>();
  slowest: { trial: number; trace: Trace; wallMs: number } | undefined;
  /** One more than the highest trial number. */
  length = 0;
  completed = 0;
  retries = 0;
  retryWaitMs = 0;
  /** Why it could not always be told whether an agent's own tools overlapped. */
  readonly unknownOverlap = new Set<TrialMetrics["cannotTell"]>();
  /** Whether a failed write kept an expected call from ever running, in a trial that completed. */
  hasUnrunCalls = false;
  firstMistake: { trial: number; text: string } | undefined;
  private readonly pages: Float64Array[] = [];
  private readonly keptTrials: number;

  constructor(
    readonly name: ArmName,
    readonly scenario: Scenario | null,
    keptTrials?: number,
  ) {
    const fitting = Math.floor(KEPT.calls / (scenario?.calls.length || 1));
    this.keptTrials = keptTrials ?? Math.min(KEPT.max, Math.max(KEPT.min, fitting));
  }

  add(trial: number, recorded: Trace): void {
    const { trace, metrics, findings, mistake, hasUnrunCalls } = analyseTrial(
      recorded,
      this.name.strategy,
      this.scenario,
    );
    const cells = this.cellsFor(trial);
    for (let index = 0; index < STATE; index++) cells[index] = metrics[METRICS[index] as Metric];
    cells[STATE] = trace.failure ? FAILED : COMPLETED;
    const loopFinding = findings.find(({ kind }) => FINDING_KINDS[kind].layer === "loop");
    cells[LOOP_FINDING] = loopFinding ? KINDS.indexOf(loopFinding.kind) : -1;

    this.findings.add(trial, trace, findings);
    this.retries += trace.retries;
    this.retryWaitMs += trace.retryWaitMs;
    if (metrics.cannotTell) this.unknownOverlap.add(metrics.cannotTell);
    if (trial < this.keptTrials) this.kept.set(trial, trace);
    if (trace.failure) {
      this.failures.set(trial, trace.failure);
      return;
    }
    this.failures.delete(trial);
    this.completed++;
    this.hasUnrunCalls ||= hasUnrunCalls;
    if (mistake && trial < (this.firstMistake?.trial ?? this.length)) this.firstMistake = { trial, text: mistake };
    const lead = metrics.wallMs - (this.slowest?.wallMs ?? -1);
    if (lead > 0 || (lead === 0 && trial < (this.slowest?.trial ?? 0)))
      this.slowest = { trial, trace, wallMs: metrics.wallMs };
  }

  /** Whether the provider, and not the model or the loop, made the trial fail. */
  failedAtProvider(trial: number): boolean {
    const kind = this.failures.get(trial)?.kind;
    return kind === "unavailable" || (kind === "rejected" && !this.loopFinding(trial));
  }

  get correct(): number {
    return known(this.sample("correct")).reduce((sum, isCorrect) => sum + isCorrect, 0);
  }

  /** How many trials there are, apart from those in which the provider failed. */
  get judged(): number {
    return this.completed + [...this.failures.keys()].filter((trial) => !this.failedAtProvider(trial)).length;
  }

  has(trial: number): boolean {
    return (this.cell(trial, STATE) ?? ABSENT) !== ABSENT;
  }

  isCompleted(trial: number): boolean {
    return this.cell(trial, STATE) === COMPLETED;
  }

  /** Also for a failed trial. */
  value(metric: Metric, trial: number): number {
    return this.has(trial) ? (this.cell(trial, METRICS.indexOf(metric)) ?? Number.NaN) : Number.NaN;
  }

  loopFinding(trial: number): FindingKind | undefined {
    return this.has(trial) ? KINDS[this.cell(trial, LOOP_FINDING) ?? -1] : undefined;
  }

  /** By trial, with NaN for each that did not complete. */
  sample(measure: Measure): Float64Array {
    const column = METRICS.indexOf(measure as Metric);
    const valueAt = measure in DERIVED ? DERIVED[measure as keyof typeof DERIVED] : undefined;
    const values = new Float64Array(this.length).fill(Number.NaN);
    for (let trial = 0; trial < this.length; trial++) {
      if (this.isCompleted(trial))
        values[trial] = valueAt ? valueAt(this, trial) : (this.cell(trial, column) ?? Number.NaN);
    }
    return values;
  }

  private cell(trial: number, index: number): number | undefined {
    return this.pages[Math.floor(trial / PAGE_TRIALS)]?.[(trial % PAGE_TRIALS) * STRIDE + index];
  }

  private cellsFor(trial: number): Float64Array {
    this.length = Math.max(this.length, trial + 1);
    const number = Math.floor(trial / PAGE_TRIALS);
    this.pages[number] ??= new Float64Array(PAGE_TRIALS * STRIDE);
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
