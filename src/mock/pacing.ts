import { roundMs } from "../base/clock.js";
import { happens } from "../base/random.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { drawLatency } from "../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../scenario/schema.js";
import type { Position } from "./position.js";

/** How the mock asks for calls in a serial run, which times an agent's own tools. */
export interface Pacing {
  /** Whether a call must be the only one in its response. The other calls are batched, and writes keep their place. */
  isAlone(script: string | undefined, callId: string): boolean;
  /**
   * The second response asks only for `PROBE_TOOL`, so that the gap after it is the loop's own time. An app's first step
   * would include its warming up.
   */
  hasProbe?: boolean;
}

/** No agent has a tool of this name, so a call to it runs nothing. */
export const PROBE_TOOL = "abreast_probe";

export const ONE_AT_A_TIME: Pacing = { isAlone: () => true };

export interface Draws {
  seed: number;
  trial: number;
}

/** In some trials the mock does not batch at all, whatever pacing it is given. */
export function pacingInTrial({ mock }: Scenario, { seed, trial }: Draws, pacing?: Pacing): Pacing | undefined {
  if (happens(mock?.batch ?? 1, `batch ${seed} ${trial}`)) return pacing;
  return pacing?.hasProbe ? { ...pacing, ...ONE_AT_A_TIME } : ONE_AT_A_TIME;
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
