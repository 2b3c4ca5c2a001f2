import type { ComponentChildren, VNode } from "preact";
import type { Panel } from "../panels.js";
import type { TrialPicker } from "./trial-picker.js";
import { fragmentOf, type View } from "./view.js";

/** Without the script, the link leads to the one waterfall that is drawn. Without a view, it is plain text. */
export function WaterfallLink({
  view,
  children,
}: {
  view: View | undefined;
  children: ComponentChildren;
}): ComponentChildren {
  return view ? (
    <a href="#waterfall" data-fragment={fragmentOf(view)}>
      {children}
    </a>
  ) : (
    children
  );
}

export function TrialLink({ picker, panel, trial }: { picker: TrialPicker; panel: Panel; trial: number }): VNode {
  const view = picker.viewOf(panel, { trial });
  const { noun } = picker.gallery;
  return view ? (
    <WaterfallLink view={view}>See {noun === "recording" ? "the waterfall" : `${noun} ${trial}`}</WaterfallLink>
  ) : (
    <span class="faint">
      First seen in {noun} {trial}, which this page does not hold.
    </span>
  );
}
