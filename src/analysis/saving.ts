import { formatMs, listOf } from "../base/format.js";
import type { ArmKind } from "../trace/trace.js";
import { isMostlyBad, type Row } from "./row.js";
import { roundNoise } from "./statistics.js";

/** Where the time saved against `serial` comes from. A part is `null` unless both strategies around it ran. */
export interface Saving {
  scenario: string;
  model: string;
  variant: string;
  /** The strategy that goes furthest. */
  strategy: ArmKind;
  totalMs: number;
  roundTripsMs: number | null;
  overlapMs: number | null;
  earlyStartMs: number | null;
  message: string;
}

export function savingOf(rows: Row[]): Saving | null {
  const wall = (strategy: ArmKind): number | undefined => rows.find((row) => row.strategy === strategy)?.wallMs?.mean;
  const step = (from: ArmKind, to: ArmKind): number | null => {
    const [before, after] = [wall(from), wall(to)];
    return before === undefined || after === undefined ? null : roundNoise(before - after);
  };
  const serialMs = wall("serial");
  const last = rows.findLast((row) => row.wallMs && row.strategy !== "serial");
  // A run that mostly failed at the task has no saving to speak of.
  if (serialMs === undefined || !last || rows.some((row) => row.wallMs && isMostlyBad(row))) return null;
  const { scenario, model, variant, strategy } = last;
  const totalMs = step("serial", strategy) ?? 0;
  const [roundTripsMs, overlapMs, earlyStartMs] = [
    step("serial", "batched"),
    step("batched", "parallel"),
    step("parallel", "eager"),
  ];
  const time = (ms: number): string => formatMs(Math.abs(ms), serialMs);
  const parts = [
    [roundTripsMs, "fewer round trips"],
    [overlapMs, "overlap"],
    [earlyStartMs, "the early start"],
  ].flatMap(([ms, cause]) => (typeof ms === "number" ? `${ms < 0 ? "-" : ""}${time(ms)} from ${cause}` : []));
  const who = strategy === "agent" ? "The agent" : strategy.replace(/^./, (letter) => letter.toUpperCase());
  const message =
    totalMs > 0
      ? `${who} saves ${time(totalMs)} of serial's ${time(serialMs)}${parts.length ? `: ${listOf(parts)}` : ""}.`
      : `${who} saves nothing: it takes ${time(serialMs - totalMs)}, and serial ${time(serialMs)}.`;
  return { scenario, model, variant, strategy, totalMs, roundTripsMs, overlapMs, earlyStartMs, message };
}
