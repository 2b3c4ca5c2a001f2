import type { VNode } from "preact";
import type { LogFacts } from "../../analysis/log/facts.js";
import { conversationBlocks, modelBlocks } from "../log.js";
import type { Panel } from "../panels.js";
import { Blocks, Section } from "./blocks.js";
import { LeftOut } from "./byte-budget.js";
import { BatchSizeChart, MAX_CHARTED, SpreadChart, UsageCharts } from "./charts.js";

export function LogTraffic({ facts, panels }: { facts: LogFacts; panels: Panel[] }): VNode {
  const arms = panels.slice(0, MAX_CHARTED).map(({ main }) => main);
  return (
    <Section id="figures" title="What the logs hold">
      <Blocks blocks={modelBlocks(facts)} name="Models" />
      <div class="charts">
        <BatchSizeChart batchSizes={facts.batchSizes} />
        <SpreadChart arms={arms} noun="conversation" />
        <UsageCharts arms={arms} noun="conversation" />
      </div>
      <LeftOut count={panels.length - arms.length} noun="model" />
      <Blocks blocks={conversationBlocks(facts)} name="Conversations" />
    </Section>
  );
}
