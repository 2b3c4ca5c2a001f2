import { max, sum } from "d3-array";
import { roundMs } from "../../base/clock.js";
import type { Scenario } from "../../scenario/schema.js";
import { conversationsOf, type Step, withoutPauses } from "../../trace/conversations.js";
import { coveredMs } from "../../trace/intervals.js";
import type { Traces } from "../../trace/run.js";
import { concurrencyOf, REFERENCE } from "../../trace/strategies.js";
import { hasFaults, type ModelRequest, type ToolCall, type Trace } from "../../trace/trace.js";
import { durationOf, withResources } from "../trial/durations.js";
import { analyseTrial } from "../trial/index.js";
import { directCalls } from "../trial/score.js";
import { gapAfter, interruptedSteps, Nesting } from "../trial/waits.js";
import { fairMs, judgeOwnBatch, type OwnBatch, ownBatchIn } from "./batch.js";

/** Times the tools that no preload saw, by the gap after each call in an alone run. */

/** A fault must be this many times as large as all that differs between two pairs of runs. */
const MARGIN = 3;
/** Calls that all ran at once take no longer than the longest of them, give or take this. */
const AT_ONCE = { withinMs: 30, withinShare: 0.05 };

interface Gap {
  step: Step;
  /** The index of its request. */
  index: number;
  ms: number;
  /** The same in every run. */
  keyOf(call: ToolCall): string;
  /** The time that the call's sub-agent took, and how long before the end of the gap that ended. */
  nestedIn(call: ToolCall): { ms: number; earlyMs?: number };
  /** It holds a conversation with tools that no call is known to have started, and that an alone run slows down. */
  isBlurred: boolean;
}

function gapsOf(recorded: Trace): Gap[] {
  const trace = withoutPauses(recorded);
  const conversations = conversationsOf(trace);
  const nesting = new Nesting(trace, conversations);
  const indexes = new Map(trace.requests.map((request, index) => [request, index]));
  return conversations.flatMap(({ name, steps }) => {
    const interrupted = interruptedSteps(steps);
    return steps.flatMap((step): Gap[] => {
      const [ms, startMs] = [gapAfter(step), step.request.endMs ?? 0];
      if (ms === null || interrupted.has(step)) return [];
      const nestedIn = (call: ToolCall): ReturnType<Gap["nestedIn"]> => {
        const spans = nesting.startedBy(call);
        const earlyMs = spans.length ? roundMs(startMs + ms - Math.max(...spans.map(({ endMs }) => endMs))) : undefined;
        return { ms: coveredMs(spans, 0, startMs + ms), earlyMs };
      };
      // A call that fails takes another time than one that succeeds.
      const keyOf = ({ expected, outcome }: ToolCall): string => JSON.stringify([name, expected, outcome]);
      const isBlurred = nesting.unlinkedIn(startMs, startMs + ms).some(({ conversation }) => conversation.steps[1]);
      return [{ step, index: indexes.get(step.request) as number, ms, keyOf, nestedIn, isBlurred }];
    });
  });
}

/** Each call's time in an alone run, apart from its sub-agent's. */
function timesAlone(alone: Trace): Map<string, number> {
  const times = new Map<string, number>();
  for (const { step, ms, keyOf, nestedIn, isBlurred } of gapsOf(alone)) {
    const [call, other] = directCalls(step.request);
    if (call?.expected && call.sentBack && !other && !isBlurred) times.set(keyOf(call), ms - nestedIn(call).ms);
  }
  return times;
}

interface TimedBatch extends Pick<Gap, "index"> {
  request: ModelRequest;
  batch: OwnBatch;
}

const longestMs = ({ calls }: OwnBatch): number => max(calls, (call) => durationOf(call).ms) ?? 0;

const QUESTIONS = ["reads", "order", "limit"] as const;
const isSuspect = ({ batch }: TimedBatch, questions: readonly (typeof QUESTIONS)[number][] = QUESTIONS): boolean =>
  questions.some((question) => batch[question]?.verdict === "too varied");

/** The batches of a together run, by their calls, each judged against an alone run. */
function compared(together: Trace, alone: Trace, scenario: Scenario): Map<string, TimedBatch> {
  const [times, limit] = [timesAlone(alone), concurrencyOf("agent", scenario.max_concurrency)];
  const batches = new Map<string, TimedBatch>();
  for (const { step, index, keyOf, nestedIn } of gapsOf(withResources(together, scenario))) {
    const calls = step.request.calls.map((call): ToolCall => {
      const [aloneMs, { ms, earlyMs }] = [times.get(keyOf(call)), nestedIn(call)];
      const isTimedAlone = call.startMs === null && aloneMs !== undefined;
      return isTimedAlone ? { ...call, soloMs: roundMs(aloneMs + ms), endedEarlyMs: earlyMs } : call;
    });
    const judged = (loopMs?: number): TimedBatch | undefined => {
      const request = { ...step.request, calls, loopMs };
      const batch = judgeOwnBatch({ ...step, request }, limit);
      return batch && { index, request, batch };
    };
    const plain = judged();
    if (!plain) continue;
    // Each time alone includes the loop's own time for a step, which is at most the quickest of them.
    const atOnceMs = longestMs(plain.batch);
    const isAllAtOnce = plain.batch.waitMs <= atOnceMs + Math.max(AT_ONCE.withinMs, AT_ONCE.withinShare * atOnceMs);
    const mayBeLoop = isSuspect(plain, ["order", "limit"]) && !isAllAtOnce;
    batches.set(calls.map(keyOf).join(), (mayBeLoop && judged(roundMs(Math.min(...times.values())))) || plain);
  }
  return batches;
}

