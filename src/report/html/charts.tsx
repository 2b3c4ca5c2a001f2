import { bin, max, range as steps, sum } from "d3-array";
import type { ComponentChildren, VNode } from "preact";
import type { LogFacts } from "../../analysis/log/facts.js";
import { SAVING_CAUSES, type Saving } from "../../analysis/saving.js";
import { formatCount, formatMs, formatShare, formatUsd, plural } from "../../base/format.js";
import { REFERENCE } from "../../trace/strategies.js";
import type { PanelArm } from "../panels.js";
import { range, timeFormat } from "../tables.js";
import { Axis, Legend, percent, type Scale, scaleTo, spanning, type Tick, timeTicks } from "./axis.js";

/** More lines than this make a chart that no one can read. */
export const MAX_CHARTED = 52;

interface Line {
  label: string;
  value: string;
  marks?: ComponentChildren;
  more?: string | null;
}

interface ChartProps {
  name: string;
  title: string;
  howToRead: string;
  lines: Line[];
  ticks?: Tick[];
  children?: ComponentChildren;
}

function barLine(label: string, scale: Scale, length: number, value: string): Line {
  return { label, value, marks: <i class="mark whole" style={spanning(scale, 0, length)} /> };
}

/** A chart whose lines share one scale. Every line also gives its value as text. */
function Chart({ name, title, howToRead, lines, ticks, children }: ChartProps): VNode {
  return (
    <figure class={`card chart ${name}`}>
      <figcaption>
        <b>{title}</b> {howToRead}
      </figcaption>
      <div class="lines">
        {lines.map(({ label, marks, value, more }) => (
          <div class="line">
            <div class="label">{label}</div>
            <div class="track">{marks}</div>
            <div class="value">
              {value} {more && <small>{more}</small>}
            </div>
          </div>
        ))}
        {ticks && <Axis ticks={ticks} />}
      </div>
      {children}
    </figure>
  );
}

/** Steps down from serial's wall time to that of the saving's strategy, one cause at a time. */
export function SavingChart({ saving, serialMs }: { saving: Saving; serialMs: number }): VNode | null {
  const causes = SAVING_CAUSES.map(({ field, cause }) => [cause.replace(/^the /, ""), saving[field]]);
  const known = causes.filter((cause): cause is [string, number] => cause[1] !== null);
  // With no cause to show, it would only repeat the chart of wall times.
  if (!known.length) return null;
  const restMs = known.reduce((rest, [, ms]) => rest - ms, saving.totalMs);
  if (Math.abs(restMs) > 0.001) known.splice(saving.roundTripsMs === null ? 0 : 1, 0, ["other causes", restMs]);
  let reachedMs = serialMs;
  const drops = known.map(([label, ms]) => {
    reachedMs -= ms;
    return { label, ms, from: Math.min(reachedMs, reachedMs + ms), to: Math.max(reachedMs, reachedMs + ms) };
  });
  const scale = scaleTo(max(drops, ({ to }) => to) ?? serialMs);
  const whole = (label: string, ms: number): Line => barLine(label, scale, ms, formatMs(ms, serialMs));
  const lines = drops.map(({ label, ms, from, to }) => ({
    label,
    marks: <i class={ms < 0 ? "mark lost" : "mark saved"} style={spanning(scale, from, to)} />,
    value: `${ms < 0 ? "+" : ms > 0 ? "−" : ""}${formatMs(Math.abs(ms), serialMs)}`,
  }));
  return (
    <Chart
      name="saving"
      title="Where the saving comes from."
      howToRead="Each step shows what one cause takes off serial's mean wall time."
      lines={[whole(REFERENCE, serialMs), ...lines, whole(saving.strategy, serialMs - saving.totalMs)]}
    />
  );
}

export function BatchSizeChart({ batchSizes }: Pick<LogFacts, "batchSizes">): VNode | null {
  if (!batchSizes.length) return null;
  const count = (sizes: LogFacts["batchSizes"]): number => sum(sizes, ({ responses }) => responses);
  const groups = batchSizes
    .slice(0, MAX_CHARTED)
    .map(({ size, responses }, index) =>
      index === MAX_CHARTED - 1
        ? { label: `${size} or more`, responses: count(batchSizes.slice(index)) }
        : { label: plural(size, "call"), responses },
    );
  const scale = scaleTo(max(groups, ({ responses }) => responses) ?? 0);
  const lines = groups.map(({ label, responses }) =>
    barLine(label, scale, responses, `${formatCount(responses)} (${formatShare(responses / count(batchSizes))})`),
  );
  return (
    <Chart name="batches" title="Batch sizes." howToRead="Responses, by how many calls they asked for." lines={lines} />
  );
}

