import { max } from "d3-array";
import type { VNode } from "preact";
import { formatMs, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { ARM_KINDS, type ArmKind } from "../../trace/strategies.js";
import type { Bar, Waterfall } from "../plot.js";
import {
  endOfPlot,
  firstBars,
  IDEAL_MEANING,
  LOOK_MEANINGS,
  leftOutPhrase,
  NEEDLESS_LABEL,
  NEEDLESS_MEANINGS,
  needlessAfter,
  type PlotPart,
  plotParts,
} from "../plot-parts.js";
import { Axis, Grid, Legend, type LegendKey, scaleTo, timeTicks } from "./axis.js";
import {
  type Choice,
  firstChoice,
  type Gallery,
  type GalleryPanel,
  type Strip,
  stripsOf,
  trialsOf,
} from "./gallery.js";
import { barName, type Canvas, Lanes, ModelRows, NamedRow, NeedlessRow } from "./waterfall-rows.js";

/** Draws a waterfall, with its legend and caption. The page's script imports this file too. */

/** A waterfall with more conversations than this scrolls, so that the rest of the page stays within reach. */
const MAX_UNSCROLLED = 20;
const MAX_INDENTS = 3;
/** The waterfall that shows without the script has up to this many bars in all its arms. */
const MAX_STILL_BARS = 2000;

interface WaterfallProps extends Pick<Canvas, "picking"> {
  strips: Strip[];
  nouns: Waterfall["nouns"];
  zoom?: number;
}

export const failedCallsMark = (count: number): string => `✕ ${plural(count, "failed call")}`;

/** Leaves out the prefix that names an MCP server, unless that would make two tools look the same. */
function labellerOf(calls: Bar[]): Canvas["labelOf"] {
  const bare = ({ name }: Bar): string => name.replace(/^mcp__.+?__(?=.)/, "");
  return new Set(calls.map(bare)).size === new Set(calls.map(barName)).size ? bare : barName;
}

function PartView({ part, strip, canvas }: { part: PlotPart; strip: Strip; canvas: Canvas }): VNode {
  const { bars, depth } = part;
  return (
    <div class="part" style={depth ? `--depth:${Math.min(depth, MAX_INDENTS)}` : undefined}>
      {part.kind === "conversation" ? (
        <>
          {strip.isByConversation && <p class="conversation">{depth ? `↳ ${part.label}` : part.label}</p>}
          <ModelRows requests={bars} canvas={canvas} />
          <NeedlessRow spans={needlessAfter(bars, strip.needless)} canvas={canvas} />
        </>
      ) : part.isNamed ? (
        bars.map((call) => <NamedRow call={call} canvas={canvas} />)
      ) : (
        <Lanes calls={bars} canvas={canvas} />
      )}
    </div>
  );
}

/** Explains a strategy to a reader who has not seen the manual. */
function armMeaning(kind: ArmKind): string | undefined {
  if (kind === "agent" || kind === "log") return undefined;
  const { prompting, concurrency, start } = ARM_KINDS[kind];
  if (prompting === "one-call") return "The model asks for one call in each response.";
  if (prompting === "script") return "The model writes a script, which makes the calls and passes their results on.";
  if (prompting === "async") return "The model gets each result as it comes, and goes on while slow calls run.";
  if (concurrency === "one") return "The model may ask for several calls at once. They run one after another.";
  return start === "response-end"
    ? "The reads of a response run at the same time, once the response has ended."
    : "Each read starts as soon as the model has written it. That is the early start.";
}

interface StripProps {
  strip: Strip;
  note: string;
  meaning: string | undefined;
  canvas: Canvas;
}

function StripView({ strip, note, meaning, canvas }: StripProps): VNode {
  const { label, bars, wallMs, failure, failedCalls } = strip;
  const requests = bars.filter(({ kind }) => kind === "request");
  const calls = bars.filter(({ kind }) => kind === "call");
  const counts =
    strip.isEmbedded && !strip.leftOut && `${plural(requests.length, "request")}, ${plural(calls.length, "call")}`;
  return (
    <div class="strip" data-arm={label}>
      <p class="strip-head">
        <b>{label}</b> {wallMs !== null && <strong>{formatMs(wallMs, canvas.scale.domain()[1])}</strong>}{" "}
        <span class="faint">{[counts, note].filter(Boolean).join(" · ")}</span>{" "}
        {failedCalls > 0 && <span class="bad">{failedCallsMark(failedCalls)} </span>}
        {failure && <span class="bad">✕ {failure}</span>}
        {meaning && <span class="meaning">{meaning}</span>}
      </p>
      {plotParts(strip).map((part) => (
        <PartView part={part} strip={strip} canvas={canvas} />
      ))}
    </div>
  );
}

/** Explains only the looks that these strips have. */
function legendOf(strips: Strip[]): LegendKey[] {
  const has = (test: (bar: Bar) => boolean): boolean => strips.some(({ bars }) => bars.some(test));
  const isOtherCall = (bar: Bar): boolean => bar.kind === "call" && bar.isTimed && !bar.isInferred && !bar.isCritical;
  const waiting = strips.flatMap(plotParts).filter(({ bars }) => bars.some(({ waitedMs }) => waitedMs > 0));
  const waitLooks = new Set(waiting.map((part) => (part.kind === "calls" && part.isNamed ? "wait" : "queue")));
  const needless = new Set(strips.flatMap((strip) => strip.needless.map(({ kind }) => kind)).sort());
  const marked = [
    ...new Set(strips.flatMap(({ bars }) => bars.flatMap(({ findings }) => findings?.split(", ") ?? []))),
  ];
  return present<LegendKey>([
    has(({ kind, isTimed }) => kind === "request" && isTimed) && ["request", "model request"],
    has(({ look }) => look === "script") && ["request script", LOOK_MEANINGS.script],
    has(({ look }) => look === "background") && ["call background", LOOK_MEANINGS.background],
    has((bar) => bar.isCritical) && ["call critical", "tool call on the critical path"],
    has(isOtherCall) && ["call", "other tool call"],
    has((bar) => bar.isInferred) && ["call inferred", "inferred from the requests around it, not measured"],
    ...[...waitLooks].map((look): LegendKey => [look, "waiting for a slot or its turn"]),
    ...[...needless].map((kind): LegendKey => [`needless ${kind}`, `${NEEDLESS_LABEL}: ${NEEDLESS_MEANINGS[kind]}`]),
    marked.length > 0 && ["call marked", `⚠ part of a finding: ${listOf(marked)}`],
    has((bar) => bar.isFailed) && ["call failed", "failed"],
    has((bar) => !bar.isTimed) && ["call untimed", "not timed: somewhere in this stretch, overlapping or not"],
  ]);
}

export function WaterfallView({ strips, nouns, zoom = 1, picking }: WaterfallProps): VNode {
  const noun = nouns.trial;
  const timed = strips.filter(({ hasTimes, bars }) => hasTimes && bars.length);
  const scale = scaleTo(max(timed, endOfPlot) ?? 0);
  const ticks = timed.length ? timeTicks(scale, 5 * zoom) : [];
  const labelOf = labellerOf(strips.flatMap(({ bars }) => bars.filter(({ kind }) => kind === "call")));
  const isLong = strips.some(({ conversations }) => conversations.length > MAX_UNSCROLLED);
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
              canvas={{ scale: strip.hasTimes ? scale : scaleTo(endOfPlot(strip)), zoom, labelOf, picking }}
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
      <Legend keys={legendOf(strips)} />
    </>
  );
}

