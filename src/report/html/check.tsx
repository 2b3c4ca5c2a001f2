import type { ComponentChildren, VNode } from "preact";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { CheckSummary } from "../../analysis/report.js";
import { groupBy } from "../../base/lists.js";
import { noteItem, VERDICTS } from "../blocks.js";
import { adviceItems, cardItem, checkSentence, detailItems, groupTitle, leadingFailures, skipItems } from "../check.js";
import type { Panel } from "../panels.js";
import { sourceSentence } from "../summary-sentences.js";
import { ItemList, Section } from "./blocks.js";
import type { TrialPicker } from "./trial-picker.js";

interface Props {
  summary: CheckSummary;
  panels: Panel[];
  picker: TrialPicker;
  /** The waterfalls. */
  children: ComponentChildren;
}

export function CheckPage({ summary, panels, picker, children }: Props): VNode {
  const { verdict, checks, notes, source, stopped } = summary;
  const { mark, tone } = VERDICTS[verdict];
  const failures = leadingFailures(checks);
  const drawFailure = (check: ProbeResult): VNode => {
    const panel = panels.find(({ main }) => main.row.scenario === check.name);
    const place = panel && picker.placeOf(panel, 0);
    return (
      <div class="card finding is-bad">
        <h3>
          {check.name} ({check.group})
        </h3>
        <ItemList items={detailItems(check, checks)} />
        {place !== undefined && (
          <p>
            <a href="#waterfall" data-panel={place} data-trial={0}>
              See the waterfall
            </a>
          </p>
        )}
      </div>
    );
  };
  return (
    <main>
      <header>
        <p class="masthead">
          <b>abreast</b> <span>check</span>
        </p>
        <p class={`verdict ${tone}`}>
          {mark} {verdict === "regressed" ? "failed" : verdict}
        </p>
        <h1>{checkSentence(summary)}</h1>
        <p class="source">
          <b>{source}</b> {sourceSentence(summary)}
        </p>
        {stopped && <p class="stopped warn">{stopped}</p>}
        <ItemList items={notes.map(noteItem)} />
      </header>
      {failures.length > 0 && (
        <Section id="findings" title="What to fix">
          {failures.map(drawFailure)}
        </Section>
      )}
      <Section id="card" title="Report card">
        {groupBy(checks, ({ group }) => group).map((group) => (
          <div class="card checks">
            <h3>{groupTitle(summary, group[0].group)}</h3>
            <ItemList items={[...group.map(cardItem), ...skipItems(group), ...adviceItems(group)]} />
          </div>
        ))}
      </Section>
      {children}
    </main>
  );
}
