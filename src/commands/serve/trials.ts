import type { Report } from "../../analysis/report.js";
import { summarise } from "../../analysis/summarise.js";
import { Tally } from "../../analysis/tally.js";
import { learnCredentials } from "../../api/credentials.js";
import { defaultApi } from "../../api/index.js";
import { plural } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { present } from "../../base/lists.js";
import { Secrets } from "../../base/secrets.js";
import { endTrial } from "../../measure/agent/failure.js";
import type { Scenario } from "../../scenario/schema.js";
import { DEFAULT_VARIANT } from "../../scenario/setup.js";
import type { TraceBuilder } from "../../trace/builder.js";
import { mainConversationsOf } from "../../trace/conversations.js";
import { redacted } from "../../trace/redact.js";
import { FORMAT, type RunHeader, type TrialRecord } from "../../trace/run.js";
import { endsTurn, failureOf, hasFaults, type Trace } from "../../trace/trace.js";
import { GROUP } from "./findings.js";

function isUnfinished(trace: Trace): boolean {
  const lastRequests = mainConversationsOf(trace).flatMap(({ steps }) => steps.at(-1)?.request ?? []);
  return lastRequests.some((last) => last.endMs === null || !(endsTurn(last) || failureOf(last)));
}

/** Adds up the conversations that `serve` has seen. Each is a trial, together with its sub-agents. */
export class ServedTrials {
  readonly header: RunHeader;
  /** It is filled only if the trials are to be saved. */
  readonly records: TrialRecord[] = [];
  private readonly tally: Tally;
  private readonly secrets: Secrets;
  /** The traces that a later user turn may still add to, oldest first. */
  private readonly open = new Set<TraceBuilder>();
  /** It lasts, because a new iterator would pass over the gaps of all the traces that have been closed. */
  private readonly oldest = this.open.values();
  private readonly closed = new WeakSet<TraceBuilder>();
  private readonly counts = { trials: 0, side: 0, unfinished: 0 };

  constructor(
    private readonly scenario: Scenario,
    seed: number,
    private readonly keepsRecords: boolean,
  ) {
    const setups = [{ scenario, variant: DEFAULT_VARIANT, api: defaultApi(scenario.model) }];
    const run = { source: "mock", clock: "real", seed, trials: 1 } as const;
    this.header = {
      abreast: "run",
      format: FORMAT,
      startedAt: new Date().toISOString(),
      ...run,
      runners: ["agent"],
      setups,
    };
    this.tally = new Tally(this.header);
    this.secrets = learnCredentials(new Secrets(JSON.stringify(setups)));
  }

  note(builder: TraceBuilder): void {
    if (this.closed.has(builder)) return;
    this.open.delete(builder);
    if (this.open.add(builder).size <= LIMITS.historyExchanges + GROUP.size) return;
    while (this.open.size > LIMITS.historyExchanges) this.close(this.oldest.next().value as TraceBuilder);
  }

  report(): Report {
    for (const builder of this.open) this.close(builder);
    const { trials, side, unfinished } = this.counts;
    this.header.trials = Math.max(1, trials);
    const report = summarise(this.tally);
    const notes = [
      side > 0 && `The figures leave out ${plural(side, "side conversation")}.`,
      unfinished > 0 && `The figures leave out ${plural(unfinished, "conversation")} that had not finished.`,
    ];
    report.summary.notes = [
      ...(trials ? report.summary.notes : ["No conversation with the scenario's tools has finished."]),
      ...present(notes),
    ];
    return report;
  }

  private close(builder: TraceBuilder): void {
    const { counts, scenario } = this;
    this.open.delete(builder);
    this.closed.add(builder);
    const seen: Trace = { ...builder.peek(), isPartial: true };
    if (!mainConversationsOf(seen).length) counts.side++;
    else if (isUnfinished(seen) && !hasFaults(seen)) counts.unfinished++;
    else if (counts.trials < LIMITS.trials) {
      const trace = endTrial({ ...builder.build(), isPartial: true }, false, null);
      const record = {
        setup: 0,
        trial: counts.trials++,
        traces: { agent: redacted(trace, scenario, this.secrets, () => {}) },
      };
      this.tally.add(record);
      if (this.keepsRecords) this.records.push(record);
    }
  }
}