/** Formats sorted numbers, and writes consecutive ones as "0–199". */
function numberRanges(numbers: number[]): string[] {
  const spans: [first: number, last: number][] = [];
  for (const number of numbers) {
    const span = spans.at(-1);
    if (span?.[1] === number - 1) span[1] = number;
    else spans.push([number, number]);
  }
  return spans.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
}

type CaptionProps = { panel: GalleryPanel; choice: Choice; isOnlyPanel: boolean };

/** Says which trial is drawn, and which others the page holds. */
export function Caption({ panel, choice, isOnlyPanel }: CaptionProps): VNode | null {
  const noun = panel.nouns.trial;
  if (noun === "recording") return null;
  if (panel.place) {
    return (
      <p class="caption" aria-live="polite">
        Showing only the candidate at <span class="place">{panel.place}</span>, and the request after it.
      </p>
    );
  }
  const trials = trialsOf(panel);
  const isWhole = trials.length >= panel.total;
  const whose = panel.arms.length > 1 ? `${panel.arms[panel.main]?.label}'s` : "the";
  const median = `, the nearest to ${whose} median${isWhole ? "" : " of those held"}`;
  const why = choice === panel.bad ? ", the first bad one" : choice === panel.median && panel.total > 1 ? median : "";
  const drawn =
    choice === "slowest"
      ? `the slowest ${noun}${panel.arms.length > 1 ? " of each row" : ""}`
      : `${noun} ${choice}${why}`;
  const embedded = isWhole
    ? `This page holds all ${plural(panel.total, noun)}, numbered from 0.`
    : `This page holds ${trials.length} of the ${plural(panel.total, noun)}: ${listOf(numberRanges(trials), 12)}. The figures are based on all of them.`;
  return (
    <p class="caption" aria-live="polite">
      {isOnlyPanel ? "Showing" : `${panel.title}: showing`} {drawn}. {panel.total > 1 && embedded}
    </p>
  );
}

