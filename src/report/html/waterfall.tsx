import { max } from "d3-array";
import type { VNode } from "preact";
import { formatMs, plural } from "../../base/format.js";
import type { Bar } from "../bars.js";
import { leftOutPhrase, type Part, partsOf } from "../conversation-tree.js";
import { kindsIn, meaningOf, NEEDLESS_LABEL, needlessAfter } from "../needless-marks.js";
import { Axis, Grid, Legend, scaleTo, timeTicks } from "./axis.js";
import type { Strip } from "./gallery.js";
import { armMeaning } from "./terms.js";
import { type Frame, Lanes, ModelRows, NamedRow, NeedlessRow, nameOf } from "./waterfall-rows.js";

/** With up to this many calls, each gets a named row. More calls share lanes, above a chart of the queue. */
const MAX_NAMED_ROWS = 12;
/** A waterfall with more conversations than this scrolls, so that the rest of the page stays within reach. */
const MAX_UNSCROLLED = 20;
const MAX_INDENTS = 3;

interface WaterfallProps extends Pick<Frame, "picking"> {
  strips: Strip[];
  noun: string;
  zoom?: number;
}

const endOfStrip = ({ bars }: Strip): number => max(bars, (bar) => bar.endMs) ?? 0;

export const failedCallsMark = (count: number): string => `✕ ${plural(count, "failed call")}`;

/** Leaves out the prefix that names an MCP server, unless that would make two tools look the same. */
function labellerOf(calls: Bar[]): Frame["labelOf"] {
  const bare = ({ name }: Bar): string => name.replace(/^mcp__.+?__(?=.)/, "");
  return new Set(calls.map(bare)).size === new Set(calls.map(nameOf)).size ? bare : nameOf;
}

function PartView({ part, strip, frame }: { part: Part; strip: Strip; frame: Frame }): VNode {
  const { bars, depth } = part;
  return (
    <div class="part" style={depth ? `--depth:${Math.min(depth, MAX_INDENTS)}` : undefined}>
      {part.kind === "conversation" ? (
        <>
          <p class="conversation">{depth ? `↳ ${part.label}` : part.label}</p>
          <ModelRows requests={bars} frame={frame} />
          <NeedlessRow spans={needlessAfter(bars, strip.needless)} frame={frame} />
        </>
      ) : part.isNamed ? (
        bars.map((call) => <NamedRow call={call} frame={frame} />)
      ) : (
        <Lanes calls={bars} frame={frame} />
      )}
    </div>
  );
}

interface StripProps {
  strip: Strip;
  note: string;
  meaning: string | undefined;
  frame: Frame;
}

function StripView({ strip, note, meaning, frame }: StripProps): VNode {
  const { label, bars, wallMs, failure, failedCalls } = strip;
  const requests = bars.filter(({ kind }) => kind === "request");
  const calls = bars.filter(({ kind }) => kind === "call");
  const counts =
    strip.isEmbedded && !strip.leftOut && `${plural(requests.length, "request")}, ${plural(calls.length, "call")}`;
  return (
    <div class="strip" data-arm={label}>
      <p class="strip-head">
        <b>{label}</b> {wallMs !== null && <strong>{formatMs(wallMs, frame.scale.domain()[1])}</strong>}{" "}
        <span class="faint">{[counts, note].filter(Boolean).join(" · ")}</span>{" "}
        {failedCalls && <span class="bad">{failedCallsMark(failedCalls)} </span>}
        {failure && <span class="bad">✕ {failure}</span>}
        {meaning && <span class="meaning">{meaning}</span>}
      </p>
      {strip.conversations ? (
        partsOf(strip, MAX_NAMED_ROWS).map((part) => <PartView part={part} strip={strip} frame={frame} />)
      ) : (
        <>
          <ModelRows requests={requests} frame={frame} />
          <NeedlessRow spans={strip.needless ?? []} frame={frame} />
          {frame.isNamed && calls.map((call) => <NamedRow call={call} frame={frame} />)}
          {!frame.isNamed && calls.length > 0 && <Lanes calls={calls} frame={frame} />}
        </>
      )}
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
  const labelOf = labellerOf(calls);
  const isLong = strips.some(({ conversations = [] }) => conversations.length > MAX_UNSCROLLED);
  const waitLooks = new Set(
    strips
      .flatMap((strip): { bars: Bar[]; isNamed?: boolean }[] =>
        strip.conversations ? partsOf(strip, MAX_NAMED_ROWS) : [{ bars: strip.bars, isNamed }],
      )
      .filter((part) => part.bars.some((bar) => bar.waitedMs > 0))
      .map((part) => (part.isNamed ? "wait" : "queue")),
  );
  const needless = kindsIn(strips.flatMap((strip) => needlessAfter(strip.bars, strip.needless)));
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
      <div class={isLong ? "waterfall is-long" : "waterfall"}>
        <div class="sheet" style={`--zoom:${zoom}`}>
          <Grid ticks={ticks} />
          {strips.map((strip, index) => (
            <StripView
              strip={strip}
              note={noteOn(strip)}
              meaning={strip.kind === strips[index - 1]?.kind ? undefined : armMeaning(strip.kind)}
              frame={{ scale: strip.hasTimes ? scale : scaleTo(endOfStrip(strip)), zoom, isNamed, labelOf, picking }}
            />
          ))}
          {ticks.length > 0 && <Axis ticks={ticks} />}
        </div>
      </div>
      {strips.map(
        ({ label, leftOut }) =>
          leftOut && (
            <p class="left-out">
              Left out{strips.length > 1 && ` of ${label}`} to keep this page small: {leftOutPhrase(leftOut)}. The
              .trace.json output has everything.
            </p>
          ),
      )}
      <Legend
        keys={[
          bars.some(({ kind, isTimed }) => kind === "request" && isTimed) && ["request", "model request"],
          calls.some((call) => call.isCritical) && ["call critical", "tool call on the critical path"],
          calls.some((call) => call.isTimed && !call.isInferred && !call.isCritical) && ["call", "other tool call"],
          calls.some((call) => call.isInferred) && [
            "call inferred",
            "inferred from the requests around it, not measured",
          ],
          ...[...waitLooks].map((look): [string, string] => [look, "waiting for a slot or its turn"]),
          ...needless.map((kind): [string, string] => [`needless ${kind}`, `${NEEDLESS_LABEL}: ${meaningOf(kind)}`]),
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
