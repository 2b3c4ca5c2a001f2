import { PRICES_AS_OF } from "../api/prices.js";
import { roundMs } from "../base/clock.js";
import { formatMs, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { DEFAULT_VARIANT } from "../scenario/setup.js";
import { stepsOf, withoutPauses } from "../trace/conversations.js";
import { lengthOf } from "../trace/intervals.js";
import type { ModelRequest, Trace } from "../trace/trace.js";
import { Arm } from "./arm.js";
import { starterOf, waitsForUser } from "./inferred.js";
import { type Activity, activitiesOf, isSide, overlapsOf } from "./recording-activity.js";
import { changesFor } from "./recording-changes.js";
import { drawingOf, type LogSummary, type RecordingFacts, type Report, type Wait } from "./report.js";
import { rowOf } from "./row.js";

export type { RecordingSummary } from "./report.js";

const LISTED = 10;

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

function waitOf(activity: Activity): Wait {
  const { conversation, calls, startMs } = activity;
  return { conversation, tools: calls.map(({ name }) => name), startMs, ms: roundMs(lengthOf(activity)) };
}

function factsOf(arm: Arm, log: LogSummary, trace: Trace): RecordingFacts {
  // Unlike its row, the arm has the times of a recording that failed. They are unknown if nothing was answered.
  const measured = (metric: "wallMs" | "modelMs" | "toolMs"): number => roundMs(arm.value(metric, 0) || 0);
  const [wallMs, modelMs, toolMs] = [measured("wallMs"), measured("modelMs"), measured("toolMs")];
  const activities = activitiesOf(trace);
  const waits = longestFirst(activities.map(waitOf));
  const batches = waits.filter(({ tools }) => tools.length > 1);
  const overlaps = overlapsOf(trace, activities);
  return {
    wallMs,
    modelMs,
    toolMs,
    neitherMs: Math.max(0, roundMs(wallMs - modelMs - toolMs)),
    batches: { count: batches.length, longest: batches.slice(0, LISTED) },
    overlaps: {
      count: overlaps.length,
      ms: roundMs(overlaps.reduce((sum, { ms }) => sum + ms, 0)),
      conversations: new Set(overlaps.flatMap(({ conversations }) => conversations)).size,
      mostAtOnce: overlaps.reduce((most, { mostAtOnce }) => Math.max(most, mostAtOnce), 0),
      longest: longestFirst(overlaps).slice(0, LISTED),
    },
    changes: changesFor(log, trace, activities),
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
  const recording = factsOf(arm, log, trace);
  return {
    kind: "recording",
    summary: { ...log, source: "live", clock: "real", provenance, results: [row], notes, recording },
    drawings: [drawingOf({ arm, row })],
  };
}
