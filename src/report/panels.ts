import type { ArmVerdict } from "../analysis/gate/judge.js";
import type { Drawing, DrawnTrial, Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import type { Saving } from "../analysis/saving.js";
import { groupBy } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/setup.js";
import { mainOf } from "../trace/strategies.js";
import { isRecordingSummary } from "./recording.js";
import { shortText } from "./text.js";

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
  saving?: Saving;
}

export function titleOf(row: Row): string {
  return row.strategy === "log" ? row.model : setupTitle(row);
}

export function panelsOf({ summary, drawings }: { summary: Summary; drawings: Drawing[] }): Panel[] {
  const arms = summary.results.map((row, index) => ({
    label: shortText(row.strategy === "log" ? row.model : [row.strategy, row.run].filter(Boolean).join(" · ")),
    row,
    drawing: drawings[index] ?? { trials: [], typical: null, slowest: null, walls: new Float64Array() },
  }));
  // A comparison pairs one model's run with another's, if each run has one set-up of the scenario.
  const groups = groupBy(arms, ({ row }) => row.scenario).flatMap((group) =>
    summary.changes && new Set(group.map(({ row }) => `${row.strategy} ${row.run}`)).size === group.length
      ? [group]
      : groupBy(group, ({ row }) => setupTitle(row)),
  );
  return groups.map((group) => {
    const row = mainOf(group.map(({ row }) => row));
    const main = group.find((arm) => arm.row === row) as PanelArm;
    return {
      title: shortText(group.every(({ row }) => isSameSetup(row, main.row)) ? titleOf(main.row) : main.row.scenario),
      arms: groupBy(group, ({ row }) => row.strategy).flat(),
      main,
      trialCount: Math.max(...group.map(({ row }) => row.trials + row.failed)),
      gate: summary.gate?.find((arm) => isSameSetup(arm, main.row)),
      saving: summary.savings.find((each) => isSameSetup(each, main.row)),
    };
  });
}

export function keptTrial({ drawing }: PanelArm, trial: number | null): DrawnTrial | undefined {
  return drawing.trials.find((kept) => kept.trial === trial);
}

/** The trials that are worth drawing, with the most important first. */
export function notableTrials({ arms, main, gate }: Panel): number[] {
  const trials = [
    gate?.badTrial,
    main.drawing.typical,
    ...arms.flatMap(({ row }) => row.findings.map(({ trial }) => trial)),
    ...arms.map(({ drawing }) => drawing.slowest),
    ...arms.map(({ drawing }) => drawing.trials.find(({ trace }) => trace.failure)?.trial),
  ];
  return [...new Set(trials)].filter((trial) => typeof trial === "number");
}

/** A report on logs has conversations where other reports have trials, and a recording is its own only trial. */
export function trialNoun({ summary }: Report): "trial" | "conversation" | "recording" {
  if (isRecordingSummary(summary)) return "recording";
  return summary.source === "log" ? "conversation" : "trial";
}
