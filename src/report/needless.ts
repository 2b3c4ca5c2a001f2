import { idealSpans } from "../analysis/ideal.js";
import type { Drawing } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import type { Trace } from "../trace/trace.js";
import type { Needless } from "./bars.js";

/** Every loop takes a moment to start a call and to send its result. */
const MIN_STRETCH_MS = 20;
/** A kind of stretch is drawn only if it adds up to this much of a trial. */
const MIN_TOTAL = { ms: 100, share: 0.02 };

/** The stretches of a trial that are worth drawing. There are none unless its row falls short of the ideal. */
export function needlessIn(trace: Trace, { row, drawing }: { row: Row; drawing: Drawing }): Needless[] {
  if ((row.strategy !== "agent" && row.strategy !== "log") || (row.efficiency ?? 1) >= 1) return [];
  const spans = idealSpans(trace, drawing.maxConcurrency).filter((span) => span.endMs - span.startMs >= MIN_STRETCH_MS);
  const totalMs = { idle: 0, queued: 0 };
  for (const { kind, startMs, endMs } of spans) totalMs[kind] += endMs - startMs;
  const wallMs = trace.requests.reduce((latest, { endMs }) => Math.max(latest, endMs ?? 0), 0);
  const minMs = Math.max(MIN_TOTAL.ms, MIN_TOTAL.share * wallMs);
  return spans.filter(({ kind }) => totalMs[kind] >= minMs).map((span) => ({ ...span, request: span.request + 1 }));
}
