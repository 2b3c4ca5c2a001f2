import { extent } from "d3-array";
import type { VNode } from "preact";
import type { Row } from "../../analysis/row.js";
import { formatMs, formatUsd, listOf } from "../../base/format.js";
import { Axis, Grid, Levels, percent, type Scale, scaleTo, spanning, timeTicks } from "./axis.js";

export interface Contender {
  /** Its letter in the table. */
  key: string;
  name: string;
  row: Row;
}

/** Points closer than this, in percent of the plot, share one label, so that labels do not overlap. */
const CROWDED = { x: 8, y: 6 };

function scaleAround(values: number[]): Scale {
  const [min = 0, max = 0] = extent(values);
  const margin = Math.max(0.15 * (max - min), 0.02 * max);
  return scaleTo(max + margin, Math.max(0, min - margin));
}

export function Scatter({ contenders, isEstimate }: { contenders: Contender[]; isEstimate: boolean }): VNode {
  const known = contenders.flatMap(({ key, name, row: { wallMs, costUsd } }) =>
    wallMs && costUsd !== null
      ? [{ key, name, usd: costUsd, ms: wallMs.mean, low: wallMs.low ?? wallMs.mean, high: wallMs.high ?? wallMs.mean }]
      : [],
  );
  const missing = contenders.filter(({ key }) => !known.some((point) => point.key === key)).map(({ name }) => name);
  const note = missing.length > 0 && `Not drawn, as time or cost is unknown: ${listOf(missing)}.`;
  if (!known.length) return <p class="caption">{note}</p>;
  const x = scaleAround(known.flatMap(({ low, high }) => [low, high]));
  const y = scaleAround(known.map(({ usd }) => usd));
  const labels: { left: number; bottom: number; keys: string[] }[] = [];
  for (const { key, ms, usd } of known.toSorted((a, b) => a.ms - b.ms)) {
    const [left, bottom] = [x(ms), y(usd)];
    const near = labels.find((at) => Math.abs(at.left - left) < CROWDED.x && Math.abs(at.bottom - bottom) < CROWDED.y);
    if (near) near.keys.push(key);
    else labels.push({ left, bottom, keys: [key] });
  }
  const ticks = timeTicks(x, 4);
  return (
    <figure class="card chart scatter">
      <figcaption>
        <b>Time against cost.</b> Lower left is quicker and cheaper. Letters are those of the table, and a line is the
        95% interval of the mean time. {isEstimate && "Costs are the mock's estimates."} {note}
      </figcaption>
      <div class="plane">
        <Grid ticks={ticks} />
        <Levels scale={y} format={(usd) => `$${y.tickFormat(4)(usd)}`} />
        {known.map(({ key, name, ms, low, high, usd }) => (
          <>
            <i class="interval" style={`${spanning(x, low, high)};bottom:${percent(y(usd))}`} />
            <i
              class="point"
              style={`left:${percent(x(ms))};bottom:${percent(y(usd))}`}
              title={`${key}: ${name}, ${formatMs(ms)}, ${formatUsd(usd)}`}
            />
          </>
        ))}
        {labels.map(({ left, bottom, keys }) => (
          <b class="keys" style={`left:${percent(left)};bottom:${percent(bottom)}`}>
            {listOf(keys, 5, "").replace(/,? +/g, " ")}
          </b>
        ))}
        <Axis ticks={ticks} />
      </div>
    </figure>
  );
}
