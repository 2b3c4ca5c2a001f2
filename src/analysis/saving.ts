import { formatMs, listOf } from "../base/format.js";
import { ARM_KINDS, type ArmKind, REFERENCE, STRATEGY_NAMES, type Strategy } from "../trace/strategies.js";
import { isMostlyBad, type Row } from "./row.js";
import { upperFirst } from "./score.js";
import { roundNoise } from "./statistics.js";

/** Where the time saved against `serial` comes from. A part is `null` unless both strategies around it ran. */
export interface Saving extends Record<NonNullable<Strategy["saves"]>[0], number | null> {
  scenario: string;
  model: string;
  variant: string;
  /** The most parallel strategy that ran. */
  strategy: ArmKind;
  totalMs: number;
  message: string;
}

/** Each cause of a saving, with the two strategies that it lies between. */
export const SAVING_CAUSES = STRATEGY_NAMES.flatMap((to, index) => {
  const [saves, from] = [ARM_KINDS[to].saves, STRATEGY_NAMES[index - 1]];
  return saves && from ? { field: saves[0], cause: saves[1], from, to } : [];
});

export function savingOf(rows: Row[]): Saving | null {
  const wall = (strategy: ArmKind): number | undefined => rows.find((row) => row.strategy === strategy)?.wallMs?.mean;
  const step = (from: ArmKind, to: ArmKind): number | null => {
    const [before, after] = [wall(from), wall(to)];
    return before === undefined || after === undefined ? null : roundNoise(before - after);
  };
  const serialMs = wall(REFERENCE);
  const last = rows.findLast((row) => row.wallMs && row.strategy !== REFERENCE);
  // A run that mostly failed at the task has no meaningful saving.
  if (serialMs === undefined || !last || rows.some((row) => row.wallMs && isMostlyBad(row))) return null;
  const { scenario, model, variant, strategy } = last;
  const totalMs = step(REFERENCE, strategy) ?? 0;
  const causes = SAVING_CAUSES.map((each) => ({ ...each, ms: step(each.from, each.to) }));
  const time = (ms: number): string => formatMs(Math.abs(ms), serialMs);
  const parts = causes.flatMap(({ ms, cause }) => (ms === null ? [] : `${ms < 0 ? "-" : ""}${time(ms)} from ${cause}`));
  const who = strategy === "agent" ? "The agent" : upperFirst(strategy);
  const message =
    totalMs > 0
      ? `${who} saves ${time(totalMs)} of serial's ${time(serialMs)}${parts.length ? `: ${listOf(parts)}` : ""}.`
      : `${who} saves nothing: it takes ${time(serialMs - totalMs)}, and serial takes ${time(serialMs)}.`;
  const fields = Object.fromEntries(causes.map(({ field, ms }) => [field, ms]));
  return { scenario, model, variant, strategy, totalMs, ...fields, message } as Saving;
}
