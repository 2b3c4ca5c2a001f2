import type { VNode } from "preact";
import type { Change } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import { changeBlocks } from "../changes.js";
import { placeOf } from "../summary-sentences.js";
import type { Table } from "../tables.js";
import { Blocks, Section } from "./blocks.js";
import type { PageProps } from "./trial-picker.js";
import type { View } from "./view.js";

const keyOf = (arm: Row | Change): string => `${placeOf(arm)} ${arm.strategy}`;

export function Changes({ summary, panels, picker }: PageProps): VNode {
  const views = new Map(
    panels.flatMap((panel) => panel.arms.map(({ row }, arm) => [keyOf(row), picker.viewOf(panel, { arm })] as const)),
  );
  const viewsOf = ({ changes = [] }: Table): (View | undefined)[] => changes.map((change) => views.get(keyOf(change)));
  return (
    <Section id="changes" title="What changed">
      <Blocks blocks={changeBlocks(summary)} name="Changes" viewsOf={viewsOf} linkColumn={1} isOrdered />
    </Section>
  );
}
