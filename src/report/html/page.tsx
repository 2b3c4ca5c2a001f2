import type { VNode } from "preact";
import { isCheckSummary } from "../check.js";
import { isLogSummary } from "../log.js";
import { isRecordingSummary } from "../recording.js";
import { Changes } from "./changes.js";
import { ReportCard } from "./check.js";
import { Findings, hasFindings } from "./findings.js";
import { Gate } from "./gate.js";
import { Candidates, LogAnswer, LogTraffic } from "./logs.js";
import { Opening } from "./opening.js";
import { RecordingLead } from "./recording.js";
import { Setups } from "./setups.js";
import { SideBySide } from "./side-by-side.js";
import type { PageProps } from "./trial-picker.js";
import { WaterfallSection } from "./waterfall-section.js";

/** Every kind of page gives what to change first, then the waterfall that shows why, and then the figures. */
function Sections(props: PageProps): VNode {
  const { summary, panels } = props;
  const waterfall = panels.length > 0 && <WaterfallSection {...props} />;
  if (isCheckSummary(summary)) {
    return (
      <>
        <ReportCard {...props} summary={summary} />
        {waterfall}
      </>
    );
  }
  const findings = <Findings {...props} />;
  const [early, late] = hasFindings(panels) ? [findings, null] : [null, findings];
  if (isLogSummary(summary)) {
    return (
      <>
        {isRecordingSummary(summary) ? <RecordingLead summary={summary} /> : <LogAnswer facts={summary} />}
        {early}
        {summary.candidates.length > 0 && <Candidates {...props} summary={summary} />}
        {waterfall}
        <LogTraffic {...props} summary={summary} />
        {!summary.candidates.length && Boolean(summary.totals.toolCalls) && <Candidates {...props} summary={summary} />}
        {late}
      </>
    );
  }
  return (
    <>
      {summary.gate && <Gate {...props} gate={summary.gate} />}
      {summary.gate && early}
      {summary.changes ? <Changes {...props} /> : panels.length > 1 && <SideBySide {...props} />}
      {!summary.gate && early}
      {waterfall}
      {panels.length > 0 && <Setups {...props} />}
      {summary.verdict !== "regressed" && late}
    </>
  );
}

export function Page(props: PageProps): VNode {
  return (
    <main>
      <Opening {...props} />
      <Sections {...props} />
    </main>
  );
}
