import { addAbortListener, setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { range } from "d3-array";
import { gatedSetups, judgeSetup } from "../analysis/gate/judge.js";
import { SequentialTest, testSettings } from "../analysis/gate/sequential.js";
import { judgeSuite } from "../analysis/suite/gate.js";
import { Tally } from "../analysis/tally.js";
import { learnCredentials } from "../api/credentials.js";
import { priceList } from "../api/prices.js";
import { RunStopped } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { canonical } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { Secrets } from "../base/secrets.js";
import { Budget } from "../budget/budget.js";
import { Stalls } from "../budget/stalls.js";
import type { AgentCommand, Launcher } from "../measure/agent/launchers.js";
import { mockTrials } from "../measure/loop/mock.js";
import { replayTrials } from "../measure/loop/replay.js";
import { type RunContext, type RunTrial, Streaks } from "../measure/trials.js";
import { idOf, type Setup, setupName, setupTitle, usesRealTools } from "../scenario/setup.js";
import { redacted, withoutInputs } from "../trace/redact.js";
import { armKindsFor, hasAgent, isFree, isInShard, type RunHeader, type TrialRecord } from "../trace/run.js";
import { type ArmKind, mainArmKind } from "../trace/strategies.js";
import type { Failure } from "../trace/trace.js";
import { notifier, type RunListeners } from "./options.js";
import type { Plan } from "./plan.js";
import { suiteSlots } from "./suite.js";

/** Virtual trials never leave the microtask queue, so the pool yields this often to signals and progress output. */
const YIELD_EVERY_MS = 25;

/** Runs items in order, several at a time. After an error it starts no more, waits for the rest, and throws it. */
async function runPool<Item>(
  items: Generator<Item>,
  concurrency: number,
  run: (item: Item) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let yieldedAt = performance.now();
  const work = async (): Promise<void> => {
    // The workers share one generator. A throw in this loop closes it, so the other workers stop too.
    for (const item of items) {
      await run(item);
      if (performance.now() - yieldedAt > YIELD_EVERY_MS) {
        await nextTurn();
        yieldedAt = performance.now();
      }
    }
  };
  await Promise.all(Array.from({ length: concurrency }, () => work().catch((error) => errors.push(error))));
  if (errors.length) throw errors[0];
}

/** Trials tend to fail in the same way, so a few of their errors are enough. */
const MAX_NOTICES = 8;

type TrialSlot = [setup: number, trial: number];

/** In order of trial number. The set-ups take turns at going first. */
function* slotsOf({ trials, setups }: RunHeader): Generator<TrialSlot> {
  for (let trial = 0; trial < trials; trial++)
    for (const turn of setups.keys()) yield [(turn + trial) % setups.length, trial];
}

/** Why the run ended early, or one `part` of it did: a set-up, or some of its arms. */
export interface RunStop {
  part?: string;
  reason: string;
}

/** Carries out a plan: schedules its trials, and tallies each as it ends. */
export class Session {
  readonly tally: Tally;
  readonly budget: Budget | undefined;
  readonly stops: RunStop[] = [];
  finished = 0;
  private readonly context: RunContext;
  private readonly halted = new Set<string>();
  private readonly streaks = new Streaks();
  private readonly interrupt = new AbortController();
  private readonly maySeeSecrets: boolean;
  private total = 0;
  private readonly launchers = new Map<string, Launcher>();

  constructor(
    private readonly plan: Plan,
    private readonly listeners: RunListeners,
    private readonly onTrial: (record: TrialRecord) => void,
  ) {
    const { header, model } = plan;
    const prices = priceList(header.prices);
    this.tally = plan.resumed?.tally ?? new Tally(header);
    this.budget = header.budget && new Budget(header.budget, prices);
    const secrets = new Secrets(JSON.stringify(header.setups));
    const commands = plan.subject.kind === "agent" ? [...plan.subject.commands.values()] : [];
    this.maySeeSecrets = model.kind === "live" || hasAgent(header) || header.setups.some(usesRealTools);
    if (this.maySeeSecrets)
      learnCredentials(
        secrets,
        commands.flatMap(({ command, server, reset }) => [command, server?.trigger, reset]).join(" "),
      );
    if (model.kind === "live") secrets.learn(Object.entries(model.client ?? {}));
    const notify = notifier(listeners, secrets, MAX_NOTICES);
    setMaxListeners(0, this.interrupt.signal);
    const halt: RunContext["halt"] = (setup, reason, armKinds) => {
      if (header.suite) return;
      const part = secrets.redact(armKinds ? `${setupName(setup)} · ${listOf(armKinds)}` : setupName(setup));
      const isNew = !this.halted.has(setupName(setup)) && !this.stops.some((stop) => stop.part === part);
      if (isNew) this.stops.push({ part, reason: secrets.redact(reason) });
      if (!armKinds) this.halted.add(setupName(setup));
    };
    this.context = { header, prices, secrets, signal: this.interrupt.signal, halt, notify, stalls: new Stalls(notify) };
  }

  async run(): Promise<void> {
    const { signal } = this.listeners;
    const interrupt = (): void => this.interrupt.abort(new RunStopped("The run was interrupted."));
    using _ = signal && addAbortListener(signal, interrupt);
    try {
      const runTrial = await this.prepare();
      await (this.plan.header.gate ? this.runGate(runTrial) : this.runSlots(runTrial, this.missing()));
    } catch (error) {
      if (!(error instanceof RunStopped)) throw error;
      this.stops.push({ reason: error.message });
    } finally {
      this.tally.settle();
      for (const launcher of this.launchers.values()) await launcher.close();
    }
  }

  /** The trials still to run. */
  private *missing(wanted = (_setup: number) => this.plan.header.trials): Generator<TrialSlot> {
    const { header } = this.plan;
    for (const [setup, trial] of header.suite ? suiteSlots(this.tally) : slotsOf(header)) {
      const isDue = trial < wanted(setup) && this.isMissing(setup, trial);
      if (isDue && !this.halted.has(this.partOf(header.setups[setup] as Setup))) yield [setup, trial];
    }
  }

  /** What a failure stops: a set-up or, in a suite, its arm in every task. */
  private partOf(setup: Setup): string {
    const { suite } = this.plan.header;
    return suite ? setupTitle({ ...idOf(setup), scenario: suite.name }) : setupName(setup);
  }

  /** One task may fail by itself, as one that is too long does. An arm of a suite is given up after a few in a row. */
  private noteFailure(setup: Setup, failure: Failure | null | undefined): void {
    const part = this.partOf(setup);
    const isBroken = failure && ["rejected", "unavailable", "agent"].includes(failure.kind);
    if (!this.streaks.note(part, Boolean(isBroken)) || this.halted.has(part)) return;
    this.halted.add(part);
    this.stops.push({ part, reason: failure?.message ?? "" });
  }

  private isMissing(setup: number, trial: number): boolean {
    if (!isInShard(this.plan.header, setup, trial)) return false;
    return !this.tally.has(setup, trial) || this.tally.toRetry(setup, trial).length > 0;
  }

  private async prepare(): Promise<RunTrial> {
    const { context, budget } = this;
    const { header, subject, model } = this.plan;
    const trialCounts = header.setups.map(() => 0);
    for (const [setup] of this.missing()) {
      trialCounts[setup] = (trialCounts[setup] ?? 0) + 1;
      this.total++;
    }
    if (budget) {
      const { estimate } = await import("../measure/loop/live.js");
      const text = await estimate(context, trialCounts, budget);
      this.listeners.onPlan?.(text);
    }
    if (subject.kind === "agent") return this.prepareAgent(subject);
    if (model.kind === "replay") return replayTrials(context, model.recording);
    const client = model.kind === "live" ? model.client : undefined;
    if (!isFree(header))
      await (await import("../measure/loop/warm-up.js")).warmUp(header.setups, Boolean(budget && !client));
    return budget ? (await import("../measure/loop/live.js")).liveTrials(context, budget, client) : mockTrials(context);
  }

  private async prepareAgent({ commands, ...options }: Plan["subject"] & { kind: "agent" }): Promise<RunTrial> {
    const { header } = this.plan;
    const [{ launcherFor }, { agentTrials }, { SerialRuns }] = await Promise.all([
      import("../measure/agent/launchers.js"),
      import("../measure/agent/trials.js"),
      import("../analysis/own-tools/serial-runs.js"),
    ]);
    const firstTrials = (setup: Setup): number[] => {
      if (header.suite) return [];
      const count = header.gate ? new SequentialTest(testSettings(setup.scenario.gate)).trialsToPass() : header.trials;
      const index = header.setups.indexOf(setup);
      return range(Math.min(count, header.trials)).filter((trial) => this.isMissing(index, trial));
    };
    const serialRunsFor = ({ scenario }: Setup) => new SerialRuns(scenario, Boolean(header.gate?.baselines));
    const runners = new Map<string, RunTrial>();
    return (setup, ...rest) => {
      const agent = commands.get(setup.scenario.name) as AgentCommand;
      // Scenarios with their own triggers can share one server.
      const launcher = getOrAdd(this.launchers, canonical([agent.command, agent.cwd, agent.server?.ready]), () =>
        launcherFor(agent),
      );
      const all = { ...options, ...agent, launcher, firstTrials, serialRunsFor };
      return getOrAdd(runners, canonical(agent), () => agentTrials(this.context, all, this.budget))(setup, ...rest);
    };
  }

  private runSlots(runTrial: RunTrial, slots: Generator<TrialSlot>): Promise<void> {
    const { header, secrets, signal, notify } = this.context;
    const { budget, listeners } = this;
    const report = (): void =>
      listeners.onProgress?.({ done: this.finished, total: this.total, spentUsd: budget?.spent.usd });
    const run = async ([index, trial]: TrialSlot): Promise<void> => {
      const setup = header.setups[index] as Setup;
      const retried = this.tally.toRetry(index, trial);
      const traces = await runTrial(setup, trial, retried.length ? retried : armKindsFor(header, setup));
      // An interrupt cuts waits short, so the times of an interrupted trial are wrong.
      signal.throwIfAborted();
      if (!traces) return;
      for (const [kind, trace] of this.maySeeSecrets ? Object.entries(traces) : [])
        traces[kind as ArmKind] = redacted(
          header.hidesText && setup.scenario.recorded ? withoutInputs(trace) : trace,
          setup.scenario,
          secrets,
          notify,
        );
      if (header.suite) this.noteFailure(setup, traces[mainArmKind(header.runners)]?.failure);
      const record = { setup: index, trial, traces };
      this.tally.add(record);
      this.finished++;
      report();
      this.onTrial(record);
    };
    report();
    return runPool(slots, this.plan.concurrency, run);
  }

  /** Runs trials in batches, and judges after each. A batch has no more trials than the verdict could need. */
  private async runGate(runTrial: RunTrial): Promise<void> {
    for (let before = -1; before < this.finished; ) {
      before = this.finished;
      const { tally } = this;
      const judgements = new Map(
        tally.header.suite
          ? judgeSuite(tally).flatMap((judged) =>
              [...judged.own.tasks.values()].map(({ setup }) => [setup, judged] as const),
            )
          : gatedSetups(tally).map((setup) => [setup, judgeSetup(tally, setup)] as const),
      );
      // One regression settles the gate. The other set-ups continue only if their trials cost nothing.
      if (!isFree(this.plan.header) && [...judgements.values()].some(({ result }) => result.verdict === "regressed"))
        return;
      const wanted = (setup: number): number => judgements.get(setup)?.wanted ?? 0;
      await this.runSlots(runTrial, this.missing(wanted));
    }
  }
}
