import type { ArmName } from "../analysis/arm.js";
import type { Report, Summary } from "../analysis/report.js";
import { groupBy } from "../base/lists.js";
import { formatMs, plural } from "../base/words.js";
import { setupTitle } from "../scenario/matrix.js";
import { troubleItems } from "./outline.js";
import { printable } from "./text.js";

interface Case {
  suite: string;
  name: string;
  /** JUnit's word for how it went wrong, if it did. */
  problem?: "failure" | "error";
  message: string;
  details: string;
}

const xml = (text: string): string => printable(text).replace(/[&<>"'\n]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** A gate gives a case for each rule; any other run, one for each arm. No answer is an error, never a skip, which CI shows green. */
function casesOf({ gate, results, stopped }: Summary): Case[] {
  const detailsOf = (arm: ArmName): string =>
    troubleItems(results.filter((row) => setupTitle(row) === setupTitle(arm) && row.strategy === arm.strategy))
      .map(({ label, text, more = "" }) => `${label}: ${text}\n${more}`)
      .join("\n");
  const PROBLEMS = { regressed: "failure", inconclusive: "error", passed: undefined, shown: undefined } as const;
  const cases: Case[] = gate
    ? gate.flatMap((arm) =>
        arm.checks.map(({ rule, verdict, message }) => ({
          suite: setupTitle(arm),
          name: rule,
          problem: PROBLEMS[verdict],
          message,
          details: detailsOf(arm),
        })),
      )
    : results.map((row) => ({
        suite: [row.run, setupTitle(row)].filter(Boolean).join(": "),
        name: row.strategy,
        problem: row.trials ? undefined : "error",
        message: `${plural(row.trials, "trial")} completed${row.wallMs ? `, in a mean of ${formatMs(row.wallMs.mean)}` : ""}.`,
        details: detailsOf(row),
      }));
  return stopped
    ? [...cases, { suite: "abreast", name: "ran to its end", problem: "error", message: stopped, details: "" }]
    : cases;
}

function counts(cases: Case[]): string {
  const count = (problem: Case["problem"]): number => cases.filter((each) => each.problem === problem).length;
  return `tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}"`;
}

function renderCase({ suite, name, problem, message, details }: Case): string {
  const text = xml(`${message}\n${details}`.trim());
  const body = problem
    ? `<${problem} message="${xml(message)}">${text}</${problem}>`
    : `<system-out>${text}</system-out>`;
  return `    <testcase classname="${xml(suite)}" name="${xml(name)}">\n      ${body}\n    </testcase>`;
}

export function renderJunit({ summary }: Report): string {
  const cases = casesOf(summary);
  const suites = groupBy(cases, ({ suite }) => suite).flatMap((group) => [
    `  <testsuite name="${xml(group[0].suite)}" ${counts(group)}>`,
    `    <properties><property name="provenance" value="${xml(summary.provenance)}"/></properties>`,
    ...group.map(renderCase),
    "  </testsuite>",
  ]);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="abreast" ${counts(cases)}>`,
    ...suites,
    "</testsuites>",
    "",
  ].join("\n");
}
