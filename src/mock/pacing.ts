import { roundMs } from "../base/clock.js";
import { happens } from "../base/random.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { drawLatency } from "../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../scenario/schema.js";
import type { Position } from "./position.js";

export interface Draws {
  seed: number;
  trial: number;
}

/** Whether the mock asks for one call at a time. In some trials it does so although it was not told to. */
export function isAloneInTrial({ mock }: Scenario, { seed, trial }: Draws, isAlone = false): boolean {
  return isAlone || !happens(mock?.batch ?? 1, `batch ${seed} ${trial}`);
}

/** Returns the time of the first token, and then the time at which each call, or the answer, is complete. */
export function stageTimes({ mock }: Scenario, { seed, trial }: Draws, round: number, calls: number): number[] {
  const drawn = (key: keyof typeof DEFAULT_MOCK_TIMING, at: number): number =>
    drawLatency(mock?.[key] ?? DEFAULT_MOCK_TIMING[key], `${key} ${seed} ${trial} ${at}`);
  const first = drawn("first_token", round);
  const step = calls ? drawn("per_call", round) : drawn("answer", 0);
  const times = [first];
  for (let stage = 1; stage <= Math.max(calls, 1); stage++) times.push(roundMs(first + stage * step));
  return times;
}

/** The same for a turn with `response_times`. Those are whole times, so all calls are complete at the end. */
export function listedStageTimes(position: Position, calls: (KeyCall | undefined)[]): number[] | undefined {
  const times = position.script.turns[position.turn]?.response_times;
  if (!times?.length) return undefined;
  // In a serial run, each call of a round takes that round's time.
  const round = calls.length ? (calls[0]?.expected.round ?? position.responsesInTurn + 1) : times.length;
  const ms = times[Math.min(round, times.length) - 1] ?? 0;
  return [roundMs(ms / 2), ...Array<number>(calls.length || 1).fill(ms)];
}
