import { formatMs } from "../base/format.js";
import { present } from "../base/lists.js";
import type { ArmKind } from "../trace/strategies.js";
import { agentPoolIn } from "./findings/loop.js";
import { roundNoise } from "./statistics.js";
import type { Ideal } from "./trial/ideal.js";
import type { TrialMetrics } from "./trial/metrics.js";

export interface Efficiency {
  idealMs: number | null;
  efficiency: number | null;
  /** Says in words where the rest of the time went. */
  idealMessage: string | null;
}

/** A smaller part of the wall time is not worth naming. */
const MIN_NAMED_SHARE = 0.02;

/** Adds up how an arm's trials compare with the ideal. Sums are in whole microseconds, so their order is no matter. */
export class EfficiencyTally {
  readonly us = { wall: 0, ideal: 0, idle: 0, queued: 0 };
  trials = 0;
  pool = 0;

  add({ wallMs, idealMs }: TrialMetrics, { waits }: Ideal): void {
    if (Number.isNaN(idealMs)) return;
    let [idleMs, queuedMs] = [0, 0];
    for (const wait of waits) {
      idleMs += wait.idleMs;
      if (!wait.hasRepeats) queuedMs += Math.max(0, wait.busyMs - wait.idealMs);
      this.pool = Math.max(this.pool, agentPoolIn(wait) ?? 0);
    }
    // Concurrent conversations can lose more between them than the trial does.
    const share = Math.min(1, Math.max(0, wallMs - idealMs) / (idleMs + queuedMs) || 0);
    this.trials++;
    this.us.wall += Math.round(wallMs * 1000);
    this.us.ideal += Math.round(idealMs * 1000);
    this.us.idle += Math.round(idleMs * share * 1000);
    this.us.queued += Math.round(queuedMs * share * 1000);
  }

  /**
   * `wasUnsafe` says that calls ran together which had to wait, so that beating the ideal is no merit. The ideal
   * keeps the responses as they came, so it is no merit either if there `wasOtherLoss`, such as needless rounds.
   */
  result(kind: ArmKind, wasUnsafe: boolean, wasOtherLoss = false, total = this.trials): Efficiency {
    const { us, trials, pool } = this;
    if (!trials) return { idealMs: null, efficiency: null, idealMessage: null };
    const mean = (sum: number): number => roundNoise(sum / trials / 1000);
    const time = (sum: number): string => formatMs(mean(sum), mean(us.wall));
    const isNamed = (sum: number): boolean => sum > MIN_NAMED_SHARE * us.wall;
    const who = kind === "agent" ? "The agent" : kind === "log" ? "A conversation" : `The ${kind} strategy`;
    const some = trials < total ? `In the ${trials} of ${total} whose calls were all timed, ${who.toLowerCase()}` : who;
    const took = `${some} took ${time(us.wall)}${kind === "log" && trials > 1 ? " on average" : ""}`;
    const parts = present([
      `${time(us.ideal)} would do`,
      isNamed(us.idle) && `${time(us.idle)} passed with nothing running`,
      isNamed(us.queued) && `${time(us.queued)} went to calls that could have started sooner`,
    ]);
    const ownLimit = pool ? ` It runs at most ${pool} calls at once. That is its own limit, and no fault.` : "";
    if (wasUnsafe)
      return {
        idealMs: null,
        efficiency: null,
        idealMessage: `${took}, but it ran calls together that had to wait, so it is not compared with the ideal.`,
      };
    const atIdeal = wasOtherLoss ? `${took}.` : `${took}, which is no more than the ideal of ${time(us.ideal)}.`;
    return {
      idealMs: mean(us.ideal),
      efficiency: us.ideal >= us.wall ? 1 : roundNoise(us.ideal / us.wall),
      idealMessage:
        us.ideal >= us.wall || time(us.ideal) === time(us.wall) ? atIdeal : `${took}; ${parts.join("; ")}.${ownLimit}`,
    };
  }
}
