import { roundMs } from "../../base/clock.js";
import { getOrAdd } from "../../base/lists.js";
import { ONE_AT_A_TIME, type Pacing, PROBE_TOOL } from "../../mock/pacing.js";
import type { Scenario } from "../../scenario/schema.js";
import { concurrencyOf, REFERENCE } from "../../trace/strategies.js";
import { hasFaults, type ModelRequest, type Mutable, type ToolCall, type Trace } from "../../trace/trace.js";
import { logSpread, nextValueBetween } from "../statistics.js";
import { durationOf, MIN_DETECTABLE_MS, withResources } from "../trial/durations.js";
import { analyseTrial } from "../trial/index.js";
import { directCalls } from "../trial/score.js";
import { MIN_LOSS_MS } from "../trial/waits.js";
import { fairMs, judgeOwnBatch, type OwnBatch, ownBatchIn, type Restraint, type Shortfall, safeMs } from "./batch.js";
import {
  callKey,
  type SoloSample,
  sampleOf,
  starterKeys,
  type TimedWait,
  timesWith,
  twinFinder,
  waitsIn,
} from "./timed-waits.js";

/** The chance that sound tools get a finding in a gate, and the number of trials that such a gate has. */
const FALSE_FINDING_RATE = 0.01;
const TRIALS_IN_GATE = 7;
/** To learn how much its time varies, a call is timed up to this many times: by the first trial, and by all. */
export const RUNS_TO_DECIDE = { first: 4, most: 10 };
export const MAX_SOLO_SAMPLES = 50;

/** What the times that a batch's calls took alone, in several runs, say about the time of the batch. */
export class BatchRuns {
  /** For each run, the time of each call. */
  private readonly runs: number[][];
  private readonly tail: number;
  /** The totals of a few runs can agree by luck, even though each call's time varies. */
  private readonly spread: ReturnType<typeof logSpread>;

  /** `timesOf` has the agent's own calls. `batches` is how many such batches the trial has. */
  constructor(batch: ToolCall[], timesOf: ReadonlyMap<ToolCall, number[]>, batches: number) {
    const own = batch.map((call) => timesOf.get(call)).filter((times) => times !== undefined);
    const count = own.reduce((least, times) => Math.min(least, times.length), MAX_SOLO_SAMPLES);
    this.runs = Array.from({ length: count }, (_, run) =>
      batch.map((call) => timesOf.get(call)?.[run] ?? durationOf(call).ms),
    );
    // A batch is judged again after each run. The judgements after 2 and 3 runs seldom decide, so they get little of the rate.
    this.tail = ((count < RUNS_TO_DECIDE.first ? 0.1 : 0.8) * FALSE_FINDING_RATE) / TRIALS_IN_GATE / batches;
    this.spread = logSpread(own);
  }

  /** A bound on what `msOf` would give for one more run. */
  bound(end: "low" | "high", msOf: (times: number[]) => number): number | undefined {
    const ms = nextValueBetween(this.runs.map(msOf), this.tail, this.spread)[end];
    return ms === null ? undefined : roundMs(ms);
  }

  /** Whether it holds for over three quarters of the runs, which a few slow runs cannot change. */
  mostlySay(holds: (times: number[]) => boolean): boolean {
    const { runs } = this;
    return runs.length >= RUNS_TO_DECIDE.first && runs.filter(holds).length > 0.75 * runs.length;
  }
}

/** A busy machine can make the loop look slower than it is, so a probe that excuses a batch is repeated. */
const MAX_PROBES = 3;
/** Calls that all ran at once take no longer than the longest of them, give or take this. */
const AT_ONCE = { withinMs: 30, withinShare: 0.05 };

function hasShortfall(batch: OwnBatch | undefined, ...verdicts: Shortfall["verdict"][]): boolean {
  return [batch?.order, batch?.limit].some((part) => part && verdicts.includes(part.verdict));
}

function keepLeast<Key>(least: Map<Key, number>, key: Key, ms: number): void {
  least.set(key, Math.min(ms, least.get(key) ?? ms));
}

