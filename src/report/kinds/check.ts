import type { ProbeGroup } from "../../analysis/check/probes.js";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { CheckSummary, Report } from "../../analysis/report.js";
import { formatMs, listOf, plural } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import {
  heading,
  inSection,
  itemBlocks,
  type Link,
  type ListItem,
  type Medium,
  pageOnly,
  paragraph,
  type ReportLayout,
  type Section,
  type Tone,
  VERDICTS,
} from "../blocks.js";
import { type Panel, panelsOf } from "../panels.js";
import { closingOf, findingItem, WATERFALL, waterfallPart } from "./shared.js";

/** The report card of `check`. */

const PROBE_MARKS = {
  passed: { mark: "✓", tone: "good" },
  failed: { mark: "✗", tone: "bad" },
  skipped: { mark: "–", tone: "faint" },
} as const satisfies Record<ProbeResult["status"], { mark: string; tone: Tone }>;

const GROUP_TITLES: Record<ProbeGroup, string> = {
  required: "Required of every loop",
  advised: "Advised",
  portable: "Portable to other servers",
};

const FIXES: Section = { id: "findings", title: "What to fix", partNoun: "failure" };
const CARD: Section = { id: "card", title: "Report card" };

const probeNames = (checks: readonly ProbeResult[]): string[] => checks.map(({ name }) => name);

function happened({ findings, failure }: ProbeResult): string {
  return present([...findings.map(({ kind, message }) => `${message} (${kind})`), failure]).join("\n");
}

/** A probe's result in words, where there is no mark to show it. */
export function probeMessage(check: ProbeResult): string {
  if (check.status === "failed") return `Failed: ${happened(check)}`;
  const outcome = check.status === "skipped" ? `Skipped: ${check.reason}` : `Passed: ${check.description}.`;
  return [outcome, ...adviceItems([check]).map(({ text }) => text)].join(" ");
}

function cardItem({ name, status, description, sameAs }: ProbeResult): ListItem {
  const { mark, tone } = PROBE_MARKS[status];
  const text =
    status === "passed"
      ? `${description}.`
      : `${description}. ${status === "skipped" ? "Skipped" : "Failed"}${sameAs ? `, as ${sameAs} did` : ""}.`;
  return { label: `${mark} ${name}`, tone, text };
}

/** What happened in a failed probe, what that costs, how to fix it and how to run it again. */
export function detailItems(check: ProbeResult, all: readonly ProbeResult[]): ListItem[] {
  if (check.status !== "failed") return [];
  const lostMs = check.findings.reduce((sum, { costMs }) => sum + (costMs ?? 0), 0);
  const cost = present([check.cost, lostMs > 0 && `Here it lost about ${formatMs(lostMs)}.`]).join(" ");
  const others = probeNames(all.filter(({ sameAs }) => sameAs === check.name));
  const details: [label: string, text: string | undefined, code?: ListItem["code"]][] = [
    ["What happened", happened(check)],
    ["What it costs", cost],
    ["Fix", check.fix, "parts"],
    ["Also fails", listOf(others, all.length)],
    ["Run it alone", check.rerun, "all"],
  ];
  return details.flatMap(([label, text, code]): ListItem[] => (text ? [{ label, tone: "warn", text, code }] : []));
}

/** The failed probes that each have a cause of their own. */
function leadingFailures(checks: readonly ProbeResult[]): ProbeResult[] {
  return checks.filter(({ status, sameAs }) => status === "failed" && !sameAs);
}

/** Each reason for a skip, with the probes that it covers. */
function skipItems(checks: readonly ProbeResult[]): ListItem[] {
  const skipped = checks.filter(({ status }) => status === "skipped");
  return groupBy(skipped, ({ reason }) => reason).map((group) => {
    const names = group.length === checks.length && group.length > 1 ? "all" : listOf(probeNames(group), checks.length);
    return { label: `Skipped ${names}`, tone: "faint", text: group[0].reason ?? "" };
  });
}

