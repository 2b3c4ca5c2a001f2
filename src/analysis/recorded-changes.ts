import { greatest, mean, sum } from "d3-array";
import { distinctListOf, formatMs, plural } from "../base/format.js";
import { getOrAdd, present } from "../base/lists.js";
import { conversationsOf } from "../trace/conversations.js";
import { byStart, coveredMs, type Interval, lengthOf } from "../trace/intervals.js";
import { isTimed, type ToolCall, type Trace } from "../trace/trace.js";
import { serialReads } from "./findings/loop.js";
import type { Candidate, LogFacts, Saved } from "./log/facts.js";
import { starterOf, subAgentSpans } from "./own-tools/inferred.js";
import type { SuggestedChange } from "./report.js";
import { MIN_DETECTABLE_MS } from "./trial/durations.js";
import type { Wait } from "./trial/waits.js";

/** Finds the changes that would make a recorded app quicker. */

/** A conversation's wait for the model, or for the tools of one response. */
export interface WorkPeriod extends Interval {
  conversation: number;
  /** The index of the request, or of the request that asked for the calls. */
  request: number;
  /** The calls that it waited for. There are none if it waited for the model. */
  calls: readonly ToolCall[];
  wait: Wait;
}

export const isSide = ({ conversations }: Trace, conversation: number): boolean =>
  conversations?.[conversation]?.role === "side";

/** What begins this soon after something else has ended is taken to have waited for it. */
const FOLLOWS_MS = 250;

const toolList = (names: string[]): string => distinctListOf(names, 4);
const inAll = (count: number): string => (count > 1 ? ` This happened ${plural(count, "time")}.` : "");

/** Runs of single reads. Those that were asked for with parallel use off need that changed, and not the prompt. */
function batching(
  { candidates, couldSave, habits }: LogFacts,
  { requests }: Trace,
  tookTurns: boolean,
): SuggestedChange[] {
  // If reads take turns anyway, batching them saves only the responses.
  const responseMs = mean(requests.filter(isTimed), lengthOf) ?? 0;
  const savedBy = ({ ms, roundTrips }: Saved): number =>
    Math.min(ms ?? 0, tookTurns ? roundTrips * responseMs : (ms ?? 0));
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
    const trips = plural(
      sum(savings, ({ roundTrips }) => roundTrips),
      "round trip",
    );
    const guessed = listed.some(({ readOnly }) => readOnly === "likely")
      ? "only read, as their names suggest, and "
      : "";
    return [
      {
        kind: isOff ? "allow-parallel" : "batch-reads",
        savedMs: sum(savings, savedBy),
        advice: isOff
          ? "Turn parallel tool use on, and keep writes in order in the loop."
          : `Tell the model, in the system prompt, to ask for ${habits[0]?.kind === "to-do" ? "a to-do update and its next calls" : "independent reads"} in one response.`,
        basis: `In ${first.place}, ${toolList(first.tools)} took ${plural(first.roundTrips + 1, "response")}, though no input came from an earlier one's result. Batching such runs saves ${trips} in all, if the tools ${guessed}${tookTurns ? "take turns as they did" : "run together"}, and the model then batches them.`,
      },
    ];
  });
}

function readsInTurn(periods: WorkPeriod[]): SuggestedChange | undefined {
  const found = present(periods.map(({ calls, wait }) => calls.length > 1 && serialReads(wait)));
  const worst = greatest(found, ({ costMs }) => costMs);
  if (!worst) return undefined;
  const how = {
    lock: "Remove the lock that they share.",
    blocking: "Let none of them block.",
    loop: "Start them all before awaiting any.",
  };
  return {
    kind: "overlap-reads",
    savedMs: sum(found, ({ costMs }) => costMs),
    advice: `Run the reads of one response together (${toolList(worst.calls.map(({ name }) => name))}). ${how[worst.cause ?? "loop"]}`,
    basis: `${worst.evidence}${inAll(found.length)} Together they would take as long as the slowest.`,
  };
}

/** A tool is named as slow only if the app would be this much quicker without it. */
const SLOW_SHARE = 0.25;

/** What a tool costs is the time for which nothing but it ran. A sub-agent's time is not its tool's. */
function slowTool(trace: Trace, periods: WorkPeriod[]): SuggestedChange | undefined {
  const subAgents = subAgentSpans(trace);
  const costs = new Map<string, { ms: number; calls: number; longestMs: number }>();
  for (const { calls, wait } of periods) {
    const seen = calls.length && wait.seen ? wait.seen : [];
    for (const name of new Set(seen.filter((call) => !subAgents.has(call)).map((call) => call.name))) {
      const own = seen.filter((call) => call.name === name);
      const cost = getOrAdd(costs, name, () => ({ ms: 0, calls: 0, longestMs: 0 }));
      cost.ms += wait.idealMs - wait.idealMsLess((call) => (call.name === name ? Number.POSITIVE_INFINITY : 0));
      cost.calls += own.length;
      cost.longestMs = Math.max(cost.longestMs, ...own.map(lengthOf));
    }
  }
  const [name, cost] = greatest(costs, ([, { ms }]) => ms) ?? [];
  if (!cost || cost.ms < SLOW_SHARE * coveredMs(periods, 0)) return undefined;
  return {
    kind: "slow-tool",
    savedMs: cost.ms,
    advice: `Make the tool ${name} quicker, or cache its results.`,
    basis: `It ran ${cost.calls > 1 ? `${plural(cost.calls, "time")}, for up to` : "once, for"} ${formatMs(cost.longestMs)}. This is the time for which the app had nothing else to wait for.`,
  };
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
    return [{ conversation, starters, savedMs: sum(lengths.slice(1)) }];
  });
  const [worst] = batches.sort((a, b) => b.savedMs - a.savedMs);
  if (!worst) return undefined;
  return {
    kind: "overlap-sub-agents",
    savedMs: sum(batches, ({ savedMs }) => savedMs),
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
    savedMs: sum(waits, ({ savedMs }) => savedMs),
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
export function changesFor(facts: LogFacts, trace: Trace, periods: WorkPeriod[]): SuggestedChange[] {
  const fromTiming = [subAgentsInTurn, awaitedSideRequests, idleStart, slowTool].map((find) => find(trace, periods));
  const inTurn = readsInTurn(periods);
  return present([...batching(facts, trace, Boolean(inTurn)), inTurn, ...fromTiming])
    .map((change) => ({ ...change, savedMs: Math.round(change.savedMs) }))
    .filter(({ savedMs }) => savedMs >= MIN_DETECTABLE_MS)
    .sort((a, b) => b.savedMs - a.savedMs);
}
