import type { Drawing, DrawnTrial, Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { groupBy } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/matrix.js";
import { mainOf } from "../trace/strategies.js";
import { shortText } from "./text.js";

export interface PanelArm {
  /** What tells it from the other arms of its panel. */
  label: string;
  row: Row;
  drawing: Drawing;
}

/** The arms that belong on one time axis: a set-up's strategies, and in a comparison those of every run. */
export interface Panel {
  title: string;
  arms: PanelArm[];
  /** The arm that stands for the set-up. */
  main: PanelArm;
  /** A gate's first bad trial. */
  badTrial: number | null;
}

export function titleOf(row: Row): string {
  return row.strategy === "log" ? row.model : setupTitle(row);
}

export function panelsOf({ summary, drawings }: Report): Panel[] {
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
      badTrial: summary.gate?.find((arm) => isSameSetup(arm, main.row))?.badTrial ?? null,
    };
  });
}

/** The set-up that a report is most about: one that failed its gate, or else the best of a ranking. */
export function leadingPanel({ gate, rankings: [ranking] }: Summary, panels: Panel[]): Panel | undefined {
  const first = ranking?.places.find(({ rank }) => rank === 1);
  const best = ranking && first && { scenario: ranking.scenario, ...first };
  const name = gate?.find(({ verdict }) => verdict === "regressed") ?? best;
  return panels.find(({ main }) => name && isSameSetup(main.row, name)) ?? panels[0];
}

export function keptTrial({ drawing }: PanelArm, trial: number | null): DrawnTrial | undefined {
  return drawing.trials.find((kept) => kept.trial === trial);
}

/** The trials most worth drawing, best first: a gate's bad one, the median, each finding's, and each arm's slowest. */
export function notableTrials({ arms, main, badTrial }: Panel): number[] {
  const trials = [
    badTrial,
    main.drawing.typical,
    ...arms.flatMap(({ row }) => row.findings.map(({ trial }) => trial)),
    ...arms.map(({ drawing }) => drawing.slowest),
    ...arms.map(({ drawing }) => drawing.trials.find(({ trace }) => trace.failure)?.trial),
  ];
  return [...new Set(trials)].filter((trial) => typeof trial === "number");
}

/** What the things that are numbered and drawn are called. */
export function trialNoun({ summary }: Report): "trial" | "conversation" {
  return summary.source === "log" ? "conversation" : "trial";
}
