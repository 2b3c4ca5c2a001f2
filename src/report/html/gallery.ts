import { sum } from "d3-array";
import type { Link } from "../blocks.js";
import type { Plot, Waterfall } from "../plot.js";
import { firstBars } from "../plot-parts.js";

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

const NO_PLOT: Plot = {
  hasTimes: true,
  isByConversation: false,
  bars: [],
  conversations: [],
  needless: [],
  wallMs: null,
  failedCalls: 0,
};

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

/** What one page holds. A bar takes about 300 bytes. */
const MAX_TRIALS = 2000;
const MAX_BARS = 20_000;
/** A trial with more bars in one arm loses its end. */
const MAX_ARM_BARS = 5000;

/** Chooses the trials that a page embeds. The waterfalls take turns, and the most important trials of each go first. */
export class TrialPicker {
  private readonly indexes = new Map<Waterfall, number>();
  readonly gallery: Gallery = { panels: [], first: 0 };
  /** The waterfalls that have no trial on the page. */
  readonly missing: Waterfall[] = [];

  constructor(waterfalls: Waterfall[], leading: Waterfall | undefined) {
    const held = new Map(waterfalls.map((waterfall): [Waterfall, GalleryPanel["trials"]] => [waterfall, {}]));
    const left = { trials: MAX_TRIALS, bars: MAX_BARS };
    const add = (waterfall: Waterfall, trial: number | undefined): boolean => {
      if (trial === undefined || !left.trials) return false;
      const maxBars = Math.min(MAX_ARM_BARS, Math.floor(MAX_BARS / waterfall.arms.length));
      const plots = waterfall.plotsOf(trial).map((plot) => plot && firstBars(plot, maxBars));
      const bars = sum(plots, (plot) => plot?.bars.length);
      if (bars > left.bars) return false;
      left.trials--;
      left.bars -= bars;
      (held.get(waterfall) as GalleryPanel["trials"])[trial] = plots;
      return true;
    };
    const urgency = (waterfall: Waterfall): number => (waterfall === leading ? 2 : Number(waterfall.isUrgent));
    let waiting = waterfalls.toSorted((a, b) => urgency(b) - urgency(a));
    for (let turn = 0; waiting.length; turn++) waiting = waiting.filter((each) => add(each, each.trials[turn]));

    for (const [waterfall, trials] of held) {
      if (!Object.keys(trials).length) this.missing.push(waterfall);
      else this.indexes.set(waterfall, this.gallery.panels.push({ ...waterfall, trials }) - 1);
    }
    this.gallery.first = (leading && this.indexes.get(leading)) ?? 0;
  }

  /** Returns `undefined` if the page does not hold what the link leads to. */
  viewOf({ waterfall, trial, arm }: Link): View | undefined {
    const panel = this.indexes.get(waterfall);
    if (panel === undefined || (trial !== undefined && !this.gallery.panels[panel]?.trials[trial])) return undefined;
    return { panel, trial, arm };
  }

  /** Times are rounded to 0.01 ms. "<" is escaped, so that the JSON cannot close the script element that holds it. */
  json(): string {
    const rounded = (_: string, value: unknown): unknown =>
      typeof value === "number" ? Math.round(value * 100) / 100 : value;
    return JSON.stringify(this.gallery, rounded).replaceAll("<", "\\u003c");
  }
}
