import type { Report } from "../../analysis/report.js";
import type { Medium, ReportLayout } from "../blocks.js";
import { checkLayout } from "./check.js";
import { comparisonLayout } from "./comparison.js";
import { gateLayout } from "./gate.js";
import { logsLayout } from "./logs.js";
import { recordingLayout } from "./recording.js";
import { runLayout } from "./run.js";
import { suiteLayout } from "./suite.js";

export function layOut(report: Report, medium: Medium = {}): ReportLayout {
  const { leaderboard, suite } = report.summary;
  if (leaderboard && suite)
    return suiteLayout(report as Parameters<typeof suiteLayout>[0], { leaderboard, suite }, medium);
  switch (report.kind) {
    case "run":
      return runLayout(report, medium);
    case "gate":
      return gateLayout(report, medium);
    case "comparison":
      return comparisonLayout(report, medium);
    case "check":
      return checkLayout(report, medium);
    case "logs":
      return logsLayout(report, medium);
    case "recording":
      return recordingLayout(report, medium);
  }
}