export function ranOwnToolsInBatch({ requests }: Trace): boolean {
  return requests.some(ownBatchIn);
}

/** A serial run that would tell more, and the keys of the calls that it is meant to time. */
export interface SerialPlan extends Pacing {
  wanted: Set<string>;
}

/** Measures an agent's own tools by the gap after each response, in runs where the mock sends calls alone. */
export class SoloTimes {
  /** For each call's key, its samples with the newest first. */
  private readonly samples = new Map<string, SoloSample[]>();
  /** The calls that a run was meant to time, when it timed none of them. */
  private readonly untimable = new Set<string>();
  /** For each script, the loop's own time for a step, which is the shortest gap after the probe. */
  private readonly loopMs = new Map<string | undefined, number>();
  /** The longest of those, for a script that has none. */
  private usualLoopMs = 0;
  private probes = 0;
  /** For each script, the least time that any step took apart from a sub-agent. The loop's own time is at most that. */
  private readonly quickestMs = new Map<string | undefined, number>();
  private readonly limit: number;

  constructor(private readonly scenario: Scenario | null) {
    this.limit = concurrencyOf("agent", scenario?.max_concurrency);
  }

  /** Learns from a serial run, also if it failed. `plan` is what the run was made for. */
  learn(trace: Trace, plan?: SerialPlan): void {
    if (plan?.hasProbe) this.probes++;
    let isUseful = false;
    for (const wait of waitsIn(trace)) {
      const [call, other] = directCalls(wait.step.request);
      if (!call || other || wait.isInterrupted || !call.sentBack) continue;
      // A loop that answers the probe without an error may have run something.
      if (call.name === PROBE_TOOL && call.sentBack === "error") keepLeast(this.loopMs, wait.script, wait.gapMs);
      const key = wait.keys.get(call);
      if (!key) continue;
      const [samples, sample] = [getOrAdd(this.samples, key, () => []), sampleOf(wait, call)];
      if (samples.unshift(sample) > MAX_SOLO_SAMPLES) samples.pop();
      const nestedMs = wait.nesting.startedBy(call).length ? (sample.nested?.ms ?? 0) : 0;
      keepLeast(this.quickestMs, wait.script, sample.gapMs - nestedMs);
      isUseful ||= Boolean(plan?.wanted.has(key));
    }
    this.usualLoopMs = Math.max(0, ...this.loopMs.values());
    // The probe may be what made the run fail.
    if (plan && !isUseful && !plan.hasProbe) for (const key of plan.wanted) this.untimable.add(key);
  }

  /** A copy of the trace with `soloMs` on each call, and with bounds on the time of each batch. */
  annotate(trace: Trace): Trace {
    const requests = [...trace.requests];
    for (const [{ index }, timed] of this.timedWaits(trace)) {
      const request = requests[index] as ModelRequest;
      const calls = request.calls.map((call, place) => {
        const { soloMs, endedEarlyMs } = timed.calls[place] as ToolCall;
        return soloMs === undefined ? call : { ...call, soloMs, endedEarlyMs };
      });
      const { togetherAtMostMs, safeAtLeastMs, loopMs, looksFaulty } = timed;
      requests[index] = { ...request, calls, togetherAtMostMs, safeAtLeastMs, loopMs, looksFaulty };
    }
    return { ...trace, requests };
  }

