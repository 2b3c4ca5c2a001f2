import type { VNode } from "preact";
import { listOf, plural } from "../../base/format.js";
import { type Choice, type Gallery, type GalleryPanel, trialsOf } from "./gallery.js";

/** Formats sorted numbers, and writes consecutive ones as "0–199". */
function spansOf(numbers: number[]): string[] {
  const spans: [first: number, last: number][] = [];
  for (const number of numbers) {
    const span = spans.at(-1);
    if (span?.[1] === number - 1) span[1] = number;
    else spans.push([number, number]);
  }
  return spans.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
}

/** Says which trial is drawn, and which others the page holds. */
export function Caption({
  gallery,
  panel,
  choice,
}: {
  gallery: Gallery;
  panel: GalleryPanel;
  choice: Choice;
}): VNode | null {
  const { noun } = gallery;
  if (noun === "recording") return null;
  if (panel.place) {
    return (
      <p class="caption" aria-live="polite">
        Showing only the candidate at <span class="place">{panel.place}</span>, and the request after it.
      </p>
    );
  }
  const trials = trialsOf(panel);
  const isWhole = trials.length >= panel.total;
  const whose = panel.arms.length > 1 ? `${panel.arms[panel.main]?.label}'s` : "the";
  const median = `, the nearest to ${whose} median${isWhole ? "" : " of those held"}`;
  const why = choice === panel.bad ? ", the first bad one" : choice === panel.median && panel.total > 1 ? median : "";
  const drawn =
    choice === "slowest"
      ? `the slowest ${noun}${panel.arms.length > 1 ? " of each arm" : ""}`
      : `${noun} ${choice}${why}`;
  const embedded = isWhole
    ? `This page holds all ${plural(panel.total, noun)}, numbered from 0.`
    : `This page holds ${trials.length} of the ${plural(panel.total, noun)}: ${listOf(spansOf(trials), 12)}. The figures are based on all of them.`;
  return (
    <p class="caption" aria-live="polite">
      {gallery.panels.length > 1 ? `${panel.title}: showing` : "Showing"} {drawn}. {panel.total > 1 && embedded}
    </p>
  );
}
