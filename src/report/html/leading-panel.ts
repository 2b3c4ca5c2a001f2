import type { Summary } from "../../analysis/report.js";
import { isSameSetup } from "../../scenario/setup.js";
import { comparisonsOf } from "../changes.js";
import { leadingFailures } from "../check.js";
import { worstFirst } from "../overview.js";
import type { Panel } from "../panels.js";

/** The set-up that the headline is about, which the page opens on. */
export function leadingPanel(summary: Summary, panels: Panel[]): Panel | undefined {
  const { source, gate, checks = [], rankings } = summary;
  const [failed] = leadingFailures(checks);
  if (failed) return panels.find(({ main }) => main.row.scenario === failed.name);
  const first = rankings[0]?.places.find(({ rank }) => rank === 1);
  const best = rankings[0] && first && { scenario: rankings[0].scenario, ...first };
  const name = gate?.find(({ verdict }) => verdict === "regressed") ?? comparisonsOf(summary)[0]?.changes[0] ?? best;
  const named = panels.find(({ arms }) => name && arms.some(({ row }) => isSameSetup(row, name)));
  // Logs list their most used model first, and a probe that passed may have failed calls by design.
  return named ?? (source === "log" || checks.length ? panels : worstFirst(panels))[0];
}
