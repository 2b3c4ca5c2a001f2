import { roundMs } from "../base/clock.js";
import { coveredMs, type Interval } from "./intervals.js";
import { type ConversationInfo, type ModelRequest, type Trace, withTimes } from "./trace.js";

export interface Step {
  request: ModelRequest;
  /** The request that continued its response. A rejected request counts only if there is no other. */
  next: ModelRequest | undefined;
}

export interface Conversation<Item extends Step = Step> extends ConversationInfo {
  number: number;
  steps: Item[];
}

/** Wall time ends with the last response, so the wait after a step is part of the trial only if it was continued. */
export function isContinued({ next }: Step): boolean {
  return next !== undefined && next.stop !== "rejected";
}

/** One step for each request, in the same order. */
export function stepsOf({ requests }: Pick<Trace, "requests">): Step[] {
  const steps = requests.map((request): Step => ({ request, next: undefined }));
  for (const request of requests) {
    const parent = request.parent === null ? undefined : steps[request.parent];
    if (parent && (!parent.next || (parent.next.stop === "rejected" && request.stop !== "rejected")))
      parent.next = request;
  }
  return steps;
}

/** If no conversation offers the scenario's tools, they all count as main ones, so that the trial is still judged. */
export function byConversation<Item extends Step>(trace: Trace, steps: readonly Item[]): Conversation<Item>[] {
  const conversations: Conversation<Item>[] = [];
  const hasMain = trace.isPartial || trace.conversations?.some(({ role }) => role === "main");
  for (const step of steps) {
    const number = step.request.conversation;
    const { role = "main", name, missingTools, startedBy } = (hasMain && trace.conversations?.[number]) || {};
    conversations[number] ??= { number, role, name, missingTools, startedBy, steps: [] };
    conversations[number].steps.push(step);
  }
  return conversations.length > 1 ? conversations.filter(Boolean) : conversations;
}

export const conversationsOf = (trace: Trace): Conversation[] => byConversation(trace, stepsOf(trace));

export function mainConversationsOf(trace: Trace): Conversation[] {
  return conversationsOf(trace).filter(({ role }) => role === "main");
}

function pausesOf({ startMs, pausedMs, calls }: ModelRequest): Interval[] {
  const pauses = calls.flatMap(({ endMs, pausedMs: ms }) =>
    ms && endMs !== null ? { startMs: endMs - ms, endMs } : [],
  );
  return pausedMs && startMs !== null ? [{ startMs, endMs: startMs + pausedMs }, ...pauses] : pauses;
}

/**
 * The trace as it would have been with no pauses. A pause moves only what follows it in its own conversation. A later
 * conversation also moves by the earlier pauses of the conversation that sent the previous request.
 */
export function withoutPauses(trace: Trace): Trace {
  if (!trace.requests.some(({ pausedMs, calls }) => pausedMs || calls.some((call) => call.pausedMs))) return trace;
  const pausedBefore: ((ms: number) => number)[] = [];
  const allPauses: Interval[][] = [];
  for (const request of trace.requests) {
    allPauses[request.conversation] ??= [];
    allPauses[request.conversation]?.push(...pausesOf(request));
  }
  const requests = trace.requests.map((request, index) => {
    const { conversation } = request;
    if (!pausedBefore[conversation]) {
      const inheritedMs = pausedBefore[trace.requests[index - 1]?.conversation ?? -1]?.(request.startMs ?? 0) ?? 0;
      const pauses = allPauses[conversation] ?? [];
      pausedBefore[conversation] = (ms) => inheritedMs + coveredMs(pauses, 0, ms);
    }
    const moved = withTimes(request, (ms) => roundMs(ms - (pausedBefore[conversation]?.(ms) ?? 0)));
    return { ...moved, pausedMs: undefined, calls: moved.calls.map((call) => ({ ...call, pausedMs: undefined })) };
  });
  return { ...trace, requests };
}

/** What every message and drawing calls a conversation. */
export function conversationName({ conversations = [] }: Pick<Trace, "conversations">, number: number): string {
  const name = conversations[number]?.name;
  if (name === undefined) return `conversation ${number}`;
  const earlier = conversations.slice(0, number).filter((other) => other?.name === name).length;
  return `"${name}"${earlier ? ` #${earlier + 1}` : ""}`;
}
