import { max } from "d3-array";
import type { ComponentChildren, VNode } from "preact";
import { formatCount, formatMs, plural } from "../../base/format.js";
import type { Bar } from "../bars.js";
import { packLanes } from "../lanes.js";
import { Axis, Grid, Legend, percent, type Scale, scaleTo, spanning, timeTicks } from "./axis.js";
import type { Strip } from "./gallery.js";

/** With up to this many calls, each gets a named row. More calls share lanes, above a chart of the queue. */
const MAX_NAMED_ROWS = 12;
const LANE = { px: 20, allPx: 280, minWithGapPx: 5, minWithTextPx: 14 };
/** A bar narrower than this share of the visible axis, in percent, has no room for text on any screen. */
const MIN_WITH_TEXT = 2;

interface WaterfallProps {
  strips: Strip[];
  noun: string;
  zoom?: number;
  /** If this is set, bars are buttons. One of them is in the tab order, and the arrow keys reach the rest. */
  picking?: { picked: Bar | undefined; tabStop: Bar | undefined; pick(bar: Bar): void };
}

interface Frame extends Pick<WaterfallProps, "picking"> {
  scale: Scale;
  zoom: number;
  /** Whether each call has its own named row. */
  isNamed: boolean;
}

export function nameOf({ kind, name, request }: Bar): string {
  return kind === "request" ? `Request ${request}` : name;
}

const endOfStrip = ({ bars }: Strip): number => max(bars, (bar) => bar.endMs) ?? 0;

