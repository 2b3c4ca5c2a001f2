import type { VNode } from "preact";
import { groupBy } from "../../base/lists.js";
import type { Item } from "../blocks.js";
import { type Panel, type PanelArm, titleOf } from "../panels.js";
import { findingItems } from "../row-items.js";
import { Section } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import { withCode } from "./inline.js";
import type { PageProps } from "./trial-picker.js";
import { TrialLink } from "./waterfall-link.js";

interface FindingEntry {
  item: Item;
  where: string;
  panel: Panel;
  trial: number | undefined;
}

function failedTrial(arms: PanelArm[], message: string): number | undefined {
  return arms.flatMap(({ drawing }) => drawing.trials).find(({ trace }) => trace.failure?.message === message)?.trial;
}

function findingsOf(panel: Panel): FindingEntry[] {
  return groupBy(panel.arms, ({ row }) => row.run).flatMap((arms) =>
    findingItems(arms.map(({ row }) => row)).map((item) => ({
      item,
      where: [arms[0].row.run, titleOf(arms[0].row)].filter(Boolean).join(": "),
      panel,
      trial: item.trial ?? failedTrial(arms, item.text),
    })),
  );
}

export const hasFindings = (panels: Panel[]): boolean => panels.some((panel) => findingsOf(panel).length > 0);

/** Findings and failures. One that several set-ups share is listed once, with the evidence from each. */
export function Findings({ panels, picker }: PageProps): VNode {
  const groups = groupBy(panels.flatMap(findingsOf), ({ item }) => item.label);
  const isAlone = panels.length === 1 && !panels[0]?.main.row.run;
  const evidence = ({ item, where, panel, trial }: FindingEntry): VNode => (
    <p class="evidence">
      {!isAlone && <b>{where}: </b>}
      {item.text} {trial !== undefined && <TrialLink picker={picker} panel={panel} trial={trial} />}
    </p>
  );
  const draw = (group: (typeof groups)[number]): VNode => {
    const { label, tone, more } = group[0].item;
    return (
      <div class={`card finding is-${tone}`}>
        <h3>{label}</h3>
        <Fitted
          items={group}
          bytes={BYTE_BUDGET.findings / Math.min(groups.length + 1, 20)}
          noun="set-up"
          draw={evidence}
        />
        {more && <p class="fix">{withCode(more)}</p>}
      </div>
    );
  };
  return (
    <Section id="findings" title="Findings">
      {groups.length ? (
        <Fitted items={groups} bytes={BYTE_BUDGET.findings} noun="finding" draw={draw} />
      ) : (
        <p class="faint">None.</p>
      )}
    </Section>
  );
}
