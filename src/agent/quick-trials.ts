import { judgeSetup } from "../analysis/gate/judge.js";
import { repeatsNeeded } from "../analysis/gate/restarts.js";
import { testSettings } from "../analysis/gate/sequential.js";
import { Tally } from "../analysis/tally.js";
import { RunStopped } from "../base/errors.js";
import { plural } from "../base/format.js";
import type { Setup } from "../scenario/setup.js";
import { armKindsFor, type RunHeader, type Traces } from "../trace/run.js";
import { type ArmKind, REFERENCE } from "../trace/strategies.js";
import { isSound } from "./behaviour.js";
import type { Doubt } from "./doubts.js";
import { OWN_TOOLS, type QuickRun, QuickRuns, type StartRun } from "./quick-runs.js";
import type { AgentRun } from "./run-agent.js";

/** Outside a gate, trials are checked and saved this many at a time. */
const TRIALS_IN_GROUP = 20;

export interface QuickOptions {
  /** Whether a trial is still to be run. */
  isDue(trial: number): boolean;
  maxAtOnce: number;
  start: StartRun;
}

/**
 * Runs the trials of one set-up ahead of time, with waits skipped, and hands them out once they have been checked. If
 * a check fails it hands out none, so the set-up starts afresh in real time, and no tally or file sees the quick runs.
 */
export class QuickTrials {
  private readonly runs: QuickRuns;
  private readonly ready = new Map<string, AgentRun>();
  private readonly isGuarded: boolean;
  private filling = Promise.resolve();
  private nextTrial = 0;
  private uncheckedTrial: number | undefined;

  constructor(
    private readonly header: RunHeader,
    private readonly setup: Setup,
    private readonly options: QuickOptions,
  ) {
    this.isGuarded = header.skipping === "guarded";
    this.runs = new QuickRuns(setup.scenario, options.start, options.maxAtOnce, this.isGuarded);
  }

  /** Why the set-up went back to real time, if it did. */
  get whyRealTime(): string | undefined {
    const { distrust } = this.runs;
    if (!distrust || this.uncheckedTrial === undefined) return distrust;
    return `${distrust}. Trial ${this.uncheckedTrial} was kept although it skipped waits, since it may have written for real`;
  }

  get hasOwnTools(): boolean {
    return this.runs.distrust === OWN_TOOLS;
  }

  /** Gives a checked run, or nothing if the caller has to make that run itself. */
  async take(trial: number, kind: ArmKind): Promise<AgentRun | undefined> {
    this.filling = this.filling.then(() => (trial < this.nextTrial ? undefined : this.fill(trial)));
    await this.filling;
    const run = this.ready.get(`${trial} ${kind}`);
    this.ready.delete(`${trial} ${kind}`);
    return run;
  }

  private async fill(from: number): Promise<void> {
    const { runs } = this;
    const made: QuickRun[] = [];
    if (runs.isStopped) return;
    await (this.header.gate ? this.fillGate(from, made) : this.fillGroup(from, made));
    await runs.whenChecked();
    if (runs.error) throw runs.error instanceof RunStopped ? withDropped(runs.error, made) : runs.error;
    for (const { trial, kind, run } of made.filter((quick, place) => !runs.isStopped || runs.mustKeep(quick, !place))) {
      this.ready.set(`${trial} ${kind}`, run);
      if (runs.isStopped && run.trace.skippedMs) this.uncheckedTrial ??= trial;
    }
  }

  private async fillGroup(from: number, made: QuickRun[]): Promise<void> {
    const trials: number[] = [];
    for (
      this.nextTrial = from;
      this.nextTrial < this.header.trials && trials.length < TRIALS_IN_GROUP;
      this.nextTrial++
    )
      if (this.nextTrial === from || this.options.isDue(this.nextTrial)) trials.push(this.nextTrial);
    await this.runTrials(trials, made);
    await this.check(made, () => true);
  }

