import type { VNode } from "preact";
import { contenderName, type Ranking } from "../../analysis/ranking.js";
import { isSameSetup } from "../../scenario/setup.js";
import { overviewTable, worstFirst } from "../overview.js";
import { rankingTable } from "../tables.js";
import { shortText } from "../text.js";
import { Section } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import { MAX_CHARTED, SpreadChart } from "./charts.js";
import { Scatter } from "./scatter.js";
import { TableView, withFirstColumn } from "./table.js";
import type { PageProps } from "./trial-picker.js";

const KEYS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/** Compares the models and prompts of one scenario. */
function RankingView({ ranking, summary, panels, picker }: PageProps & { ranking: Ranking }): VNode {
  const { scenario, places, strategy, message } = ranking;
  const own = panels.filter(({ main }) => main.row.scenario === scenario);
  const ranked = places.map((place) => own.find(({ main }) => isSameSetup(main.row, { ...place, scenario })));
  const charted = places.slice(0, MAX_CHARTED).flatMap((place, index) => {
    const main = ranked[index]?.main;
    const name = shortText(contenderName(place, places));
    return main ? [{ ...main, key: KEYS.charAt(index), name, label: name }] : [];
  });
  const rows = own.map(({ main }) => main.row);
  const table = withFirstColumn(rankingTable(ranking, rows), "key", (row) => KEYS.charAt(row));
  return (
    <>
      <h3>
        {scenario}, as {strategy}
      </h3>
      <TableView
        name={`Models and prompts of ${scenario}`}
        table={table}
        views={ranked.map((panel) => picker.viewOf(panel))}
        linkColumn={table.isText.indexOf(true, 1)}
      />
      <p>{message}</p>
      {places.length > MAX_CHARTED && <p class="left-out">The charts show the first {MAX_CHARTED} arms.</p>}
      <div class="charts">
        <Scatter contenders={charted} isEstimate={summary.estimatedTokens} />
        <SpreadChart arms={charted} noun="trial" />
      </div>
    </>
  );
}

export function SideBySide(props: PageProps): VNode {
  const { summary, panels, picker } = props;
  const { rankings } = summary;
  const listed = worstFirst(panels);
  const isOneRanking = rankings[0]?.places.length === panels.length;
  const draw = (ranking: Ranking): VNode => <RankingView ranking={ranking} {...props} />;
  return (
    <Section id="side-by-side" title="Side by side">
      {!isOneRanking && (
        <>
          <p class="caption">Means for the {panels[0]?.main.row.strategy} arm of each set-up.</p>
          <TableView
            name="All set-ups"
            table={overviewTable(listed)}
            views={listed.map((panel) => picker.viewOf(panel))}
          />
        </>
      )}
      <Fitted items={rankings} bytes={BYTE_BUDGET.comparison} noun="scenario" draw={draw} />
    </Section>
  );
}
