import { CallTally, isFailedCall } from "../analysis/failed-calls.js";
import { inferTimes, starterOf } from "../analysis/own-tools/inferred.js";
import type { Mark } from "../analysis/report.js";
import { criticalCalls } from "../analysis/trial/waits.js";
import { formatCount, formatUsd } from "../base/format.js";
import { conversationName, stepsOf } from "../trace/conversations.js";
import { ARM_KINDS, type ArmKind } from "../trace/strategies.js";
import { isTimed, type ModelRequest, resumesScript, type ToolCall, type Trace } from "../trace/trace.js";
import { inputText, MAX_LABEL_LENGTH, shortText } from "./text.js";

/** Turns a trace into bars, which the text timeline, the page and Perfetto all draw. */

export type Fact = [label: string, text: string];

/** A request or a call, placed on an axis. */
export interface Bar {
  kind: "request" | "call";
  name: string;
  /** The request's number, counted from 1. For a call, it is the request that asked for it. */
  request: number;
  conversation: number;
  startMs: number;
  endMs: number;
  /** How long a call waited for a free slot, or for its turn, before it started. */
  waitedMs: number;
  /** If false, the exact times are unknown, and the bar covers the period in which it happened. */
  isTimed: boolean;
  /** Its times were not measured, but worked out from the requests around it. */
  isInferred: boolean;
  isFailed: boolean;
  isCritical: boolean;
  /** `script`: a request that only passed results to a script. `background`: a call beside which the model went on. */
  look?: "script" | "background";
  /** The kinds of the findings that are about this call. */
  findings?: string;
  facts: Fact[];
}

/** A stretch that the ideal would not have needed, in the wait after `request`. */
export interface Needless extends Pick<Bar, "request" | "startMs" | "endMs"> {
  kind: "idle" | "queued";
}

/** One trial of one arm, ready to draw. It is plain data, so that a page can embed it. */
export interface Plot {
  /** If false, the bars only show the order: each request, and each round of calls, is one unit long. */
  hasTimes: boolean;
  bars: Bar[];
  /** Indexed by number. `startedBy` is the index of a call's bar. */
  conversations: { label: string; startedBy?: number }[];
  /** Whether each conversation is drawn under its name. */
  isByConversation: boolean;
  needless: Needless[];
  wallMs: number | null;
  failure?: string;
  failedCalls: number;
  /** What was cut from its end for lack of room. */
  leftOut?: { bars: number; conversations: number };
}

