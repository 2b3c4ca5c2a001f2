import { type ArmName, isSameArm } from "../analysis/arm.js";
import type { ProbeResult } from "../analysis/check/result.js";
import type { Check } from "../analysis/gate/checks.js";
import type { ArmVerdict } from "../analysis/gate/judge.js";
import type { Drawing, Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, formatMs, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { setupTitle } from "../scenario/setup.js";
import { type Item, textOf } from "./blocks.js";
import { changeSentence } from "./changes.js";
import { detailItems, outcomeOf } from "./check.js";
import { acceptItems, checkItem } from "./gate-items.js";
import { isLogSummary } from "./log.js";
import { savingSentence } from "./log-answer.js";
import { isRecordingSummary, timeSentence } from "./recording.js";
import { findingItems, trialNounOf } from "./row-items.js";
import { failedCallsCell } from "./tables.js";
import { printable } from "./text.js";

interface Case {
  suite: string;
  name: string;
  /** The JUnit element for a case that did not pass. */
  problem?: "failure" | "error" | "skipped";
  message: string;
  details: string;
  /** The total wall time of its completed trials, or 0 if that is unknown. */
  ms: number;
}

const xml = (text: string): string => printable(text).replace(/[&<>"'\n]/g, (mark) => `&#${mark.charCodeAt(0)};`);

const linesOf = (items: Item[]): string => items.map((item) => `${item.label}: ${textOf(item)}`).join("\n");

/** What went wrong comes first, since a time means little if the trials behind it did not do the task. */
function rowMessage(row: Row): string {
  const { trials, failed, incorrect, wallMs, failedCalls } = row;
  const total = trials + failed;
  const wrong = incorrect === null ? "" : `, and ${plural(incorrect, "was", "were")} not correct`;
  const time = wallMs ? `, in a mean of ${formatMs(wallMs.mean)}` : "";
  const calls = failedCalls ? ` On average, ${failedCallsCell(row)} tool calls failed.` : "";
  return `${formatCount(failed)} of ${plural(total, trialNounOf(row.strategy))} failed${wrong}. ${formatCount(trials)} completed${time}.${calls}`;
}

/** What a report is there to say, if no case says it. The first case carries it. */
function answerOf(summary: Summary): string | undefined {
  if (isRecordingSummary(summary))
    return present([timeSentence(summary.recording), summary.recording.changes[0]?.advice]).join("\n");
  return isLogSummary(summary) ? savingSentence(summary) : summary.changes && changeSentence(summary);
}

const wentWrong = ({ trials, failed, correct }: Row): boolean => !trials || failed > trials || (correct ?? 1) < 0.5;

function uncheckedOf({ unchecked }: ArmVerdict): Check[] {
  const message = unchecked.map((text) => `Could not check ${text}`).join("\n");
  return message ? [{ rule: "could not check", verdict: "shown", estimate: null, message }] : [];
}

/** A probe that did not fail the command is not a failure in CI either. */
function probeCases(
  { summary: { verdict, results }, drawings }: { summary: Summary; drawings: Drawing[] },
  checks: ProbeResult[],
): Case[] {
  const skip = verdict === "inconclusive" ? "error" : "skipped";
  return checks.map((check) => {
    const { name, group, status, counts } = check;
    const failed = counts ? "failure" : "skipped";
    return {
      suite: group,
      name,
      problem: status === "passed" ? undefined : status === "failed" ? failed : skip,
      message: outcomeOf(check),
      details: linesOf(detailItems(check, checks)),
      ms: drawings[results.findIndex(({ scenario }) => scenario === name)]?.walls[0] ?? 0,
    };
  });
}

/** A gate has a case for each rule, and any other run has a case for each arm. */
function casesOf(report: Report): Case[] {
  const { drawings } = report;
  const { gate, checks, results, stopped }: Summary = report.summary;
  const findingsOf = (arm: ArmName): Item[] => findingItems(results.filter((row) => isSameArm(arm, row)));
  const msOfRow = (index: number): number => drawings[index]?.walls.reduce((sum, ms) => sum + ms, 0) ?? 0;
  // An inconclusive rule is an error rather than a skip, because CI shows a skip as green.
  const PROBLEMS = { regressed: "failure", inconclusive: "error", passed: undefined, shown: undefined } as const;
  const armCases = (): Case[] =>
    gate
      ? gate.flatMap((arm) =>
          [...arm.checks, ...uncheckedOf(arm)].map((check, index) => ({
            suite: setupTitle(arm),
            name: check.rule,
            problem: arm.checks.includes(check) ? PROBLEMS[check.verdict] : "skipped",
            message: textOf(checkItem(check)),
            details: linesOf([...(check.verdict === "regressed" ? acceptItems(arm) : []), ...findingsOf(arm)]),
            // The rules share their trials, and CI adds up the cases' times, so only the first rule gets the time.
            ms: index ? 0 : msOfRow(results.findIndex((row) => isSameArm(arm, row))),
          })),
        )
      : results.map((row, index) => ({
          suite: [row.run, setupTitle(row)].filter(Boolean).join(": "),
          name: row.strategy,
          problem: wentWrong(row) ? "error" : undefined,
          message: rowMessage(row),
          details: present([!index && answerOf(report.summary), linesOf(findingItems([row]))]).join("\n"),
          ms: msOfRow(index),
        }));
  const cases = checks ? probeCases(report, checks) : armCases();
  return stopped
    ? [...cases, { suite: "abreast", name: "ran to its end", problem: "error", message: stopped, details: "", ms: 0 }]
    : cases;
}

const time = (ms: number): string => `time="${(ms / 1000).toFixed(3)}"`;

function totals(cases: Case[]): string {
  const count = (problem: Case["problem"]): number => cases.filter((each) => each.problem === problem).length;
  const ms = cases.reduce((sum, each) => sum + each.ms, 0);
  return `tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}" ${time(ms)}`;
}

function renderCase({ suite, name, problem, message, details, ms }: Case): string {
  const text = xml(`${message}\n${details}`.trim());
  const body = problem
    ? `<${problem} message="${xml(message)}">${text}</${problem}>`
    : `<system-out>${text}</system-out>`;
  return `    <testcase classname="${xml(suite)}" name="${xml(name)}" ${time(ms)}>\n      ${body}\n    </testcase>`;
}

export function renderJunit(report: Report): string {
  const { summary } = report;
  const cases = casesOf(report);
  // Ant's schema takes a time with no fraction and no zone. This one is in UTC.
  const timestamp = new Date().toISOString().slice(0, 19);
  const suites = groupBy(cases, ({ suite }) => suite).flatMap((group) => [
    `  <testsuite name="${xml(group[0].suite)}" ${totals(group)} timestamp="${timestamp}">`,
    `    <properties><property name="provenance" value="${xml(summary.provenance)}"/></properties>`,
    ...group.map(renderCase),
    "  </testsuite>",
  ]);
  const root = [`<testsuites name="abreast" ${totals(cases)}>`, ...suites, "</testsuites>"];
  return `<?xml version="1.0" encoding="UTF-8"?>\n${root.join("\n")}\n`;
}
