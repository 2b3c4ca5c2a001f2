import { InputError } from "../base/errors.js";
import { mainRunner, type RunHeader, type TrialRecord, wasTurnedAway } from "../trace/run.js";
import type { Runner, Trace } from "../trace/trace.js";
import { Arm, type ArmName } from "./arm.js";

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
  private readonly setups: Map<Runner, Arm>[];
  /** By trial: the strategies that a later line may replace, as when a run is resumed with a key that works. */
  readonly turnedAway = new Map<string, Set<Runner>>();

  constructor(readonly header: RunHeader) {
    this.setups = header.setups.map(({ scenario, variant }) => {
      // The arms of a set-up share the list, which grows as trials are added.
      const name = { scenario: scenario.name, model: scenario.model, modelsCalled: [], variant };
      return new Map(header.runners.map((strategy) => [strategy, new Arm({ ...name, strategy }, scenario)]));
    });
  }

  add({ setup, trial, traces }: TrialRecord, place = "The run"): void {
    const key = trialKey(setup, trial);
    const lost = this.turnedAway.get(key) ?? new Set();
    for (const [runner, trace] of Object.entries(traces) as [Runner, Trace][]) {
      const arm = this.arm(setup, runner);
      if (arm?.has(trial) && !lost.delete(runner)) {
        throw new InputError(
          `${place} repeats trial ${trial} of ${arm.name.scenario}. Give each shard, and each trial, once.`,
        );
      }
      if (wasTurnedAway(trace)) lost.add(runner);
      if (arm) noteModels(arm.name, trace);
      arm?.add(trial, trace);
    }
    if (lost.size) this.turnedAway.set(key, lost);
    else this.turnedAway.delete(key);
  }

  has(setup: number, trial: number): boolean {
    return this.armsOf(setup).some((arm) => arm.has(trial));
  }

  arm(setup: number, runner: Runner): Arm | undefined {
    return this.setups[setup]?.get(runner);
  }

  armsOf(setup: number): Arm[] {
    return [...(this.setups[setup]?.values() ?? [])];
  }

  mainArm(setup: number): Arm {
    return this.arm(setup, mainRunner(this.header.runners)) as Arm;
  }
}
