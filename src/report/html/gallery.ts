import type { Plot, Waterfall } from "../plot.js";

/** The trials that a page embeds, and how a URL's fragment says which to show. The page's script imports this file too. */

export interface Gallery {
  panels: GalleryPanel[];
  /** The panel that the page opens on. */
  first: number;
}

export interface GalleryPanel extends Omit<Waterfall, "trials" | "plotsOf" | "isUrgent"> {
  /** Indexed by trial, and then by arm. */
  trials: Record<number, (Plot | null)[]>;
}

/** Either one trial for all arms, in which they had the same tool latencies, or each arm's slowest trial. */
export type Choice = number | "slowest";

/** What the waterfall shows. */
export interface View {
  /** An index into the gallery's panels. */
  panel: number;
  trial?: Choice;
  /** The index of the arm to scroll to. */
  arm?: number;
}

/** One arm of a waterfall. It has no bars if the page does not hold that trial of it. */
export interface Strip extends Plot, Pick<Waterfall["arms"][number], "label" | "kind"> {
  trial: number | null;
  isEmbedded: boolean;
}

const NO_PLOT: Plot = { hasTimes: true, bars: [], conversations: [], needless: [], wallMs: null, failedCalls: 0 };

export function stripsOf(panel: GalleryPanel, choice: Choice): Strip[] {
  return panel.arms.map(({ label, kind, slowest }, arm) => {
    const trial = choice === "slowest" ? slowest : choice;
    const plot = trial === null ? undefined : panel.trials[trial]?.[arm];
    return { ...(plot ?? NO_PLOT), label, kind, trial, isEmbedded: Boolean(plot) };
  });
}

export const trialsOf = (panel: GalleryPanel): number[] => Object.keys(panel.trials).map(Number);

export function firstChoice(panel: GalleryPanel): number {
  return [panel.bad, panel.median].find((trial) => trial !== null && trial in panel.trials) ?? trialsOf(panel)[0] ?? 0;
}

export function fragmentOf(view: View): string {
  const given = Object.entries(view).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(given)}`;
}

/** The page may have been written again since the URL was made, so this ignores what the page does not hold. */
export function viewIn(fragment: string, { panels }: Gallery): (View & { trial: Choice }) | undefined {
  const fields = new URLSearchParams(fragment.slice(1));
  const numberAt = (key: keyof View): number => Number.parseInt(fields.get(key) ?? "", 10);
  const panel = panels[numberAt("panel")];
  if (!panel) return undefined;
  const trial = numberAt("trial") in panel.trials ? numberAt("trial") : firstChoice(panel);
  const isSlowest = fields.get("trial") === "slowest" && panel.total > 1;
  return { panel: numberAt("panel"), trial: isSlowest ? "slowest" : trial, arm: numberAt("arm") || 0 };
}
