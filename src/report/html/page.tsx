import type { VNode } from "preact";
import type { Summary } from "../../analysis/report.js";
import { clip, listOf, plural } from "../../base/format.js";
import { noteItem, VERDICTS } from "../blocks.js";
import { changeBlocks } from "../changes.js";
import { CANDIDATES_TITLE, candidateBlocks, isLogSummary } from "../log.js";
import type { Panel } from "../panels.js";
import { sourceSentence } from "../summary-sentences.js";
import { Blocks, ItemList, Section } from "./blocks.js";
import { BYTE_BUDGET, fitting } from "./byte-budget.js";
import { Caption } from "./caption.js";
import { Findings, Gate } from "./findings.js";
import { firstChoice, type Gallery, stripsOf } from "./gallery.js";
import { headlineOf } from "./headline.js";
import { LogTraffic } from "./logs.js";
import { Setups, SideBySide, trialCounts } from "./setups.js";
import type { TrialPicker } from "./trial-picker.js";
import { Waterfall } from "./waterfall.js";

const MAX_SUBJECT_LENGTH = 200;
const MAX_SOURCE_LENGTH = 4000;

export function subjectOf(summary: Summary, panels: Panel[]): string {
  const [first] = panels;
  const scenarios = listOf([...new Set(panels.map(({ main }) => main.row.scenario))], 4);
  const parts = isLogSummary(summary)
    ? [scenarios, plural(summary.conversationCount, "conversation")]
    : first && panels.length === 1
      ? [first.title, trialCounts(first)]
      : [scenarios, plural(panels.length, "set-up")];
  return clip(parts.filter(Boolean).join(" · "), MAX_SUBJECT_LENGTH);
}

/** A line should not break between a number and its unit, or inside a short name such as gpt-5. */
function keptTogether(text: string): (string | VNode)[] {
  const parts = text.split(/(\d[\d.]{0,9} m?s\b|(?<!\S)(?=\S{1,20}(?!\S))\w+(?:-\w+)+)/);
  return parts.map((part, index) => (index % 2 ? <span>{part}</span> : part));
}

/** Shows the main result, the verdict, the source of the numbers, and their caveats. */
function Opening({ summary, panels }: { summary: Summary; panels: Panel[] }): VNode {
  const { verdict, source, stopped, notes } = summary;
  return (
    <header>
      <p class="masthead">
        <b>abreast</b> <span>{subjectOf(summary, panels)}</span>
      </p>
      {verdict && (
        <p class={`verdict ${VERDICTS[verdict].tone}`}>
          {VERDICTS[verdict].mark} {verdict}
        </p>
      )}
      <h1>{keptTogether(headlineOf(summary, panels))}</h1>
      <p class="source">
        {!summary.changes && <b>{source}</b>} {clip(sourceSentence(summary), MAX_SOURCE_LENGTH)}
      </p>
      {stopped && <p class="stopped warn">{clip(stopped, MAX_SOURCE_LENGTH)}</p>}
      <ItemList items={notes.map(noteItem)} bytes={BYTE_BUDGET.notes} />
    </header>
  );
}

/** Draws one trial without the script. The script replaces it with an interactive version. */
function Waterfalls({ gallery, panelCount }: { gallery: Gallery; panelCount: number }): VNode {
  const panel = gallery.panels[gallery.first];
  const missing = panelCount - gallery.panels.length;
  const [drawing] = fitting(panel ? [panel] : [], BYTE_BUDGET.waterfall, (panel) => (
    <>
      <Waterfall strips={stripsOf(gallery, panel, firstChoice(panel))} noun={gallery.noun} />
      <Caption gallery={gallery} panel={panel} choice={firstChoice(panel)} />
    </>
  ));
  return (
    <Section id="waterfall" title="Where the time went">
      {panel && (
        <>
          <p class="lead">
            Time runs to the right, and bars that stand above one another overlap. The model's requests and the solid
            tool calls are the critical path: the chain of waits that decided when each conversation ended.
          </p>
          <div id="explorer" class="card">
            {drawing ?? <p>This {gallery.noun} is too large to draw without JavaScript.</p>}
          </div>
        </>
      )}
      {missing > 0 && (
        <p class="left-out">
          This page holds no {gallery.noun} of {plural(missing, gallery.noun === "trial" ? "set-up" : "model")}: none
          was kept, or there was no room for it.
        </p>
      )}
    </Section>
  );
}

export function Page({ summary, panels, picker }: { summary: Summary; panels: Panel[]; picker: TrialPicker }): VNode {
  const { gate, changes } = summary;
  const findings = <Findings panels={panels} picker={picker} />;
  const waterfalls = panels.length > 0 && <Waterfalls gallery={picker.gallery} panelCount={panels.length} />;
  if (isLogSummary(summary)) {
    return (
      <main>
        <Opening summary={summary} panels={panels} />
        <LogTraffic facts={summary} panels={panels} />
        {Boolean(summary.totals.toolCalls) && (
          <Section id="candidates" title={CANDIDATES_TITLE}>
            <Blocks blocks={candidateBlocks(summary)} name={CANDIDATES_TITLE} />
          </Section>
        )}
        {waterfalls}
        {findings}
      </main>
    );
  }
  return (
    <main>
      <Opening summary={summary} panels={panels} />
      {gate && <Gate gate={gate} panels={panels} picker={picker} />}
      {gate && findings}
      {changes && (
        <Section id="changes" title="What changed">
          <Blocks blocks={changeBlocks(summary)} name="Changes" isOrdered />
        </Section>
      )}
      {!changes && panels.length > 1 && <SideBySide summary={summary} panels={panels} />}
      {waterfalls}
      {panels.length > 0 && <Setups summary={summary} panels={panels} />}
      {!gate && findings}
    </main>
  );
}