/** Explains only what the page's trials have. */
function howToRead({ panels }: Gallery): string {
  const plots = present(panels.flatMap(({ trials }) => Object.values(trials).flat()));
  const conversations = plots.flatMap((plot) => plot.conversations);
  return present([
    "Time runs to the right, and bars that stand above one another overlap.",
    plots.some(({ bars }) => bars.some((bar) => bar.isCritical)) &&
      "The model's requests and the solid tool calls are the critical path: the chain of waits that decided when each conversation ended.",
    conversations.some((each) => each?.startedBy !== undefined) &&
      "A conversation marked ↳ is under the call that started it.",
    plots.some(({ needless }) => needless.length) &&
      `The "${NEEDLESS_LABEL}" row marks time that the ideal would not have needed. ${IDEAL_MEANING}`,
  ]).join(" ");
}

function Opening({ gallery, panel }: { gallery: Gallery; panel: GalleryPanel }): VNode {
  const choice = firstChoice(panel);
  const maxBars = Math.ceil(MAX_STILL_BARS / panel.arms.length);
  const strips = stripsOf(panel, choice).map((strip) => ({ ...strip, ...firstBars(strip, maxBars) }));
  return (
    <>
      <p class="lead">{howToRead(gallery)}</p>
      <div id="explorer" class="card">
        <WaterfallView strips={strips} nouns={panel.nouns} />
        <Caption isOnlyPanel={gallery.panels.length === 1} panel={panel} choice={choice} />
      </div>
    </>
  );
}

/** Draws one trial without the script. The script replaces it with an interactive version. */
export function Still({ gallery, missing }: { gallery: Gallery; missing: Waterfall[] }): VNode {
  const panel = gallery.panels[gallery.first];
  const setups = missing.filter(({ place }) => !place);
  const nouns = setups[0]?.nouns;
  return (
    <>
      {panel && <Opening gallery={gallery} panel={panel} />}
      {nouns && (
        <p class="left-out">
          This page holds no {nouns.trial} of {plural(setups.length, nouns.setup)}: none was kept, or there was no room
          for it.
        </p>
      )}
    </>
  );
}
