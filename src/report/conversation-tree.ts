import { plural } from "../base/format.js";
import { getOrAdd, groupBy } from "../base/lists.js";
import type { Bar, Plot } from "./bars.js";

/** Orders a plot's bars by conversation, for the terminal and the page. The page's script imports this file too. */

/** One part of a waterfall. `depth` is how many calls lie between it and a conversation that the app began itself. */
export type Part =
  | { kind: "conversation"; depth: number; label: string; bars: Bar[] }
  /** Calls that may share lanes. A call that started a conversation is alone, and that conversation follows it. */
  | { kind: "calls"; depth: number; bars: Bar[]; isNamed: boolean };

/** In a conversation with up to `maxNamed` calls, each call is a part of its own. */
export function partsOf({ bars, conversations = [] }: Plot, maxNamed: number): Part[] {
  const started = new Map<Bar | undefined, Bar[][]>();
  for (const own of groupBy(bars, (bar) => bar.conversation)) {
    const starter = bars[conversations[own[0].conversation]?.startedBy ?? -1];
    getOrAdd(started, starter, () => []).push(own);
  }
  const parts: Part[] = [];
  const add = (own: Bar[], depth: number): void => {
    const label = conversations[own[0]?.conversation ?? 0]?.label ?? "model";
    parts.push({ kind: "conversation", depth, label, bars: own.filter(({ kind }) => kind === "request") });
    const calls = own.filter(({ kind }) => kind === "call");
    const isNamed = (call: Bar): boolean => calls.length <= maxNamed || started.has(call);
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
export function firstBars<Whole extends Plot>(plot: Whole, count: number): Whole {
  if (count >= plot.bars.length) return plot;
  const bars = plot.bars.slice(0, count);
  const conversationsIn = (some: Bar[]): number => new Set(some.map((bar) => bar.conversation)).size;
  const leftOut = {
    bars: (plot.leftOut?.bars ?? 0) + plot.bars.length - count,
    conversations: (plot.leftOut?.conversations ?? 0) + conversationsIn(plot.bars) - conversationsIn(bars),
  };
  const last = bars.reduce((most, bar) => Math.max(most, bar.conversation), 0);
  return { ...plot, bars, conversations: plot.conversations?.slice(0, last + 1), leftOut };
}

export function leftOutPhrase({ bars, conversations }: NonNullable<Plot["leftOut"]>): string {
  const whole = conversations ? `, with ${plural(conversations, "whole conversation")}` : "";
  return `the last ${plural(bars, "request or call", "requests and calls")}${whole}`;
}
