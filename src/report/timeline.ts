import { isFailedCall } from "../analysis/failed-calls.js";
import { formatMs } from "../base/format.js";
import { present } from "../base/lists.js";
import { isTimed, type Trace } from "../trace/trace.js";
import { hasSeveralConversations } from "./bars.js";
import { conversationTimeline, type TimelineArm } from "./conversation-timeline.js";
import { packLanes } from "./lanes.js";
import { NEEDLESS_LABEL, needlessLegend, needlessRow } from "./needless-marks.js";

const WIDTH = 72;
const LABEL_WIDTH = 10;
const MAX_LANES = 4;

function endOf({ requests }: Trace): number {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  return spans.reduce((latest, { startMs, endMs }) => Math.max(latest, endMs ?? startMs ?? 0), 0);
}

/** Draws traces as text, on one time axis. */
export function timeline(arms: TimelineArm[]): string[] {
  if (arms.some(({ trace }) => hasSeveralConversations(trace))) return conversationTimeline(arms);
  const longestMs = Math.max(...arms.map(({ trace }) => endOf(trace)));
  if (!(longestMs > 0)) return [];
  const column = (ms: number): number => Math.min(WIDTH, Math.max(0, Math.round((ms / longestMs) * WIDTH)));
  const draw = <Span extends { startMs: number; endMs: number }>(
    spans: Span[],
    bar: (span: Span, width: number) => string,
  ): string => {
    const cells: string[] = Array(WIDTH + 1).fill(" ");
    for (const span of spans) {
      const width = Math.max(1, column(span.endMs) - column(span.startMs));
      cells.splice(column(span.startMs), width, ...bar(span, width));
    }
    return cells.join("").trimEnd();
  };
  const needlessRows = arms.map(({ needless = [] }) => needlessRow(needless, column));
  const drawn = arms.flatMap(({ label, trace }, arm) => {
    const lanes = packLanes(trace.requests.flatMap(({ calls }) => calls.filter(isTimed)));
    const tools = lanes.slice(0, MAX_LANES).map((lane) =>
      draw(lane, (call, width) => {
        const end = isFailedCall(call) ? "x" : "┤";
        return width === 1 ? end.replace("┤", "│") : `├${"─".repeat(width - 2)}${end}`;
      }),
    );
    if (lanes.length > MAX_LANES) tools.push(`${tools.pop()} (${lanes.length} at once)`);
    const requests = packLanes(trace.requests.filter(isTimed)).slice(0, MAX_LANES);
    const [model = "", ...others] = requests.map((lane) => draw(lane, (_, width) => "█".repeat(width)));
    const lines = [`${model} ${formatMs(endOf(trace), longestMs)}`, ...others, ...tools];
    const labelled = lines.map((line, index) => (index ? "" : label).padEnd(LABEL_WIDTH) + line);
    return present([...labelled, needlessRows[arm] && ` ${NEEDLESS_LABEL}`.padEnd(LABEL_WIDTH) + needlessRows[arm]]);
  });
  return present([...drawn, needlessLegend(needlessRows).join(", ")]);
}

export const TIMELINE_LEGEND = "█ model request, ├─┤ tool call, x failed";