/** Gives a batch the bounds that make it a finding, where an earlier pair of runs showed the same. */
function confirmed(timed: TimedBatch, first: TimedBatch, limit: number): ModelRequest {
  const { request, batch } = timed;
  const changes = request.calls.map(({ soloMs = 0 }, place) => soloMs - (first.request.calls[place]?.soloMs ?? 0));
  // No batch can beat its longest call, so if one seems to, that is noise too.
  const readyMs = (request.calls[0]?.readyMs ?? Number.POSITIVE_INFINITY) - (request.endMs ?? 0);
  const beatenMs = Math.max(0, Math.min(0, readyMs) + longestMs(batch) - batch.waitMs);
  const noise = [...changes, batch.waitMs - first.batch.waitMs, beatenMs];
  const marginMs = MARGIN * sum(noise, Math.abs);
  const [order, atLimit] = (["order", "limit"] as const).map((rule) =>
    isSuspect(first, [rule]) && batch[rule] ? roundMs(batch[rule].safeMs - marginMs) : undefined,
  );
  const togetherMs = roundMs(fairMs(batch.calls.map(durationOf), limit) + marginMs);
  const togetherAtMostMs = isSuspect(first, ["reads"]) ? togetherMs : undefined;
  return { ...request, togetherAtMostMs, safeAtLeastMs: { order, limit: atLimit } };
}

function withTimesAlone(trace: Trace, batches: Pick<TimedBatch, "index" | "request">[]): Trace {
  const requests = [...trace.requests];
  for (const { index, request } of batches) {
    const { togetherAtMostMs, safeAtLeastMs, loopMs } = request;
    const original = requests[index] as ModelRequest;
    const calls = original.calls.map((call, place) => {
      const { soloMs, endedEarlyMs } = request.calls[place] as ToolCall;
      return { ...call, soloMs, endedEarlyMs };
    });
    requests[index] = { ...original, calls, togetherAtMostMs, safeAtLeastMs, loopMs };
  }
  return { ...trace, requests };
}

/** Why a serial run says nothing about an agent whose ordinary run went better. */
function whyLeftOut(serial: Trace, agent: Trace, scenario: Scenario): Trace["serialLeftOut"] {
  if (agent.failure) return undefined;
  if (serial.failure) return "failed";
  const signs: ((trace: Trace) => number | boolean)[] = [
    (trace) => conversationsOf(trace).some(({ steps }) => interruptedSteps(steps).size),
    hasFaults,
    (trace) => Boolean(analyseTrial(trace, REFERENCE, scenario).mistake),
  ];
  return signs.some((sign) => sign(serial) > sign(agent)) ? "cut short" : undefined;
}

/** Makes the serial runs that the trials of one set-up need. */
export class SerialRuns {
  /** An interval over trials would miss the error of times that all the trials share. */
  private readonly needsFreshTimes: boolean;
  private alone: Trace | undefined;

  constructor(
    private readonly scenario: Scenario,
    hasBaseline = false,
  ) {
    this.needsFreshTimes = Boolean(hasBaseline || scenario.gate?.overlap || scenario.gate?.efficiency);
  }

  /** `needsRow` asks for a serial run for this very trial. `canTime` allows runs that only time own tools. */
  async complete(
    ordinary: Trace,
    run: (kind: "alone" | "together") => Promise<Trace>,
    { needsRow, canTime }: { needsRow: boolean; canTime: boolean },
  ): Promise<Traces> {
    const needsTimes = canTime && ordinary.requests.some(ownBatchIn);
    if (needsRow || (needsTimes && (this.needsFreshTimes || !this.alone))) this.alone = await run("alone");
    const serial = this.alone;
    const agent = needsTimes && serial ? await this.timed(ordinary, serial, run) : ordinary;
    if (!needsRow || !serial) return { agent };
    const serialLeftOut = whyLeftOut(serial, ordinary, this.scenario);
    return serialLeftOut ? { agent: { ...agent, serialLeftOut } } : { agent, [REFERENCE]: serial };
  }

  /** If a batch looks faulty, a fresh pair of runs takes the trial's place. */
  private async timed(ordinary: Trace, alone: Trace, run: Parameters<SerialRuns["complete"]>[1]): Promise<Trace> {
    const first = compared(ordinary, alone, this.scenario);
    if (![...first.values()].some((each) => isSuspect(each))) return withTimesAlone(ordinary, [...first.values()]);
    const together = { ...(await run("together")), results: ordinary.results };
    this.alone = await run("alone");
    const limit = concurrencyOf("agent", this.scenario.max_concurrency);
    const batches = [...compared(together, this.alone, this.scenario)].map(([key, timed]) => {
      const earlier = first.get(key);
      return earlier && isSuspect(timed) ? { ...timed, request: confirmed(timed, earlier, limit) } : timed;
    });
    return withTimesAlone(together, batches);
  }
}
