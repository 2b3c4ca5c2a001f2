import { CallTally } from "../../analysis/failed-calls.js";
import type { Report, Summary } from "../../analysis/report.js";
import type { Trace } from "../../trace/trace.js";
import { type Plot, plotOf } from "../bars.js";
import { firstBars } from "../conversation-tree.js";
import { toolsPhrase } from "../log.js";
import { needlessIn } from "../needless.js";
import { needlessAfter } from "../needless-marks.js";
import { keptTrial, notableTrials, type Panel, type PanelArm, trialNoun } from "../panels.js";
import { shortText } from "../text.js";
import { BYTE_BUDGET } from "./byte-budget.js";
import {
  type Gallery,
  type GalleryPanel,
  type Label,
  type PackedTrace,
  packBar,
  packNeedless,
  trialsOf,
} from "./gallery.js";
import { leadingPanel } from "./leading-panel.js";
import type { View } from "./view.js";

/** The start of a trial is not worth drawing with fewer bars than this. */
const MIN_BARS = 50;

/** Escapes "<", so that the JSON cannot close the script element that holds it. */
export function embeddedJson(value: unknown): string {
  return JSON.stringify(value).replaceAll("<", "\\u003c");
}

/** What the sections of a page are drawn from. */
export interface PageProps<S extends Summary = Summary> {
  summary: S;
  panels: Panel[];
  picker: TrialPicker;
}

type Drawn = Omit<PackedTrace, "bars"> & Plot;

/** Embeds trials until the byte budget is used up. The set-ups take turns, and their notable trials go first. */
export class TrialPicker {
  private readonly labels = new Map<string, number>();
  private readonly indexes = new Map<Panel | Trace, number>();
  private readonly excerpts: Trace[];
  private bytesLeft: number = BYTE_BUDGET.gallery;
  readonly gallery: Gallery;
  /** How many set-ups have no trial on the page. */
  readonly missing: number;

  constructor(report: Report, panels: Panel[]) {
    const { excerpts = [] } = report;
    const summary: Summary = report.summary;
    const noun = trialNoun(report);
    const panelNoun = summary.checks ? "probe" : noun === "trial" ? "set-up" : "model";
    this.gallery = { noun, panelNoun, labels: [], panels: [], first: 0 };
    this.excerpts = excerpts;
    // Candidates are small, so they take their room first.
    const candidates = excerpts.map((trace, index) => {
      const target = candidatePanel(summary, index);
      this.add(target, 0, [drawnOf(trace, plotOf(trace, "log"), null)]);
      return { source: trace, target };
    });
    const setups = panels.map((panel) => ({ source: panel, target: emptyPanel(panel, summary) }));
    const leading = leadingPanel(summary, panels);
    const urgency = (panel: Panel): number =>
      panel === leading ? 2 : +(typeof panel.gate?.badTrial === "number" || panel.main.row.findings.length > 0);
    let queues = setups
      .toSorted((a, b) => urgency(b.source) - urgency(a.source))
      .map((setup) => ({ ...setup, trials: trialsToDraw(setup.source) }));
    for (let turn = 0; queues.length; turn++) {
      queues = queues.filter(({ source, target, trials: { [turn]: trial } }) => {
        return (
          trial !== undefined &&
          this.add(
            target,
            trial,
            source.arms.map((arm) => this.drawn(arm, trial)),
          )
        );
      });
    }
    for (const { source, target } of [...setups, ...candidates])
      if (trialsOf(target).length) this.indexes.set(source, this.gallery.panels.push(target) - 1);
    this.gallery.first = (leading && this.indexes.get(leading)) ?? 0;
    // A probe that was skipped has no trials, and the report card says why.
    this.missing = panels.filter((panel) => !this.indexes.has(panel) && (panel.trialCount || !summary.checks)).length;
  }

  /** Returns `undefined` if the page does not hold that trial of the set-up. */
  viewOf(panel: Panel | undefined, { trial, arm }: { trial?: number; arm?: number } = {}): View | undefined {
    const index = panel && this.indexes.get(panel);
    if (index === undefined || (trial !== undefined && !this.gallery.panels[index]?.trials[trial])) return undefined;
    return { panel: index, trial, arm };
  }