/** A missing hint fails nothing, so it is shown apart from the failures, and once for all the tools. */
function adviceItems(checks: readonly ProbeResult[]): ListItem[] {
  const hintOf = ({ findings }: ProbeResult) => findings.find(({ kind }) => kind === "missing-hint");
  const lacking = checks.filter(hintOf);
  const first = lacking[0] && hintOf(lacking[0]);
  if (!first) return [];
  const together = `The names ${listOf(probeNames(lacking), 20)} suggest that they only read, but they lack readOnlyHint.`;
  return [findingItem(lacking.length > 1 ? { ...first, message: together } : first)];
}

function cardSentences({ verdict, checks, subject }: CheckSummary): string[] {
  const count = (wanted: ProbeResult["status"]): number => checks.filter(({ status }) => status === wanted).length;
  const [passed, failed, skipped] = [count("passed"), count("failed"), count("skipped")];
  if (!passed && !failed) return ["Nothing could be checked."];
  const distinct = leadingFailures(checks).length;
  const shared = distinct < failed ? ` (from ${plural(distinct, "cause")})` : "";
  const parts = present([
    `${passed} passed`,
    failed > 0 && `${failed} failed${shared}`,
    skipped > 0 && `${skipped} skipped`,
  ]);
  const outcome = { passed: "passed", regressed: "failed", inconclusive: "did not finish" }[verdict];
  const excused = new Set(checks.flatMap(({ status, counts, group }) => (status === "failed" && !counts ? group : [])));
  const causes = listOf(probeNames(leadingFailures(checks).filter(({ counts }) => counts)), 4);
  return present([
    `The check ${outcome}${causes && ` on ${causes}`}.`,
    `Of ${plural(checks.length, subject ? "check" : "probe")}: ${parts.join(", ")}.`,
    excused.has("advised") && "An advised probe fails the check only if --probe names it.",
    excused.has("portable") && "Portable probes fail the check only with --strict.",
  ]);
}

export function checkLayout(report: Report<"check">, { isTerminal }: Medium): ReportLayout {
  const { summary } = report;
  const { checks, verdict, subject } = summary;
  const panels = panelsOf(report);
  const panelOf = (check?: ProbeResult): Panel | undefined =>
    panels.find(({ main }) => main.row.scenario === check?.name);
  const linkTo = (check: ProbeResult): Link | undefined => {
    const panel = panelOf(check);
    return panel && { waterfall: panel.waterfall };
  };
  // A skipped probe is named with its reason, but a skipped tool may also have a time to show.
  const listed = checks.filter(({ status }) => subject || status !== "skipped");
  const groups = groupBy(listed, ({ group }) => group).flatMap((group) => {
    const title = subject === "mcp" ? "Does the server run calls together?" : GROUP_TITLES[group[0].group];
    const items = group.map((check) => ({ ...cardItem(check), link: linkTo(check) }));
    return [heading(title), inSection(CARD, [{ type: "card", title, blocks: itemBlocks(items) }])];
  });
  const card = [...groups, inSection(CARD, itemBlocks([...skipItems(checks), ...adviceItems(checks)]))];
  const failed = leadingFailures(checks);
  const failures = failed.flatMap((check) => {
    const title = `${check.name}${subject ? "" : ` (${check.group})`}`;
    const blocks = itemBlocks(detailItems(check, checks));
    return [
      heading(`${PROBE_MARKS.failed.mark} ${title}`),
      inSection(FIXES, [{ type: "card", title, blocks, link: linkTo(check), standsOut: true }]),
    ];
  });
  const leading = panelOf(failed[0]);
  const sentences = cardSentences(summary);
  return {
    subject: subject === "mcp" ? "check of an MCP server" : "check of an agent",
    headline: sentences,
    badge: { ...VERDICTS[verdict], word: verdict === "regressed" ? "failed" : verdict, isInHeadline: true },
    blocks: [
      // The failures stand next to the verdict, which is last on a terminal and first in a file.
      ...(isTerminal ? [...card, ...failures] : [...failures, ...card]),
      pageOnly(...panels.map((panel) => waterfallPart(panel, panel === leading))),
    ],
    sections: [FIXES, CARD, WATERFALL],
    verdict: paragraph(sentences.join(" "), VERDICTS[verdict].tone),
    ...closingOf(summary),
    // Each probe's failure is read by itself, so none points to another's.
    errors: [],
  };
}
