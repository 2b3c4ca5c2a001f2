import type { VNode } from "preact";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import { isSameSetup, setupTitle } from "../../scenario/setup.js";
import { VERDICTS } from "../blocks.js";
import { gateItems } from "../gate-items.js";
import { ItemList, Section } from "./blocks.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import type { PageProps } from "./trial-picker.js";
import { TrialLink } from "./waterfall-link.js";

export function Gate({ gate, panels, picker }: PageProps & { gate: ArmVerdict[] }): VNode {
  const order = ["regressed", "inconclusive", "passed"];
  const draw = (arm: ArmVerdict): VNode => {
    const panel = panels.find(({ main }) => isSameSetup(main.row, arm));
    return (
      <div class="card checks">
        <h3>
          {setupTitle(arm)} <span class={VERDICTS[arm.verdict].tone}>{arm.verdict}</span>
        </h3>
        <div class="aligned">
          <ItemList items={gateItems(arm)} />
        </div>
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
