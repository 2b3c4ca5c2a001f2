import { formatMs, plural } from "../../base/format.js";
import type { Trace } from "../../trace/trace.js";
import { advised } from "./advice.js";
import { ALL_KINDS, FINDING_KINDS, type Finding, type FindingKind, isFault, type PlacedFinding } from "./kinds.js";

interface Count {
  /** The finding in the first trial that has it. */
  first: PlacedFinding;
  trial: number;
  trace: Trace;
  trials: number;
  /** The cost is in whole microseconds, so that the sum does not depend on the order of trials. */
  costUs: number;
  costed: number;
}

/** Adds up the findings over an arm's trials. */
export class FindingTally {
  readonly counts = new Map<FindingKind, Count>();

  add(trial: number, trace: Trace, trialFindings: PlacedFinding[]): void {
    for (const first of trialFindings) {
      const { kind, costMs } = first;
      const count = this.counts.get(kind) ?? { first, trial, trace, trials: 0, costUs: 0, costed: 0 };
      if (trial < count.trial) Object.assign(count, { first, trial, trace });
      count.trials++;
      count.costUs += Math.round((costMs ?? 0) * 1000);
      count.costed += costMs === undefined ? 0 : 1;
      this.counts.set(kind, count);
    }
  }

  /** The first trial that shows each finding. */
  examples(): Iterable<{ trial: number; trace: Trace }> {
    return this.counts.values();
  }

  findings(total: number, noun: string): Finding[] {
    return ALL_KINDS.flatMap((kind) => {
      const count = this.counts.get(kind);
      if (!count) return [];
      const { first, trial, trials, trace } = count;
      // A real tool is sometimes slow, or fails, by chance. A server's lock shows in most trials.
      if (FINDING_KINDS[kind].layer === "tools" && !isFault(kind) && 2 * trials <= total) return [];
      const costMs = count.costed ? Math.round(count.costUs / count.costed) / 1000 : null;
      const cost = costMs ? `, costing about ${formatMs(costMs)}${trials > 1 ? " each" : ""}` : "";
      const advice = advised(first, trace);
      const message = `${advice.message} Seen in ${trials} of ${plural(total, noun)}${cost}.`;
      return [{ ...advice, message, trials, trial, conversation: first.conversation, costMs }];
    });
  }
}
