import type { ListedWait, RecordingFacts, RecordingSummary, Report } from "../../analysis/report.js";
import { clip, formatCount, formatMs, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import {
  type Block,
  heading,
  inSection,
  itemBlocks,
  type Medium,
  paragraph,
  type ReportLayout,
  type Section,
} from "../blocks.js";
import { panelsOf } from "../panels.js";
import { agentIdeal, closingOf, failureBlocks, failureSentences, waterfallPart } from "./shared.js";
import {
  candidateBlocks,
  toolsPhrase,
  trafficFigures,
  trafficFindings,
  trafficSections,
  trafficTitle,
} from "./traffic.js";

const LISTED_BATCHES = 3;
const TOOLS_LENGTH = 200;

const TOGETHER: Section = { id: "together", title: "What ran together" };
const NEXT: Section = { id: "next", title: "Next" };
const BEST_CHANGE: Section = { id: "change", title: "The change that would save most" };

export function timeSentence({ wallMs, modelMs, toolMs, neitherMs }: RecordingFacts): string {
  if (!wallMs) return "No request was answered, so nothing was timed.";
  const part = (ms: number): string => `${formatMs(ms, wallMs)} (${Math.round((100 * ms) / wallMs)}%)`;
  return `Of ${formatMs(wallMs)}, the model took ${part(modelMs)}, tools ${part(toolMs)}, and neither ${part(neitherMs)}.`;
}

const TIME_MEANING = `A sub-agent's requests are model time. "Neither" is the app's own work, or a wait for its user.`;

const waitedFor = ({ tools }: ListedWait): string => clip(toolsPhrase({ tools }), TOOLS_LENGTH);

function overlapSentence({ overlaps }: RecordingFacts): string {
  const [longest] = overlaps.longest;
  if (!longest) return "No conversations overlapped, apart from any sub-agent and the one that waited for it.";
  const numbers = listOf(longest.conversations.map(String));
  if (overlaps.count === 1 && overlaps.mostAtOnce === 2 && overlaps.conversations === 2)
    return `Conversations ${numbers} overlapped for ${formatMs(longest.ms)}.`;
  const all = `${plural(overlaps.conversations, "conversation")} overlapped others for ${formatMs(overlaps.ms)} in all, up to ${formatCount(overlaps.mostAtOnce)} at once`;
  return overlaps.count === 1
    ? `${all}: ${numbers}.`
    : `${all}. The longest overlap, ${formatMs(longest.ms)}, was of ${numbers}.`;
}

function togetherBlocks({ recording, conversationCount, batchSizes }: RecordingSummary, isBrief: boolean): Block[] {
  const { count, seen, longest } = recording.batches;
  const items = longest.slice(0, LISTED_BATCHES).map((batch) => ({
    label: `${formatMs(batch.ms)} in conversation ${batch.conversation}`,
    tone: "strong" as const,
    text: batch.ran ? `${waitedFor(batch)}. ${batch.ran}` : waitedFor(batch),
  }));
  const unseen = `${seen ? "Some of their" : "Those"} calls were not seen, so whether they overlapped is unknown. If the loop is your own, in JavaScript, wrap them in observeTools from "abreast/tools". `;
  const batches = count
    ? `The app waited for ${plural(count, "batch", "batches")} of calls. ${seen < count ? unseen : ""}${count > LISTED_BATCHES ? `The ${LISTED_BATCHES} longest waits` : count > 1 ? "The waits" : "The wait"}:`
    : batchSizes.some(({ size }) => size > 1)
      ? "The model asked for batches of calls, but the wait for them is unknown."
      : "No response had more than one call.";
  if (isBrief && count && seen === count) return itemBlocks(items.slice(0, 1));
  const overlaps = conversationCount > 1 && !isBrief ? [paragraph(overlapSentence(recording))] : [];
  return [paragraph(batches), ...itemBlocks(items), ...overlaps];
}

function bestChangeBlocks({ changes: [best], longestWait, overlaps }: RecordingFacts, isBrief: boolean): Block[] {
  if (best) {
    const shared = overlaps.count > 0 && "Some conversations overlapped, so the wall time may fall by less.";
    const advice = paragraph(
      `${isBrief ? "To save up to" : "Up to"} ${formatMs(best.savedMs)}: ${best.advice}`,
      "strong",
    );
    return isBrief ? [advice] : [advice, paragraph(present([best.basis, shared]).join(" "))];
  }
  const longest =
    longestWait &&
    `The longest wait was ${formatMs(longestWait.ms)}, for ${waitedFor(longestWait) || "the model"}, in conversation ${longestWait.conversation}.`;
  return [paragraph(present(["The recording shows no change that is known to save time.", longest]).join(" "))];
}

export function recordingLayout(report: Report<"recording">, { isTerminal, isBrief }: Medium): ReportLayout {
  const { summary } = report;
  const { recording } = summary;
  const panels = panelsOf(report);
  // A recording's one row is of the whole app, and its one waterfall holds all the candidates.
  const [app] = panels;
  const none = "None. The recording has no run of single, independent reads.";
  const details = [
    ...trafficFigures(summary, []),
    ...candidateBlocks(summary, none, () => app && { waterfall: app.waterfall }),
  ];
  return {
    subject: trafficTitle(summary),
    headline: [...failureSentences(summary), ...agentIdeal(summary), timeSentence(recording)],
    lead: TIME_MEANING,
    blocks: present([
      ...failureBlocks(summary),
      heading(trafficTitle(summary)),
      app && waterfallPart(app, true),
      ...(isBrief ? [] : details),
      paragraph(timeSentence(recording), "strong"),
      !isBrief && recording.wallMs > 0 && paragraph(TIME_MEANING, "faint"),
      !isBrief && heading(TOGETHER.title),
      inSection(TOGETHER, togetherBlocks(summary, Boolean(isBrief))),
      ...trafficFindings(panels, isBrief),
      !isBrief && heading(BEST_CHANGE.title),
      inSection(BEST_CHANGE, bestChangeBlocks(recording, Boolean(isBrief))),
      summary.next &&
        !isTerminal &&
        inSection(NEXT, [{ type: "lines", caption: "Gate the app on this recording:", lines: [summary.next] }]),
    ]),
    sections: [BEST_CHANGE, NEXT, TOGETHER, ...trafficSections(summary, "What the recording holds")],
    ...closingOf(summary),
  };
}
