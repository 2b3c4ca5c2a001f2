import type { VNode } from "preact";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { CheckSummary } from "../../analysis/report.js";
import { groupBy } from "../../base/lists.js";
import { adviceItems, cardItem, detailItems, groupTitle, leadingFailures, skipItems } from "../check.js";
import { ItemList, Section } from "./blocks.js";
import type { PageProps } from "./trial-picker.js";
import type { View } from "./view.js";
import { WaterfallLink } from "./waterfall-link.js";

export function ReportCard({ summary, panels, picker }: PageProps<CheckSummary>): VNode {
  const { checks } = summary;
  const failures = leadingFailures(checks);
  const viewOf = ({ name }: ProbeResult): View | undefined =>
    picker.viewOf(panels.find(({ main }) => main.row.scenario === name));
  const drawFailure = (check: ProbeResult): VNode => (
    <div class="card finding is-bad">
      <h3>
        {check.name} ({check.group})
      </h3>
      <div class="aligned">
        <ItemList items={detailItems({ ...check, rerun: check.rerun && `\`${check.rerun}\`` }, checks)} hasCode />
      </div>
      {viewOf(check) && (
        <p>
          <WaterfallLink view={viewOf(check)}>See the waterfall</WaterfallLink>
        </p>
      )}
    </div>
  );
  return (
    <>
      {failures.length > 0 && (
        <Section id="findings" title="What to fix">
          {failures.map(drawFailure)}
        </Section>
      )}
      <Section id="card" title="Report card">
        {groupBy(checks, ({ group }) => group).map((group) => (
          <div class="card checks">
            <h3>{groupTitle(summary, group[0].group)}</h3>
            <div class="aligned">
              <ItemList items={group.map(cardItem)} views={group.map(viewOf)} />
            </div>
            <ItemList items={[...skipItems(group), ...adviceItems(group)]} />
          </div>
        ))}
      </Section>
    </>
  );
}
