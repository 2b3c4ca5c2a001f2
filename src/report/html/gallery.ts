import type { Bar, Plot } from "../bars.js";

/** The trials that a page can draw, as it carries them. This file is read by the page's script too. */

export interface Gallery {
  noun: "trial" | "conversation";
  /** What bars say of themselves. It is much the same in every trial, so each is held once. */
  labels: Label[];
  panels: GalleryPanel[];
  /** The panel that the page opens on. */
  first: number;
}

export type Label = Pick<Bar, "kind" | "name" | "facts">;

export interface GalleryPanel {
  title: string;
  /** How many trials ran. */
  total: number;
  median: number | null;
  bad: number | null;
  /** Which arm stands for the set-up. */
  main: number;
  arms: { label: string; slowest: number | null }[];
  /** By trial, then by arm. */
  trials: Record<number, (PackedTrace | null)[]>;
}

export interface PackedTrace {
  wallMs: number | null;
  failure?: string;
  hasTimes: boolean;
  bars: PackedBar[];
}

type PackedBar = [label: number, request: number, startMs: number, endMs: number, waitedMs: number, flags: number];

const FLAGS = { timed: 1, failed: 2, critical: 4 };
const rounded = (ms: number): number => Math.round(ms * 100) / 100;

export function packBar(bar: Bar, label: number): PackedBar {
  const flags = +bar.isTimed * FLAGS.timed + +bar.isFailed * FLAGS.failed + +bar.isCritical * FLAGS.critical;
  return [label, bar.request, rounded(bar.startMs), rounded(bar.endMs), rounded(bar.waitedMs), flags];
}

function unpackBar([label, request, startMs, endMs, waitedMs, flags]: PackedBar, labels: Label[]): Bar {
  return {
    ...(labels[label] as Label),
    request,
    startMs,
    endMs,
    waitedMs,
    isTimed: Boolean(flags & FLAGS.timed),
    isFailed: Boolean(flags & FLAGS.failed),
    isCritical: Boolean(flags & FLAGS.critical),
  };
}

/** One trial for all arms, which then met the same tools; or each arm's own slowest. */
export type Choice = number | "slowest";

/** One arm of a waterfall. It has no bars if the page does not hold that trial of it. */
export interface Strip extends Plot, Omit<PackedTrace, "bars"> {
  label: string;
  trial: number | null;
  isEmbedded: boolean;
}

export function stripsOf({ labels }: Gallery, panel: GalleryPanel, choice: Choice): Strip[] {
  return panel.arms.map(({ label, slowest }, arm) => {
    const trial = choice === "slowest" ? slowest : choice;
    const embedded = trial === null ? undefined : panel.trials[trial]?.[arm];
    const bars = embedded?.bars.map((bar) => unpackBar(bar, labels)) ?? [];
    return { wallMs: null, hasTimes: true, ...embedded, label, trial, isEmbedded: Boolean(embedded), bars };
  });
}

export function trialsOf(panel: GalleryPanel): number[] {
  return Object.keys(panel.trials).map(Number);
}

export function firstChoice(panel: GalleryPanel): number {
  return [panel.bad, panel.median].find((trial) => trial !== null && trial in panel.trials) ?? trialsOf(panel)[0] ?? 0;
}