const BINS = 100;

type ArmProps = { arms: PanelArm[]; noun: string };

export function SpreadChart({ arms, noun }: ArmProps): VNode | null {
  const timed = arms.filter(({ row }) => row.wallMs);
  if (!timed.length) return null;
  const time = timeFormat(timed.map(({ row }) => row));
  const maxMs =
    1.02 * (max(timed, ({ row, drawing }) => Math.max(drawing.walls.at(-1) ?? 0, row.wallMs?.high ?? 0)) || 1);
  const scale = scaleTo(maxMs);
  const binned = bin()
    .domain([0, maxMs])
    .thresholds(steps(1, BINS).map((step) => (step * maxMs) / BINS));
  const isSteady = timed.every(({ drawing }) => drawing.walls[0] === drawing.walls.at(-1));
  if (isSteady && arms.length < 2) return null;
  const lines = arms.map(({ label, row: { wallMs }, drawing }) => {
    if (!wallMs) return { label, value: "unknown" };
    const { mean, low, high, p50, p95 } = wallMs;
    if (isSteady) return barLine(label, scale, mean, time(mean));
    const counts = binned(drawing.walls).map(({ length }) => length);
    const tallest = max(counts) ?? 1;
    // A single outlier among thousands must still show.
    const columns = counts.map((count, at) =>
      count ? `M${at} 0v-${Math.max(6, Math.round((100 * count) / tallest))}h1V0` : "",
    );
    const marks = (
      <>
        <svg viewBox={`0 -100 ${BINS} 100`} preserveAspectRatio="none" aria-hidden="true">
          <path d={columns.join("")} />
        </svg>
        {low !== null && high !== null && <i class="interval" style={spanning(scale, low, high)} />}
        <i class="mean" style={`left:${percent(scale(mean))}`} />
      </>
    );
    const interval = range(wallMs, (ms) => time(ms).replace(/ .*/, ""));
    const value = `${time(mean)}${interval ? ` (${interval})` : ""}`;
    return { label, marks, value, more: `p50 ${time(p50)}, p95 ${time(p95)}` };
  });
  const howToRead = !isSteady
    ? `Columns count ${noun}s. The dot is the mean, and the line through it its 95% interval.`
    : timed.some(({ row }) => row.trials > 1)
      ? `Every ${noun} of an arm took the same time, so there is no spread.`
      : `One ${noun} gives no spread and no interval.`;
  const name = isSteady ? "steady" : "spread";
  return <Chart name={name} title="Wall times." howToRead={howToRead} lines={lines} ticks={timeTicks(scale, 4)} />;
}

export function UsageCharts({ arms, noun, isEstimate }: ArmProps & { isEstimate?: boolean }): VNode | null {
  // A single bar compares with nothing, and the table already gives its value.
  if (arms.length < 2) return null;
  const tokenScale = scaleTo(max(arms, ({ row }) => (row.inputTokens ?? 0) + (row.outputTokens ?? 0)) ?? 0);
  const costScale = scaleTo(max(arms, ({ row }) => row.costUsd) ?? 0);
  const howToRead = `The mean for one ${noun}${isEstimate ? ", as the mock estimates it" : ""}.`;
  const tokens = arms.map(({ label, row: { inputTokens: input, outputTokens: output, cachedTokens } }) =>
    input === null || output === null
      ? { label, value: "unknown" }
      : {
          label,
          marks: [
            <i class="mark whole" style={spanning(tokenScale, 0, input)} />,
            <i class="mark output" style={spanning(tokenScale, input, input + output)} />,
          ],
          value: `${formatCount(input)} / ${formatCount(output)}`,
          more: cachedTokens ? `${formatCount(cachedTokens)} read from cache` : null,
        },
  );
  const costs = arms.map(({ label, row: { costUsd } }) =>
    costUsd === null ? { label, value: "unknown" } : barLine(label, costScale, costUsd, formatUsd(costUsd)),
  );
  return (
    <>
      <Chart name="tokens" title="Tokens in / out." howToRead={howToRead} lines={tokens}>
        <Legend
          keys={[
            ["whole", "input"],
            ["output", "output"],
          ]}
        />
      </Chart>
      <Chart name="cost" title="Cost." howToRead={howToRead} lines={costs} />
    </>
  );
}
