import type { VNode } from "preact";
import type { Summary } from "../../analysis/report.js";
import { clip, plural } from "../../base/format.js";
import { noteItem } from "../blocks.js";
import { isLogSummary } from "../log.js";
import { contextLines } from "../log-answer.js";
import type { Panel } from "../panels.js";
import { isRecordingSummary, TIME_MEANING } from "../recording.js";
import { sourceSentence } from "../summary-sentences.js";
import { ItemList } from "./blocks.js";
import { BYTE_BUDGET } from "./byte-budget.js";
import { badgeOf, headlineOf, subjectOf } from "./headline.js";
import { keptTogether } from "./inline.js";

const MAX_SOURCE_LENGTH = 4000;
/** Logs can have so many notes that they would push the advice off the screen. */
const MAX_UNFOLDED_NOTES = 2;

function Notes({ notes, source }: Summary): VNode {
  const list = <ItemList items={notes.map(noteItem)} bytes={BYTE_BUDGET.notes} />;
  return source === "log" && notes.length > MAX_UNFOLDED_NOTES ? (
    <details>
      <summary class="warn">{plural(notes.length, "note")} on what these figures leave out or assume</summary>
      {list}
    </details>
  ) : (
    list
  );
}

/** Shows the main result, the verdict, the source of the numbers, and their caveats. */
export function Opening({ summary, panels }: { summary: Summary; panels: Panel[] }): VNode {
  const { source, stopped } = summary;
  const badge = badgeOf(summary);
  const [first, ...rest] = headlineOf(summary, panels);
  return (
    <header>
      <p class="masthead">
        <b>abreast</b> <span>{subjectOf(summary, panels)}</span>
      </p>
      {badge && (
        <p class={`verdict ${badge.tone}`}>
          {badge.mark} {badge.word}
        </p>
      )}
      <h1>
        {keptTogether(first ?? "")}
        {rest.length > 0 && <small> {keptTogether(rest.join(" "))}</small>}
      </h1>
      {isRecordingSummary(summary) && <p class="lead">{TIME_MEANING}</p>}
      {source === "log" && isLogSummary(summary) && <p>{contextLines(summary).join(" ")}</p>}
      <p class="source">
        {!summary.changes && <b>{source}</b>} {clip(sourceSentence(summary), MAX_SOURCE_LENGTH)}
      </p>
      {stopped && <p class="warn">{clip(stopped, MAX_SOURCE_LENGTH)}</p>}
      <Notes {...summary} />
    </header>
  );
}
