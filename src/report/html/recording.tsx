import type { VNode } from "preact";
import type { RecordingSummary } from "../../analysis/report.js";
import { bestChangeBlocks, CHANGE_TITLE, TOGETHER_TITLE, togetherBlocks } from "../recording.js";
import { Blocks, Section } from "./blocks.js";

/** What follows a recording's headline, which says where the time went. */
export function RecordingLead({ summary }: { summary: RecordingSummary }): VNode {
  return (
    <>
      <Section id="change" title={CHANGE_TITLE}>
        <Blocks blocks={bestChangeBlocks(summary.recording)} name={CHANGE_TITLE} />
      </Section>
      <Section id="together" title={TOGETHER_TITLE}>
        <Blocks blocks={togetherBlocks(summary)} name={TOGETHER_TITLE} />
      </Section>
    </>
  );
}
