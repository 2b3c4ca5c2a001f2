import { isSameArm } from "../../analysis/arm.js";
import type { Check } from "../../analysis/gate/checks.js";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import type { Report } from "../../analysis/report.js";
import type { Row } from "../../analysis/row.js";
import { standingName } from "../../analysis/suite/leaderboard.js";
import { formatCount, formatMs, formatShare, plural } from "../../base/format.js";
import { groupBy, present } from "../../base/lists.js";
import { setupTitle } from "../../scenario/setup.js";
import { itemText, type ListItem } from "../blocks.js";
import { detailItems, probeMessage } from "../kinds/check.js";
import { changeSentences } from "../kinds/comparison.js";
import { acceptItems, ruleItem } from "../kinds/gate.js";
import { savingSentence } from "../kinds/logs.js";
import { timeSentence } from "../kinds/recording.js";
import { rowProblems, trialNounOf } from "../kinds/shared.js";
import { armsOf, type PanelArm } from "../panels.js";
import { failedCallsCell } from "../tables.js";
import { printable } from "../text.js";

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

const itemLines = (items: ListItem[]): string => items.map((item) => `${item.label}: ${itemText(item)}`).join("\n");

/** What went wrong comes first, since a time means little if the trials behind it did not do the task. */
function rowMessage(row: Row): string {
  const { trials, failed, incorrect, wallMs, failedCalls } = row;
  const total = trials + failed;
  const wrong = incorrect === null ? "" : `, and ${plural(incorrect, "was", "were")} not correct`;
  const time = wallMs ? `, in a mean of ${formatMs(wallMs.mean)}` : "";
  const calls = failedCalls ? ` On average, ${failedCallsCell(row)?.text} tool calls failed.` : "";
  return `${formatCount(failed)} of ${plural(total, trialNounOf(row.strategy))} failed${wrong}. ${formatCount(trials)} completed${time}.${calls}`;
}

/** What a report is there to say, if no case says it. The first case carries it. */
function answerOf({ kind, summary }: Report): string[] {
  if (kind === "recording") return present([timeSentence(summary.recording), summary.recording.changes[0]?.advice]);
  if (kind === "logs") return [savingSentence(summary)];
  return kind === "comparison" ? [changeSentences(summary).join(" ")] : [];
}

const totalMsOf = (arm: PanelArm | undefined): number => arm?.drawing.walls.reduce((sum, ms) => sum + ms, 0) ?? 0;

const wentWrong = ({ trials, failed, correct }: Row): boolean => !trials || failed > trials || (correct ?? 1) < 0.5;

function uncheckedOf({ unchecked }: ArmVerdict): Check[] {
  const message = unchecked.map((text) => `Could not check ${text}`).join("\n");
  return message ? [{ rule: "could not check", verdict: "shown", estimate: null, message }] : [];
}

/** A probe that did not fail the command is not a failure in CI either. */
function probeCases(report: Report<"check">): Case[] {
  const { verdict, checks } = report.summary;
  const arms = armsOf(report);
  const skip = verdict === "inconclusive" ? "error" : "skipped";
  return checks.map((check) => {
    const { name, group, status, counts } = check;
    const failed = counts ? "failure" : "skipped";
    return {
      suite: group,
      name,
      problem: status === "passed" ? undefined : status === "failed" ? failed : skip,
      message: probeMessage(check),
      details: itemLines(detailItems(check, checks)),
      ms: totalMsOf(arms.find(({ row }) => row.scenario === name)),
    };
  });
}

function ruleCases(report: Report<"gate">): Case[] {
  // An inconclusive rule is an error rather than a skip, because CI shows a skip as green.
  const problems = { regressed: "failure", inconclusive: "error", passed: undefined, shown: undefined } as const;
  const arms = armsOf(report);
  return report.summary.gate.flatMap((verdict) => {
    const own = arms.filter(({ row }) => isSameArm(verdict, row));
    return [...verdict.checks, ...uncheckedOf(verdict)].map((check, index) => ({
      suite: setupTitle(verdict),
      name: check.rule,
      problem: verdict.checks.includes(check) ? problems[check.verdict] : "skipped",
      message: itemText(ruleItem(check)),
      details: itemLines([...(check.verdict === "regressed" ? acceptItems(verdict) : []), ...rowProblems(own)]),
      // The rules share their trials, and CI adds up the cases' times, so only the first rule gets the time.
      ms: index ? 0 : totalMsOf(own[0]),
    }));
  });
}

function armCases(report: Report): Case[] {
  return armsOf(report).map((arm, index) => ({
    suite: present([arm.row.run, setupTitle(arm.row)]).join(": "),
    name: arm.row.strategy,
    problem: wentWrong(arm.row) ? "error" : undefined,
    message: rowMessage(arm.row),
    details: present([...(index ? [] : answerOf(report)), itemLines(rowProblems([arm]))]).join("\n"),
    ms: totalMsOf(arm),
  }));
}

function casesOf(report: Report): Case[] {
  const { stopped, leaderboard = [], suite } = report.summary;
  const standings = leaderboard.map(
    (each, index): Case => ({
      suite: suite?.name ?? "",
      name: standingName(each, leaderboard),
      problem: each.score ? undefined : "error",
      message: each.score
        ? `It scores ${formatShare(each.score.value)} on ${plural(each.tasks, "task")}.`
        : "No trial could be judged.",
      details: index ? "" : (suite?.message ?? ""),
      ms: 0,
    }),
  );
  const own =
    report.kind === "check"
      ? probeCases(report)
      : report.kind === "gate"
        ? ruleCases(report)
        : suite
          ? []
          : armCases(report);
  const cases = [...standings, ...own];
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
