import type { Summary } from "../../analysis/report.js";
import { isMostlyBad } from "../../analysis/row.js";
import { clip, distinctListOf, formatMs, plural } from "../../base/format.js";
import { type Tone, VERDICTS } from "../blocks.js";
import { changeSentence, comparisonsOf } from "../changes.js";
import { checkSentence, isCheckSummary } from "../check.js";
import { isLogSummary } from "../log.js";
import { savingSentence } from "../log-answer.js";
import { manySetupsSentence, problemOf, problemSentence } from "../overview.js";
import type { Panel } from "../panels.js";
import { isRecordingSummary, timeSentence } from "../recording.js";
import { failureSentence, verdictSentence } from "../summary-sentences.js";
import { formatPerResponse } from "../tables.js";

const MAX_LENGTH = 600;
const MAX_SUBJECT_LENGTH = 200;

const sentencesOf = (text = ""): string[] => text.split(/(?<=\.) (?=[A-Z\d])/);

function resultSentence(summary: Summary, panels: Panel[]): string {
  const { changes, rankings, savings, results } = summary;
  if (isRecordingSummary(summary)) return timeSentence(summary.recording);
  if (isLogSummary(summary)) return savingSentence(summary);
  if (changes) return changeSentence(summary);
  const [first] = panels;
  if (!first || !panels.some(({ main }) => main.row.wallMs)) {
    return results.some(({ wallMs }) => wallMs)
      ? `No trial of ${first?.main.label} completed.`
      : "No trial completed, so nothing was measured.";
  }
  if (panels.length > 1) {
    const isOneScenario = results.every(({ scenario }) => scenario === results[0]?.scenario);
    // The rest of the ranking's message appears under its table.
    const result = (isOneScenario && sentencesOf(rankings[0]?.message)[0]) || manySetupsSentence(panels);
    return panels.some(problemOf) ? `${result} ${problemSentence(panels)}` : result;
  }
  if (isMostlyBad(first.main.row)) return "";
  const { strategy, wallMs, toolsPerResponse } = first.main.row;
  const batching =
    toolsPerResponse === null ? "no tool calls" : `${formatPerResponse(toolsPerResponse)} tools per response`;
  const who = strategy === "agent" ? "The agent" : `The ${strategy} strategy`;
  return savings[0]?.message ?? `${who} takes ${formatMs(wallMs?.mean ?? 0)}, with ${batching}.`;
}

/** The report's main result, in a few sentences. The first is the verdict. */
export function headlineOf(summary: Summary, panels: Panel[]): string[] {
  if (isCheckSummary(summary)) return sentencesOf(checkSentence(summary));
  const [verdict, failures] = [verdictSentence(summary), failureSentence(summary)];
  const agents = summary.results.filter(({ strategy }) => strategy === "agent");
  const ideal = agents.length === 1 && agents[0]?.idealMessage;
  // What an agent loses against the ideal matters more than what it gains on serial.
  const parts = verdict ? [verdict, failures, ideal] : [failures, ideal, resultSentence(summary, panels)];
  return sentencesOf(clip(parts.filter(Boolean).join(" "), MAX_LENGTH));
}

export function trialCounts({ arms, trialCount }: Panel): string {
  const isUneven = arms.some(({ row }) => row.trials + row.failed < trialCount);
  return `${isUneven ? "up to " : ""}${plural(trialCount, "trial")}`;
}

export function subjectOf(summary: Summary, panels: Panel[]): string {
  if (summary.checks) return summary.subject === "mcp" ? "check of an MCP server" : "check of an agent";
  const [first] = panels;
  const scenarios = distinctListOf(
    panels.map(({ main }) => main.row.scenario),
    4,
  );
  const parts = isLogSummary(summary)
    ? [scenarios, plural(summary.conversationCount, "conversation")]
    : first && panels.length === 1
      ? [first.title, trialCounts(first)]
      : [scenarios, plural(panels.length, "set-up")];
  return clip(parts.filter(Boolean).join(" · "), MAX_SUBJECT_LENGTH);
}

export function badgeOf(summary: Summary): { mark: string; tone: Tone; word: string } | undefined {
  const { verdict, checks } = summary;
  if (verdict) return { ...VERDICTS[verdict], word: checks && verdict === "regressed" ? "failed" : verdict };
  const direction = comparisonsOf(summary)[0]?.direction;
  if (!direction) return undefined;
  return direction === "worse" ? { ...VERDICTS.regressed, word: "Worse" } : { ...VERDICTS.passed, word: "Better" };
}

/** A tab shows only the start of a title, so the verdict comes first. */
export function tabTitleOf(summary: Summary, panels: Panel[]): string {
  const badge = badgeOf(summary);
  // The headline of a comparison starts with a name, and not with its verdict.
  const mark = badge ? `${badge.mark} ${summary.changes ? `${badge.word}: ` : ""}` : "";
  return `${mark}${headlineOf(summary, panels)[0]?.replace(/\.$/, "")} · ${subjectOf(summary, panels)} · abreast`;
}
