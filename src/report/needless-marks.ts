import type { Bar, Needless } from "./bars.js";

/** How needless stretches are named and marked. The page's script imports this file too. */

export const NEEDLESS_LABEL = "needless";

const MARKS = {
  idle: { glyph: "░", meaning: "nothing running" },
  queued: { glyph: "▒", meaning: "calls that could have started sooner" },
} as const;

export const meaningOf = (kind: Needless["kind"]): string => MARKS[kind].meaning;

export function kindsIn(spans: readonly Needless[]): Needless["kind"][] {
  return (["idle", "queued"] as const).filter((kind) => spans.some((span) => span.kind === kind));
}

/** The stretches in the waits that follow these requests. */
export function needlessAfter(bars: readonly Bar[], spans: readonly Needless[] = []): Needless[] {
  const requests = new Set(spans.length ? bars.map(({ request }) => request) : []);
  return spans.filter(({ request }) => requests.has(request));
}

/** One row of text. A stretch that covers no column is left out, so the row may be empty. */
export function needlessRow(spans: readonly Needless[], column: (ms: number) => number): string {
  let row = "";
  for (const { kind, startMs, endMs } of spans.toSorted((a, b) => a.startMs - b.startMs)) {
    if (column(endMs) > column(startMs)) row = row.padEnd(column(startMs)).padEnd(column(endMs), MARKS[kind].glyph);
  }
  return row;
}

/** Explains the marks that these rows hold. */
export function needlessLegend(rows: readonly string[]): string[] {
  return Object.values(MARKS).flatMap(({ glyph, meaning }) =>
    rows.some((row) => row.includes(glyph)) ? `${glyph} ${meaning}` : [],
  );
}
