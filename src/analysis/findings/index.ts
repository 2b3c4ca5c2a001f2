import { plural } from "../../base/format.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { usesServers } from "../../scenario/setup.js";
import type { Step } from "../../trace/conversations.js";
import { ARM_KINDS, type ArmKind } from "../../trace/strategies.js";
import type { Ideal } from "../trial/ideal.js";
import type { Scored } from "../trial/metrics.js";
import { directCalls } from "../trial/score.js";
import { FINDING_KINDS, type TrialFinding } from "./kinds.js";
import { executedTwice, lostTime, overLimit, ranSerially, writeRace } from "./loop.js";
import { callsAtFault } from "./marks.js";
import { duplicateCall, earlyCall, notBatched } from "./model.js";
import { serverBusy, serverSerial } from "./servers.js";

function flagFindings(steps: readonly Step[], isMeantOff: boolean): (TrialFinding | false | undefined)[] {
  const off = steps.filter(({ request }) => request.parallelOff);
  const ignored = off.find(({ request }) => directCalls(request).length > 1)?.request;
  return [
    off.length > 0 &&
      !isMeantOff && {
        kind: "parallel-disabled",
        calls: off.flatMap(({ request }) => request.calls),
        evidence: `${plural(off.length, "request")} turned parallel tool use off.`,
      },
    ignored && {
      kind: "flag-ignored",
      calls: ignored.calls,
      evidence: `${ignored.calls.length} calls came back in one response, although parallel use was off.`,
    },
  ];
}

/** Finds what is wrong in one conversation. An arm is not blamed for what its strategy is meant to do. */
export function inspect(
  { steps, role, score, missingTools }: Scored,
  kind: ArmKind,
  scenario: Scenario | null,
  ideal?: Ideal,
): TrialFinding[] {
  const { prompting, concurrency } = ARM_KINDS[kind];
  const limit = scenario?.max_concurrency ?? Number.POSITIVE_INFINITY;
  const faults = steps.flatMap(
    ({ request, next }, index) =>
      request.faults?.map((fault) => ({
        ...fault,
        calls: callsAtFault(fault, request, steps[index - 1]?.request, !next),
      })) ?? [],
  );
  const found = [
    ...faults,
    // A side request may have a good reason to ask for exactly one call: to get a structured answer.
    ...flagFindings(steps, prompting === "one-call" || role === "side"),
    concurrency !== "one" && ranSerially(steps),
    writeRace(steps),
    overLimit(steps, limit),
    executedTwice(steps),
    ...(ideal && concurrency !== "one" && role === "main" ? lostTime(steps, ideal) : []),
  ];
  if (scenario && usesServers({ scenario })) found.push(serverSerial(steps), serverBusy(steps, scenario));
  if (scenario && score) {
    // If the loop loses results, the model asks again. The model is not blamed for those rounds.
    const isHistoryWhole = faults.every(({ kind }) => kind === "split-history" || kind === "calls-as-text");
    found.push(
      prompting !== "one-call" && isHistoryWhole && notBatched(steps, kind, scenario, score),
      earlyCall(AnswerKey.of(scenario), score, missingTools),
      duplicateCall(steps, score),
    );
  }
  return found.filter((finding): finding is TrialFinding => Boolean(finding && finding.kind in FINDING_KINDS));
}
