import type { Report } from "../../analysis/report.js";
import { plotOf } from "../bars.js";
import { firstBars } from "../conversation-tree.js";
import { needlessIn } from "../needless.js";
import { needlessAfter } from "../needless-marks.js";
import { keptTrial, leadingPanel, notableTrials, type Panel, trialNoun } from "../panels.js";
import { shortText } from "../text.js";
import { BYTE_BUDGET } from "./byte-budget.js";
import { type Gallery, type GalleryPanel, type Label, type PackedTrace, packBar, packNeedless } from "./gallery.js";

/** The start of a trial is not worth drawing with fewer bars than this. */
const MIN_BARS = 50;

/** Escapes "<", so that the JSON cannot close the script element that holds it. */
export function embeddedJson(value: unknown): string {
  return JSON.stringify(value).replaceAll("<", "\\u003c");
}

/** Embeds trials until the byte budget is used up. The set-ups take turns, and their notable trials go first. */
export class TrialPicker {
  private readonly labels = new Map<string, number>();
  private readonly embedded = new Map<Panel, GalleryPanel>();
  private readonly panels: Panel[];
  private bytesLeft: number = BYTE_BUDGET.gallery;
  readonly gallery: Gallery;

  constructor(report: Report, panels: Panel[]) {
    this.gallery = { noun: trialNoun(report), labels: [], panels: [], first: 0 };
    const leading = leadingPanel(report.summary, panels);
    const hasFindings = ({ gate, main }: Panel): boolean =>
      typeof gate?.badTrial === "number" || main.row.findings.length > 0;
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
    this.panels = panels.filter((panel) => this.embedded.has(panel));
    this.gallery.panels = this.panels.flatMap((panel) => this.embedded.get(panel) ?? []);
    this.gallery.first = Math.max(0, leading ? this.panels.indexOf(leading) : 0);
  }

  /** The panel's index in the gallery, if the page holds that trial of it. */
  placeOf(panel: Panel, trial: number): number | undefined {
    return this.embedded.get(panel)?.trials[trial] && this.panels.indexOf(panel);
  }

  /** If not even one trial of the set-up fits, a trial that is drawn by conversation loses its end. */
  private add(panel: Panel, trial: number, maxBars = Number.POSITIVE_INFINITY): boolean {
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
      const plot = firstBars(plotOf(kept.trace, arm.row.strategy, this.gallery.noun === "recording"), maxBars);
      const bars = plot.bars.map((bar) => packBar(bar, labelOf(bar)));
      const needless = packNeedless(needlessAfter(plot.bars, needlessIn(kept.trace, arm)));
      return {
        wallMs: kept.wallMs,
        failure: failure ? shortText(failure.message) : undefined,
        ...plot,
        bars,
        needless,
      };
    });
    const embedded = this.embedded.get(panel) ?? emptyPanel(panel);
    const bytes = Buffer.byteLength(
      embeddedJson([trial, traces, [...fresh.values()], this.embedded.has(panel) || embedded]),
    );
    if (bytes > this.bytesLeft) {
      const most = Math.max(...traces.map((trace) => (trace?.conversations ? trace.bars.length : 0)));
      const fewer = Math.floor((0.9 * most * this.bytesLeft) / bytes);
      return !this.embedded.has(panel) && fewer >= MIN_BARS && this.add(panel, trial, fewer);
    }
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

function emptyPanel({ title, arms, main, trialCount, gate }: Panel): GalleryPanel {
  return {
    title,
    total: trialCount,
    median: main.row.wallMs ? main.drawing.typical : null,
    bad: gate?.badTrial ?? null,
    main: arms.indexOf(main),
    arms: arms.map(({ label, drawing }) => ({ label, slowest: drawing.slowest })),
    trials: {},
  };
}
