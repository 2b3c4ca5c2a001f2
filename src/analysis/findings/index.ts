import { formatMs, plural } from "../../base/format.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import type { Step } from "../../trace/conversations.js";
import { ARM_KINDS, type ArmKind } from "../../trace/strategies.js";
import type { Fault, Trace } from "../../trace/trace.js";
import type { Scored } from "../metrics.js";
import { directCalls } from "../score.js";
import { FINDING_KINDS, type Finding, type FindingKind, type PlacedFinding, type TrialFinding } from "./kinds.js";
import { overLimit, ranSerially, writeRace } from "./loop.js";
import { duplicateCall, earlyCall, notBatched } from "./model.js";

function flagFindings(steps: readonly Step[], isMeantOff: boolean): (TrialFinding | false | undefined)[] {
  const off = steps.filter(({ request }) => request.parallelOff);
  const ignored = off.find(({ request }) => directCalls(request).length > 1)?.request;
  return [
    off.length > 0 &&
      !isMeantOff && {
        kind: "parallel-disabled",
        evidence: `${plural(off.length, "request")} turned parallel tool use off.`,
      },
    ignored && {
      kind: "flag-ignored",
      evidence: `${ignored.calls.length} calls came back in one response, although parallel use was off.`,
    },
  ];
}

/** What is wrong in one conversation. An arm is not blamed for what its strategy is meant to do. */
export function inspect({ steps, role, score }: Scored, kind: ArmKind, scenario: Scenario | null): TrialFinding[] {
  const { prompting, concurrency } = ARM_KINDS[kind];
  const limit = scenario?.max_concurrency ?? Number.POSITIVE_INFINITY;
  const faults: Fault[] = [];
  for (const { request } of steps) if (request.faults) faults.push(...request.faults);
  const found = [
    ...faults,
    // A side request may rightly ask for exactly one call, to get a structured answer.
    ...flagFindings(steps, prompting === "one-call" || role === "side"),
    concurrency !== "one" && ranSerially(steps, limit),
    writeRace(steps),
    overLimit(steps, limit),
  ];
  if (scenario && score) {
    // A model asks again for what the loop has lost, and those rounds are not its fault.
    const isHistoryWhole = faults.every(({ kind }) => kind === "split-history");
    found.push(
      prompting !== "one-call" && isHistoryWhole && notBatched(steps, kind, scenario, score),
      earlyCall(steps, AnswerKey.of(scenario), score),
      duplicateCall(steps, score),
    );
  }
  return found.filter((finding): finding is TrialFinding => Boolean(finding && finding.kind in FINDING_KINDS));
}

interface Count {
  trial: number;
  conversation: number;
  trace: Trace;
  evidence: string;
  trials: number;
  /** Whole microseconds, so that the order of adding does not matter. */
  costUs: number;
  costed: number;
}

/** Adds up the findings over an arm's trials. */
export class FindingTally {
  private readonly counts = new Map<FindingKind, Count>();

  add(trial: number, trace: Trace, trialFindings: PlacedFinding[]): void {
    for (const { kind, conversation, evidence, costMs } of trialFindings) {
      const count = this.counts.get(kind) ?? { trial, conversation, trace, evidence, trials: 0, costUs: 0, costed: 0 };
      if (trial < count.trial) Object.assign(count, { trial, conversation, trace, evidence });
      count.trials++;
      count.costUs += Math.round((costMs ?? 0) * 1000);
      count.costed += costMs === undefined ? 0 : 1;
      this.counts.set(kind, count);
    }
  }

  /** The first trial that shows each finding. */
  examples(): [number, Trace][] {
    return [...this.counts.values()].map(({ trial, trace }) => [trial, trace]);
  }

  findings(total: number, noun: string): Finding[] {
    return (Object.keys(FINDING_KINDS) as FindingKind[]).flatMap((kind) => {
      const count = this.counts.get(kind);
      if (!count) return [];
      const { trial, conversation, trials, evidence } = count;
      const costMs = count.costed ? Math.round(count.costUs / count.costed) / 1000 : null;
      const cost = costMs ? `, costing about ${formatMs(costMs)}${trials > 1 ? " each" : ""}` : "";
      const message = `${evidence} Seen in ${trials} of ${plural(total, noun)}${cost}.`;
      const { layer, fix } = FINDING_KINDS[kind];
      return [{ kind, layer, message, fix, trials, trial, conversation, costMs }];
    });
  }
}
