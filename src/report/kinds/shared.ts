import type { CallFailure } from "../../analysis/failed-calls.js";
import type { Finding } from "../../analysis/findings/kinds.js";
import type { Change, RunSummary } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import { formatCount, formatShare, formatUsd, listOf, plural } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import { setupTitle } from "../../scenario/setup.js";
import { mainOf } from "../../trace/strategies.js";
import type { Outcome } from "../../trace/trace.js";
import {
  type Block,
  type FindingItem,
  inSection,
  type ListItem,
  pageOnly,
  paragraph,
  type ReportLayout,
  type Section,
} from "../blocks.js";
import { type Panel, type PanelArm, titleOf } from "../panels.js";
import { IDEAL_MEANING } from "../plot-parts.js";
import { numberCell, tableOf, timeFormats } from "../tables.js";

/** What several kinds of report say: their source, their failures and findings, and how they compare with the ideal. */

export const FINDINGS: Section = { id: "findings", title: "Findings", ifEmpty: "None." };
export const WATERFALL: Section = { id: "waterfall", title: "Where the time went" };

/** The closing parts of a layout. `seed` is a sentence, for a report whose trials share a seed. */
export function closingOf(
  summary: RunSummary,
  seed?: string,
): Pick<ReportLayout, "notes" | "source" | "stopped" | "errors"> {
  const { source, provenance, spentUsd, runFile, notes, stopped, results } = summary;
  const text = present([
    provenance,
    seed,
    typeof spentUsd === "number" && `Spent ${formatUsd(spentUsd)}.`,
    runFile && `Saved in ${runFile}`,
  ]).join(" ");
  const errors = results.flatMap(({ failures }) => failures.map(({ message }) => message));
  return { notes, source: { label: source, text }, stopped, errors };
}

export function waterfallPart({ waterfall }: Panel, isLeading: boolean): Block {
  return inSection(WATERFALL, [{ type: "waterfall", waterfall, isLeading }]);
}

/** A key for one set-up in one run. */
export const setupKey = (arm: Row | Change): string => `${arm.run} ${setupTitle(arm)}`;

/** Says how many trials failed or were not correct, in the worst arm. Every output puts this before any time. */
export function failureSentences({ results }: RunSummary): string[] {
  const badShare = (row: Row): number => (row.failed + (row.incorrect ?? 0)) / (row.trials + row.failed);
  const badRows = results.filter((row) => badShare(row) > 0);
  const [worst] = badRows.toSorted((a, b) => badShare(b) - badShare(a));
  if (!worst) return [];
  const { trials, failed, incorrect } = worst;
  const siblings = results.filter((row) => setupKey(row) === setupKey(worst));
  const similar = siblings.filter((row) => row.failed === failed && row.incorrect === incorrect);
  const where = present([
    worst.run,
    new Set(results.map(setupTitle)).size > 1 && setupTitle(worst),
    similar.length < siblings.length && listOf(similar.map((row) => row.strategy)),
  ]);
  const wrong = `${incorrect === 1 ? "was" : "were"} not correct`;
  const what = failed
    ? `${formatCount(failed)} of ${plural(trials + failed, "trial")} failed${incorrect ? `, and ${incorrect} more ${wrong}` : ""}`
    : `${formatCount(incorrect ?? 0)} of ${plural(trials, "trial")} ${wrong}`;
  const others = badRows.length - similar.length;
  return present([
    where.length ? `In ${where.join(", ")}, ${what}.` : `${what}.`,
    others > 0 && `${plural(others, "other row")} also had trials that failed or were not correct.`,
    failed > 0 && trials > 0 && "Times leave out the failed trials.",
  ]);
}

export function failureBlocks(summary: RunSummary): Block[] {
  const sentences = failureSentences(summary);
  return sentences.length ? [paragraph(sentences.join(" "), "bad")] : [];
}

/** A headline says how the agent compares with the ideal, if there is only one agent to speak of. */
export function agentIdeal({ results }: RunSummary): string[] {
  const agents = results.filter(({ strategy }) => strategy === "agent");
  return present([agents.length === 1 && agents[0]?.idealMessage]);
}

/** Says how the agent compares with the ideal, or each model of a log that falls short of it. */
export function idealSentences(rows: readonly Row[]): Block[] {
  return rows.flatMap(({ model, strategy, efficiency, idealMessage }) => {
    if (!idealMessage || !(strategy === "agent" || (strategy === "log" && Number(efficiency ?? 1) < 1))) return [];
    return paragraph(rows.length > 1 && strategy === "log" ? `${model}: ${idealMessage}` : idealMessage, "strong");
  });
}

/** Compares all the arms that have an ideal with it. */
export function idealTable(arms: PanelArm[]): Block {
  // Beside a finding, 100% would read as praise.
  const compared = arms.filter(({ row }) => row.efficiency !== null && !(row.efficiency === 1 && row.findings.length));
  if (!compared.length) return pageOnly();
  const { time } = timeFormats(compared.map(({ row }) => row));
  return pageOnly(
    tableOf("Against the ideal", compared, [
      ["against the ideal", ({ label }) => label, "text"],
      ["ideal time", ({ row }) => numberCell(row.idealMs, time)],
      ["efficiency", ({ row }) => numberCell(row.efficiency, formatShare)],
    ]),
    ...compared
      .filter(({ row }) => row.efficiency !== 1)
      .map(({ label, row }) => paragraph(`${compared.length > 1 ? `${label}: ` : ""}${row.idealMessage}`)),
    paragraph(`${IDEAL_MEANING} Efficiency is that time as a share of the time taken.`, "faint"),
  );
}

