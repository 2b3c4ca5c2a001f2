import { setMaxListeners } from "node:events";
import { hasTimedOut, stoppedWaiting } from "../analysis/trial/waits.js";
import { RunStopped } from "../base/errors.js";
import type { Scenario } from "../scenario/schema.js";
import { scriptsOf } from "../scenario/scripts.js";
import { knownEffect } from "../tools/traced-call.js";
import type { ArmKind } from "../trace/strategies.js";
import { type Behaviour, behaviourOf, differenceOf, isSound, ownMs, toleranceMs } from "./behaviour.js";
import { type Doubt, timeoutDoubts, timingDoubts } from "./doubts.js";
import { Lane } from "./lane.js";
import type { AgentRun } from "./run-agent.js";
import { AgentHabits, type RealWaits, type Skipping } from "./skipping.js";

/** Runs the agent once. The signal gives the run up. */
export type StartRun = (trial: number, kind: ArmKind, skipping: Skipping, signal: AbortSignal) => Promise<AgentRun>;

export interface QuickRun {
  trial: number;
  kind: ArmKind;
  run: AgentRun;
  behaviour: Behaviour;
  wasAlone: boolean;
}

export const OWN_TOOLS =
  "the agent runs tools of its own, so its trials cannot be repeated as a check. To skip its waits for the model unchecked, add --clock virtual";

const ONE_AT_ONCE = ". If the agent cannot run beside a copy of itself, add --concurrency 1";
const OWN_TIMEOUT = ". The agent stopped waiting, so it seems to have a timeout that is too short for this scenario";

/** The runs of one set-up in which waits are skipped, and the twins that check them. */
export class QuickRuns {
  /** Why the runs were given up, if the user needs to know. */
  distrust: string | undefined;
  error: unknown;
  /** How many twins of sound runs have been started. */
  soundTwins = 0;
  private readonly habits = new AgentHabits();
  private readonly lane: Lane;
  /** Ends the runs that are under way. */
  private readonly stop = new AbortController();
  private hasGivenUp = false;
  private readonly twins: Promise<unknown>[] = [];
  /** For each topic of a doubt, the longest wait that has been made in real time, or is about to be. */
  private readonly settled = new Map<string, number>();
  private hasSoundRun = false;
  private hasEndedRun = false;
  /** The run that tries the model's long responses while a slow first trial is still waiting for its tools. */
  earlyTry: Promise<void> | undefined;

  constructor(
    private readonly scenario: Scenario,
    private readonly start: StartRun,
    maxAtOnce: number,
    private readonly isGuarded: boolean,
  ) {
    this.lane = new Lane(maxAtOnce);
    setMaxListeners(0, this.stop.signal);
  }

  get isStopped(): boolean {
    return this.hasGivenUp;
  }

  /** Whether the agent is known to leave its writes to abreast. Until then, no run is repeated or runs beside another. */
  get isHarmless(): boolean {
    const { served } = this.habits;
    const isServed = scriptsOf(this.scenario).every(({ key }) =>
      key.calls.every(({ tool }) => served.has(tool.name) || knownEffect(tool) === "read"),
    );
    return this.hasSoundRun || (served.size > 0 && isServed);
  }

  /** Whether a run counts even if the others do not: it may have written for real, or was an ordinary run anyway. */
  mustKeep({ run: { trace }, wasAlone }: QuickRun, isFirst: boolean): boolean {
    return this.habits.mayHaveWritten(trace) || (isFirst && wasAlone && !trace.skippedMs);
  }

  /**
   * Starts no more runs. Those under way end by themselves unless they might write for real, because an agent that is
   * killed can leave a lock file behind, which would fail every later run.
   */
  giveUp(reason: string | undefined): void {
    if (!this.isStopped) this.distrust = reason;
    this.hasGivenUp = true;
    if (reason === OWN_TOOLS || !this.isHarmless || this.error) this.stop.abort();
  }

  /** Makes a quick run. `onEnd` is called before the next run starts. */
  async run(trial: number, kind: ArmKind, onEnd: (run: QuickRun) => void): Promise<void> {
    await this.launch(trial, kind, undefined, (quick) => {
      const { run, behaviour, wasAlone } = quick;
      const isOrdinary = wasAlone && !run.trace.skippedMs;
      for (const request of run.trace.requests) this.habits.learn(request);
      if (run.trace.requests.some((request) => this.habits.ranOwnTool(request))) this.giveUp(OWN_TOOLS);
      else if (run.wouldFailAgain) this.giveUp(isOrdinary ? undefined : `a quick run of trial ${trial} broke down`);
      else if (hasTimedOut(run.trace))
        this.giveUp(`in trial ${trial} the agent repeated a call, or did not use its result`);
      else this.hasSoundRun ||= isSound(behaviour);
      this.settleRealWaits(quick);
      if (isOrdinary) this.settle(this.doubtsOf(quick));
      // If the same faults show beside other runs, those runs are then known not to be the cause.
      if (wasAlone) this.settle([{ topic: `${kind} faults ${behaviour.findings}`, ms: 0, realWaits: "all" }]);
      this.hasEndedRun = true;
      onEnd(quick);
    });
  }

