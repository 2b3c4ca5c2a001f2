import type { VNode } from "preact";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import { groupBy } from "../../base/lists.js";
import { isSameSetup, setupTitle } from "../../scenario/matrix.js";
import { findingItems, gateItems, type Item, VERDICTS } from "../blocks.js";
import { type Panel, type PanelArm, titleOf } from "../panels.js";
import { ItemList, Section } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import type { TrialPicker } from "./trial-picker.js";

function TrialLink({ picker, panel, trial }: { picker: TrialPicker; panel: Panel; trial: number }): VNode {
  const place = picker.placeOf(panel, trial);
  const { noun } = picker.gallery;
  return place === undefined ? (
    <span class="faint">
      First seen in {noun} {trial}, which this page does not hold.
    </span>
  ) : (
    <a href="#waterfall" data-panel={place} data-trial={trial}>
      See {noun === "recording" ? "the waterfall" : `${noun} ${trial}`}
    </a>
  );
}

export function Gate({ gate, panels, picker }: { gate: ArmVerdict[]; panels: Panel[]; picker: TrialPicker }): VNode {
  const order = ["regressed", "inconclusive", "passed"];
  const draw = (arm: ArmVerdict): VNode => {
    const panel = panels.find(({ main }) => isSameSetup(main.row, arm));
    return (
      <div class="card checks">
        <h3>
          {setupTitle(arm)} <span class={VERDICTS[arm.verdict].tone}>{arm.verdict}</span>
        </h3>
        <ItemList items={gateItems(arm)} />
        {panel && arm.badTrial !== null && (
          <p>
            <TrialLink picker={picker} panel={panel} trial={arm.badTrial} />
          </p>
        )}
      </div>
    );
  };
  const worstFirst = gate.toSorted((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
  return (
    <Section id="gate" title="The gate's rules">
      <Fitted items={worstFirst} bytes={BYTE_BUDGET.gate} noun="set-up" draw={draw} />
    </Section>
  );
}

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

/** Findings and failures. One that several set-ups share is listed once, with the evidence from each. */
export function Findings({ panels, picker }: { panels: Panel[]; picker: TrialPicker }): VNode {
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
        {more && <p class="fix">{more}</p>}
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
