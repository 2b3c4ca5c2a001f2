import { PRICES_AS_OF } from "../api/prices.js";
import { roundMs } from "../base/clock.js";
import { distinctListOf, formatMs, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { DEFAULT_VARIANT } from "../scenario/setup.js";
import { conversationsOf, stepsOf, withoutPauses } from "../trace/conversations.js";
import { byStart, coveredMs, crowdsIn, type Interval, lengthOf } from "../trace/intervals.js";
import { isTimed, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";
import { Arm } from "./arm.js";
import type { Candidate, LogFacts, Saved } from "./log/facts.js";
import { starterOf, subAgentSpans, waitsForUser } from "./own-tools/inferred.js";
import {
  drawingOf,
  type ListedWait,
  type LogSummary,
  type Overlap,
  type RecordingFacts,
  type Report,
  type SuggestedChange,
} from "./report.js";
import { rowOf } from "./row.js";
import { MIN_DETECTABLE_MS } from "./trial/durations.js";
import { directCalls } from "./trial/score.js";
import { accountOf } from "./trial/waits.js";

/** A conversation's wait for the model, or for the tools of one response. */
interface WorkPeriod extends Interval {
  conversation: number;
  /** The index of the request, or of the request that asked for the calls. */
  request: number;
  /** The calls that it waited for. There are none if it waited for the model. */
  calls: readonly ToolCall[];
}

const isSide = ({ conversations }: Trace, conversation: number): boolean =>
  conversations?.[conversation]?.role === "side";

/** Everything that the figures count as model time or tool time, in order of start. */
function workPeriodsOf(trace: Trace): WorkPeriod[] {
  const periods = accountOf(trace).waits.flatMap((wait, index): WorkPeriod[] => {
    const { request } = wait;
    if (request.stop === "rejected" || !isTimed(request)) return [];
    const { conversation, startMs, endMs } = request;
    const asking = { conversation, request: index, startMs, endMs, calls: [] };
    const calls = directCalls(request);
    const didWait = calls.length > 0 && wait.isMeasured && wait.gapMs > 0;
    return didWait ? [asking, { ...asking, startMs: endMs, endMs: roundMs(wait.endMs), calls }] : [asking];
  });
  return periods.sort(byStart);
}

/** A conversation that waits for its own sub-agent does not count as running beside it. */
function overlapsOf(trace: Trace, periods: WorkPeriod[]): Overlap[] {
  const delegating = new Set(trace.conversations?.map((info) => info?.startedBy?.request));
  const working = periods.filter(({ calls, request }) => !(calls.length && delegating.has(request)));
  return crowdsIn(working, ({ conversation }) => conversation).map((crowd) => ({
    conversations: [...crowd.owners].sort((a, b) => a - b),
    startMs: crowd.startMs,
    ms: roundMs(lengthOf(crowd)),
    mostAtOnce: crowd.mostAtOnce,
  }));
}

/** What begins this soon after something else has ended is taken to have waited for it. */
const FOLLOWS_MS = 250;

const total = (amounts: number[]): number => amounts.reduce((sum, amount) => sum + amount, 0);
const toolList = (names: string[]): string => distinctListOf(names, 4);
const inAll = (count: number): string => (count > 1 ? ` This happened ${plural(count, "time")}.` : "");

/** Runs of single reads. Those that were asked for with parallel use off need that changed, and not the prompt. */
function batching({ candidates, couldSave, habits }: LogFacts, { requests }: Trace): SuggestedChange[] {
  const freeTools = new Set(
    requests.flatMap(({ parallelOff, calls }) => (parallelOff ? [] : calls.map(({ name }) => name))),
  );
  const wasOff = ({ tools }: Candidate): boolean => tools.every((tool) => !freeTools.has(tool));
  const reads = candidates.filter(({ readOnly }) => readOnly !== "unknown");
  return [true, false].flatMap((isOff): SuggestedChange[] => {
    const listed = reads.filter((candidate) => wasOff(candidate) === isOff);
    const [first] = listed;
    if (!first) return [];
    // Only the best candidates are listed. If they are all of one kind, the rest are taken to be so too.
    const savings: Saved[] = listed.length === reads.length ? [couldSave.known, couldSave.likely] : listed;
    const trips = plural(total(savings.map(({ roundTrips }) => roundTrips)), "round trip");
    const guessed = listed.some(({ readOnly }) => readOnly === "likely")
      ? "only read, as their names suggest, and "
      : "";
    return [
      {
        kind: isOff ? "allow-parallel" : "batch-reads",
        savedMs: total(savings.map(({ ms }) => ms ?? 0)),
        advice: isOff
          ? "Turn parallel tool use on, and keep writes in order in the loop."
          : `Tell the model, in the system prompt, to ask for ${habits[0]?.kind === "to-do" ? "a to-do update and its next calls" : "independent reads"} in one response.`,
        basis: `In ${first.place}, ${toolList(first.tools)} took ${plural(first.roundTrips + 1, "response")}, though no input came from an earlier one's result. Batching such runs saves ${trips} in all, if the tools ${guessed}run together, and the model then batches them.`,
      },
    ];
  });
}

/** The calls that write, or whose sub-agents do. */
function writers(trace: Trace): Set<ToolCall> {
  const found = new Set<ToolCall>();
  // A sub-agent's requests come after the one that started it, so going backwards carries a write up every level.
  for (const { conversation, calls } of trace.requests.toReversed()) {
    for (const call of calls) if (call.effect === "write") found.add(call);
    const starter = starterOf(trace, conversation);
    if (starter && calls.some((call) => found.has(call))) found.add(starter);
  }
  return found;
}

function subAgentsInTurn(trace: Trace, periods: WorkPeriod[]): SuggestedChange | undefined {
  const [subAgents, writing] = [subAgentSpans(trace), writers(trace)];
  const batches = periods.flatMap(({ conversation, calls }) => {
    const starters = calls.filter((call) => subAgents.has(call));
    if (starters.length < 2 || calls.some((call) => writing.has(call))) return [];
    const spans = present(starters.map((call) => subAgents.get(call))).sort(byStart);
    const gaps = spans.slice(1).map(({ startMs }, index) => startMs - (spans[index]?.endMs ?? 0));
    if (gaps.some((ms) => ms < 0 || ms > FOLLOWS_MS)) return [];
    const lengths = spans.map(lengthOf).sort((a, b) => b - a);
    return [{ conversation, starters, savedMs: total(lengths.slice(1)) }];
  });
  const [worst] = batches.sort((a, b) => b.savedMs - a.savedMs);
  if (!worst) return undefined;
  return {
    kind: "overlap-sub-agents",
    savedMs: total(batches.map(({ savedMs }) => savedMs)),
    advice: `Start the sub-agents of one response together (${toolList(worst.starters.map(({ name }) => name))}).`,
    basis: `In conversation ${worst.conversation}, one response started ${worst.starters.length} sub-agents, and each began when the one before had ended.${inAll(batches.length)} Together they would take as long as the slowest, if none changes what another reads.`,
  };
}

/** Timing is the only evidence here, so a side request counts only if no main conversation was at work meanwhile. */
function awaitedSideRequests(trace: Trace, periods: WorkPeriod[]): SuggestedChange | undefined {
  const waits: { side: WorkPeriod; main: WorkPeriod; savedMs: number }[] = [];
  let sides: WorkPeriod[] = [];
  let busyUntilMs = Number.NEGATIVE_INFINITY;
  for (const period of periods) {
    const { conversation, startMs, endMs, calls } = period;
    const request = trace.requests[period.request];
    const isOwn = !starterOf(trace, conversation);
    if (isSide(trace, conversation)) {
      if (isOwn && request?.parent === null && startMs >= busyUntilMs) sides.push(period);
      continue;
    }
    const beginsTurn = isOwn && !calls.length && (request?.parent === null || request?.hasUserText);
    const [side] = sides.filter((each) => each.endMs <= startMs).sort((a, b) => b.endMs - a.endMs);
    // The tools must still wait for a check, so only the turn's first request can run beside it.
    if (beginsTurn && side && startMs - side.endMs <= FOLLOWS_MS)
      waits.push({ side, main: period, savedMs: Math.min(lengthOf(side), lengthOf(period)) });
    sides = [];
    busyUntilMs = Math.max(busyUntilMs, endMs);
  }
  const [worst] = waits.sort((a, b) => b.savedMs - a.savedMs);
  if (!worst) return undefined;
  return {
    kind: "overlap-side-request",
    savedMs: total(waits.map(({ savedMs }) => savedMs)),
    advice:
      "If the side request before a turn is only a check, such as a guardrail, send it together with the turn's first request, and hold the tools and the answer until it passes.",
    basis: `Conversation ${worst.main.conversation} began a turn just after side conversation ${worst.side.conversation} had taken ${formatMs(lengthOf(worst.side))}.${inAll(waits.length)} There is no saving if the turn needs its answer, as it does a router's, or if it served another user or test.`,
  };
}

/**
 * Time with nothing running is mostly a wait for the next user or test, which no change saves. It counts only before
 * the first request of a recording's only main conversation, when all the others are small jobs for another model.
 */
function idleStart(trace: Trace, periods: WorkPeriod[]): SuggestedChange | undefined {
  const own = conversationsOf(trace).filter(({ number }) => !starterOf(trace, number));
  const [main, ...otherMains] = own.filter(({ role }) => role === "main");
  const first = main?.steps[0]?.request;
  if (!first || otherMains.length || first.startMs === null) return undefined;
  if (own.some((other) => other !== main && other.steps[0]?.request.model === first.model)) return undefined;
  const fromMs = periods[0]?.startMs ?? first.startMs;
  const savedMs = first.startMs - fromMs - coveredMs(periods, fromMs, first.startMs);
  if (savedMs <= FOLLOWS_MS) return undefined;
  return {
    kind: "idle-start",
    savedMs,
    advice: `Find what the app does before conversation ${first.conversation} begins, and do it earlier or beside a request.`,
    basis:
      "Between the first side request and that conversation, neither a model nor a tool was working for this long. There is no saving if the app was waiting for a person.",
  };
}

/** The changes that the recording gives evidence for, with the largest saving first. */
function changesFor(facts: LogFacts, trace: Trace, periods: WorkPeriod[]): SuggestedChange[] {
  const fromTiming = [subAgentsInTurn, awaitedSideRequests, idleStart].map((find) => find(trace, periods));
  return present([...batching(facts, trace), ...fromTiming])
    .map((change) => ({ ...change, savedMs: Math.round(change.savedMs) }))
    .filter(({ savedMs }) => savedMs >= MIN_DETECTABLE_MS)
    .sort((a, b) => b.savedMs - a.savedMs);
}

export type { RecordingSummary } from "./report.js";

const MAX_LONGEST = 10;

const longestFirst = <Item extends { ms: number }>(items: Item[]): Item[] => items.toSorted((a, b) => b.ms - a.ms);

/** A request that never ended would make every time unknown, and a user's time would count as a tool's. */
function measurable(trace: Trace): Trace {
  const requests = stepsOf(trace).map((step): ModelRequest => {
    const { request } = step;
    if (request.endMs === null) return { ...request, endMs: request.startMs };
    return request.calls.length && waitsForUser(step) ? { ...request, answeredMs: request.endMs } : request;
  });
  return { ...trace, requests };
}

function listedWaitOf(period: WorkPeriod): ListedWait {
  const { conversation, calls, startMs } = period;
  return { conversation, tools: calls.map(({ name }) => name), startMs, ms: roundMs(lengthOf(period)) };
}

function recordingFactsOf(arm: Arm, log: LogSummary, trace: Trace): RecordingFacts {
  // Unlike its row, the arm has the times of a recording that failed. They are unknown if nothing was answered.
  const measured = (metric: "wallMs" | "modelMs" | "toolMs"): number => roundMs(arm.value(metric, 0) || 0);
  const [wallMs, modelMs, toolMs] = [measured("wallMs"), measured("modelMs"), measured("toolMs")];
  const periods = workPeriodsOf(trace);
  const waits = longestFirst(periods.map(listedWaitOf));
  const batches = waits.filter(({ tools }) => tools.length > 1);
  const overlaps = overlapsOf(trace, periods);
  return {
    wallMs,
    modelMs,
    toolMs,
    neitherMs: Math.max(0, roundMs(wallMs - modelMs - toolMs)),
    batches: { count: batches.length, longest: batches.slice(0, MAX_LONGEST) },
    overlaps: {
      count: overlaps.length,
      ms: roundMs(overlaps.reduce((sum, { ms }) => sum + ms, 0)),
      conversations: new Set(overlaps.flatMap(({ conversations }) => conversations)).size,
      mostAtOnce: overlaps.reduce((most, { mostAtOnce }) => Math.max(most, mostAtOnce), 0),
      longest: longestFirst(overlaps).slice(0, MAX_LONGEST),
    },
    changes: changesFor(log, trace, periods),
    longestWait: waits[0] ?? null,
  };
}

/** `logReport` is the log reader's report on the traffic, and `recorded` is one trace of all of it. */
export function summariseRecording(logReport: Report<"logs">, recorded: Trace, name: string): Report<"recording"> {
  const log = logReport.summary;
  const trace = measurable(withoutPauses(recorded));
  const { requests, retries, retryWaitMs } = trace;
  const main = requests.find(({ conversation }) => !isSide(trace, conversation) && !starterOf(trace, conversation));
  const model = (main ?? requests[0])?.model || "unknown";
  const arm = new Arm({ scenario: name, model, variant: DEFAULT_VARIANT, strategy: "agent" }, null);
  arm.add(0, trace);
  const row = { ...rowOf(arm), findings: arm.findings.findings(1, "recording") };
  const unfinished = recorded.requests.filter(({ endMs }) => endMs === null).length;
  const provenance = present([
    "Recorded once, from the app's own traffic. Request times were measured, tool times are the gaps between requests, and tokens are as the API reported them.",
    log.costUsd !== null && `Cost is at the prices of ${PRICES_AS_OF}, or those given.`,
  ]).join(" ");
  const notes = present([
    ...log.notes,
    unfinished > 0 &&
      `${plural(unfinished, "request")} never ended, so the times leave out the wait for the model there.`,
    retries > 0 &&
      `${plural(retries, "retry", "retries")} of failed requests took ${formatMs(retryWaitMs)}. The reported times exclude this.`,
  ]);
  const recording = recordingFactsOf(arm, log, trace);
  return {
    kind: "recording",
    summary: { ...log, source: "live", clock: "real", provenance, results: [row], notes, recording },
    drawings: [drawingOf({ arm, row })],
  };
}
