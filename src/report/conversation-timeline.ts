import stringWidth from "string-width";
import { formatMs } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import type { Trace } from "../trace/trace.js";
import { type Bar, type Needless, type Plot, plotOf } from "./bars.js";
import { firstBars, leftOutPhrase, partsOf } from "./conversation-tree.js";
import { packLanes } from "./lanes.js";
import { NEEDLESS_LABEL, needlessAfter, needlessLegend, needlessRow } from "./needless-marks.js";
import { clipMiddle, oneLine } from "./text.js";
import { TextAxis } from "./text-axis.js";

const LABEL_SHARE = 0.36;
const MAX_INDENT = 12;
const MAX_LANES = 3;
const MAX_NAMED_ROWS = 12;
/** The rows of all the traces together. A trace with more is drawn only from its start. */
const MAX_ROWS = 48;
/** More bars than this could not be told apart in so few rows and columns. */
const MAX_BARS = 400;

export interface TimelineArm {
  label: string;
  trace: Trace;
  needless?: Needless[];
}

interface Row {
  label: string;
  bars: Bar[];
  /** A row of needless stretches has no bars. */
  needless?: Needless[];
}

const endOf = ({ bars }: Plot): number => bars.reduce((latest, { endMs }) => Math.max(latest, endMs), 0);

function rowsOf(plot: Plot): Row[] {
  return partsOf(plot, MAX_NAMED_ROWS).flatMap((part): Row[] => {
    const indent = " ".repeat(Math.min(MAX_INDENT, 4 * part.depth));
    if (part.kind === "conversation") {
      const needless = needlessAfter(part.bars, plot.needless);
      return present<Row>([
        { label: indent + part.label, bars: part.bars },
        needless.length > 0 && { label: `${indent}  (${NEEDLESS_LABEL})`, bars: [], needless },
      ]);
    }
    if (part.isNamed) return [{ label: `${indent}  ${part.bars[0]?.name}`, bars: part.bars }];
    // The untimed calls of a batch all cover the same stretch, so one of them stands for the rest.
    const distinct = groupBy(part.bars, (bar) => (bar.isTimed ? bar : bar.request)).map(([first]) => first);
    const lanes = packLanes(distinct);
    const label = `${indent}  tools${lanes.length > MAX_LANES ? ` (${MAX_LANES} of ${lanes.length} lanes)` : ""}`;
    return lanes.slice(0, MAX_LANES).map((bars, index) => ({ label: index ? "" : label, bars }));
  });
}

function fitted(whole: Plot, maxRows: number): { plot: Plot; rows: Row[] } {
  for (let count = MAX_BARS; ; count = Math.floor(count * 0.9)) {
    const plot = firstBars(whole, count);
    const rows = rowsOf(plot);
    if (rows.length <= maxRows) return { plot, rows };
  }
}

function labelCell(label: string, width: number): string {
  let text = clipMiddle(oneLine(label), width);
  while (stringWidth(text) > width) text = clipMiddle(text, text.length - 1);
  return text + " ".repeat(width + 1 - stringWidth(text));
}

function glyphsOf({ kind, isTimed, isInferred, isFailed }: Bar): string {
  const glyphs = kind === "request" ? "███" : !isTimed ? "···" : isInferred ? "├╌┤" : "├─┤";
  return isFailed ? `${glyphs.slice(0, 2)}x` : glyphs;
}

/** Draws traces as text on one time axis, with a row for each conversation and its calls below it. */
export function conversationTimeline(arms: TimelineArm[], width: number): string[] {
  const drawn = arms.map(({ label, trace, needless }) => {
    const whole = { ...plotOf(trace, "agent", true), needless };
    return { label, wallMs: endOf(whole), ...fitted(whole, MAX_ROWS / arms.length) };
  });
  const longestMs = Math.max(...drawn.map(({ plot }) => (plot.hasTimes ? endOf(plot) : 0)));
  if (!(longestMs > 0)) return [];
  const labelWidth = Math.round(width * LABEL_SHARE);
  const barsWidth = width - labelWidth - 2;
  const axis = new TextAxis(barsWidth, longestMs);
  const draw = ({ label, bars, needless }: Row): string => {
    const marks = needless ? needlessRow(needless, axis.column) : axis.draw(bars, glyphsOf);
    return needless && !marks ? "" : (labelCell(label, labelWidth) + marks).trimEnd();
  };
  const calls = drawn.flatMap(({ plot }) => plot.bars.filter(({ kind }) => kind === "call"));
  const legend = present([
    calls.some((call) => call.isInferred) && "├╌┤ tool call with inferred times",
    calls.some((call) => !call.isTimed) && "··· not timed: somewhere in here, overlapping or not",
  ]);
  return present([
    ...drawn.flatMap(({ label, wallMs, plot, rows }) => [
      label && `${label}, ${formatMs(wallMs, longestMs)}:`,
      ...rows.map(draw),
      plot.leftOut && `Left out: ${leftOutPhrase(plot.leftOut)}. See --out FILE.html.`,
    ]),
    `${labelCell("", labelWidth)}0${formatMs(longestMs).padStart(barsWidth - 1)}`,
    ...legend,
    needlessLegend(drawn.flatMap(({ rows }) => rows.map((row) => needlessRow(row.needless ?? [], axis.column)))).join(
      ", ",
    ),
  ]);
}
