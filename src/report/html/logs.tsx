import type { VNode } from "preact";
import type { LogSummary } from "../../analysis/report.js";
import { CANDIDATES_TITLE, candidateBlocks, conversationBlocks, modelBlocks } from "../log.js";
import { adviceCaption, adviceLines, habitBlocks, splitBlocks } from "../log-answer.js";
import { Blocks, Section } from "./blocks.js";
import { LeftOut } from "./byte-budget.js";
import { BatchSizeChart, MAX_CHARTED, SpreadChart, UsageCharts } from "./charts.js";
import { IdealTable } from "./ideal.js";
import { Trend } from "./trend.js";
import type { PageProps } from "./trial-picker.js";

/** What follows the headline, which says what could have been saved. */
export function LogAnswer({ facts }: { facts: LogSummary }): VNode {
  const { split, habits, advice, trend } = facts;
  return (
    <>
      {split && (
        <Section id="split" title="Did it help?">
          <Blocks blocks={splitBlocks(split)} name="Before and after" isOrdered />
        </Section>
      )}
      {habits.length > 0 && (
        <Section id="habits" title="What to change">
          <Blocks blocks={habitBlocks(facts)} name="Habits" />
          {advice.map((each) => (
            <div class="card advice">
              <h3>{adviceCaption(each)}</h3>
              <pre>{adviceLines(each).join("\n")}</pre>
            </div>
          ))}
        </Section>
      )}
      {trend.length > 1 && (
        <Section id="trend" title="Over time">
          <Trend facts={facts} />
        </Section>
      )}
    </>
  );
}

export function Candidates({ summary, panels, picker }: PageProps<LogSummary>): VNode {
  // A recording's one waterfall holds all of its candidates.
  const views =
    summary.source === "log" ? picker.candidateViews() : summary.candidates.map(() => picker.viewOf(panels[0]));
  return (
    <Section id="candidates" title={CANDIDATES_TITLE}>
      <Blocks blocks={candidateBlocks(summary)} name={CANDIDATES_TITLE} viewsOf={() => views} />
    </Section>
  );
}

export function LogTraffic({ summary: facts, panels: all, picker }: PageProps<LogSummary>): VNode {
  // A recording's one row is of the whole app, and not of a model.
  const panels = facts.source === "log" ? all : [];
  const arms = panels.slice(0, MAX_CHARTED).map(({ main }) => main);
  return (
    <Section id="figures" title={facts.source === "log" ? "What the logs hold" : "What the recording holds"}>
      <Blocks blocks={modelBlocks(facts)} name="Models" viewsOf={() => panels.map((panel) => picker.viewOf(panel))} />
      <IdealTable arms={arms} />
      <div class="charts">
        <BatchSizeChart batchSizes={facts.batchSizes} />
        {arms.length > 0 && <SpreadChart arms={arms} noun="conversation" />}
        {arms.length > 0 && <UsageCharts arms={arms} noun="conversation" />}
      </div>
      <LeftOut count={panels.length - arms.length} noun="model" />
      <Blocks blocks={conversationBlocks(facts)} name="Conversations" />
    </Section>
  );
}
