import { roundMs } from "../base/clock.js";
import { happens } from "../base/random.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { drawLatency } from "../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../scenario/schema.js";
import type { Position } from "./position.js";
import type { ScriptWork } from "./programs.js";

export interface Draws {
  seed: number;
  trial: number;
}

/** Whether the mock asks for one call at a time. In some trials it does so although it was not told to. */
export function isAloneInTrial({ mock }: Scenario, { seed, trial }: Draws, isAlone = false): boolean {
  return isAlone || !happens(mock?.batch ?? 1, `batch ${seed} ${trial}`);
}

function drawn({ mock }: Scenario, { seed, trial }: Draws, key: keyof typeof DEFAULT_MOCK_TIMING, at: number): number {
  return drawLatency(mock?.[key] ?? DEFAULT_MOCK_TIMING[key], `${key} ${seed} ${trial} ${at}`);
}

/** Returns the time of the first token, and then the time at which each call, or the answer, is complete. */
export function stageTimes(scenario: Scenario, draws: Draws, round: number, calls: number): number[] {
  const first = drawn(scenario, draws, "first_token", round);
  const step = calls ? drawn(scenario, draws, "per_call", round) : drawn(scenario, draws, "answer", 0);
  const times = [first];
  for (let stage = 1; stage <= Math.max(calls, 1); stage++) times.push(roundMs(first + stage * step));
  return times;
}

/** The same for a response that has to do with a script. Its calls are all complete when the script has paused. */
export function scriptStageTimes(
  scenario: Scenario,
  draws: Draws,
  round: number,
  calls: number,
  work: ScriptWork,
): number[] {
  const { resumes, isSampled, writtenCalls } = work;
  const sampledMs = isSampled ? stageTimes(scenario, draws, round, writtenCalls || calls).at(-1) : 0;
  const ms =
    (resumes ? drawn(scenario, draws, "script_pause", round) : 0) +
    (sampledMs ?? 0) +
    (writtenCalls ? drawn(scenario, draws, "script_start", round) : 0);
  return Array<number>(1 + (calls || 1)).fill(roundMs(ms));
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
