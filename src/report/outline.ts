import type { Report, Summary } from "../analysis/report.js";
import { formatCount } from "../base/format.js";
import { present } from "../base/lists.js";
import { FEW, itemBlocks, noteItem, paragraph, SEE_ALL, type TextBlock, VERDICTS, type View } from "./blocks.js";
import { changeBlocks, changeSentence } from "./changes.js";
import { checkOutline, isCheckSummary } from "./check.js";
import { isLogSummary, logBlocks } from "./log.js";
import { isRecordingSummary, recordingBlocks } from "./recording.js";
import { withoutRepeats } from "./repeats.js";
import { runBlocks } from "./run.js";
import { failureSentence, sourceSentence, verdictSentence } from "./summary-sentences.js";
import { DEFAULT_WIDTH } from "./wrap.js";

function bodyBlocks(report: Report, view: View): TextBlock[] {
  const summary: Summary = report.summary;
  if (isRecordingSummary(summary)) return recordingBlocks(summary, report, view.width);
  if (isLogSummary(summary)) return logBlocks(summary, view.isBrief);
  if (summary.changes) return [paragraph(changeSentence(summary), "strong"), ...changeBlocks(summary, view.isTerminal)];
  return runBlocks(report, view);
}

/** There can be a note, and a reason for stopping, for each of many set-ups. */
function firstOf(lines: string[], { isTerminal }: View): string[] {
  if (!isTerminal || lines.length <= 2 * FEW.setups) return lines;
  return [
    ...lines.slice(0, FEW.setups / 2),
    `${formatCount(lines.length - FEW.setups)} more are left out. ${SEE_ALL}`,
    ...lines.slice(-FEW.setups / 2),
  ];
}

export function outline(
  report: Report,
  { width = DEFAULT_WIDTH, isTerminal = false, isBrief = false }: Partial<View> = {},
): TextBlock[] {
  const view = { width, isTerminal, isBrief };
  const summary: Summary = report.summary;
  if (isCheckSummary(summary)) return checkOutline(summary, isTerminal);
  const { notes, stopped, verdict, results } = summary;
  const failures = failureSentence(summary);
  const blocks = present<TextBlock>([
    failures && paragraph(failures, "bad"),
    ...bodyBlocks(report, view),
    ...itemBlocks(firstOf(notes, view).map(noteItem)),
    paragraph(sourceSentence(summary) + (view.isBrief ? " Add --details for the tables." : ""), "faint"),
    stopped && paragraph(firstOf(stopped.split("\n"), view).join("\n"), "warn"),
    verdict && paragraph(verdictSentence(summary), VERDICTS[verdict].tone),
  ]);
  return withoutRepeats(blocks, results);
}