  /**
   * The next serial run that could decide something about a trace. It sends alone only the calls that need it. A batch
   * that stays unclear gets one more run for each earlier trial, since a single slow run widens the bounds a lot.
   */
  plan(trace: Trace, earlierTrials: number): SerialPlan | undefined {
    const maxRuns = Math.min(RUNS_TO_DECIDE.first + earlierTrials, RUNS_TO_DECIDE.most);
    const [wanted, alone] = [new Set<string>(), new Set<string>()];
    let hasProbe = false;
    for (const [wait, timed] of this.timedWaits(trace)) {
      const judge = (loopMs: number | undefined): OwnBatch | undefined =>
        judgeOwnBatch({ ...wait.step, request: { ...timed, loopMs } }, this.limit);
      const batch = judge(timed.loopMs);
      if (!batch) continue;
      const isShort = hasShortfall(batch, "too varied");
      const isExcused = hasShortfall(batch, "too quick") && hasShortfall(judge(0), "too varied", "broken");
      hasProbe ||= this.probes ? isExcused && this.probes < MAX_PROBES : isShort;
      if (!batch.untimed.length && !isShort && batch.reads?.verdict !== "too varied") continue;
      const calls = ownBatchIn(wait.step.request)?.filter((call) => call.startMs === null) ?? [];
      const keys = calls.map((call) => wait.keys.get(call));
      if (!keys.every((key) => key !== undefined) || keys.some((key) => this.untimable.has(key))) continue;
      const counts = keys.map((key) => this.samples.get(key)?.length ?? 0);
      const fewest = counts.reduce((least, count) => Math.min(least, count));
      // More runs cannot help a call that has samples, and still has no time.
      if (fewest >= (batch.untimed.length ? 1 : maxRuns)) continue;
      for (const [place, call] of calls.entries()) {
        if (counts[place] !== fewest) continue;
        wanted.add(keys[place] as string);
        alone.add(callKey(wait.script, call.expected as string));
      }
      // Sub-agents that run side by side may share a lock, and would then make each other's calls look slow.
      for (const key of starterKeys(trace, wait.step.request)) alone.add(key);
    }
    if (!wanted.size && !hasProbe) return undefined;
    return { wanted, hasProbe, isAlone: (script, id) => alone.has(callKey(script, id)) };
  }

  private timedWaits(trace: Trace): [TimedWait, ModelRequest][] {
    const waits = waitsIn(withResources(trace, this.scenario)).filter(({ isInterrupted }) => !isInterrupted);
    const batches = waits.filter(({ step }) => ownBatchIn(step.request)).length;
    return waits.map((wait) => [wait, this.timed(wait, batches)]);
  }

  private timed(wait: TimedWait, batches: number): ModelRequest {
    const twinsOf = twinFinder(wait);
    const timesOf = new Map<ToolCall, number[]>();
    const calls = wait.step.request.calls.map((call) => {
      const samples = call.startMs === null ? this.samples.get(wait.keys.get(call) ?? "") : undefined;
      if (!samples) return call;
      const twins = twinsOf(call, samples);
      const times = timesWith(samples, twins, wait.endMs);
      if (times[0] === undefined) return call;
      const timed: Mutable<ToolCall> = { ...call, soloMs: roundMs(times[0]) };
      if (twins.length) timed.endedEarlyMs = roundMs(wait.endMs - Math.max(...twins.map(({ endMs }) => endMs)));
      timesOf.set(timed, times);
      return timed;
    });
    const request: Mutable<ModelRequest> = { ...wait.step.request, calls };
    const batch = ownBatchIn(request);
    if (!batch?.every((call) => durationOf(call).ms >= 0)) return request;

    const runs = new BatchRuns(batch, timesOf, batches);
    const togetherMs = (times: number[]): number =>
      fairMs(
        batch.map(({ effect, lock }, place) => ({ effect, lock, ms: times[place] as number })),
        this.limit,
      );
    request.togetherAtMostMs = runs.bound("high", togetherMs);
    if (runs.mostlySay((times) => wait.gapMs > togetherMs(times) + MIN_LOSS_MS)) request.looksFaulty = true;
    // Until the probe has been tried, the loop's own time could explain a quick batch.
    if (!this.probes) return request;
    request.loopMs = roundMs(this.loopMsIn(wait, request, batch));
    const leastMs = (restraint: Restraint) => (times: number[]) => safeMs(restraint, request, batch, times, this.limit);
    const [order, limit] = [leastMs("order"), leastMs("limit")];
    request.safeAtLeastMs = { order: runs.bound("low", order), limit: runs.bound("low", limit) };
    if (runs.mostlySay((times) => wait.gapMs < Math.max(order(times), limit(times)) - MIN_DETECTABLE_MS))
      request.looksFaulty = true;
    return request;
  }

