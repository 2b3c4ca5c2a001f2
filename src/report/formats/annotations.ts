import type { Report } from "../../analysis/report.js";
import { setupTitle } from "../../scenario/setup.js";

/** Findings and failed checks as the commands by which GitHub Actions shows them on a pull request. */

const escaped = (text: string, special = /[%\r\n]/g): string => text.replace(special, encodeURIComponent);

function annotation(level: "error" | "warning", title: string, message: string): string {
  const [, file, line] = /blocks the event loop at (\S+):(\d+)/.exec(message) ?? [];
  const properties = Object.entries({ title, ...(file && { file, line }) });
  const listed = properties.map(([name, value]) => `${name}=${escaped(String(value), /[%\r\n:,]/g)}`);
  return `::${level} ${listed.join(",")}::${escaped(message)}\n`;
}

export function renderAnnotations({ summary }: Report<"gate">): string {
  const level = summary.verdict === "passed" ? "warning" : "error";
  const findings = summary.results.flatMap((row) =>
    row.findings.map(({ kind, message, fix }) =>
      annotation(level, `${kind} in ${row.scenario}`, `${message}\nFix: ${fix}`),
    ),
  );
  const checks = summary.gate.flatMap((arm) => [
    ...arm.checks
      .filter(({ verdict }) => verdict === "regressed" || (verdict === "inconclusive" && arm.verdict !== "regressed"))
      .map(({ rule, message }) => annotation("error", `${rule} in ${setupTitle(arm)}`, message)),
    ...arm.unchecked.map((gap) => annotation("warning", `Not checked in ${arm.scenario}`, `Cannot tell ${gap}`)),
  ]);
  return [...findings, ...checks].join("");
}
