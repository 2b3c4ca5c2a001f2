import type { ComponentChildren, VNode } from "preact";
import { formatCount, formatMs } from "../../base/format.js";
import type { Bar, Needless } from "../plot.js";
import { LOOK_MEANINGS, NEEDLESS_LABEL, NEEDLESS_MEANINGS, packLanes } from "../plot-parts.js";
import { percent, type Scale, spanning } from "./axis.js";
import { breakable } from "./inline.js";

const LANE = { px: 20, allPx: 280, minWithGapPx: 5, minWithTextPx: 14 };
/** A bar narrower than this share of the visible axis, in percent, has no room for text on any screen. */
const MIN_WITH_TEXT = 2;

export interface Canvas {
  scale: Scale;
  zoom: number;
  labelOf(call: Bar): string;
  /** If this is set, bars are buttons. One of them is in the tab order, and the arrow keys reach the rest. */
  picking?: { picked: Bar | undefined; tabStop: Bar | undefined; pick(bar: Bar): void };
}

export function barName({ kind, name, request }: Bar): string {
  return kind === "request" ? `Request ${request}` : name;
}

function BarView({ bar, text, canvas, place = "" }: { bar: Bar; text: string; canvas: Canvas; place?: string }): VNode {
  const { scale, zoom, picking } = canvas;
  const looks = [
    bar.kind,
    bar.look,
    bar.findings && "marked",
    bar.isCritical && "critical",
    bar.isFailed && "failed",
    !bar.isTimed && "untimed",
    bar.isInferred && "inferred",
  ];
  const notes = [
    durationText(bar) || "not timed",
    bar.isInferred && "inferred",
    bar.findings,
    bar.look && LOOK_MEANINGS[bar.look],
    bar.isFailed && "failed",
    bar.isCritical && "on the critical path",
  ];
  const shared = {
    class: ["bar", place && "laned", ...looks].filter(Boolean).join(" "),
    style: spanning(scale, bar.startMs, bar.endMs) + place,
    title: [barName(bar), ...notes].filter(Boolean).join(", "),
    children: text && (scale(bar.endMs) - scale(bar.startMs)) * zoom >= MIN_WITH_TEXT && (
      <span>{bar.isFailed ? `✕ ${text}` : text}</span>
    ),
  };
  return picking ? (
    <button
      {...shared}
      type="button"
      aria-label={shared.title}
      aria-pressed={bar === picking.picked}
      tabIndex={bar === picking.tabStop ? 0 : -1}
      onClick={() => picking.pick(bar)}
    />
  ) : (
    <div {...shared} />
  );
}

function Track({ label, height, children }: { label: string; height?: number; children: ComponentChildren }): VNode {
  return (
    <div class="line">
      <div class="label">{breakable(label)}</div>
      <div class="track" style={height ? `height:${height}px` : undefined}>
        {children}
      </div>
    </div>
  );
}

function durationText({ isTimed, isInferred, startMs, endMs }: Bar): string {
  // Without rounding, a floating-point error could make one second show as "1000 ms".
  return isTimed ? (isInferred ? "≈ " : "") + formatMs(Number((endMs - startMs).toFixed(1))) : "";
}

export function NamedRow({ call, canvas }: { call: Bar; canvas: Canvas }): VNode {
  const { startMs, waitedMs } = call;
  return (
    <Track label={`${call.findings ? "⚠ " : ""}${canvas.labelOf(call)}`}>
      {waitedMs > 0 && <div class="wait" style={spanning(canvas.scale, startMs - waitedMs, startMs)} />}
      <BarView bar={call} canvas={canvas} text={durationText(call) || "not timed"} />
    </Track>
  );
}

/** Marks the stretches of a conversation that the ideal would not have needed. */
export function NeedlessRow({ spans, canvas: { scale, zoom } }: { spans: Needless[]; canvas: Canvas }): VNode | null {
  const mark = ({ kind, startMs, endMs }: Needless): VNode => {
    const length = formatMs(endMs - startMs);
    return (
      <div
        class={`bar needless ${kind}`}
        style={spanning(scale, startMs, endMs)}
        title={`${length}: ${NEEDLESS_MEANINGS[kind]}`}
      >
        {(scale(endMs) - scale(startMs)) * zoom >= MIN_WITH_TEXT && <span>{length}</span>}
      </div>
    );
  };
  return spans.length ? <Track label={NEEDLESS_LABEL}>{spans.map(mark)}</Track> : null;
}

/** Charts how many calls are waiting over time. */
function QueueChart({ calls, scale }: { calls: Bar[]; scale: Scale }): VNode | null {
  const steps = calls
    .filter(({ waitedMs }) => waitedMs > 0)
    .flatMap(({ startMs, waitedMs }) => [
      { ms: startMs - waitedMs, change: 1 },
      { ms: startMs, change: -1 },
    ])
    .sort((a, b) => a.ms - b.ms || a.change - b.change);
  let [waiting, peak] = [0, 0];
  const path = steps.map(({ ms, change }) => {
    waiting += change;
    peak = Math.max(peak, waiting);
    return `H${scale(ms).toFixed(3)}V${-waiting}`;
  });
  return peak ? (
    <Track label={`up to ${formatCount(peak)} waiting`}>
      <svg class="queue" viewBox={`0 ${-peak} 100 ${peak}`} preserveAspectRatio="none" aria-hidden="true">
        <path d={`M0 0${path.join("")}Z`} />
      </svg>
    </Track>
  ) : null;
}

export function Lanes({ calls, canvas }: { calls: Bar[]; canvas: Canvas }): VNode {
  const lanes = packLanes(calls);
  const laneOf = new Map(lanes.flatMap((lane, index) => lane.map((call) => [call, index] as const)));
  const lanePx = Math.min(LANE.px, LANE.allPx / lanes.length);
  const heightPx = Math.max(1, lanePx - (lanePx >= LANE.minWithGapPx ? 2 : 0)).toFixed(1);
  const isAllTimed = calls.every((call) => call.isTimed && !call.isInferred);
  return (
    <>
      <Track
        label={isAllTimed ? `tools, ${formatCount(lanes.length)} at once` : "tools"}
        height={lanePx * lanes.length}
      >
        {calls.map((call) => (
          <BarView
            bar={call}
            canvas={canvas}
            text={lanePx >= LANE.minWithTextPx ? canvas.labelOf(call) : ""}
            place={`;top:${percent((100 * (laneOf.get(call) ?? 0)) / lanes.length)};height:${heightPx}px`}
          />
        ))}
      </Track>
      <QueueChart calls={calls} scale={canvas.scale} />
    </>
  );
}

export function ModelRows({ requests, canvas }: { requests: Bar[]; canvas: Canvas }): VNode {
  return (
    <>
      {packLanes(requests).map((lane) => (
        <Track label="model">
          {lane.map((bar) => (
            <BarView bar={bar} canvas={canvas} text={durationText(bar) || `request ${bar.request}`} />
          ))}
        </Track>
      ))}
    </>
  );
}
