import { InputError } from "../base/errors.js";
import { setupName } from "../scenario/matrix.js";
import { mainRunner, type RunHeader, type TrialRecord, wasTurnedAway } from "../trace/run.js";
import type { Runner, Trace } from "../trace/trace.js";
import { Arm } from "./arm.js";

/** All the trials of a run, by set-up and strategy. */
export class Tally {
  private readonly setups: Map<Runner, Arm>[];
  /** Trials that a later line may replace, as when a run is resumed with a key that works. */
  private readonly turnedAway = new Set<string>();

  constructor(readonly header: RunHeader) {
    this.setups = header.setups.map(({ scenario, variant }) => {
      const name = { scenario: scenario.name, model: scenario.model, variant };
      return new Map(
        header.runners.map((strategy) => [strategy, new Arm({ ...name, strategy }, scenario, header.trials)]),
      );
    });
  }

  add(record: TrialRecord, place = "The run"): void {
    const { setup, trial, traces } = record;
    const about = this.header.setups[setup];
    if (about && this.has(setup, trial)) {
      throw new InputError(
        `${place} repeats trial ${trial} of ${setupName(about)}. Give each shard, and each trial, once.`,
      );
    }
    if (wasTurnedAway(record)) this.turnedAway.add(`${setup} ${trial}`);
    else if (this.turnedAway.size) this.turnedAway.delete(`${setup} ${trial}`);
    for (const [runner, trace] of Object.entries(traces) as [Runner, Trace][])
      this.arm(setup, runner)?.add(trial, trace);
  }

  has(setup: number, trial: number): boolean {
    return this.armsOf(setup).some((arm) => arm.has(trial)) && !this.turnedAway.has(`${setup} ${trial}`);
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
