import { criticalCalls } from "../analysis/critical-path.js";
import { formatCount, formatUsd } from "../base/format.js";
import { stepsOf } from "../trace/conversations.js";
import { ARM_KINDS, type ArmKind } from "../trace/strategies.js";
import { hasFailed, isTimed, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";
import { shortText } from "./text.js";

export type Fact = [label: string, text: string];

/** A request or a call, placed on an axis. */
export interface Bar {
  kind: "request" | "call";
  name: string;
  /** The request's number, counted from 1. For a call, it is the request that asked for it. */
  request: number;
  startMs: number;
  endMs: number;
  /** How long a call waited for a free slot, or for its turn, before it started. */
  waitedMs: number;
  /** If false, the exact times are unknown, and the bar covers the period in which it happened. */
  isTimed: boolean;
  isFailed: boolean;
  isCritical: boolean;
  facts: Fact[];
}

export interface Plot {
  /** If false, the bars only show the order: each request, and each round of calls, is one unit long. */
  hasTimes: boolean;
  bars: Bar[];
}

const NORMAL_STOPS: ModelRequest["stop"][] = ["tool_use", "end", "pause"];

function factsOf(facts: Record<string, string | false | null | undefined>): Fact[] {
  return Object.entries(facts).flatMap(([label, text]): Fact[] => (text ? [[label, shortText(text)]] : []));
}

function requestFacts(request: ModelRequest): Fact[] {
  const { stop, detail, model, usage, costUsd, calls, faults = [], hasUnlistedCalls } = request;
  return factsOf({
    model,
    stop: detail ? `${stop} (${detail})` : stop,
    "calls asked for": hasUnlistedCalls ? "not listed" : formatCount(calls.length),
    "tokens in / out": usage ? `${formatCount(usage.inputTokens)} / ${formatCount(usage.outputTokens)}` : "unknown",
    cost: costUsd === null ? "unknown" : formatUsd(costUsd),
    ...Object.fromEntries(faults.map(({ kind, evidence }) => [kind, evidence])),
  });
}

function callFacts({ id, input, effect, outcome, error, sentBack, soloMs }: ToolCall, armKind: ArmKind): Fact[] {
  return factsOf({
    // An id helps to find the call in a log. In a run, it would only take up space.
    id: armKind === "log" && id,
    input: input !== null && (typeof input === "string" ? input : JSON.stringify(input)),
    effect: effect ?? "unknown",
    outcome: outcome ?? "unknown",
    error,
    "sent back as": sentBack,
    "took, run alone": soloMs !== undefined && `${formatCount(soloMs)} ms`,
  });
}

export function plotOf(trace: Trace, armKind: ArmKind): Plot {
  const { requests } = trace;
  const hasTimes = requests.every(({ startMs, endMs }) => startMs !== null || endMs !== null);
  const hasSeveral = requests.some(({ conversation }) => conversation > 0);
  const critical = criticalCalls(trace);
  const places = requests.map(({ startMs, endMs }, index) =>
    hasTimes
      ? { startMs: startMs ?? endMs ?? 0, endMs: endMs ?? startMs ?? 0 }
      : { startMs: 2 * index, endMs: 2 * index + 1 },
  );
  const bars = stepsOf(trace).flatMap(({ request, next }, index): Bar[] => {
    const place = places[index] as (typeof places)[number];
    const nextMs = (next && places[requests.indexOf(next, index)]?.startMs) ?? place.endMs + (hasTimes ? 0 : 1);
    const isStreamed =
      ARM_KINDS[armKind].start === "call-ready" ||
      request.calls.some((call) => (call.startMs ?? place.endMs) < place.endMs);
    const placeFacts = factsOf({ conversation: hasSeveral && String(request.conversation) });
    const callBar = (call: ToolCall): Bar => {
      const timed = hasTimes && isTimed(call) ? call : undefined;
      const askedMs = (isStreamed ? call.readyMs : null) ?? request.endMs;
      // Even if a call was not timed, a log may show when it was asked for, or when its result arrived.
      const endMs = (hasTimes ? call.endMs : null) ?? Math.max(place.endMs, nextMs);
      const earliestMs = (hasTimes && armKind === "log" ? call.readyMs : null) ?? place.endMs;
      const isSkipped = hasTimes && call.outcome === "skipped";
      return {
        kind: "call",
        name: shortText(call.name),
        request: index + 1,
        startMs: timed?.startMs ?? (isSkipped ? endMs : Math.min(earliestMs, endMs)),
        endMs,
        waitedMs: timed && askedMs !== null ? Math.max(0, timed.startMs - askedMs) : 0,
        isTimed: Boolean(timed),
        isFailed: hasFailed(call) || (call.outcome === null && call.sentBack === "error"),
        isCritical: Boolean(timed) && critical.has(call),
        facts: [...placeFacts, ...callFacts(call, armKind)],
      };
    };
    const requestBar: Bar = {
      kind: "request",
      name: "model request",
      request: index + 1,
      ...place,
      waitedMs: 0,
      isTimed: hasTimes && isTimed(request),
      isFailed: !NORMAL_STOPS.includes(request.stop),
      isCritical: false,
      facts: [...placeFacts, ...requestFacts(request)],
    };
    return [requestBar, ...request.calls.map(callBar)];
  });
  return { hasTimes, bars };
}
