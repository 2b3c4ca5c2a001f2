import type { VNode } from "preact";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import { groupBy } from "../../base/lists.js";
import { isSameSetup, setupTitle } from "../../scenario/matrix.js";
import { gateItems, type Item, troubleItems } from "../outline.js";
import { type Panel, type PanelArm, titleOf } from "../panels.js";
import { ItemList, Section } from "./blocks.js";
import type { Curator } from "./curate.js";
import { Fitted, ROOM } from "./room.js";

export const VERDICTS = {
  passed: { mark: "✓", tone: "good" },
  regressed: { mark: "✗", tone: "bad" },
  inconclusive: { mark: "?", tone: "warn" },
} as const;

function TrialLink({ curator, panel, trial }: { curator: Curator; panel: Panel; trial: number }): VNode {
  const place = curator.placeOf(panel, trial);
  const { noun } = curator.gallery;
  return place === undefined ? (
    <span class="faint">
      First seen in {noun} {trial}, which this page does not hold.
    </span>
  ) : (
    <a href="#waterfall" data-panel={place} data-trial={trial}>
      See {noun} {trial}
    </a>
  );
}

export function Gate({ gate, panels, curator }: { gate: ArmVerdict[]; panels: Panel[]; curator: Curator }): VNode {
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
            <TrialLink curator={curator} panel={panel} trial={arm.badTrial} />
          </p>
        )}
      </div>
    );
  };
  const worstFirst = gate.toSorted((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
  return (
    <Section id="gate" title="The gate's rules">
      <Fitted items={worstFirst} bytes={ROOM.gate} noun="set-up" draw={draw} />
    </Section>
  );
}

interface Trouble {
  item: Item;
  where: string;
  panel: Panel;
  trial: number | undefined;
}

function failedTrial(arms: PanelArm[], message: string): number | undefined {
  return arms.flatMap(({ drawing }) => drawing.trials).find(({ trace }) => trace.failure?.message === message)?.trial;
}

function troublesOf(panel: Panel): Trouble[] {
  return groupBy(panel.arms, ({ row }) => row.run).flatMap((arms) =>
    troubleItems(arms.map(({ row }) => row)).map((item) => ({
      item:
        panel.main.row.strategy === "log" ? { ...item, label: item.label.replace(" trial", " conversation") } : item,
      where: [arms[0].row.run, titleOf(arms[0].row)].filter(Boolean).join(": "),
      panel,
      trial: item.trial ?? failedTrial(arms, item.text),
    })),
  );
}

/** Findings and failures. One that several set-ups share is listed once, with the evidence from each. */
export function Findings({ panels, curator }: { panels: Panel[]; curator: Curator }): VNode {
  const groups = groupBy(panels.flatMap(troublesOf), ({ item }) => item.label);
  const isAlone = panels.length === 1 && !panels[0]?.main.row.run;
  const evidence = ({ item, where, panel, trial }: Trouble): VNode => (
    <p class="evidence">
      {!isAlone && <b>{where}: </b>}
      {item.text} {trial !== undefined && <TrialLink curator={curator} panel={panel} trial={trial} />}
    </p>
  );
  const draw = (group: (typeof groups)[number]): VNode => {
    const { label, tone, more } = group[0].item;
    return (
      <div class={`card finding is-${tone}`}>
        <h3>{label}</h3>
        <Fitted items={group} bytes={ROOM.findings / Math.min(groups.length + 1, 20)} noun="set-up" draw={evidence} />
        {more && <p class="fix">{more}</p>}
      </div>
    );
  };
  return (
    <Section id="findings" title="Findings">
      {groups.length ? (
        <Fitted items={groups} bytes={ROOM.findings} noun="finding" draw={draw} />
      ) : (
        <p class="faint">None.</p>
      )}
    </Section>
  );
}
