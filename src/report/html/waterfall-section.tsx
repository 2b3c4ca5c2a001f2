import type { VNode } from "preact";
import { plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { firstBars } from "../conversation-tree.js";
import { NEEDLESS_LABEL } from "../needless-marks.js";
import { Section } from "./blocks.js";
import { BYTE_BUDGET, fitting } from "./byte-budget.js";
import { Caption } from "./caption.js";
import { firstChoice, type Gallery, type GalleryPanel, stripsOf } from "./gallery.js";
import { IDEAL_MEANING } from "./terms.js";
import type { TrialPicker } from "./trial-picker.js";
import { Waterfall } from "./waterfall.js";

/** The numbers of bars to try, for each arm of the waterfall that shows without the script. */
const STILL_BARS = [1000, 400, 100, 25];

/** If a trial that is drawn by conversation is too large, this draws its start. */
function stillWaterfall(gallery: Gallery, panel: GalleryPanel): VNode | undefined {
  const choice = firstChoice(panel);
  const strips = stripsOf(gallery, panel, choice);
  const limits = strips.some(({ conversations }) => conversations) ? STILL_BARS : [Number.POSITIVE_INFINITY];
  const draw = (maxBars: number): VNode => (
    <>
      <Waterfall strips={strips.map((strip) => firstBars(strip, maxBars))} noun={gallery.noun} />
      <Caption gallery={gallery} panel={panel} choice={choice} />
    </>
  );
  for (const maxBars of limits) {
    const [drawing] = fitting([maxBars], BYTE_BUDGET.waterfall, draw);
    if (drawing) return drawing;
  }
  return undefined;
}

/** Explains only what the page's trials have. */
function howToRead({ noun, panels }: Gallery): string {
  const traces = present(panels.flatMap(({ trials }) => Object.values(trials).flat()));
  return present([
    "Time runs to the right, and bars that stand above one another overlap.",
    noun === "recording"
      ? "The requests were timed, but the app's tools are its own, so their bars only show what the requests imply."
      : "The model's requests and the solid tool calls are the critical path: the chain of waits that decided when each conversation ended.",
    traces.some(({ conversations }) => conversations) &&
      "A sub-agent is under the call that started it. A side conversation, such as a request for a title, is offered none of the app's tools.",
    traces.some(({ needless }) => needless) &&
      `The "${NEEDLESS_LABEL}" row marks time that the ideal would not have needed. ${IDEAL_MEANING}`,
  ]).join(" ");
}

/** Draws one trial without the script. The script replaces it with an interactive version. */
export function WaterfallSection({ picker: { gallery, missing } }: { picker: TrialPicker }): VNode {
  const panel = gallery.panels[gallery.first];
  return (
    <Section id="waterfall" title="Where the time went">
      {panel && (
        <>
          <p class="lead">{howToRead(gallery)}</p>
          <div id="explorer" class="card">
            {stillWaterfall(gallery, panel) ?? <p>This {gallery.noun} is too large to draw without JavaScript.</p>}
          </div>
        </>
      )}
      {missing > 0 && (
        <p class="left-out">
          This page holds no {gallery.noun} of {plural(missing, gallery.panelNoun)}: none was kept, or there was no room
          for it.
        </p>
      )}
    </Section>
  );
}
