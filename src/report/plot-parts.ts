import TinyQueue from "tinyqueue";
import { plural } from "../base/format.js";
import { getOrAdd, groupBy } from "../base/lists.js";
import type { Bar, Needless, Plot } from "./plot.js";

/** Arranges a plot's bars in rows, for text and for the page. The page's script imports this file too. */

/** With up to this many calls, each gets a named row. More calls share lanes. */
const MAX_NAMED_ROWS = 12;

export const NEEDLESS_LABEL = "needless";
export const NEEDLESS_MEANINGS = { idle: "nothing running", queued: "calls that could have started sooner" };

export const LOOK_MEANINGS = {
  script: "the script goes on, without the model",
  background: "a call that outlives its round",
};

export const IDEAL_MEANING =
  "The ideal is the time that the same responses and tool durations would take if reads ran together and nothing else waited.";

export const endOfPlot = ({ bars }: Plot): number => bars.reduce((latest, { endMs }) => Math.max(latest, endMs), 0);

/** Puts each span in the first lane in which it overlaps no other span. */
export function packLanes<Span extends { startMs: number; endMs: number }>(spans: readonly Span[]): Span[][] {
  const lanes: Span[][] = [];
  const busy = new TinyQueue<{ lane: number; endMs: number }>([], (a, b) => a.endMs - b.endMs);
  const free = new TinyQueue<number>();
  for (const span of spans.toSorted((a, b) => a.startMs - b.startMs)) {
    for (let next = busy.peek(); next && next.endMs <= span.startMs; next = busy.peek())
      free.push(busy.pop()?.lane ?? 0);
    const lane = free.pop() ?? lanes.push([]) - 1;
    lanes[lane]?.push(span);
    busy.push({ lane, endMs: span.endMs });
  }
  return lanes;
}

/** One part of a waterfall. `depth` is how many calls lie between it and a conversation that the app began itself. */
export type PlotPart =
  | { kind: "conversation"; depth: number; label: string; bars: Bar[] }
  /** Calls that may share lanes. A call that started a conversation is alone, and that conversation follows it. */
  | { kind: "calls"; depth: number; bars: Bar[]; isNamed: boolean };

/** Orders the bars by conversation. In one with few calls, each call is a part of its own. */
export function plotParts({ bars, conversations }: Plot): PlotPart[] {
  const started = new Map<Bar | undefined, Bar[][]>();
  for (const own of groupBy(bars, (bar) => bar.conversation)) {
    const starter = bars[conversations[own[0].conversation]?.startedBy ?? -1];
    getOrAdd(started, starter, () => []).push(own);
  }
  const parts: PlotPart[] = [];
  const add = (own: Bar[], depth: number): void => {
    const label = conversations[own[0]?.conversation ?? 0]?.label ?? "model";
    parts.push({ kind: "conversation", depth, label, bars: own.filter(({ kind }) => kind === "request") });
    const calls = own.filter(({ kind }) => kind === "call");
    const isNamed = (call: Bar): boolean => calls.length <= MAX_NAMED_ROWS || started.has(call);
    const laned = calls.filter((call) => !isNamed(call));
    if (laned.length) parts.push({ kind: "calls", depth, bars: laned, isNamed: false });
    for (const call of calls.filter(isNamed)) {
      parts.push({ kind: "calls", depth, bars: [call], isNamed: true });
      for (const subAgent of started.get(call) ?? []) add(subAgent, depth + 1);
    }
  };
  for (const own of started.get(undefined) ?? []) add(own, 0);
  return parts;
}

/** The start of a plot: its first `count` bars. Bars are in the order of their requests, so it is a stretch of time. */
export function firstBars(plot: Plot, count: number): Plot {
  if (count >= plot.bars.length) return plot;
  const bars = plot.bars.slice(0, count);
  const countConversations = (some: Bar[]): number => new Set(some.map((bar) => bar.conversation)).size;
  const leftOut = {
    bars: (plot.leftOut?.bars ?? 0) + plot.bars.length - count,
    conversations: (plot.leftOut?.conversations ?? 0) + countConversations(plot.bars) - countConversations(bars),
  };
  const last = bars.reduce((most, bar) => Math.max(most, bar.conversation), 0);
  const conversations = plot.conversations.slice(0, last + 1);
  return { ...plot, bars, conversations, needless: needlessAfter(bars, plot.needless), leftOut };
}

export function leftOutPhrase({ bars, conversations }: NonNullable<Plot["leftOut"]>): string {
  const whole = conversations ? `, with ${plural(conversations, "whole conversation")}` : "";
  return `the last ${plural(bars, "request or call", "requests and calls")}${whole}`;
}

/** The stretches in the waits that follow these requests. */
export function needlessAfter(bars: readonly Bar[], spans: readonly Needless[]): Needless[] {
  const requests = new Set(spans.length ? bars.map(({ request }) => request) : []);
  return spans.filter(({ request }) => requests.has(request));
}