  private async fillGate(from: number, made: QuickRun[]): Promise<void> {
    const { header, runs, setup } = this;
    const [tally, index] = [new Tally(header), header.setups.indexOf(setup)];
    this.nextTrial = header.trials;
    // Quick trials are saved as a whole test. So if a resumed gate has some trials, it had gone back to real time.
    if (from > 0) return;
    let [done, judgement] = [0, judgeSetup(tally, index)];
    for (; done < judgement.wanted && !runs.isStopped; judgement = judgeSetup(tally, index)) {
      const trials = Array.from({ length: judgement.wanted - done }, (_, place) => done + place);
      await this.runTrials(trials, made);
      for (const trial of trials) tally.add({ setup: index, trial, traces: tracesOf(made, trial) });
      done = judgement.wanted;
    }
    const { verdict } = judgement.result;
    // With a fault in the messages of every trial, the gate fails whether or not the agent has a timeout.
    const isSettled = verdict === "regressed" && made.every(({ behaviour }) => behaviour.hasFaults);
    await this.check(made, ({ realWaits }) => realWaits === "all" || !isSettled);
    if (verdict === "passed") this.repeatSound(made);
  }

  private repeatSound(made: QuickRun[]): void {
    const { runs, header, setup } = this;
    const sound = made.filter(({ kind, behaviour }) => kind === "agent" && isSound(behaviour));
    const settings = testSettings(setup.scenario.gate);
    // A test misses the most when its share of the false alarms is smallest, so that share is assumed.
    const needed = repeatsNeeded({ ...settings, falseAlarms: settings.falseAlarms / header.setups.length / 2 });
    while (sound.length && runs.soundTwins < needed && !runs.isStopped)
      runs.repeat(sound[runs.soundTwins % sound.length] as QuickRun);
  }

  /** Starts the twins. Those in real time run alone and first, since they settle every doubt about their trial. */
  private async check(made: QuickRun[], isNeeded: (doubt: Doubt) => boolean): Promise<void> {
    const { runs, isGuarded } = this;
    const isWhole = ({ realWaits, isFailure }: Doubt): boolean =>
      realWaits === "all" && (isGuarded || Boolean(isFailure));
    await runs.earlyTry;
    const hasWhole = runs.hasDoubt(made, isWhole);
    if (hasWhole) await runs.whenChecked();
    runs.check(made, isWhole);
    if (hasWhole) await runs.whenChecked();
    if (isGuarded) runs.check(made, isNeeded);
  }

  private async runTrials(trials: number[], made: QuickRun[]): Promise<void> {
    const { runs } = this;
    const onEnd = (quick: QuickRun): void => {
      const isFirst = made.push(quick) === 1;
      const isPlain = isSound(quick.behaviour) && runs.doubtsOf(quick).every(({ realWaits }) => realWaits !== "all");
      // These twins take longest, so they begin at once. With fixed latencies, no others are needed.
      if (isFirst && isPlain && this.isGuarded && !runs.earlyTry) runs.check([quick], () => true);
      if (!runs.isHarmless && !quick.behaviour.hasFaults)
        runs.giveUp(`trial ${quick.trial} did not show whether the agent runs tools of its own`);
    };
    const hasSerial = armKindsFor(this.header, this.setup).includes(REFERENCE);
    await Promise.all(trials.map((trial) => runs.run(trial, "agent", onEnd)));
    if (hasSerial) await Promise.all(trials.map((trial) => runs.run(trial, REFERENCE, onEnd)));
  }
}

function tracesOf(made: QuickRun[], trial: number): Traces {
  return Object.fromEntries(made.filter((each) => each.trial === trial).map(({ kind, run }) => [kind, run.trace]));
}

function withDropped(stop: RunStopped, made: QuickRun[]): RunStopped {
  const trials = made.filter(({ kind }) => kind === "agent").length;
  if (!trials) return stop;
  return new RunStopped(
    `${stop.message} That dropped ${plural(trials, "trial")} whose skipped waits had not been checked yet. With --clock real, each trial is kept as it ends.`,
  );
}
