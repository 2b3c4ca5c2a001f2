import { distinctListOf, formatMs, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { conversationsOf } from "../trace/conversations.js";
import { byStart, coveredMs, lengthOf } from "../trace/intervals.js";
import type { ToolCall, Trace } from "../trace/trace.js";
import { starterOf, subAgentSpans } from "./inferred.js";
import type { Candidate, LogFacts, Saved } from "./log/facts.js";
import { type Activity, isSide } from "./recording-activity.js";
import { MIN_DETECTABLE_MS } from "./trial/durations.js";

/** A change to the app that would save time. */
export interface SuggestedChange {
  kind: "batch-reads" | "allow-parallel" | "overlap-sub-agents" | "overlap-side-request" | "idle-start";
  /** The most that it would save, added up over the places where it applies. */
  savedMs: number;
  /** What to do. */
  advice: string;
  /** What was seen, and what must be true for the saving to be real. */
  basis: string;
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

function subAgentsInTurn(trace: Trace, activities: Activity[]): SuggestedChange | undefined {
  const [subAgents, writing] = [subAgentSpans(trace), writers(trace)];
  const batches = activities.flatMap(({ conversation, calls }) => {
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
function awaitedSideRequests(trace: Trace, activities: Activity[]): SuggestedChange | undefined {
  const waits: { side: Activity; main: Activity; savedMs: number }[] = [];
  let sides: Activity[] = [];
  let busyUntilMs = Number.NEGATIVE_INFINITY;
  for (const activity of activities) {
    const { conversation, startMs, endMs, calls } = activity;
    const request = trace.requests[activity.request];
    const isOwn = !starterOf(trace, conversation);
    if (isSide(trace, conversation)) {
      if (isOwn && request?.parent === null && startMs >= busyUntilMs) sides.push(activity);
      continue;
    }
    const beginsTurn = isOwn && !calls.length && (request?.parent === null || request?.hasUserText);
    const [side] = sides.filter((each) => each.endMs <= startMs).sort((a, b) => b.endMs - a.endMs);
    // The tools must still wait for a check, so only the turn's first request can run beside it.
    if (beginsTurn && side && startMs - side.endMs <= FOLLOWS_MS)
      waits.push({ side, main: activity, savedMs: Math.min(lengthOf(side), lengthOf(activity)) });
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
function idleStart(trace: Trace, activities: Activity[]): SuggestedChange | undefined {
  const own = conversationsOf(trace).filter(({ number }) => !starterOf(trace, number));
  const [main, ...otherMains] = own.filter(({ role }) => role === "main");
  const first = main?.steps[0]?.request;
  if (!first || otherMains.length || first.startMs === null) return undefined;
  if (own.some((other) => other !== main && other.steps[0]?.request.model === first.model)) return undefined;
  const fromMs = activities[0]?.startMs ?? first.startMs;
  const savedMs = first.startMs - fromMs - coveredMs(activities, fromMs, first.startMs);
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
export function changesFor(facts: LogFacts, trace: Trace, activities: Activity[]): SuggestedChange[] {
  const fromTiming = [subAgentsInTurn, awaitedSideRequests, idleStart].map((find) => find(trace, activities));
  return present([...batching(facts, trace), ...fromTiming])
    .map((change) => ({ ...change, savedMs: Math.round(change.savedMs) }))
    .filter(({ savedMs }) => savedMs >= MIN_DETECTABLE_MS)
    .sort((a, b) => b.savedMs - a.savedMs);
}
