import type { VNode } from "preact";
import { REFERENCE } from "../../trace/strategies.js";
import type { Panel } from "../panels.js";
import { strategyTable } from "../tables.js";
import { Section } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import { SavingChart, SpreadChart, UsageCharts } from "./charts.js";
import { trialCounts } from "./headline.js";
import { IdealTable } from "./ideal.js";
import { leadingPanel } from "./leading-panel.js";
import { TableView, withFirstColumn } from "./table.js";
import { OVERLAP_MEANING } from "./terms.js";
import type { PageProps } from "./trial-picker.js";

function SetupFigures({ panel, summary, picker }: PageProps & { panel: Panel }): VNode {
  const { arms, main, saving } = panel;
  const table = strategyTable(arms.map(({ row }) => row));
  const serialMs = arms.find(({ row }) => row.strategy === REFERENCE)?.row.wallMs?.mean;
  return (
    <>
      <TableView
        name={`Arms of ${panel.title}`}
        table={main.row.run ? withFirstColumn(table, "run", (row) => arms[row]?.row.run ?? "") : table}
        views={arms.map((_, arm) => picker.viewOf(panel, { arm }))}
      />
      {table.head.includes("overlap") && <p class="caption">{OVERLAP_MEANING}</p>}
      <IdealTable arms={arms} />
      {arms.some(({ row }) => row.trials) && (
        <div class="charts">
          {saving && serialMs !== undefined && <SavingChart saving={saving} serialMs={serialMs} />}
          <SpreadChart arms={arms} noun="trial" />
          <UsageCharts arms={arms} noun="trial" isEstimate={summary.estimatedTokens} />
        </div>
      )}
    </>
  );
}

export function Setups(props: PageProps): VNode {
  const { summary, panels } = props;
  const [first] = panels;
  const leading = leadingPanel(summary, panels);
  const draw = (panel: Panel): VNode => (
    <details open={panel === leading}>
      <summary>
        {panel.title} <span class="faint">{trialCounts(panel)}</span>
      </summary>
      <SetupFigures panel={panel} {...props} />
    </details>
  );
  return first && panels.length === 1 ? (
    <Section id="figures" title="Time, tokens and cost">
      <SetupFigures panel={first} {...props} />
    </Section>
  ) : (
    <Section id="figures" title="Time, tokens and cost of each set-up">
      <Fitted items={panels} bytes={BYTE_BUDGET.setups} noun="set-up" draw={draw} />
    </Section>
  );
}
