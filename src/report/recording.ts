import type { RecordingFacts, RecordingSummary, Report, Summary, Wait } from "../analysis/report.js";
import { clip, formatCount, formatMs, listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { type Block, heading, itemBlocks, paragraph, type TextBlock } from "./blocks.js";
import { conversationTimeline } from "./conversation-timeline.js";
import { logTitle, toolsPhrase, trafficBlocks } from "./log.js";

/** The sections of a report on a recording. */

const LISTED_BATCHES = 3;
const TOOLS_LENGTH = 200;

export const TOGETHER_TITLE = "What ran together";
export const CHANGE_TITLE = "The change that would save most";

export const isRecordingSummary = (summary: Summary): summary is RecordingSummary => "recording" in summary;

export function timeSentence({ wallMs, modelMs, toolMs, neitherMs }: RecordingFacts): string {
  if (!wallMs) return "No request was answered, so nothing was timed.";
  const part = (ms: number): string => `${formatMs(ms, wallMs)} (${Math.round((100 * ms) / wallMs)}%)`;
  return `Of ${formatMs(wallMs)}, the model took ${part(modelMs)}, tools ${part(toolMs)}, and neither ${part(neitherMs)}.`;
}

export const TIME_MEANING = `A sub-agent's requests are model time. "Neither" is the app's own work, or a wait for its user.`;

const toolsOf = ({ tools }: Wait): string => clip(toolsPhrase({ tools }), TOOLS_LENGTH);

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

export function togetherBlocks({ recording, conversationCount, batchSizes }: RecordingSummary): Block[] {
  const { count, longest } = recording.batches;
  const items = longest.slice(0, LISTED_BATCHES).map((batch) => ({
    label: `${formatMs(batch.ms)} in conversation ${batch.conversation}`,
    tone: "strong" as const,
    text: toolsOf(batch),
  }));
  const batches = count
    ? `The app waited for ${plural(count, "batch", "batches")} of calls. A recording cannot show whether the tools of a batch overlapped; "abreast gate" measures that. ${count > LISTED_BATCHES ? `The ${LISTED_BATCHES} longest waits` : count > 1 ? "The waits" : "The wait"}:`
    : batchSizes.some(({ size }) => size > 1)
      ? "The model asked for batches of calls, but the wait for them is unknown."
      : "No response had more than one call.";
  const overlaps = conversationCount > 1 ? [paragraph(overlapSentence(recording))] : [];
  return [paragraph(batches), ...itemBlocks(items), ...overlaps];
}

export function bestChangeBlocks({ changes: [best], longestWait, overlaps }: RecordingFacts): Block[] {
  if (best) {
    const shared = overlaps.count > 0 && "Some conversations overlapped, so the wall time may fall by less.";
    return [
      paragraph(`Up to ${formatMs(best.savedMs)}: ${best.advice}`, "strong"),
      paragraph(present([best.basis, shared]).join(" ")),
    ];
  }
  const longest =
    longestWait &&
    `The longest wait was ${formatMs(longestWait.ms)}, for ${toolsOf(longestWait) || "the model"}, in conversation ${longestWait.conversation}.`;
  return [paragraph(present(["The recording shows no change that is known to save time.", longest]).join(" "))];
}

export function recordingBlocks(summary: RecordingSummary, { drawings }: Report, width: number): TextBlock[] {
  const trace = drawings[0]?.trials[0]?.trace;
  const lines = trace ? conversationTimeline([{ label: "", trace }], width) : [];
  return present<TextBlock>([
    logTitle(summary),
    paragraph(timeSentence(summary.recording), "strong"),
    summary.recording.wallMs > 0 && paragraph(TIME_MEANING, "faint"),
    heading(TOGETHER_TITLE),
    ...togetherBlocks(summary),
    heading(CHANGE_TITLE),
    ...bestChangeBlocks(summary.recording),
    lines.length > 0 && { type: "drawing", caption: "The waterfall (█ model request, x failed):", lines },
    ...trafficBlocks(summary),
  ]);
}