  /** A view for each of the first candidates of some logs. */
  candidateViews(): (View | undefined)[] {
    return this.excerpts.map((trace) => {
      const panel = this.indexes.get(trace);
      return panel === undefined ? undefined : { panel };
    });
  }

  private drawn(arm: PanelArm, trial: number): Drawn | null {
    const kept = keptTrial(arm, trial);
    if (!kept) return null;
    const plot = plotOf(kept.trace, arm.row.strategy, this.gallery.noun === "recording");
    return drawnOf(kept.trace, { ...plot, needless: needlessIn(kept.trace, arm) }, kept.wallMs);
  }

  /** If not even one trial of the set-up fits, a trial that is drawn by conversation loses its end. */
  private add(
    target: GalleryPanel,
    trial: number,
    arms: (Drawn | null)[],
    maxBars = Number.POSITIVE_INFINITY,
  ): boolean {
    const fresh = new Map<string, [place: number, label: Label]>();
    const labelOf = ({ kind, name, facts }: Label): number => {
      const key = JSON.stringify([kind, name, facts]);
      const place = this.labels.get(key) ?? fresh.get(key)?.[0] ?? this.labels.size + fresh.size;
      if (!this.labels.has(key)) fresh.set(key, [place, { kind, name, facts }]);
      return place;
    };
    const traces = arms.map((whole): PackedTrace | null => {
      if (!whole) return null;
      const drawn = firstBars(whole, maxBars);
      const bars = drawn.bars.map((bar) => packBar(bar, labelOf(bar)));
      return { ...drawn, bars, needless: packNeedless(needlessAfter(drawn.bars, drawn.needless)) };
    });
    const isFirst = !trialsOf(target).length;
    const bytes = Buffer.byteLength(embeddedJson([trial, traces, [...fresh.values()], isFirst && target]));
    if (bytes > this.bytesLeft) {
      const most = Math.max(...traces.map((trace) => (trace?.conversations ? trace.bars.length : 0)));
      const fewer = Math.floor((0.9 * most * this.bytesLeft) / bytes);
      return isFirst && fewer >= MIN_BARS && this.add(target, trial, arms, fewer);
    }
    this.bytesLeft -= bytes;
    for (const [key, [place, label]] of fresh) {
      this.labels.set(key, place);
      this.gallery.labels.push(label);
    }
    target.trials[trial] = traces;
    return true;
  }
}

function trialsToDraw(panel: Panel): number[] {
  const kept = panel.arms.flatMap(({ drawing }) => drawing.trials.map(({ trial }) => trial));
  const failing = panel.arms.flatMap(({ row }) => row.callFailures.map(({ trial }) => trial));
  const notable = [...notableTrials(panel), ...failing].filter((trial) => kept.includes(trial));
  return [...new Set([...notable, ...kept.sort((a, b) => a - b)])];
}

function drawnOf(trace: Trace, plot: Plot, wallMs: number | null): Drawn {
  const calls = new CallTally();
  calls.add(0, trace);
  const failure = trace.failure ? shortText(trace.failure.message) : undefined;
  return { wallMs, failure, failedCalls: calls.result(1).failedCalls || undefined, ...plot };
}

function emptyPanel({ title, arms, main, trialCount, gate }: Panel, { checks }: Summary): GalleryPanel {
  return {
    title: checks ? main.row.scenario : title,
    total: trialCount,
    median: main.row.wallMs ? main.drawing.typical : null,
    bad: gate?.badTrial ?? null,
    main: arms.indexOf(main),
    arms: arms.map(({ label, row, drawing }) => ({ label, kind: row.strategy, slowest: drawing.slowest })),
    trials: {},
  };
}

function candidatePanel({ candidates }: Summary, index: number): GalleryPanel {
  const { place, tools = [] } = candidates?.[index] ?? {};
  const label = shortText(toolsPhrase({ tools }));
  const arms = [{ label, kind: "log" as const, slowest: null }];
  return {
    title: `candidate ${index + 1}: ${label}`,
    place,
    total: 1,
    median: null,
    bad: null,
    main: 0,
    arms,
    trials: {},
  };
}