  /** The loop's own time for a step. If the probe told nothing, it is taken for zero only where that is the plain reading. */
  private loopMsIn({ script, gapMs, step }: TimedWait, request: ModelRequest, batch: ToolCall[]): number {
    const quickestMs = this.quickestMs.get(script);
    const probedMs = this.loopMs.get(script) ?? this.usualLoopMs;
    if (this.loopMs.size) return Math.min(probedMs, quickestMs ?? probedMs);
    const longestMs = batch.reduce((longest, call) => Math.max(longest, durationOf(call).ms), 0);
    const isAllAtOnce = gapMs <= longestMs + Math.max(AT_ONCE.withinMs, AT_ONCE.withinShare * longestMs);
    const isShort = hasShortfall(judgeOwnBatch({ ...step, request }, this.limit), "too varied");
    return isShort && !isAllAtOnce ? (quickestMs ?? 0) : 0;
  }
}

/** Under a step limit, each run times only a few calls. Runs make real writes, so there is an end to them. */
const MAX_FURTHER_RUNS = 16;

type RunPaced = (pacing: Pacing) => Promise<Trace>;

/** Why a serial run says nothing about an agent whose ordinary run went better. */
function whyLeftOut(serial: Trace, agent: Trace, scenario: Scenario): Trace["serialLeftOut"] {
  if (agent.failure) return undefined;
  if (serial.failure) return "failed";
  const signs: ((trace: Trace) => number | boolean)[] = [
    (trace) => waitsIn(trace).filter(({ isInterrupted }) => isInterrupted).length,
    hasFaults,
    (trace) => Boolean(analyseTrial(trace, REFERENCE, scenario).mistake),
  ];
  return signs.some((sign) => sign(serial) > sign(agent)) ? "cut short" : undefined;
}

/** Decides which serial runs the trials of one set-up need, makes them, and shares their times among the trials. */
export class SerialRuns {
  private readonly times: SoloTimes;
  /** An interval over trials would miss the error of solo times that all the trials share. */
  private readonly needsFreshTimes: boolean;
  private timedTrials = 0;
  private furtherRuns = 0;

  constructor(
    private readonly scenario: Scenario,
    hasBaseline = false,
  ) {
    this.needsFreshTimes = Boolean(hasBaseline || scenario.gate?.overlap || scenario.gate?.efficiency);
    this.times = new SoloTimes(scenario);
  }

  /** `needsWholeRun` asks for a serial run for this very trial. `canTime` allows runs that only time own tools. */
  async complete(
    ordinary: Trace,
    run: RunPaced,
    { needsWholeRun, canTime }: { needsWholeRun: boolean; canTime: boolean },
  ): Promise<{ agent: Trace; [REFERENCE]?: Trace }> {
    const { times } = this;
    const isTimed = canTime && ranOwnToolsInBatch(ordinary);
    const lacksTimes = isTimed && (this.needsFreshTimes || !this.timedTrials);
    const serial = needsWholeRun || lacksTimes ? await run(ONE_AT_A_TIME) : undefined;
    let agent = ordinary;
    if (isTimed) {
      const earlier = this.timedTrials++;
      const nextPlan = (): SerialPlan | undefined =>
        this.furtherRuns < MAX_FURTHER_RUNS ? times.plan(ordinary, earlier) : undefined;
      if (serial) times.learn(serial);
      for (let plan = nextPlan(); plan; plan = nextPlan()) {
        this.furtherRuns++;
        times.learn(await run(plan), plan);
      }
      agent = times.annotate(agent);
    }
    const serialLeftOut = serial && whyLeftOut(serial, ordinary, this.scenario);
    if (serialLeftOut) return { agent: { ...agent, serialLeftOut } };
    return serial ? { agent, [REFERENCE]: serial } : { agent };
  }
}
