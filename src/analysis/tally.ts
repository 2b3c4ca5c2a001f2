import { InputError } from "../base/errors.js";
import { isRetriedOnResume, type RunHeader, type TrialRecord } from "../trace/run.js";
import { type ArmKind, mainArmKind } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { Arm, type ArmName } from "./arm.js";
import { withAloneTimes } from "./server-calls.js";

export const trialKey = (setup: number, trial: number): string => `${setup} ${trial}`;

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
  /** For each trial, the strategies that a later line may replace, as when a run is resumed with a key that works. */
  readonly retriedOnResume = new Map<string, Set<ArmKind>>();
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

  add({ setup, trial, traces }: TrialRecord, place = "The run"): void {
    const key = trialKey(setup, trial);
    const replaceable = this.retriedOnResume.get(key) ?? new Set();
    for (const [kind, trace] of Object.entries(withAloneTimes(traces, this.header.setups[setup]?.scenario)) as [
      ArmKind,
      Trace,
    ][]) {
      const arm = this.arm(setup, kind);
      if (arm?.has(trial) && !replaceable.delete(kind)) {
        throw new InputError(
          `${place} repeats trial ${trial} of ${arm.name.scenario}. Give each shard, and each trial, once.`,
        );
      }
      if (isRetriedOnResume(trace)) replaceable.add(kind);
      if (arm) noteModels(arm.name, trace);
      arm?.add(trial, trace);
      if (typeof trace.skippedMs === "number") this.skippedMs += Math.round(trace.skippedMs);
      if (typeof trace.whyRealTime === "string") this.whyRealTime.set(setup, trace.whyRealTime);
    }
    if (replaceable.size) this.retriedOnResume.set(key, replaceable);
    else this.retriedOnResume.delete(key);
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