  doubtsOf({ trial, kind, run, behaviour, wasAlone }: QuickRun): Doubt[] {
    const company = wasAlone ? undefined : `trial ${trial}`;
    return [...timingDoubts(behaviour, kind, company), ...timeoutDoubts(behaviour, run.skips)];
  }

  hasDoubt(runs: readonly QuickRun[], isChosen: (doubt: Doubt) => boolean): boolean {
    return runs.some((quick) => this.doubtsOf(quick).some((doubt) => isChosen(doubt) && this.isOpen(doubt)));
  }

  /** Starts the twins that settle the chosen doubts about these runs. The longest waits go first, and settle the rest. */
  check(runs: readonly QuickRun[], isChosen: (doubt: Doubt) => boolean): void {
    const doubts = runs.flatMap((quick) => this.doubtsOf(quick).map((doubt) => ({ quick, doubt })));
    for (const { quick, doubt } of doubts.sort((a, b) => b.doubt.ms - a.doubt.ms)) {
      const { realWaits } = doubt;
      if (!isChosen(doubt) || !this.isOpen(doubt)) continue;
      this.settle(this.doubtsOf(quick).filter((other) => realWaits === "all" || other.realWaits === realWaits));
      this.repeat(quick, realWaits);
    }
  }

  /** Starts a twin of a run, and gives up if it goes differently. A twin in real time takes the run's place. */
  repeat(quick: QuickRun, realWaits?: RealWaits): void {
    const { trial, kind, behaviour } = quick;
    if (!this.isHarmless) this.giveUp(`trial ${trial} needs a check, and a second run of it might write for real`);
    if (kind === "agent" && isSound(behaviour)) this.soundTwins++;
    const compare = (twin: QuickRun): void => {
      const stalledMs = (quick.run.trace.stallMs ?? 0) + (twin.run.trace.stallMs ?? 0);
      const allowedMs = 2 * stalledMs + (realWaits === "all" ? 0 : ownMs(behaviour, twin.behaviour));
      const difference = differenceOf(behaviour, twin.behaviour, allowedMs);
      // On a busy machine a twin can differ by chance. That costs only time, since the set-up then runs in real time.
      if (difference) this.giveUp(describeTwin(twin, realWaits, difference));
      else if (realWaits === "all") Object.assign(quick, twin);
    };
    this.twins.push(this.launch(trial, kind, realWaits, compare));
  }

  async whenChecked(): Promise<void> {
    await Promise.all(this.twins.splice(0));
  }

  private isOpen({ topic, ms, slackMs = toleranceMs(ms), realWaits }: Doubt): boolean {
    const settledMs = this.settled.get(topic) ?? (realWaits === "all" ? Number.NEGATIVE_INFINITY : 0);
    return ms > settledMs + slackMs;
  }

  private settleRealWaits({ run: { skips }, behaviour }: QuickRun): void {
    const wasReal = ({ realWaits }: Doubt): boolean =>
      realWaits === "tools" ? !skips?.hasSkippedTools : !skips?.requests.has(Number(realWaits));
    this.settle(timeoutDoubts(behaviour, skips).filter(wasReal));
  }

  /** Waits for the long responses in real time. If that run goes wrong, it settles nothing, and twins find out why. */
  private tryModel(trial: number): Promise<void> {
    return this.launch(trial, "agent", "model", (tried) => {
      if (!tried.run.trace.failure && !tried.run.trace.retries) this.settleRealWaits(tried);
    });
  }

  private settle(doubts: Doubt[]): void {
    for (const { topic, ms } of doubts) this.settled.set(topic, Math.max(ms, this.settled.get(topic) ?? 0));
  }

  private launch(trial: number, kind: ArmKind, realWaits: RealWaits, onEnd: (run: QuickRun) => void): Promise<void> {
    const { habits, stop } = this;
    const work = async (stepAside: () => void, wasAlone: () => boolean): Promise<void> => {
      if (this.isStopped) return;
      const onWait = (): void => {
        if (realWaits === "all" || !this.isHarmless) return;
        if (this.isGuarded && !this.hasEndedRun) this.earlyTry ??= this.tryModel(trial);
        stepAside();
      };
      try {
        const run = await this.start(
          trial,
          kind,
          { habits, realWaits, isTentative: this.isGuarded, onWait },
          stop.signal,
        );
        if (this.isStopped && !habits.mayHaveWritten(run.trace)) return;
        onEnd({ trial, kind, run, behaviour: behaviourOf(run.trace, kind, this.scenario), wasAlone: wasAlone() });
      } catch (error) {
        if (error instanceof RunStopped || (wasAlone() && !this.isStopped)) this.error = error;
        this.giveUp(`trial ${trial} went wrong beside another trial${ONE_AT_ONCE}`);
      }
    };
    return this.lane.run(work, realWaits !== undefined);
  }
}

function describeTwin({ trial, run, wasAlone }: QuickRun, realWaits: RealWaits, difference: string): string {
  const waits = realWaits === "tools" ? "for its tools" : "for the model";
  const how = realWaits === undefined ? "" : realWaits === "all" ? " in real time" : ` that waited ${waits}`;
  const advice = stoppedWaiting(run.trace) ? OWN_TIMEOUT : wasAlone ? "" : ONE_AT_ONCE;
  return `a second run of trial ${trial}${how} ${difference}${advice}`;
}
