import { FINDING_KINDS, type FindingKind } from "../analysis/findings/kinds.js";
import { SequentialTest, type TestSettings } from "../analysis/gate/sequential.js";
import { analyseTrial } from "../analysis/trial.js";
import { formatMs, listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import type { ArmKind } from "../trace/strategies.js";
import { hasFaults, isTimed, type ToolCall, type Trace } from "../trace/trace.js";
import type { RealWaits, Skips } from "./skipping.js";

/** Says what a quick run leaves in doubt, and whether its twin in real time went the same way. */

/** Times count as equal to within this, or this share if that is more. */
const TOLERANCE = { ms: 50, share: 0.02 };
/** Two of abreast's own waits of the same length can measure this far apart, and further if abreast stalled. */
const TIMER_JITTER_MS = 10;
/** These show in the order of calls, and no skip is made while a read is owed, so they were seen in real time. */
const SEEN_IN_ORDER: readonly string[] = ["ran-serially", "partly-serial", "write-race", "over-limit"];

export const toleranceMs = (ms: number): number => Math.max(TOLERANCE.ms, TOLERANCE.share * ms);

/** What matters of a run, for comparing it with another. */
export interface Behaviour {
  /** The trace without its pauses. */
  trace: Trace;
  wallMs: number;
  findings: FindingKind[];
  hasFaults: boolean;
  /** It failed, or was not correct. */
  wentWrong: boolean;
  /** For each request and call, how long after abreast's last delivery the agent sent it. */
  delays: number[];
}

function delaysIn({ requests }: Trace): number[] {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  const ready = requests.flatMap(({ calls }) => calls.map(({ readyMs }) => readyMs));
  const sorted = (times: (number | null)[]): Float64Array =>
    Float64Array.from(times.filter((ms) => ms !== null)).sort();
  const deliveries = sorted([...spans.map(({ endMs }) => endMs), ...ready]);
  let [delivered, lastMs] = [0, 0];
  return Array.from(sorted(spans.map(({ startMs }) => startMs)), (startMs) => {
    for (; Number(deliveries[delivered]) < startMs; delivered++)
      lastMs = Math.max(lastMs, Number(deliveries[delivered]));
    const delayMs = startMs - lastMs;
    lastMs = startMs;
    return delayMs;
  });
}

export function behaviourOf(recorded: Trace, kind: ArmKind, scenario: Scenario): Behaviour {
  const { trace, metrics, findings, mistake } = analyseTrial(recorded, kind, scenario);
  return {
    trace,
    wallMs: metrics.wallMs,
    findings: findings.flatMap((each) => (FINDING_KINDS[each.kind].layer === "loop" ? each.kind : [])).sort(),
    hasFaults: hasFaults(trace),
    wentWrong: Boolean(trace.failure || mistake),
    delays: delaysIn(trace),
  };
}

/** Whether the agent gave up waiting for a tool or a response. Any wait that was skipped may then have hidden the same. */
export function hasTimedOut({ requests, retries }: Trace): boolean {
  const wasLeft = (call: ToolCall, answeredMs = Number.POSITIVE_INFINITY): boolean => {
    const { startMs, endMs, outcome, sentBack, wasRepeated } = call;
    if (startMs === null || !sentBack) return false;
    if (outcome === "cancelled") return true;
    return Boolean(wasRepeated) || endMs === null || endMs > answeredMs || (outcome === "ok" && sentBack === "error");
  };
  return retries > 0 || requests.some(({ calls, answeredMs }) => calls.some((call) => wasLeft(call, answeredMs)));
}

export const isSound = ({ findings, wentWrong }: Behaviour): boolean => !findings.length && !wentWrong;
const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** One thing that a quick run cannot show. It is settled by any run that waited as long for the same `topic`. */
export interface Doubt {
  topic: string;
  ms: number;
  /** How much shorter that wait may be. The default is the tolerance for times. */
  slackMs?: number;
  /** The waits that a twin must make in real time. With "all", it also runs alone. */
  realWaits: NonNullable<RealWaits>;
  /** Whether the doubt is about something that went wrong. */
  isFailure?: boolean;
}

/** An agent's timeout cannot fire in a wait that is skipped. Each tool, and each kind of conversation, may have its own. */
export function timeoutDoubts(behaviour: Behaviour, skips: Skips | undefined): Doubt[] {
  const { trace } = behaviour;
  const slackMs = TIMER_JITTER_MS + (trace.stallMs ?? 0);
  const batchSlackMs = TOLERANCE.ms + Math.min(ownMs(behaviour), toleranceMs(behaviour.wallMs));
  const ofRequests = trace.requests.flatMap((request, index): Doubt[] => {
    const { role, name } = trace.conversations?.[request.conversation] ?? {};
    const responseMs = isTimed(request) ? request.endMs - request.startMs : 0;
    const lastEndMs = request.calls.reduce((last, { endMs }) => Math.max(last, endMs ?? 0), 0);
    return [
      { topic: `response ${role} ${name}`, ms: responseMs, slackMs, realWaits: index },
      { topic: `silence ${role} ${name}`, ms: skips?.silences.get(index) ?? 0, slackMs, realWaits: index },
      {
        topic: "batch",
        ms: Math.max(0, lastEndMs - (request.endMs ?? lastEndMs)),
        slackMs: batchSlackMs,
        realWaits: "tools",
      },
    ];
  });
  const tools = [...(skips?.longestRuns ?? [])];
  return [
    ...ofRequests,
    ...tools.map(([name, ms]): Doubt => ({ topic: `tool ${name}`, ms, slackMs, realWaits: "tools" })),
  ];
}

/**
 * An agent that only reacts to abreast is not slowed by a skip, or by another run. One that pauses may have a timer
 * that began before a skip, such as a rate limiter's, or may be waiting for a file that the other run has locked.
 * `company` names the run if it did not run alone.
 */
export function timingDoubts(behaviour: Behaviour, kind: ArmKind, company: string | undefined): Doubt[] {
  const { trace, wallMs, findings, hasFaults, wentWrong, delays } = behaviour;
  const pausedMs = sum(delays.filter((ms) => ms > TOLERANCE.ms));
  const isFailure = !isSound(behaviour);
  const faults: unknown[] = trace.requests.flatMap((request) => request.faults?.map((fault) => fault.kind) ?? []);
  const timed = findings.filter((each) => !SEEN_IN_ORDER.includes(each) && !faults.includes(each));
  const whole = (topic: string, ms = 0): Doubt => ({ topic: `${kind} ${topic}`, ms, realWaits: "all", isFailure });
  const isPlain = hasFaults && !timed.length && !findings.some((each) => SEEN_IN_ORDER.includes(each));
  return present([
    !isPlain && pausedMs > toleranceMs(wallMs) && whole(`pauses ${findings}`, pausedMs),
    !isPlain && trace.requests.some(({ conversation }) => conversation > 0) && whole(`conversations ${findings}`),
    timed.length > 0 && whole(`findings ${timed}`),
    hasFaults && company && whole(`faults ${findings}`),
    wentWrong && !hasFaults && whole(`failure ${trace.failure?.message} ${company}`),
  ]);
}

function callsIn({ requests }: Trace): string[] {
  return requests.flatMap(({ calls }) =>
    calls.map(({ name, outcome, sentBack, wasRepeated }) => `${name} ${outcome} ${sentBack} ${wasRepeated}`),
  );
}

/** How a twin differs from its quick run, as the end of a sentence about the twin. It is unset if they are alike. */
export function differenceOf(quick: Behaviour, twin: Behaviour, allowedMs: number): string | undefined {
  const aspects: ((behaviour: Behaviour) => string)[] = [
    ({ trace }) => (trace.failure ? "failed" : "completed"),
    ({ findings }) => `had ${findings.length ? listOf(findings) : "no finding"}`,
    ({ trace }) => `made ${plural(trace.requests.length + trace.retries, "request")}`,
    ({ wentWrong }) => (wentWrong ? "was not correct" : "was correct"),
  ];
  const aspect = aspects.find((each) => each(quick) !== each(twin));
  if (aspect) return `${aspect(twin)}, where the quick one ${aspect(quick)}`;
  // What a faulty loop does with its calls can be a matter of chance.
  if (!quick.hasFaults && callsIn(quick.trace).sort().join() !== callsIn(twin.trace).sort().join())
    return "gave the model other results than the quick one did";
  if (!(Math.abs(twin.wallMs - quick.wallMs) > toleranceMs(twin.wallMs) + allowedMs)) return undefined;
  return `took ${formatMs(twin.wallMs)}, where the quick one took ${formatMs(quick.wallMs)}`;
}

/** The time that two runs spent in the agent, which a busy machine can change. */
export const ownMs = (...runs: Behaviour[]): number => sum(runs.flatMap(({ delays }) => delays));

/** The exact chance that the test passes an agent whose share of good trials has fallen to `dropTo`. */
export function missRate(settings: TestSettings): number {
  let open = new Map([[0, { test: new SequentialTest(settings), chance: 1 }]]);
  let missed = 0;
  for (let trial = 0; trial < settings.maxTrials && open.size; trial++) {
    const next: typeof open = new Map();
    for (const { test: before, chance } of open.values()) {
      for (const isGood of [true, false]) {
        const test = Object.assign(new SequentialTest(settings), before);
        const share = chance * (isGood ? settings.dropTo : 1 - settings.dropTo);
        test.add(isGood);
        if (test.verdict === "passed") missed += share;
        else if (!test.verdict && share > 1e-15)
          next.set(test.bad, { test, chance: share + (next.get(test.bad)?.chance ?? 0) });
      }
    }
    open = next;
  }
  return missed;
}

/**
 * A test that may be restarted gives a flaky agent two chances. So a quick pass needs this many more good runs, which
 * keeps the two chances together within `misses`.
 */
export function repeatsNeeded(settings: TestSettings): number {
  const missed = missRate(settings);
  const spare = Math.max(settings.misses - missed, settings.misses / 1000);
  return missed <= spare ? 0 : Math.ceil(Math.log(spare / missed) / Math.log(settings.dropTo));
}
