import type { ProbeGroup } from "../analysis/check/probes.js";
import type { ProbeResult } from "../analysis/check/result.js";
import type { CheckSummary, Summary } from "../analysis/report.js";
import { formatMs, listOf, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { type Block, heading, type Item, itemBlocks, noteItem, paragraph, type Tone, VERDICTS } from "./blocks.js";
import { findingItem } from "./row-items.js";
import { sourceSentence } from "./summary-sentences.js";

/** The report card of `check`, for every output. */

const STATUSES = {
  passed: { mark: "✓", tone: "good" },
  failed: { mark: "✗", tone: "bad" },
  skipped: { mark: "–", tone: "faint" },
} as const satisfies Record<ProbeResult["status"], { mark: string; tone: Tone }>;

const GROUP_TITLES: Record<ProbeGroup, string> = {
  required: "Required of every loop",
  advised: "Advised",
  portable: "Portable to other servers",
};

export function groupTitle({ subject }: CheckSummary, group: ProbeGroup): string {
  return subject === "mcp" ? "Does the server run calls together?" : GROUP_TITLES[group];
}

export function isCheckSummary(summary: Summary): summary is CheckSummary {
  return summary.checks !== undefined;
}

const namesOf = (checks: readonly ProbeResult[]): string[] => checks.map(({ name }) => name);

function happened({ findings, failure }: ProbeResult): string {
  return present([...findings.map(({ kind, message }) => `${message} (${kind})`), failure]).join("\n");
}

/** A probe's result in words, where there is no mark to show it. */
export function outcomeOf(check: ProbeResult): string {
  if (check.status === "failed") return `Failed: ${happened(check)}`;
  const outcome = check.status === "skipped" ? `Skipped: ${check.reason}` : `Passed: ${check.description}.`;
  return [outcome, ...adviceItems([check]).map(({ text }) => text)].join(" ");
}

export function cardItem({ name, status, description, sameAs }: ProbeResult): Item {
  const { mark, tone } = STATUSES[status];
  const text =
    status === "passed"
      ? `${description}.`
      : `${description}. ${status === "skipped" ? "Skipped" : "Failed"}${sameAs ? `, as ${sameAs} did` : ""}.`;
  return { label: `${mark} ${name}`, tone, text };
}

/** What happened in a failed probe, what that costs, how to fix it and how to run it again. */
export function detailItems(check: ProbeResult, all: readonly ProbeResult[]): Item[] {
  if (check.status !== "failed") return [];
  const lostMs = check.findings.reduce((sum, { costMs }) => sum + (costMs ?? 0), 0);
  const texts = {
    "What happened": happened(check),
    "What it costs": present([check.cost, lostMs > 0 && `Here it lost about ${formatMs(lostMs)}.`]).join(" "),
    Fix: check.fix,
    "Also fails": listOf(namesOf(all.filter(({ sameAs }) => sameAs === check.name)), all.length),
    "Run it alone": check.rerun,
  };
  return Object.entries(texts).flatMap(([label, text]) => (text ? [{ label, text, tone: "warn" as const }] : []));
}

/** The failed probes that each have a cause of their own. */
export function leadingFailures(checks: readonly ProbeResult[]): ProbeResult[] {
  return checks.filter(({ status, sameAs }) => status === "failed" && !sameAs);
}

/** Each reason for a skip, with the probes that it covers. */
export function skipItems(checks: readonly ProbeResult[]): Item[] {
  const skipped = checks.filter(({ status }) => status === "skipped");
  return groupBy(skipped, ({ reason }) => reason).map((group) => {
    const names = group.length === checks.length && group.length > 1 ? "all" : listOf(namesOf(group), checks.length);
    return { label: `Skipped ${names}`, tone: "faint", text: group[0].reason ?? "" };
  });
}

/** A missing hint fails nothing, so it is shown apart from the failures, and once for all the tools. */
export function adviceItems(checks: readonly ProbeResult[]): Item[] {
  const hintOf = ({ findings }: ProbeResult) => findings.find(({ kind }) => kind === "missing-hint");
  const lacking = checks.filter(hintOf);
  const first = lacking[0] && hintOf(lacking[0]);
  if (!first) return [];
  const together = `The names ${listOf(namesOf(lacking), 20)} suggest that they only read, but they lack readOnlyHint.`;
  return [findingItem(lacking.length > 1 ? { ...first, message: together } : first)];
}

export function checkSentence({ verdict, checks, subject }: CheckSummary): string {
  const count = (wanted: ProbeResult["status"]): number => checks.filter(({ status }) => status === wanted).length;
  const [passed, failed, skipped] = [count("passed"), count("failed"), count("skipped")];
  if (!passed && !failed) return "Nothing could be checked.";
  const parts = present([`${passed} passed`, failed > 0 && `${failed} failed`, skipped > 0 && `${skipped} skipped`]);
  const outcome = { passed: "passed", regressed: "failed", inconclusive: "did not finish" }[verdict];
  const excused = new Set(checks.flatMap(({ status, counts, group }) => (status === "failed" && !counts ? group : [])));
  const lenient = present([
    excused.has("advised") && " An advised probe fails the check only if --probe names it.",
    excused.has("portable") && " Portable probes fail the check only with --strict.",
  ]).join("");
  const causes = listOf(namesOf(leadingFailures(checks).filter(({ counts }) => counts)), 4);
  return `The check ${outcome}${causes && ` on ${causes}`}. Of ${plural(checks.length, subject ? "check" : "probe")}: ${parts.join(", ")}.${lenient}`;
}

/** The failures stand next to the verdict, which is last on a terminal and first in a file. */
export function checkOutline(summary: CheckSummary, isTerminal: boolean): Block[] {
  const { checks, notes, stopped, verdict, subject } = summary;
  // A skipped probe is named with its reason, but a skipped tool may also have a time to show.
  const listed = checks.filter(({ status }) => subject || status !== "skipped");
  const card = [
    ...groupBy(listed, ({ group }) => group).flatMap((group) => [
      heading(groupTitle(summary, group[0].group)),
      ...itemBlocks(group.map(cardItem)),
    ]),
    ...itemBlocks([...skipItems(checks), ...adviceItems(checks), ...notes.map(noteItem)]),
  ];
  const failures = leadingFailures(checks).flatMap((check) => [
    heading(`${STATUSES.failed.mark} ${check.name}${subject ? "" : ` (${check.group})`}`),
    ...itemBlocks(detailItems(check, checks)),
  ]);
  return present<Block>([
    ...(isTerminal ? [...card, ...failures] : [...failures, ...card]),
    paragraph(sourceSentence(summary), "faint"),
    stopped && paragraph(stopped, "warn"),
    paragraph(checkSentence(summary), VERDICTS[verdict].tone),
  ]);
}
