import type { Report } from "../../analysis/report.js";
import { failureSentences } from "../kinds/shared.js";
import { notableTrials, type PanelArm, panelsOf } from "../panels.js";
import type { Bar, Needless, Plot } from "../plot.js";
import { NEEDLESS_LABEL, NEEDLESS_MEANINGS, packLanes } from "../plot-parts.js";
import { oneLine } from "../text.js";

/**
 * Chrome's Trace Event Format, in which times are microseconds. Each drawn trial of an arm is a process, and each lane
 * a thread: Perfetto cannot show slices of one thread that overlap without nesting (perfetto.dev/docs/faq).
 */
interface TraceEvent {
  /** `X`: a slice. `i`: an instant. `M`: a name or an order. */
  ph: "X" | "i" | "M";
  name: string;
  pid: number;
  tid?: number;
  ts?: number;
  dur?: number;
  cat?: string;
  /** An instant's scope: `t` for its thread, or `g` for all threads. */
  s?: "t" | "g";
  args: Record<string, unknown>;
}

const micros = (ms: number): number => Math.round(ms * 1000);

function barEvent(bar: Bar, pid: number, tid: number): TraceEvent {
  const { kind, request, startMs, endMs, isTimed, isInferred, isFailed, isCritical, waitedMs } = bar;
  const marks = `${isInferred ? " (inferred)" : ""}${isFailed ? " (failed)" : ""}`;
  const name = `${kind === "request" ? `request ${request}` : oneLine(bar.name)}${marks}`;
  const isMeasuredCall = kind === "call" && isTimed && !isInferred;
  const timing = isMeasuredCall ? { waitedMs: micros(waitedMs) / 1000, criticalPath: isCritical } : {};
  const shared = { name, cat: kind, pid, tid, ts: micros(startMs) };
  const args = { request, ...timing, ...Object.fromEntries(bar.facts) };
  return isTimed
    ? { ph: "X", ...shared, dur: micros(endMs) - micros(startMs), args }
    : { ph: "i", ...shared, s: "t", args };
}

function needlessEvent({ kind, request, startMs, endMs }: Needless, pid: number, tid: number): TraceEvent {
  const [ts, dur] = [micros(startMs), micros(endMs) - micros(startMs)];
  return { ph: "X", name: NEEDLESS_MEANINGS[kind], cat: NEEDLESS_LABEL, pid, tid, ts, dur, args: { request, kind } };
}

function processEvents(pid: number, name: string, { bars, needless }: Plot): TraceEvent[] {
  const lanes = (kind: Bar["kind"], isInferred = false): Bar[][] =>
    packLanes(bars.filter((bar) => bar.kind === kind && bar.isTimed && bar.isInferred === isInferred));
  const threads = [
    ...lanes("request").map((lane, index) => ({ name: index ? `model ${index + 1}` : "model", lane })),
    ...lanes("call").map((lane, index) => ({ name: `tools ${index + 1}`, lane })),
    ...lanes("call", true).map((lane, index) => ({ name: `inferred tools ${index + 1}`, lane })),
    { name: "not timed", lane: bars.filter((bar) => !bar.isTimed) },
    ...packLanes(needless).map((lane, index) => ({ name: `${NEEDLESS_LABEL} ${index + 1}`, lane })),
  ].filter(({ lane }) => lane.length);
  return [
    { ph: "M", name: "process_name", pid, args: { name: oneLine(name) } },
    { ph: "M", name: "process_sort_index", pid, args: { sort_index: pid } },
    ...threads.flatMap(({ name, lane }, index): TraceEvent[] => {
      const tid = pid + index + 1;
      return [
        { ph: "M", name: "thread_name", pid, tid, args: { name } },
        { ph: "M", name: "thread_sort_index", pid, tid, args: { sort_index: index } },
        ...lane.map((each) => ("facts" in each ? barEvent(each, pid, tid) : needlessEvent(each, pid, tid))),
      ];
    }),
  ];
}

export function renderPerfetto(report: Report): string {
  const { source, clock, seed, provenance, estimatedTokens, stopped } = report.summary;
  const plots = panelsOf(report).flatMap((panel) =>
    notableTrials(panel).flatMap((trial) =>
      panel.waterfall.plotsOf(trial).flatMap((plot, index) => {
        const arm = panel.arms[index] as PanelArm;
        const reasons = [
          trial === panel.gate?.badTrial && "bad",
          trial === panel.main.drawing.typical && "median",
          trial === arm.drawing.slowest && "slowest",
          plot?.failure !== undefined && "failed",
          ...arm.row.findings.map((finding) => finding.trial === trial && finding.kind),
        ].filter(Boolean);
        if (!plot || !reasons.length) return [];
        const noun = panel.waterfall.nouns.trial;
        const which = noun === "recording" ? noun : `${noun} ${trial} (${reasons.join(", ")})`;
        const name = [...new Set([arm.label, panel.title]), which].join(" · ");
        return [{ name, ...plot }];
      }),
    ),
  );
  // As in an operating system, no two processes or threads share a number.
  let nextId = 1;
  const events = plots
    .filter(({ hasTimes }) => hasTimes)
    .flatMap((plot) => {
      const own = processEvents(nextId, plot.name, plot);
      nextId = (own.at(-1)?.tid ?? nextId) + 1;
      return own;
    });
  const leftOutForLackOfTimes = plots.filter(({ hasTimes }) => !hasTimes).length;
  // A conversation in a log is not a trial, and may end in any way.
  const failures = report.kind === "logs" ? undefined : failureSentences(report.summary).join(" ") || undefined;
  const otherData = { failures, source, clock, seed, provenance, estimatedTokens, stopped, leftOutForLackOfTimes };
  // A viewer may not show `otherData`, so the source is also a mark at the start of the timeline.
  const name = oneLine(failures ? `${failures} ${provenance}` : provenance);
  const mark: TraceEvent = { ph: "i", name, cat: "source", pid: 1, tid: 1, ts: 0, s: "g", args: otherData };
  const lines = [mark, ...events].map((event) => JSON.stringify(event)).join(",\n");
  return `{"traceEvents":[\n${lines}\n],\n"displayTimeUnit":"ms",\n"otherData":${JSON.stringify(otherData)}}\n`;
}
