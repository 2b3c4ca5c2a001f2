import { extent, max } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import type { BarChart, Chart, ChartLine, ColumnChart, ScatterChart } from "../blocks.js";
import { Axis, Grid, Legend, percent, type Scale, scaleTo, spanning, timeTicks } from "./axis.js";

/** Points closer than this, in percent of the plot, share one label, so that labels do not overlap. */
const CROWDED = { x: 8, y: 6 };
const MAX_KEYS_IN_LABEL = 5;

/** The lines and labels of a vertical axis. */
function Levels({ scale, format }: { scale: Scale; format: (value: number) => string }): VNode[] {
  return scale.ticks(4).map((level) => (
    <div class="level" style={`bottom:${percent(scale(level))}`} aria-hidden="true">
      <span>{format(level)}</span>
    </div>
  ));
}

function Histogram({ counts }: { counts: number[] }): VNode {
  const tallest = max(counts) ?? 1;
  // A single outlier among thousands must still show.
  const columns = counts.map((count, at) =>
    count ? `M${at} 0v-${Math.max(6, Math.round((100 * count) / tallest))}h1V0` : "",
  );
  return (
    <svg viewBox={`0 -100 ${counts.length} 100`} preserveAspectRatio="none" aria-hidden="true">
      <path d={columns.join("")} />
    </svg>
  );
}

function Bars({ lines, max, hasTimeAxis, legend }: BarChart): VNode {
  const scale = scaleTo(max);
  const markView = ({ look, from, to }: NonNullable<ChartLine["marks"]>[number]): VNode => {
    if (look === "mean") return <i class={look} style={`left:${percent(scale(from))}`} />;
    return <i class={look === "interval" ? look : `mark ${look}`} style={spanning(scale, from, to)} />;
  };
  return (
    <>
      <div class="lines">
        {lines.map(({ label, marks, histogram, value, more }) => (
          <div class="line">
            <div class="label">{label}</div>
            <div class="track">
              {histogram && <Histogram counts={histogram} />}
              {marks?.map(markView)}
            </div>
            <div class="value">
              {value} {more && <small>{more}</small>}
            </div>
          </div>
        ))}
        {hasTimeAxis && <Axis ticks={timeTicks(scale, 4)} />}
      </div>
      {legend && <Legend keys={legend} />}
    </>
  );
}

function scaleAround(values: number[]): Scale {
  const [min = 0, max = 0] = extent(values);
  const margin = Math.max(0.15 * (max - min), 0.02 * max);
  return scaleTo(max + margin, Math.max(0, min - margin));
}

function Scatter({ points, xIs }: ScatterChart): VNode {
  const x = scaleAround(points.flatMap(({ low, high }) => [low, high]));
  const y = scaleAround(points.map(({ usd }) => usd));
  const labels: { left: number; bottom: number; keys: string[] }[] = [];
  for (const { key, x: at, usd } of points.toSorted((a, b) => a.x - b.x)) {
    const [left, bottom] = [x(at), y(usd)];
    const near = labels.find(
      (each) => Math.abs(each.left - left) < CROWDED.x && Math.abs(each.bottom - bottom) < CROWDED.y,
    );
    if (near) near.keys.push(key);
    else labels.push({ left, bottom, keys: [key] });
  }
  const shares = x.ticks(4).filter((share) => share <= 1);
  const ticks =
    xIs === "time" ? timeTicks(x, 4) : shares.map((share) => ({ at: x(share), text: x.tickFormat(4, "%")(share) }));
  const labelText = (keys: string[]): string =>
    keys.length > MAX_KEYS_IN_LABEL ? `${keys.slice(0, MAX_KEYS_IN_LABEL).join(" ")} …` : keys.join(" ");
  return (
    <div class="plane">
      <Grid ticks={ticks} />
      <Levels scale={y} format={(usd) => `$${y.tickFormat(4)(usd)}`} />
      {points.map(({ title, x: at, low, high, usd }) => [
        <i class="interval" style={`${spanning(x, low, high)};bottom:${percent(y(usd))}`} />,
        <i class="point" style={`left:${percent(x(at))};bottom:${percent(y(usd))}`} title={title} />,
      ])}
      {labels.map(({ left, bottom, keys }) => (
        <b class="keys" style={`left:${percent(left)};bottom:${percent(bottom)}`}>
          {labelText(keys)}
        </b>
      ))}
      <Axis ticks={ticks} />
    </div>
  );
}

function Columns({ title, columns, count, split, ends, format }: Chart & ColumnChart): VNode {
  const x = scaleTo(count);
  const y = scaleLinear([0, max(columns, ({ value }) => value) || 0.1], [0, 100]).nice(4);
  return (
    <div class="plane" role="img" aria-label={`${title} The table below has the figures.`}>
      <Levels scale={y} format={format} />
      {columns.map(({ at, value, title }) => (
        <i
          class={`column ${at >= (split ?? 0) ? "saved" : "whole"}`}
          style={`${spanning(x, at + 0.1, at + 0.9)};height:${percent(y(value))}`}
          title={title}
        />
      ))}
      {split !== undefined && <i class="split" style={`left:${percent(x(split))}`} />}
      <Axis ticks={ends.map((text, end) => ({ at: 100 * end, text }))} />
    </div>
  );
}

export function ChartView({ chart }: { chart: Chart }): VNode {
  return (
    <figure class={`card chart ${chart.name}`}>
      <figcaption>
        <b>{chart.title}</b> {chart.howToRead}
      </figcaption>
      {chart.shape === "bars" && <Bars {...chart} />}
      {chart.shape === "scatter" && <Scatter {...chart} />}
      {chart.shape === "columns" && <Columns {...chart} />}
    </figure>
  );
}
