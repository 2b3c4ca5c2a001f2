import type { ArmVerdict } from "../analysis/gate/judge.js";
import type { Drawing, Report } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { idealSpans } from "../analysis/trial/ideal.js";
import { groupBy } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/setup.js";
import { mainOf } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { type Needless, type Plot, plotOf, type Waterfall } from "./plot.js";
import { shortText } from "./text.js";

/** Groups a report's rows by set-up, and chooses the trials to draw. */

export interface PanelArm {
  /** Distinguishes it from the other arms of its panel. */
  label: string;
  row: Row;
  drawing: Drawing;
}

/** The arms that belong on one time axis: a set-up's strategies, and in a comparison those of every run. */
export interface Panel {
  title: string;
  arms: PanelArm[];
  /** The arm that represents the set-up. */
  main: PanelArm;
  /** The number of trials of the arm that ran the most. */
  trialCount: number;
  gate?: ArmVerdict;
  waterfall: Waterfall;
}

/** Every loop takes a moment to start a call and to send its result. */
const MIN_STRETCH_MS = 20;
/** A kind of stretch is drawn only if it adds up to this much of a trial. */
const MIN_TOTAL = { ms: 100, share: 0.02 };

/** What each kind of report has in place of trials and set-ups. A recording is its own only trial. */
const NOUNS: Record<Report["kind"], Waterfall["nouns"]> = {
  run: { trial: "trial", setup: "arm" },
  gate: { trial: "trial", setup: "arm" },
  comparison: { trial: "trial", setup: "arm" },
  check: { trial: "trial", setup: "probe" },
  logs: { trial: "conversation", setup: "model" },
  recording: { trial: "recording", setup: "model" },
};

export const titleOf = (row: Row): string => (row.strategy === "log" ? row.model : setupTitle(row));

/** The stretches of a trial that are worth drawing. There are none unless its row falls short of the ideal. */
function needlessIn(trace: Trace, { row, drawing }: PanelArm): Needless[] {
  if ((row.strategy !== "agent" && row.strategy !== "log") || (row.efficiency ?? 1) >= 1) return [];
  const spans = idealSpans(trace, drawing.maxConcurrency).filter((span) => span.endMs - span.startMs >= MIN_STRETCH_MS);
  const totalMs = { idle: 0, queued: 0 };
  for (const { kind, startMs, endMs } of spans) totalMs[kind] += endMs - startMs;
  const wallMs = trace.requests.reduce((latest, { endMs }) => Math.max(latest, endMs ?? 0), 0);
  const minMs = Math.max(MIN_TOTAL.ms, MIN_TOTAL.share * wallMs);
  return spans.filter(({ kind }) => totalMs[kind] >= minMs).map((span) => ({ ...span, request: span.request + 1 }));
}

function plotOfTrial(arm: PanelArm, trial: number, kind: Report["kind"]): Plot | null {
  const kept = arm.drawing.trials.find((each) => each.trial === trial);
  if (!kept) return null;
  const plot = plotOf(kept.trace, arm.row.strategy, kept.marks);
  const isByConversation = plot.isByConversation || kind === "recording";
  return { ...plot, isByConversation, wallMs: kept.wallMs, needless: needlessIn(kept.trace, arm) };
}

/** The trials that are worth drawing, with the most important first. */
export function notableTrials({ arms, main, gate }: Omit<Panel, "waterfall">): number[] {
  const trials = [
    gate?.badTrial,
    main.drawing.typical,
    ...arms.flatMap(({ row }) => row.findings.map(({ trial }) => trial)),
    ...arms.map(({ drawing }) => drawing.slowest),
    ...arms.map(({ drawing }) => drawing.trials.find(({ trace }) => trace.failure)?.trial),
  ];
  return [...new Set(trials)].filter((trial) => typeof trial === "number");
}

function waterfallOf(panel: Omit<Panel, "waterfall">, kind: Report["kind"]): Waterfall {
  const { title, arms, main, trialCount, gate } = panel;
  const kept = new Set(arms.flatMap(({ drawing }) => drawing.trials.map(({ trial }) => trial)));
  const failing = arms.flatMap(({ row }) => row.callFailures.map(({ trial }) => trial));
  const notable = [...notableTrials(panel), ...failing].filter((trial) => kept.has(trial));
  return {
    title: kind === "check" ? main.row.scenario : title,
    nouns: NOUNS[kind],
    total: trialCount,
    median: main.row.wallMs ? main.drawing.typical : null,
    bad: gate?.badTrial ?? null,
    main: arms.indexOf(main),
    arms: arms.map(({ label, row, drawing }) => ({ label, kind: row.strategy, slowest: drawing.slowest })),
    isUrgent: typeof gate?.badTrial === "number" || main.row.findings.length > 0,
    trials: [...new Set([...notable, ...[...kept].sort((a, b) => a - b)])],
    plotsOf: (trial) => arms.map((arm) => plotOfTrial(arm, trial, kind)),
  };
}

export function armsOf({ summary, drawings }: Report): PanelArm[] {
  return summary.results.map((row, index) => ({
    label: shortText(row.strategy === "log" ? row.model : [row.strategy, row.run].filter(Boolean).join(" · ")),
    row,
    drawing: drawings[index] as Drawing,
  }));
}

export function panelsOf(report: Report): Panel[] {
  const { kind, summary } = report;
  // A comparison pairs one model's run with another's, if each run has one set-up of the scenario.
  const groups = groupBy(armsOf(report), ({ row }) => row.scenario).flatMap((group) =>
    kind === "comparison" && new Set(group.map(({ row }) => `${row.strategy} ${row.run}`)).size === group.length
      ? [group]
      : groupBy(group, ({ row }) => setupTitle(row)),
  );
  return groups.map((group) => {
    const row = mainOf(group.map(({ row }) => row));
    const panel = {
      title: shortText(group.every((arm) => isSameSetup(arm.row, row)) ? titleOf(row) : row.scenario),
      arms: groupBy(group, ({ row }) => row.strategy).flat(),
      main: group.find((arm) => arm.row === row) as PanelArm,
      trialCount: Math.max(...group.map(({ row }) => row.trials + row.failed)),
      gate: kind === "gate" ? summary.gate.find((arm) => isSameSetup(arm, row)) : undefined,
    };
    return { ...panel, waterfall: waterfallOf(panel, kind) };
  });
}

const hasRow = (test: (row: Row) => unknown) => (panel: Panel) => panel.arms.some(({ row }) => test(row));

/** The gravest comes first. `counted` follows a number of set-ups. */
const PROBLEMS: { name: string; counted: string; isIn(panel: Panel): boolean }[] = [
  { name: "regressed", counted: "regressed", isIn: ({ gate }) => gate?.verdict === "regressed" },
  { name: "inconclusive", counted: "inconclusive", isIn: ({ gate }) => gate?.verdict === "inconclusive" },
  { name: "failed trials", counted: "with failed trials", isIn: hasRow((row) => row.failed) },
  { name: "incorrect trials", counted: "with incorrect trials", isIn: hasRow((row) => row.incorrect) },
  { name: "findings", counted: "with findings", isIn: hasRow((row) => row.findings.length) },
  { name: "failed calls", counted: "with failed calls", isIn: hasRow((row) => row.failedCalls) },
];

export const problemOf = (panel: Panel): (typeof PROBLEMS)[number] | undefined =>
  PROBLEMS.find(({ isIn }) => isIn(panel));

export function worstFirst(panels: Panel[]): Panel[] {
  return [...PROBLEMS, undefined].flatMap((problem) => panels.filter((panel) => problemOf(panel) === problem));
}
