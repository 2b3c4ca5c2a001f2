import type { FindingKind } from "../../dist/types/index.js";
import { type Framework, isInSource } from "./frameworks.ts";
import {
  kindsOf,
  rowsOf,
  type ScenarioName,
  SUBJECTS,
  type Subject,
  shortcutsOf,
  TIMED_SCENARIOS,
  wallMsOf,
} from "./measure.ts";

/** Each is answered by whether its scenario draws its finding. */
const QUESTIONS: { heading: string; scenario: ScenarioName; kind: FindingKind }[] = [
  { heading: "Overlaps reads", scenario: "meridian", kind: "ran-serially" },
  { heading: "Keeps writes in order", scenario: "order", kind: "write-race" },
  { heading: "Stops after a failed write", scenario: "failed-write", kind: "write-race" },
  { heading: "Keeps siblings", scenario: "meridian-outage", kind: "lost-siblings" },
  { heading: "Keeps to the limit", scenario: "fan-out", kind: "over-limit" },
];

export const FRAMEWORKS: Framework[] = [...new Set(SUBJECTS.flatMap(({ framework }) => framework ?? []))];

export const seconds = (ms: number): string => (ms / 1000).toFixed(2);
export const code = (text: string): string => `\`${text}\``;

/** Padded as the formatter would, so that a rewritten page passes lint. */
function table(headings: string[], rows: string[][]): string {
  const widths = headings.map((heading, column) =>
    Math.max(heading.length, ...rows.map((row) => row[column]?.length ?? 0)),
  );
  return [headings, widths.map((width) => "-".repeat(width)), ...rows]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

function answer(subject: Subject, { scenario, kind }: (typeof QUESTIONS)[number]): string {
  const rows = rowsOf(subject, scenario);
  const seen = rows.filter(({ findings }) => findings.some((finding) => finding.kind === kind)).length;
  if (seen) return seen === rows.length ? "**no**" : `**no** in ${seen} of ${rows.length}`;
  // A run that broke off has not shown the fault to be absent.
  return rows.some(({ failed }) => failed) ? "failed" : "yes";
}

export function behaviourTable(): string {
  const asked = new Set<string>(QUESTIONS.map(({ kind }) => kind));
  const rows = SUBJECTS.map((subject) => {
    const others = [...kindsOf(subject)].filter((kind) => !asked.has(kind));
    return [subject.name, ...QUESTIONS.map((each) => answer(subject, each)), others.map(code).join(", ") || "none"];
  });
  return table(["Loop", ...QUESTIONS.map(({ heading }) => heading), "Other findings"], rows);
}

export function wallTable(): string {
  const cell = (subject: Subject, scenario: ScenarioName): string => {
    const wallMs = wallMsOf(subject, scenario);
    return wallMs === null ? "failed" : `${seconds(wallMs)}${shortcutsOf(subject, scenario).length ? " †" : ""}`;
  };
  const rows = SUBJECTS.map((subject) => [subject.name, ...TIMED_SCENARIOS.map((name) => cell(subject, name))]);
  return table(["Loop", ...TIMED_SCENARIOS.map(code)], rows);
}

/** Only causes that were both seen in the run and found in the installed source. */
export function causeTable(): string {
  const rows = FRAMEWORKS.flatMap((framework) => {
    const seen = SUBJECTS.filter((subject) => subject.framework === framework).flatMap((each) => [...kindsOf(each)]);
    return framework.causes.flatMap((cause) => {
      const kinds = cause.kinds.filter((kind) => seen.includes(kind));
      if (!kinds.length || !isInSource(framework, cause)) return [];
      const place = `${code(cause.function)} in ${code(cause.file)}`;
      return [[framework.package, kinds.map(code).join(", "), place, cause.explanation]];
    });
  });
  return table(["Package", "Finding", "Where", "Why"], rows);
}
