import { isFailedCall } from "../analysis/failed-calls.js";
import { inferTimes } from "../analysis/inferred.js";
import { formatMs } from "../base/format.js";
import { present } from "../base/lists.js";
import { isTimed, type Trace } from "../trace/trace.js";
import { hasSeveralConversations } from "./bars.js";
import { conversationTimeline, type TimelineArm } from "./conversation-timeline.js";
import { packLanes } from "./lanes.js";
import { NEEDLESS_LABEL, needlessLegend, needlessRow } from "./needless-marks.js";
import { TextAxis } from "./text-axis.js";
import { DEFAULT_WIDTH } from "./wrap.js";

const LABEL_WIDTH = 10;
/** The room after the bars, for a time or a count. */
const END_WIDTH = 18;
const MAX_LANES = 4;

function endOf({ requests }: Trace): number {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  return spans.reduce((latest, { startMs, endMs }) => Math.max(latest, endMs ?? startMs ?? 0), 0);
}

/** Draws traces as text, on one time axis. */
export function timeline(arms: TimelineArm[], width = DEFAULT_WIDTH): string[] {
  const needsNamedRows = ({ trace }: TimelineArm): boolean =>
    hasSeveralConversations(trace) || inferTimes(trace).size > 0;
  if (arms.some(needsNamedRows)) return conversationTimeline(arms, width);
  const longestMs = Math.max(...arms.map(({ trace }) => endOf(trace)));
  if (!(longestMs > 0)) return [];
  const axis = new TextAxis(width - LABEL_WIDTH - END_WIDTH, longestMs);
  const needlessRows = arms.map(({ needless = [] }) => needlessRow(needless, axis.column));
  const drawn = arms.flatMap(({ label, trace }, arm) => {
    const lanes = packLanes(trace.requests.flatMap(({ calls }) => calls.filter(isTimed)));
    const tools = lanes
      .slice(0, MAX_LANES)
      .map((lane) => axis.draw(lane, (call) => (isFailedCall(call) ? "├─x" : "├─┤")));
    if (lanes.length > MAX_LANES) tools.push(`${tools.pop()} (${lanes.length} at once)`);
    const requests = packLanes(trace.requests.filter(isTimed)).slice(0, MAX_LANES);
    const [model = "", ...others] = requests.map((lane) => axis.draw(lane, () => "███"));
    const lines = [`${model} ${formatMs(endOf(trace), longestMs)}`, ...others, ...tools];
    const labelled = lines.map((line, index) => (index ? "" : label).padEnd(LABEL_WIDTH) + line);
    return present([...labelled, needlessRows[arm] && ` ${NEEDLESS_LABEL}`.padEnd(LABEL_WIDTH) + needlessRows[arm]]);
  });
  return present([...drawn, needlessLegend(needlessRows).join(", ")]);
}

export const TIMELINE_LEGEND = "█ model request, ├─┤ tool call, x failed";
