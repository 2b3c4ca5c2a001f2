import stringWidth from "string-width";
import { formatMs } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import type { Bar, Needless, Plot, Waterfall } from "../plot.js";
import {
  endOfPlot,
  firstBars,
  LOOK_MEANINGS,
  leftOutPhrase,
  NEEDLESS_LABEL,
  NEEDLESS_MEANINGS,
  needlessAfter,
  packLanes,
  plotParts,
} from "../plot-parts.js";
import { clipMiddle, oneLine } from "../text.js";

/** Draws a waterfall with characters. */

/** Arms that are one conversation of measured calls get short labels, and room after the bars for a time or a count. */
const COMPACT = { labelWidth: 9, noteWidth: 18, maxLanes: 4 };
/** Otherwise, rows are named after conversations and tools. `maxRows` is for all the arms together. */
const NAMED = { labelShare: 0.36, maxIndent: 12, maxLanes: 3, maxRows: 48 };
/** More bars than this could not be told apart in so few rows and columns. */
const MAX_NAMED_BARS = 400;

const LOOK_GLYPHS = { script: "▄▄▄▄", background: "╞═╡║" };
const NEEDLESS_GLYPHS = { idle: "░", queued: "▒" };

interface TimelineRow {
  label: string;
  bars?: Bar[];
  needless?: Needless[];
  note?: string;
}

function compactRows(label: string, plot: Plot, wallTime: string): TimelineRow[] {
  const lanesOf = (kind: Bar["kind"]): Bar[][] =>
    packLanes(plot.bars.filter((bar) => bar.kind === kind && bar.isTimed));
  const [first = [], ...requests] = lanesOf("request").slice(0, COMPACT.maxLanes);
  const calls = lanesOf("call");
  const noteOn = (lane: number): string | undefined =>
    lane === COMPACT.maxLanes - 1 && calls.length > COMPACT.maxLanes ? `(${calls.length} at once)` : undefined;
  return [
    { label, bars: first, note: wallTime },
    ...requests.map((bars) => ({ label: "", bars })),
    ...calls.slice(0, COMPACT.maxLanes).map((bars, lane) => ({ label: "", bars, note: noteOn(lane) })),
    { label: ` ${NEEDLESS_LABEL}`, needless: plot.needless },
  ];
}

function namedRows(plot: Plot): TimelineRow[] {
  return plotParts(plot).flatMap((part): TimelineRow[] => {
    const indent = " ".repeat(Math.min(NAMED.maxIndent, 4 * part.depth));
    if (part.kind === "conversation") {
      const needless = needlessAfter(part.bars, plot.needless);
      return present<TimelineRow>([
        { label: indent + part.label, bars: part.bars },
        needless.length > 0 && { label: `${indent}  (${NEEDLESS_LABEL})`, needless },
      ]);
    }
    if (part.isNamed) return [{ label: `${indent}  ${part.bars[0]?.name}`, bars: part.bars }];
    // The untimed calls of a batch all cover the same stretch, so one of them stands for the rest.
    const lanes = packLanes(groupBy(part.bars, (bar) => (bar.isTimed ? bar : bar.request)).map(([first]) => first));
    const label = `${indent}  tools${lanes.length > NAMED.maxLanes ? ` (${NAMED.maxLanes} of ${lanes.length} lanes)` : ""}`;
    return lanes.slice(0, NAMED.maxLanes).map((bars, index) => ({ label: index ? "" : label, bars }));
  });
}

/** As much of the start of a plot as fits in so many named rows. */
function startThatFits(whole: Plot, maxRows: number): Plot {
  for (let count = MAX_NAMED_BARS; ; count = Math.floor(count * 0.9)) {
    const plot = firstBars(whole, count);
    if (namedRows(plot).length <= maxRows) return plot;
  }
}

function labelCell(label: string, width: number): string {
  let text = clipMiddle(oneLine(label), width);
  while (stringWidth(text) > width) text = clipMiddle(text, text.length - 1);
  return text + " ".repeat(width + 1 - stringWidth(text));
}

function barGlyphs({ kind, look, isTimed, isInferred, isFailed }: Bar, width: number): string {
  const [start, middle, end, narrow] = look
    ? LOOK_GLYPHS[look]
    : kind === "request"
      ? "████"
      : !isTimed
        ? "····"
        : isInferred
          ? "├╌┤╎"
          : "├─┤│";
  if (width < 2) return isFailed ? "x" : `${narrow}`;
  return start + `${middle}`.repeat(width - 2) + (isFailed ? "x" : end);
}