export function findingItem({
  kind,
  layer,
  message,
  fix,
  place,
}: Pick<Finding, "kind" | "layer" | "message" | "fix" | "place">): ListItem {
  return {
    label: `${kind} (${layer})`,
    tone: "warn",
    text: place ? `${message} The first is at ${place}` : message,
    more: [{ label: "Fix", text: fix }],
  };
}

/** Something that went wrong in a row, with the first trial that is known to show it. */
export interface RowProblem extends ListItem {
  kind: "failure" | "mistake" | "finding" | "failed-calls";
  trial?: number;
  /** The arm that shows it. */
  arm?: PanelArm;
}

const HOW_FAILED: Partial<Record<Outcome, string>> = {
  timeout: "timed out",
  invalid: "was called wrongly",
  skipped: "was skipped",
  cancelled: "was cancelled",
};

function describeCallFailure({ tool, outcome, calls, error }: CallFailure): string {
  const times = calls === 1 ? "once" : `${formatCount(calls)} times`;
  const why = outcome === "error" || outcome === "invalid" ? error : undefined;
  return `${tool} ${HOW_FAILED[outcome] ?? "failed"} ${times}${why ? `: ${why}` : "."}`;
}

export const trialNounOf = (strategy: Row["strategy"]): string => (strategy === "log" ? "conversation" : "trial");

function failedCallsOf({ strategy, trials, calls, failedCalls, callFailures }: Row): RowProblem[] {
  if (!failedCalls) return [];
  const share = `${formatCount(failedCalls * trials)} of ${plural(Math.round((calls ?? 0) * trials), "call")} failed`;
  const over = trials > 1 ? `, over ${plural(trials, trialNounOf(strategy))}` : "";
  const text = [`${share}${over}.`, ...callFailures.map(describeCallFailure)].join("\n");
  const trial = Math.min(...callFailures.map(({ trial }) => trial));
  return [{ kind: "failed-calls", label: "Failed tool calls", tone: "warn", text, trial }];
}

function problemsOfArm({ row, drawing }: PanelArm): RowProblem[] {
  const total = plural(row.trials + row.failed, trialNounOf(row.strategy));
  return [
    ...row.failures.map(({ trials, message: text }): RowProblem => {
      const trial = drawing.trials.find(({ trace }) => trace.failure?.message === text)?.trial;
      return { kind: "failure", label: `${trials} of ${total} failed`, tone: "bad", text, trial };
    }),
    ...row.mistakes.map(({ trials, message: text, trial }): RowProblem => {
      return { kind: "mistake", label: `${trials} of ${total} not correct`, tone: "bad", text, trial };
    }),
    ...row.findings.map((finding): RowProblem => ({ kind: "finding", ...findingItem(finding), trial: finding.trial })),
    ...failedCallsOf(row),
  ];
}

/** Lists failures, mistakes, findings and failed calls once each, and names the strategies that share them. */
export function rowProblems(arms: readonly PanelArm[]): RowProblem[] {
  const entries = arms.flatMap((arm) =>
    problemsOfArm(arm).map((problem) => ({ strategy: arm.row.strategy, problem: { ...problem, arm } })),
  );
  return groupBy(entries, ({ problem: { kind, label, text } }) => (kind === "finding" ? label : label + text)).map(
    (group) => {
      const { problem } = mainOf(group);
      const where = arms.length > 1 ? ` in ${listOf(group.map(({ strategy }) => strategy))}` : "";
      return { ...problem, label: problem.label + where };
    },
  );
}

const SHARED_TOPICS: Partial<Record<RowProblem["kind"], string>> = { failure: "Failures", mistake: "Not correct" };

/** A set-up's problems, each with a link to its trial. `isAlone` says that the report has no other set-up or run. */
export function findingsOf({ arms, waterfall }: Panel, isAlone: boolean): (FindingItem & RowProblem)[] {
  return groupBy(arms, ({ row }) => row.run).flatMap((ofRun) =>
    rowProblems(ofRun).map((problem) => ({
      ...problem,
      // The page puts one heading over several set-ups, so it cannot have the count of one.
      topic: (!isAlone && SHARED_TOPICS[problem.kind]) || problem.label,
      where: isAlone
        ? undefined
        : present([ofRun[0].row.run, titleOf(ofRun[0].row), SHARED_TOPICS[problem.kind] && problem.label]).join(": "),
      link:
        problem.trial === undefined
          ? undefined
          : { waterfall, trial: problem.trial, arm: arms.indexOf(problem.arm as PanelArm) || undefined },
    })),
  );
}

export const findingsPart = (items: FindingItem[]): Block =>
  inSection(FINDINGS, [items.length > 0 && { type: "findings", items }]);
