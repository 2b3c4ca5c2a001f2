import type { VNode } from "preact";
import type { LogSummary } from "../../analysis/log/summarise.js";
import { conversationBlocks, modelBlocks } from "../log.js";
import type { Panel } from "../panels.js";
import { Blocks, Section } from "./blocks.js";
import { LeftOut } from "./byte-budget.js";
import { BatchSizeChart, MAX_CHARTED, SpreadChart, UsageCharts } from "./charts.js";
import { IdealTable } from "./ideal.js";

export function LogTraffic({ facts, panels }: { facts: LogSummary; panels: Panel[] }): VNode {
  const arms = panels.slice(0, MAX_CHARTED).map(({ main }) => main);
  return (
    <Section id="figures" title={facts.source === "log" ? "What the logs hold" : "What the recording holds"}>
      <Blocks blocks={modelBlocks(facts)} name="Models" />
      <IdealTable arms={arms} />
      <div class="charts">
        <BatchSizeChart batchSizes={facts.batchSizes} />
        {arms.length > 0 && <SpreadChart arms={arms} noun="conversation" />}
        {arms.length > 0 && <UsageCharts arms={arms} noun="conversation" />}
      </div>
      <LeftOut count={panels.length - arms.length} noun="model" />
      <Blocks blocks={conversationBlocks(facts)} name="Conversations" />
    </Section>
  );
}
