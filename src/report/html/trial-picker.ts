import type { Report } from "../../analysis/report.js";
import { plotOf } from "../bars.js";
import { keptTrial, leadingPanel, notableTrials, type Panel, trialNoun } from "../panels.js";
import { shortText } from "../text.js";
import { BYTE_BUDGET } from "./byte-budget.js";
import { type Gallery, type GalleryPanel, type Label, type PackedTrace, packBar } from "./gallery.js";

/** JSON that cannot end the script element that holds it. */
export function embeddedJson(value: unknown): string {
  return JSON.stringify(value).replaceAll("<", "\\u003c");
}

/** Chooses the trials that the page carries, while there is room: the notable ones first, each set-up in turn. */
export class TrialPicker {
  private readonly labels = new Map<string, number>();
  private readonly embedded = new Map<Panel, GalleryPanel>();
  private readonly places = new Map<Panel, number>();
  private bytesLeft: number = BYTE_BUDGET.gallery;
  readonly gallery: Gallery;

  constructor(report: Report, panels: Panel[]) {
    this.gallery = { noun: trialNoun(report), labels: [], panels: [], first: 0 };
    const leading = leadingPanel(report.summary, panels);
    const hasFindings = ({ badTrial, main }: Panel): boolean => badTrial !== null || main.row.findings.length > 0;
    let queues = panels
      .toSorted((a, b) => +(b === leading) - +(a === leading) || +hasFindings(b) - +hasFindings(a))
      .map((panel) => {
        const kept = panel.arms.flatMap(({ drawing }) => drawing.trials.map(({ trial }) => trial));
        const notable = notableTrials(panel).filter((trial) => kept.includes(trial));
        return { panel, trials: [...new Set([...notable, ...kept.sort((a, b) => a - b)])] };
      });
    for (let turn = 0; queues.length; turn++) {
      queues = queues.filter(({ panel, trials }) => turn < trials.length && this.add(panel, trials[turn] as number));
    }
    for (const panel of panels) {
      const embedded = this.embedded.get(panel);
      if (embedded) this.places.set(panel, this.gallery.panels.push(embedded) - 1);
    }
    this.gallery.first = (leading && this.places.get(leading)) ?? 0;
  }

  /** The panel's place in the gallery, if the page holds that trial of it. */
  placeOf(panel: Panel, trial: number): number | undefined {
    return this.embedded.get(panel)?.trials[trial] && this.places.get(panel);
  }

  private add(panel: Panel, trial: number): boolean {
    const fresh = new Map<string, [place: number, label: Label]>();
    const labelOf = ({ kind, name, facts }: Label): number => {
      const key = JSON.stringify([kind, name, facts]);
      const place = this.labels.get(key) ?? fresh.get(key)?.[0] ?? this.labels.size + fresh.size;
      if (!this.labels.has(key)) fresh.set(key, [place, { kind, name, facts }]);
      return place;
    };
    const traces = panel.arms.map((arm): PackedTrace | null => {
      const kept = keptTrial(arm, trial);
      if (!kept) return null;
      const { failure } = kept.trace;
      const { hasTimes, bars } = plotOf(kept.trace, arm.row.strategy);
      return {
        wallMs: kept.wallMs,
        failure: failure ? shortText(failure.message) : undefined,
        hasTimes,
        bars: bars.map((bar) => packBar(bar, labelOf(bar))),
      };
    });
    const embedded = this.embedded.get(panel) ?? emptyPanel(panel);
    const bytes = Buffer.byteLength(
      embeddedJson([trial, traces, [...fresh.values()], this.embedded.has(panel) || embedded]),
    );
    if (bytes > this.bytesLeft) return false;
    this.bytesLeft -= bytes;
    for (const [key, [place, label]] of fresh) {
      this.labels.set(key, place);
      this.gallery.labels.push(label);
    }
    embedded.trials[trial] = traces;
    this.embedded.set(panel, embedded);
    return true;
  }
}

function emptyPanel({ title, arms, main, badTrial }: Panel): GalleryPanel {
  return {
    title,
    total: Math.max(...arms.map(({ row }) => row.trials + row.failed)),
    median: main.row.wallMs ? main.drawing.typical : null,
    bad: badTrial,
    main: arms.indexOf(main),
    arms: arms.map(({ label, drawing }) => ({ label, slowest: drawing.slowest })),
    trials: {},
  };
}
