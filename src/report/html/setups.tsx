import type { VNode } from "preact";
import { contenderName, type Ranking } from "../../analysis/ranking.js";
import type { Summary } from "../../analysis/report.js";
import { formatShare, formatUsd, plural } from "../../base/format.js";
import { isSameSetup } from "../../scenario/matrix.js";
import { REFERENCE } from "../../trace/strategies.js";
import { leadingPanel, type Panel } from "../panels.js";
import {
  formatPerResponse,
  formatSpeedup,
  rankingTable,
  shown,
  strategyTable,
  type Table,
  tableOf,
  timeFormat,
} from "../tables.js";
import { shortText } from "../text.js";
import { Section, TableView } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import { MAX_CHARTED, SavingChart, SpreadChart, UsageCharts } from "./charts.js";
import { IdealTable } from "./ideal.js";
import { Scatter } from "./scatter.js";

interface Props {
  summary: Summary;
  panels: Panel[];
}

const KEYS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

function withFirstColumn({ type, head, isText, rows }: Table, name: string, cell: (row: number) => string): Table {
  const longerRows = rows.map((cells, row) => [cell(row), ...cells]);
  return { type, head: [name, ...head], isText: [true, ...isText], rows: longerRows };
}

/** Compares the models and prompts of one scenario. */
function RankingView({ ranking, summary, panels }: Props & { ranking: Ranking }): VNode {
  const { scenario, places, strategy, message } = ranking;
  const mains = panels.map(({ main }) => main).filter(({ row }) => row.scenario === scenario);
  const charted = places.slice(0, MAX_CHARTED).flatMap((place, index) => {
    const main = mains.find(({ row }) => isSameSetup(row, { ...place, scenario }));
    const name = shortText(contenderName(place, places));
    return main ? [{ ...main, key: KEYS.charAt(index), name, label: name }] : [];
  });
  const rows = mains.map(({ row }) => row);
  const table = withFirstColumn(rankingTable(ranking, rows), "key", (row) => KEYS.charAt(row));
  return (
    <div class="contest">
      <h3>
        {scenario}, as {strategy}
      </h3>
      <TableView name={`Models and prompts of ${scenario}`} table={table} />
      <p>{message}</p>
      {places.length > MAX_CHARTED && <p class="left-out">The charts show the first {MAX_CHARTED} arms.</p>}
      <div class="charts">
        <Scatter contenders={charted} isEstimate={summary.estimatedTokens} />
        <SpreadChart arms={charted} noun="trial" />
      </div>
    </div>
  );
}

function overviewTable(panels: Panel[]): Table {
  const rows = panels.map(({ main }) => main.row);
  const time = timeFormat(rows);
  return tableOf(panels, [
    ["set-up", ({ title }) => title, "text"],
    ["verdict", ({ gate }) => gate?.verdict ?? null, "text"],
    ["wall time", ({ main }) => shown(main.row.wallMs?.mean, time)],
    ["speed-up", ({ main }) => shown(main.row.speedup?.value, formatSpeedup)],
    ["tools/response", ({ main }) => shown(main.row.toolsPerResponse, formatPerResponse)],
    ["correct", ({ main }) => shown(main.row.correct, formatShare)],
    ["cost", ({ main }) => shown(main.row.costUsd, formatUsd)],
  ]);
}

export function SideBySide({ summary, panels }: Props): VNode {
  const { rankings } = summary;
  const isOneRanking = rankings[0]?.places.length === panels.length;
  const draw = (ranking: Ranking): VNode => <RankingView ranking={ranking} summary={summary} panels={panels} />;
  return (
    <Section id="side-by-side" title="Side by side">
      {!isOneRanking && (
        <>
          <p class="caption">Means for the {panels[0]?.main.row.strategy} arm of each set-up.</p>
          <TableView name="All set-ups" table={overviewTable(panels)} />
        </>
      )}
      <Fitted items={rankings} bytes={BYTE_BUDGET.comparison} noun="scenario" draw={draw} />
    </Section>
  );
}

function SetupFigures({ panel, summary }: { panel: Panel; summary: Summary }): VNode {
  const { arms, main, saving } = panel;
  const table = strategyTable(arms.map(({ row }) => row));
  const serialMs = arms.find(({ row }) => row.strategy === REFERENCE)?.row.wallMs?.mean;
  return (
    <>
      <TableView
        name={`Arms of ${panel.title}`}
        table={main.row.run ? withFirstColumn(table, "run", (row) => arms[row]?.row.run ?? "") : table}
      />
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

export function trialCounts({ arms, trialCount }: Panel): string {
  const isUneven = arms.some(({ row }) => row.trials + row.failed < trialCount);
  return `${isUneven ? "up to " : ""}${plural(trialCount, "trial")}`;
}

export function Setups({ summary, panels }: Props): VNode {
  const [first] = panels;
  const leading = leadingPanel(summary, panels);
  const draw = (panel: Panel): VNode => (
    <details open={panel === leading}>
      <summary>
        {panel.title} <span class="faint">{trialCounts(panel)}</span>
      </summary>
      <SetupFigures panel={panel} summary={summary} />
    </details>
  );
  return first && panels.length === 1 ? (
    <Section id="figures" title="Time, tokens and cost">
      <SetupFigures panel={first} summary={summary} />
    </Section>
  ) : (
    <Section id="figures" title="Time, tokens and cost of each set-up">
      <Fitted items={panels} bytes={BYTE_BUDGET.setups} noun="set-up" draw={draw} />
    </Section>
  );
}
