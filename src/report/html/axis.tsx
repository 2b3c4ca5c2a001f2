import { type ScaleLinear, scaleLinear } from "d3-scale";
import type { VNode } from "preact";

/** Charts are laid out in percentages, so that they fit any width with no script, and their text keeps its size. */
export type Scale = ScaleLinear<number, number>;

export interface Tick {
  at: number;
  text: string;
}

export function scaleTo(max: number, min = 0): Scale {
  return scaleLinear([min, max > min ? max : min + 1], [0, 100]);
}

export const percent = (value: number): string => `${Number(value.toFixed(4))}%`;

export function spanning(scale: Scale, from: number, to: number): string {
  return `left:${percent(scale(from))};width:${percent(scale(to) - scale(from))}`;
}

const UNITS: [name: string, ms: number, usedFromMs: number][] = [
  ["h", 3_600_000, 3 * 3_600_000],
  ["min", 60_000, 600_000],
  ["s", 1000, 2000],
  ["ms", 1, Number.NEGATIVE_INFINITY],
];

/** Returns ticks at round values, in the unit that suits the scale. */
export function timeTicks(scale: Scale, count: number): Tick[] {
  const [min = 0, max = 0] = scale.domain();
  const [name, unitMs] = UNITS.find(([, , usedFromMs]) => max >= usedFromMs) ?? ["ms", 1];
  return scaleLinear([min / unitMs, max / unitMs], [0, 100])
    .ticks(count)
    .map((value) => ({ at: scale(value * unitMs), text: value ? `${value} ${name}` : "0" }));
}

export function Axis({ ticks }: { ticks: Tick[] }): VNode {
  return (
    <div class="axis" aria-hidden="true">
      {ticks.map(({ at, text }) => (
        <span style={`left:${percent(at)}`}>{text}</span>
      ))}
    </div>
  );
}

export function Grid({ ticks }: { ticks: Tick[] }): VNode {
  return (
    <div class="grid" aria-hidden="true">
      {ticks.map(({ at }) => (
        <i style={`left:${percent(at)}`} />
      ))}
    </div>
  );
}

export type LegendKey = [look: string, meaning: string];

export function Legend({ keys }: { keys: LegendKey[] }): VNode {
  return (
    <ul class="legend">
      {keys.map(([look, meaning]) => (
        <li>
          <i class={look} />
          {meaning}
        </li>
      ))}
    </ul>
  );
}
