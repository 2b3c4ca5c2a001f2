import { getOrAdd } from "../base/lists.js";
import type { Conversation } from "../trace/conversations.js";
import type { Interval } from "../trace/intervals.js";
import type { ToolCall, Trace } from "../trace/trace.js";

/** A conversation, from its first request to the end of its last response. */
export interface Span extends Interval {
  conversation: Conversation;
}

/** Those of `sorted`, which is in order of start, that begin between two times. */
export function startingIn<Item extends Interval>(sorted: readonly Item[], fromMs: number, toMs: number): Item[] {
  const firstFrom = (ms: number): number => {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((sorted[middle] as Item).startMs < ms) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return sorted.slice(firstFrom(fromMs), firstFrom(toMs));
}

/** Finds the conversations that took place while another one waited for its tools. */
export class Nesting {
  readonly spans: Span[];
  private readonly linked = new Map<ToolCall | undefined, Span[]>();

  constructor({ requests }: Trace, conversations: readonly Conversation[]) {
    this.spans = conversations
      .flatMap((conversation) => {
        const startMs = conversation.steps[0]?.request.startMs ?? null;
        const endMs = conversation.steps.reduce((latest, { request }) => Math.max(latest, request.endMs ?? 0), 0);
        return startMs === null ? [] : { conversation, startMs, endMs: Math.max(startMs, endMs) };
      })
      .sort((a, b) => a.startMs - b.startMs);
    for (const span of this.spans) {
      const { startedBy } = span.conversation;
      if (startedBy) getOrAdd(this.linked, requests[startedBy.request]?.calls[startedBy.call], () => []).push(span);
    }
  }

  startedBy(call: ToolCall): Span[] {
    return this.linked.get(call) ?? [];
  }

  /** The conversations that no call is known to have started, and that lie wholly between two times. */
  unlinkedIn(fromMs: number, toMs: number): Span[] {
    return startingIn(this.spans, fromMs, toMs).filter((span) => !span.conversation.startedBy && span.endMs <= toMs);
  }
}
