import type { ArmKind } from "../../trace/strategies.js";
import type { Bar, Plot } from "../bars.js";

/** The format in which a page embeds its trials. The page's script imports this file too. */

export interface Gallery {
  noun: "trial" | "conversation" | "recording";
  panelNoun: "set-up" | "model" | "probe";
  /** The bars' names and details. Most repeat in every trial, so each is stored once. */
  labels: Label[];
  panels: GalleryPanel[];
  /** The panel that the page opens on. */
  first: number;
}

export type Label = Pick<Bar, "kind" | "name" | "facts">;

export interface GalleryPanel {
  title: string;
  /** If it holds a candidate for batching: where that starts in the logs. */
  place?: string;
  /** How many trials ran. */
  total: number;
  median: number | null;
  bad: number | null;
  /** The index of the arm that represents the set-up. */
  main: number;
  arms: { label: string; kind: ArmKind; slowest: number | null }[];
  /** Indexed by trial, and then by arm. */
  trials: Record<number, (PackedTrace | null)[]>;
}

export interface PackedTrace extends Omit<Plot, "bars"> {
  wallMs: number | null;
  failure?: string;
  failedCalls?: number;
  bars: PackedBar[];
}

type PackedBar = [
  label: number,
  request: number,
  startMs: number,
  endMs: number,
  waitedMs: number,
  flags: number,
  conversation?: number,
];

const FLAGS = { timed: 1, failed: 2, critical: 4, inferred: 8 };
const rounded = (ms: number): number => Math.round(ms * 100) / 100;

export function packBar(bar: Bar, label: number): PackedBar {
  const flags =
    +bar.isTimed * FLAGS.timed +
    +bar.isFailed * FLAGS.failed +
    +bar.isCritical * FLAGS.critical +
    +bar.isInferred * FLAGS.inferred;
  const packed: PackedBar = [
    label,
    bar.request,
    rounded(bar.startMs),
    rounded(bar.endMs),
    rounded(bar.waitedMs),
    flags,
  ];
  if (bar.conversation) packed.push(bar.conversation);
  return packed;
}

export function packNeedless(spans: Plot["needless"] = []): Plot["needless"] {
  const packed = spans.map((span) => ({ ...span, startMs: rounded(span.startMs), endMs: rounded(span.endMs) }));
  return packed.length ? packed : undefined;
}

function unpackBar(
  [label, request, startMs, endMs, waitedMs, flags, conversation = 0]: PackedBar,
  labels: Label[],
): Bar {
  return {
    ...(labels[label] as Label),
    request,
    conversation,
    startMs,
    endMs,
    waitedMs,
    isTimed: Boolean(flags & FLAGS.timed),
    isInferred: Boolean(flags & FLAGS.inferred),
    isFailed: Boolean(flags & FLAGS.failed),
    isCritical: Boolean(flags & FLAGS.critical),
  };
}

/** Either one trial for all arms, in which they had the same tool latencies, or each arm's slowest trial. */
export type Choice = number | "slowest";

/** One arm of a waterfall. It has no bars if the page does not hold that trial of it. */
export interface Strip extends Plot, Omit<PackedTrace, "bars"> {
  label: string;
  kind: ArmKind;
  trial: number | null;
  isEmbedded: boolean;
}

export function stripsOf({ labels }: Gallery, panel: GalleryPanel, choice: Choice): Strip[] {
  return panel.arms.map(({ label, kind, slowest }, arm) => {
    const trial = choice === "slowest" ? slowest : choice;
    const embedded = trial === null ? undefined : panel.trials[trial]?.[arm];
    const bars = embedded?.bars.map((bar) => unpackBar(bar, labels)) ?? [];
    return { wallMs: null, hasTimes: true, ...embedded, label, kind, trial, isEmbedded: Boolean(embedded), bars };
  });
}

export function trialsOf(panel: GalleryPanel): number[] {
  return Object.keys(panel.trials).map(Number);
}

export function firstChoice(panel: GalleryPanel): number {
  return [panel.bad, panel.median].find((trial) => trial !== null && trial in panel.trials) ?? trialsOf(panel)[0] ?? 0;
}
