import type { VNode } from "preact";
import type { LogFacts } from "../../analysis/log/facts.js";
import { candidateBlocks, conversationBlocks, modelBlocks } from "../log.js";
import type { Panel } from "../panels.js";
import { Blocks, Section } from "./blocks.js";
import { LeftOut } from "./byte-budget.js";
import { BatchSizeChart, MAX_CHARTED, SpreadChart, UsageCharts } from "./charts.js";

export function LogTraffic({ facts, panels }: { facts: LogFacts; panels: Panel[] }): VNode {
  const arms = panels.slice(0, MAX_CHARTED).map(({ main }) => main);
  const [, ...models] = modelBlocks(facts, "");
  return (
    <Section id="figures" title="What the logs hold">
      <Blocks blocks={models} name="Models" />
      <div class="charts">
        <BatchSizeChart batchSizes={facts.batchSizes} />
        <SpreadChart arms={arms} noun="conversation" />
        <UsageCharts arms={arms} noun="conversation" isEstimate={false} />
      </div>
      <LeftOut count={panels.length - arms.length} noun="model" />
      <Blocks blocks={conversationBlocks(facts)} name="Conversations" />
    </Section>
  );
}

export function LogCandidates({ facts }: { facts: LogFacts }): VNode | null {
  const [heading, ...blocks] = candidateBlocks(facts);
  return heading?.type === "heading" ? (
    <Section id="candidates" title={heading.text}>
      <Blocks blocks={blocks} name={heading.text} />
    </Section>
  ) : null;
}
