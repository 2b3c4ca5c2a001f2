import { InputError } from "../base/errors.js";
import { getOrAdd } from "../base/lists.js";
import { isRetriedOnResume, type RunHeader, type TrialRecord } from "../trace/run.js";
import { type ArmKind, mainArmKind } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { Arm, type ArmName } from "./arm.js";
import { type ServerCalls, serverCallsIn } from "./trial/durations.js";

/** One arm's part of a trial. */
interface ArmTrial {
  setup: number;
  trial: number;
  kind: ArmKind;
  trace: Trace;
  serverCalls: ServerCalls;
}

const trialKey = (setup: number, trial: number): string => `${setup} ${trial}`;

function noteModels({ model, modelsCalled = [] }: ArmName, { requests }: Trace): void {
  for (const request of requests) {
    const name = request.servedModel ?? request.model ?? model;
    if (request.stop === "rejected" || modelsCalled.includes(name)) continue;
    modelsCalled.push(name);
    modelsCalled.sort();
  }
}

/** All the trials of a run, by set-up and strategy. */
export class Tally {
  private readonly setups: Map<ArmKind, Arm>[];
  /** Saved traces that a retry may still replace, as when a run is resumed with a key that works. No arm has them yet. */
  private readonly held = new Map<string, Map<ArmKind, ArmTrial>>();
  /** How much waiting abreast skipped in an agent's runs, in whole milliseconds for each. */
  skippedMs = 0;
  /** For each set-up that went back to real time, the reason. */
  readonly whyRealTime = new Map<number, string>();

  constructor(readonly header: RunHeader) {
    this.setups = header.setups.map(({ scenario, variant }) => {
      // The arms of a set-up share the list, which grows as trials are added.
      const name = { scenario: scenario.name, model: scenario.model, modelsCalled: [], variant };
      return new Map(header.runners.map((strategy) => [strategy, new Arm({ ...name, strategy }, scenario)]));
    });
  }

  add(record: TrialRecord): void {
    for (const part of this.partsOf(record)) this.count(part);
  }

  /** Adds a line of a run file. A trace that may be retried is held back until its retry is added, or until `settle`. */
  addSaved(record: TrialRecord, place: string): void {
    for (const part of this.partsOf(record)) {
      const { setup, trial, kind, trace } = part;
      const arm = this.arm(setup, kind);
      if (arm?.has(trial)) {
        throw new InputError(
          `${place} repeats trial ${trial} of ${arm.name.scenario}. Give each shard, and each trial, once.`,
        );
      }
      if (isRetriedOnResume(trace)) getOrAdd(this.held, trialKey(setup, trial), () => new Map()).set(kind, part);
      else this.count(part);
    }
  }

  /** The strategies of a trial that a resumed run should try again. */
  toRetry(setup: number, trial: number): ArmKind[] {
    return [...(this.held.get(trialKey(setup, trial))?.keys() ?? [])];
  }

  /** Counts the held traces that no retry has replaced. */
  settle(): void {
    for (const parts of this.held.values()) for (const part of parts.values()) this.count(part);
  }

  private partsOf({ setup, trial, traces }: TrialRecord): ArmTrial[] {
    const serverCalls = serverCallsIn(traces, this.header.setups[setup]?.scenario);
    return Object.entries(traces).map(([kind, trace]) => ({ setup, trial, kind: kind as ArmKind, trace, serverCalls }));
  }

  private count({ setup, trial, kind, trace, serverCalls }: ArmTrial): void {
    this.held.get(trialKey(setup, trial))?.delete(kind);
    const arm = this.arm(setup, kind);
    if (arm) noteModels(arm.name, trace);
    arm?.add(trial, trace, serverCalls);
    if (typeof trace.skippedMs === "number") this.skippedMs += Math.round(trace.skippedMs);
    if (typeof trace.whyRealTime === "string") this.whyRealTime.set(setup, trace.whyRealTime);
  }

  has(setup: number, trial: number): boolean {
    return this.armsOf(setup).some((arm) => arm.has(trial));
  }

  arm(setup: number, kind: ArmKind): Arm | undefined {
    return this.setups[setup]?.get(kind);
  }

  armsOf(setup: number): Arm[] {
    return [...(this.setups[setup]?.values() ?? [])];
  }

  mainArm(setup: number): Arm {
    return this.arm(setup, mainArmKind(this.header.runners)) as Arm;
  }
}