function BarView({ bar, text, frame, place = "" }: { bar: Bar; text: string; frame: Frame; place?: string }): VNode {
  const { scale, zoom, picking } = frame;
  const looks = [bar.kind, bar.isCritical && "critical", bar.isFailed && "failed", !bar.isTimed && "untimed"];
  const notes = [lengthOf(bar) || "not timed", bar.isFailed && "failed", bar.isCritical && "on the critical path"];
  const shared = {
    class: ["bar", place && "laned", ...looks].filter(Boolean).join(" "),
    style: spanning(scale, bar.startMs, bar.endMs) + place,
    title: [nameOf(bar), ...notes].filter(Boolean).join(", "),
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

function Line({ label, height, children }: { label: string; height?: number; children: ComponentChildren }): VNode {
  return (
    <div class="line">
      <div class="label" title={label}>
        {label}
      </div>
      <div class="track" style={height ? `height:${height}px` : undefined}>
        {children}
      </div>
    </div>
  );
}

function lengthOf({ isTimed, startMs, endMs }: Bar): string {
  // Without rounding, a floating-point error could make one second show as "1000 ms".
  return isTimed ? formatMs(Number((endMs - startMs).toFixed(1))) : "";
}

function NamedRow({ call, frame }: { call: Bar; frame: Frame }): VNode {
  const { name, startMs, waitedMs } = call;
  return (
    <Line label={name}>
      {waitedMs > 0 && <div class="wait" style={spanning(frame.scale, startMs - waitedMs, startMs)} />}
      <BarView bar={call} frame={frame} text={lengthOf(call) || "not timed"} />
    </Line>
  );
}

/** Charts how many calls are waiting over time. */
function Queue({ calls, scale }: { calls: Bar[]; scale: Scale }): VNode | null {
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
    <Line label={`up to ${formatCount(peak)} waiting`}>
      <svg class="queue" viewBox={`0 ${-peak} 100 ${peak}`} preserveAspectRatio="none" aria-hidden="true">
        <path d={`M0 0${path.join("")}Z`} />
      </svg>
    </Line>
  ) : null;
}

function Lanes({ calls, frame }: { calls: Bar[]; frame: Frame }): VNode {
  const lanes = packLanes(calls);
  const laneOf = new Map(lanes.flatMap((lane, index) => lane.map((call) => [call, index] as const)));
  const lanePx = Math.min(LANE.px, LANE.allPx / lanes.length);
  const heightPx = Math.max(1, lanePx - (lanePx >= LANE.minWithGapPx ? 2 : 0)).toFixed(1);
  const isAllTimed = calls.every((call) => call.isTimed);
  return (
    <>
      <Line label={isAllTimed ? `tools, ${formatCount(lanes.length)} at once` : "tools"} height={lanePx * lanes.length}>
        {calls.map((call) => (
          <BarView
            bar={call}
            frame={frame}
            text={lanePx >= LANE.minWithTextPx ? call.name : ""}
            place={`;top:${percent((100 * (laneOf.get(call) ?? 0)) / lanes.length)};height:${heightPx}px`}
          />
        ))}
      </Line>
      <Queue calls={calls} scale={frame.scale} />
    </>
  );
}

function StripView({ strip, note, frame }: { strip: Strip; note: string; frame: Frame }): VNode {
  const { label, bars, wallMs, failure } = strip;
  const requests = bars.filter(({ kind }) => kind === "request");
  const calls = bars.filter(({ kind }) => kind === "call");
  const counts = strip.isEmbedded && `${plural(requests.length, "request")}, ${plural(calls.length, "call")}`;
  return (
    <div class="strip" data-arm={label}>
      <p class="strip-head">
        <b>{label}</b> {wallMs !== null && <strong>{formatMs(wallMs, frame.scale.domain()[1])}</strong>}{" "}
        <span class="faint">{[counts, note].filter(Boolean).join(" · ")}</span>{" "}
        {failure && <span class="bad">✕ {failure}</span>}
      </p>
      {packLanes(requests).map((lane) => (
        <Line label="model">
          {lane.map((bar) => (
            <BarView bar={bar} frame={frame} text={lengthOf(bar) || `request ${bar.request}`} />
          ))}
        </Line>
      ))}
      {frame.isNamed && calls.map((call) => <NamedRow call={call} frame={frame} />)}
      {!frame.isNamed && calls.length > 0 && <Lanes calls={calls} frame={frame} />}
    </div>
  );
}

export function Waterfall({ strips, noun, zoom = 1, picking }: WaterfallProps): VNode {
  const timed = strips.filter(({ hasTimes, bars }) => hasTimes && bars.length);
  const scale = scaleTo(max(timed, endOfStrip) ?? 0);
  const ticks = timed.length ? timeTicks(scale, 5 * zoom) : [];
  const bars = strips.flatMap((strip) => strip.bars);
  const calls = bars.filter(({ kind }) => kind === "call");
  const isNamed = strips.every((strip) => strip.bars.filter(({ kind }) => kind === "call").length <= MAX_NAMED_ROWS);
  const isOneTrial = new Set(strips.map(({ trial }) => trial)).size === 1;
  const noteOn = ({ trial, isEmbedded, hasTimes }: Strip): string => {
    if (trial === null) return `no ${noun} completed`;
    if (!isEmbedded) return `this page does not hold its ${noun} ${trial}`;
    return [!isOneTrial && `${noun} ${trial}`, !hasTimes && "no times were recorded, so this shows order only"]
      .filter(Boolean)
      .join(" · ");
  };
  return (
    <>
      <div class="waterfall">
        <div class="sheet" style={`--zoom:${zoom}`}>
          <Grid ticks={ticks} />
          {strips.map((strip) => (
            <StripView
              strip={strip}
              note={noteOn(strip)}
              frame={{ scale: strip.hasTimes ? scale : scaleTo(endOfStrip(strip)), zoom, isNamed, picking }}
            />
          ))}
          {ticks.length > 0 && <Axis ticks={ticks} />}
        </div>
      </div>
      <Legend
        keys={[
          bars.some(({ kind, isTimed }) => kind === "request" && isTimed) && ["request", "model request"],
          calls.some((call) => call.isCritical) && ["call critical", "tool call on the critical path"],
          calls.some((call) => call.isTimed && !call.isCritical) && ["call", "other tool call"],
          calls.some((call) => call.waitedMs > 0) && [isNamed ? "wait" : "queue", "waiting for a slot or its turn"],
          bars.some((bar) => bar.isFailed) && ["call failed", "failed"],
          bars.some((bar) => !bar.isTimed) && [
            "call untimed",
            "not timed: somewhere in this stretch, overlapping or not",
          ],
        ]}
      />
    </>
  );
}
