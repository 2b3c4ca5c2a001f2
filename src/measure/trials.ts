import type { PriceList } from "../api/prices.js";
import type { Secrets } from "../base/secrets.js";
import type { Stalls } from "../budget/stalls.js";
import type { Setup } from "../scenario/setup.js";
import type { RunHeader, Traces } from "../trace/run.js";
import type { ArmKind } from "../trace/strategies.js";

/** What the built-in loop and the runner of agents have in common. */

export interface RunContext {
  header: RunHeader;
  prices: PriceList;
  secrets: Secrets;
  signal: AbortSignal;
  stalls: Stalls;
  /** Shows text to the user once. The text is never saved, so it may include a program's output. */
  notify(text: string): void;
  /** Reports why no further trial of a set-up can succeed. With `armKinds`, this applies only to those arms. */
  halt(setup: Setup, reason: string, armKinds?: ArmKind[]): void;
}

/** Runs one trial of a set-up for each arm kind. It returns `null` if a recording lacks that trial. */
export type RunTrial = (setup: Setup, trial: number, armKinds: ArmKind[]) => Promise<Traces | null>;

const MAX_FAILURES_IN_A_ROW = 3;

/** Counts each set-up's failures in a row, so that a run can give up on a set-up that cannot work. */
export class Streaks {
  private readonly lengths = new Map<Setup | string, number>();

  /** Records a result, and returns whether the set-up has now failed too often. */
  note(setup: Setup | string, didFail: boolean): boolean {
    const length = didFail ? (this.lengths.get(setup) ?? 0) + 1 : 0;
    this.lengths.set(setup, length);
    return length >= MAX_FAILURES_IN_A_ROW;
  }
}
