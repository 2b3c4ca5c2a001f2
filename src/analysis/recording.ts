import { PRICES_AS_OF } from "../api/prices.js";
import { roundMs } from "../base/clock.js";
import { formatMs, namesOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { DEFAULT_VARIANT } from "../scenario/setup.js";
import { stepsOf, withoutPauses } from "../trace/conversations.js";
import { byStart, crowdsIn, lengthOf, mostAtOnce } from "../trace/intervals.js";
import { isTimed, type ModelRequest, type Trace } from "../trace/trace.js";
import { Arm } from "./arm.js";
import { raceIn, serialReads } from "./findings/loop.js";
import { starterOf, waitsForUser } from "./own-tools/inferred.js";
import { changesFor, isSide, type WorkPeriod } from "./recorded-changes.js";
import {
  drawingOf,
  type ListedWait,
  type LogSummary,
  type Overlap,
  type RecordingFacts,
  type Report,
} from "./report.js";
import { rowOf } from "./row.js";
import { directCalls } from "./trial/score.js";
import { accountOf, type Wait } from "./trial/waits.js";

/** Everything that the figures count as model time or tool time, in order of start. */
function workPeriodsOf(trace: Trace): WorkPeriod[] {
  const periods = accountOf(trace).waits.flatMap((wait, index): WorkPeriod[] => {
    const { request } = wait;
    if (request.stop === "rejected" || !isTimed(request)) return [];
    const { conversation, startMs, endMs } = request;
    const asking = { conversation, request: index, startMs, endMs, calls: [], wait };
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

/** Says how a batch ran, if all its calls were seen. */
function howItRan(wait: Wait): string | undefined {
  if (!wait.seen) return undefined;
  const [inTurn, race] = [serialReads(wait), raceIn(wait.request)?.evidence];
  if (inTurn || race) return present([inTurn && `${namesOf(inTurn.calls)} took turns.`, race]).join(" ");
  const most = mostAtOnce(wait.seen.filter(({ sight }) => sight !== "instant"));
  if (most > 1) return most === wait.seen.length ? "They ran together." : `Up to ${most} ran at once.`;
  const isVague = wait.seen.some(({ sight }) => sight === "vague");
  return isVague ? "They were too brief to show their order, which a gate does show." : "They ran in turn.";
}

function recordingFactsOf(arm: Arm, log: LogSummary, trace: Trace): RecordingFacts {
  // Unlike its row, the arm has the times of a recording that failed. They are unknown if nothing was answered.
  const measured = (metric: "wallMs" | "modelMs" | "toolMs"): number => roundMs(arm.value(metric, 0) || 0);
  const [wallMs, modelMs, toolMs] = [measured("wallMs"), measured("modelMs"), measured("toolMs")];
  const periods = workPeriodsOf(trace);
  const waits = longestFirst(periods.map(listedWaitOf));
  const batches = longestFirst(
    periods
      .filter(({ calls }) => calls.length > 1)
      .map((period) => ({ ...listedWaitOf(period), ran: howItRan(period.wait) })),
  );
  const overlaps = overlapsOf(trace, periods);
  return {
    wallMs,
    modelMs,
    toolMs,
    neitherMs: Math.max(0, roundMs(wallMs - modelMs - toolMs)),
    batches: {
      count: batches.length,
      seen: batches.filter(({ ran }) => ran).length,
      longest: batches.slice(0, MAX_LONGEST),
    },
    overlaps: {
      count: overlaps.length,
      ms: roundMs(overlaps.reduce((sum, { ms }) => sum + ms, 0)),
      conversations: new Set(overlaps.flatMap(({ conversations }) => conversations)).size,
      mostAtOnce: overlaps.reduce((most, each) => Math.max(most, each.mostAtOnce), 0),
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
  const ran = requests.flatMap(({ calls }) => calls.filter(({ sentBack }) => sentBack));
  const toolTimes = !ran.some(isTimed)
    ? "tool times are the gaps between requests"
    : `the preload timed ${ran.every(isTimed) ? "the tools" : "some tools, the others' times are the gaps between requests"}`;
  const provenance = present([
    `Recorded once, from the app's own traffic. Request times were measured, ${toolTimes}, and tokens are as the API reported them.`,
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
