import { formatMs, plural } from "../../base/format.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import type { ArmKind, Trace } from "../../trace/trace.js";
import { directCalls, type Score } from "../score.js";
import { FINDING_KINDS, type Finding, type FindingKind, type TrialFinding } from "./kinds.js";
import { overLimit, ranSerially, writeRace } from "./loop.js";
import { duplicateCall, earlyCall, notBatched } from "./model.js";

function flagFindings({ requests }: Trace, armKind: ArmKind): TrialFinding[] {
  const trialFindings: TrialFinding[] = [];
  const off = requests.filter((request) => request.parallelOff);
  if (off.length && armKind !== "serial") {
    trialFindings.push({
      kind: "parallel-disabled",
      evidence: `${plural(off.length, "request")} turned parallel tool use off.`,
    });
  }
  const ignored = off.find((request) => directCalls(request).length > 1);
  if (ignored) {
    const evidence = `${ignored.calls.length} calls came back in one response, although parallel use was off.`;
    trialFindings.push({ kind: "flag-ignored", evidence });
  }
  return trialFindings;
}

/** What is wrong in one trial, once for each kind. An arm is not blamed for what its strategy is meant to do. */
export function inspectTrace(
  trace: Trace,
  armKind: ArmKind,
  marked: { scenario: Scenario; score: Score } | null,
): TrialFinding[] {
  const limit = marked?.scenario.max_concurrency ?? Number.POSITIVE_INFINITY;
  const faults = trace.requests.flatMap((request) => request.faults ?? []);
  const trialFindings: (TrialFinding | undefined | false)[] = [
    ...faults,
    ...flagFindings(trace, armKind),
    armKind !== "serial" && armKind !== "batched" && ranSerially(trace, limit),
    writeRace(trace),
    overLimit(trace, limit),
  ];
  if (marked) {
    // A model asks again for what the loop has lost, which takes rounds that are not its fault.
    const isHistoryWhole = faults.every(({ kind }) => kind === "split-history");
    trialFindings.push(
      armKind !== "serial" && isHistoryWhole && notBatched(trace, armKind, marked.scenario, marked.score),
      earlyCall(trace, AnswerKey.of(marked.scenario), marked.score),
      duplicateCall(trace, marked.score),
    );
  }
  const found = trialFindings.filter(
    (finding): finding is TrialFinding => Boolean(finding) && (finding as TrialFinding).kind in FINDING_KINDS,
  );
  return found.filter((finding, index) => found.findIndex(({ kind }) => kind === finding.kind) === index);
}

interface Count {
  trial: number;
  trace: Trace;
  evidence: string;
  trials: number;
  /** Whole microseconds, so that the order of adding does not matter. */
  costUs: number;
  costed: number;
}

/** Adds up sightings over an arm's trials. */
export class FindingTally {
  private readonly counts = new Map<FindingKind, Count>();

  add(trial: number, trace: Trace, trialFindings: TrialFinding[]): void {
    for (const { kind, evidence, costMs } of trialFindings) {
      const count = this.counts.get(kind) ?? { trial, trace, evidence, trials: 0, costUs: 0, costed: 0 };
      if (trial < count.trial) Object.assign(count, { trial, trace, evidence });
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
      const { trial, trials, evidence } = count;
      const costMs = count.costed ? Math.round(count.costUs / count.costed) / 1000 : null;
      const cost = costMs ? `, costing about ${formatMs(costMs)}${trials > 1 ? " each" : ""}` : "";
      const message = `${evidence} Seen in ${trials} of ${plural(total, noun)}${cost}.`;
      const { layer, fix } = FINDING_KINDS[kind];
      return [{ kind, layer, message, fix, trials, trial, costMs }];
    });
  }
}
