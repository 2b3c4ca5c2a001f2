import { type Choice, firstChoice, type Gallery } from "./gallery.js";

/** What the waterfall shows, and how a URL's fragment says so. The page's script imports this file too. */

export interface View {
  /** An index into the gallery's panels. */
  panel: number;
  trial?: Choice;
  /** The index of the arm to scroll to. */
  arm?: number;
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