/** A bar takes at least one column. A needless stretch that covers none is left out. */
function marksOf({ bars = [], needless = [] }: TimelineRow, column: (ms: number) => number): string {
  let marks = "";
  const put = ({ startMs, endMs }: Bar | Needless, glyphsOf: (width: number) => string): void => {
    const [at, glyphs] = [column(startMs), glyphsOf(column(endMs) - column(startMs))];
    marks = marks.slice(0, at).padEnd(at) + glyphs + marks.slice(at + glyphs.length);
  };
  for (const bar of bars) put(bar, (width) => barGlyphs(bar, width));
  for (const span of needless) put(span, (width) => NEEDLESS_GLYPHS[span.kind].repeat(width));
  return marks.trimEnd();
}

/** Draws the waterfall's most important trial, with all its arms on one time axis. It gives no lines without times. */
export function timeline(waterfall: Waterfall, width: number): { caption: string; lines: string[] } {
  const {
    trials: [trial = 0],
    nouns,
    bad,
  } = waterfall;
  const wholes = waterfall
    .plotsOf(trial)
    .flatMap((whole, arm) => (whole ? { whole, label: waterfall.arms[arm]?.label ?? "" } : []));
  const isNamed = wholes.some(({ whole }) => whole.isByConversation || whole.bars.some((bar) => bar.isInferred));
  const arms = wholes.map((arm) => ({
    ...arm,
    plot: isNamed ? startThatFits(arm.whole, NAMED.maxRows / wholes.length) : arm.whole,
  }));
  const longestMs = Math.max(...arms.map(({ plot }) => (plot.hasTimes ? endOfPlot(plot) : 0)));
  const isRecording = nouns.trial === "recording";
  const caption = isRecording
    ? "The waterfall (█ model request, x failed):"
    : `Trial ${trial}${trial === bad ? ", a bad one" : ""} (█ model request, ├─┤ tool call, x failed):`;
  if (!(longestMs > 0)) return { caption, lines: [] };

  const labelWidth = isNamed
    ? Math.round(width * NAMED.labelShare)
    : Math.max(COMPACT.labelWidth, ...arms.map(({ label }) => (/^\w+$/.test(label) ? label.length : 0)));
  const barsWidth = width - labelWidth - 1 - (isNamed ? 1 : COMPACT.noteWidth);
  const column = (ms: number): number => Math.min(barsWidth, Math.max(0, Math.round((ms / longestMs) * barsWidth)));
  const glyphsUsed = new Set<string>();
  const draw = (row: TimelineRow): string => {
    const marks = marksOf(row, column);
    for (const glyph of marks) glyphsUsed.add(glyph);
    return row.needless && !marks ? "" : `${labelCell(row.label, labelWidth)}${marks} ${row.note ?? ""}`.trimEnd();
  };
  const rows = arms.flatMap(({ label, whole, plot }) => {
    const wallTime = formatMs(endOfPlot(whole), longestMs);
    if (!isNamed) return compactRows(label, plot, wallTime).map(draw);
    const leftOut = plot.leftOut && `Left out: ${leftOutPhrase(plot.leftOut)}. See --out FILE.html.`;
    return [!isRecording && `${label}, ${wallTime}:`, ...namedRows(plot).map(draw), leftOut];
  });
  const needless = (["idle", "queued"] as const).filter((kind) => glyphsUsed.has(NEEDLESS_GLYPHS[kind]));
  const lines = present([
    ...rows,
    isNamed && `${labelCell("", labelWidth)}0${formatMs(longestMs).padStart(barsWidth - 1)}`,
    arms.some(({ plot }) => plot.bars.some((bar) => bar.isInferred)) && "├╌┤ tool call with inferred times",
    glyphsUsed.has("▄") && `▄ ${LOOK_MEANINGS.script}`,
    glyphsUsed.has("═") && `╞═╡ ${LOOK_MEANINGS.background}`,
    glyphsUsed.has("·") && "··· not timed: somewhere in here, overlapping or not",
    needless.map((kind) => `${NEEDLESS_GLYPHS[kind]} ${NEEDLESS_MEANINGS[kind]}`).join(", "),
  ]);
  return { caption, lines };
}