/** The trials of some arms that belong on one time axis. */
export interface Waterfall {
  title: string;
  nouns: { trial: "trial" | "conversation" | "recording"; setup: "arm" | "model" | "probe" };
  /** If it shows a candidate for batching: where that starts in the logs. */
  place?: string;
  /** How many trials ran. */
  total: number;
  median: number | null;
  bad: number | null;
  /** The index of the arm that represents the set-up. */
  main: number;
  arms: { label: string; kind: ArmKind; slowest: number | null }[];
  /** It shows a fault, so it goes first if a page has no room for all. */
  isUrgent: boolean;
  /** The trials that can be drawn, with the most important first. */
  trials: number[];
  /** A plot for each arm that kept this trial. */
  plotsOf(trial: number): (Plot | null)[];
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

function callFacts(
  { id, input, effect, outcome, error, sentBack, soloMs, script }: ToolCall,
  armKind: ArmKind,
): Fact[] {
  return factsOf({
    // An id helps to find the call in a log. In a run, it would only take up space.
    id: armKind === "log" && id,
    input: input !== null && (typeof input === "string" ? input : inputText(input, MAX_LABEL_LENGTH)),
    "called by": script && "a script",
    effect: effect ?? "unknown",
    outcome: outcome ?? "unknown",
    error,
    "sent back as": sentBack,
    "took, run alone": soloMs !== undefined && `${formatCount(soloMs)} ms`,
  });
}

/** A side request, such as one for a title, is often meant to stop at its limit of tokens. */
function endedBadly({ stop, detail = "", conversation }: ModelRequest, { conversations }: Trace): boolean {
  const isAtLimit = stop === "truncated" && !/context_window|model_length/.test(detail);
  return !NORMAL_STOPS.includes(stop) && !(isAtLimit && conversations?.[conversation]?.role === "side");
}

function conversationsIn(trace: Trace, bars: Bar[]): Plot["conversations"] {
  const spans = trace.requests.flatMap((request) => [request, ...request.calls]);
  const barOf = new Map(spans.map((span, index) => [span, index]));
  const conversations: Plot["conversations"] = [];
  for (const [index, { conversation }] of bars.entries()) {
    if (conversations[conversation]) continue;
    const { name, role = "main" } = trace.conversations?.[conversation] ?? {};
    const starter = starterOf(trace, conversation);
    const startedBy = (starter && barOf.get(starter)) ?? index;
    const kind = starter && role === "main" ? "sub-agent" : role === "side" && role;
    const label = shortText(conversationName(trace, conversation) + (kind && !name ? ` (${kind})` : ""));
    // A conversation can only hang under an earlier call, so that the tree has no cycle.
    conversations[conversation] = startedBy < index ? { label, startedBy } : { label };
  }
  return conversations;
}

export function plotOf(trace: Trace, armKind: ArmKind, marks: Mark[] = []): Plot {
  const allCalls = marks.length ? trace.requests.flatMap(({ calls }) => calls) : [];
  const marked = marks.map(({ kind, calls }) => ({ kind, calls: new Set(calls.map((place) => allCalls[place])) }));
  const { requests } = trace;
  const hasTimes = requests.every(({ startMs, endMs }) => startMs !== null || endMs !== null);
  const hasSeveral = requests.some(({ conversation }) => conversation > 0);
  const critical = criticalCalls(trace);
  // In a log, the gap after a response may be a user's time, such as a wait for permission.
  const inferred = hasTimes && armKind !== "log" ? inferTimes(trace) : undefined;
  const indexOf = new Map(requests.map((request, index) => [request, index]));
  const places = requests.map(({ startMs, endMs }, index) =>
    hasTimes
      ? { startMs: startMs ?? endMs ?? 0, endMs: endMs ?? startMs ?? 0 }
      : { startMs: 2 * index, endMs: 2 * index + 1 },
  );
  const bars = stepsOf(trace).flatMap(({ request, next }, index): Bar[] => {
    const place = places[index] as (typeof places)[number];
    const nextMs = (next && places[indexOf.get(next) ?? index]?.startMs) ?? place.endMs + (hasTimes ? 0 : 1);
    const isStreamed =
      ARM_KINDS[armKind].start === "call-ready" ||
      request.calls.some((call) => (call.startMs ?? place.endMs) < place.endMs);
    const placeFacts = factsOf({ in: hasSeveral && conversationName(trace, request.conversation) });
    const callBar = (call: ToolCall): Bar => {
      const guess = inferred?.get(call);
      const timed = hasTimes && isTimed(call) ? call : undefined;
      const askedMs = (isStreamed ? call.readyMs : null) ?? request.endMs;
      // Even if a call was not timed, a log may show when it was asked for, or when its result arrived.
      const latestMs = inferred && call.isFinal ? place.endMs : Math.max(place.endMs, nextMs);
      const endMs = (hasTimes ? call.endMs : null) ?? guess?.endMs ?? latestMs;
      const earliestMs = (hasTimes && armKind === "log" ? call.readyMs : null) ?? place.endMs;
      const isSkipped = hasTimes && call.outcome === "skipped";
      return {
        kind: "call",
        name: shortText(call.name),
        request: index + 1,
        conversation: request.conversation,
        startMs: (timed ?? guess)?.startMs ?? (isSkipped ? endMs : Math.min(earliestMs, endMs)),
        endMs,
        waitedMs: timed && askedMs !== null ? Math.max(0, timed.startMs - askedMs) : 0,
        isTimed: Boolean(timed ?? guess),
        isInferred: Boolean(guess),
        isFailed: isFailedCall(call),
        isCritical: Boolean(timed) && critical.has(call),
        findings: marked.flatMap(({ kind, calls }) => (calls.has(call) ? kind : [])).join(", ") || undefined,
        look: call.isBackground && "background",
        facts: [...factsOf({ "inferred from": guess?.basis }), ...placeFacts, ...callFacts(call, armKind)],
      };
    };
    const isPause = resumesScript(request, requests[request.parent ?? -1]);
    const requestBar: Bar = {
      kind: "request",
      name: isPause ? "script" : "model request",
      look: isPause ? "script" : undefined,
      request: index + 1,
      conversation: request.conversation,
      ...place,
      waitedMs: 0,
      isTimed: hasTimes && isTimed(request),
      isInferred: false,
      isFailed: endedBadly(request, trace),
      isCritical: false,
      facts: [...placeFacts, ...requestFacts(request)],
    };
    return [requestBar, ...request.calls.map(callBar)];
  });
  const failure = trace.failure ? shortText(trace.failure.message) : undefined;
  const calls = new CallTally();
  calls.add(0, trace);
  const failedCalls = calls.result(1).failedCalls ?? 0;
  return {
    hasTimes,
    bars,
    conversations: conversationsIn(trace, bars),
    isByConversation: hasSeveral,
    needless: [],
    wallMs: null,
    failure,
    failedCalls,
  };
}
