import type { Change, Report } from "../../analysis/report.js";
import type { Estimate } from "../../analysis/statistics.js";
import { formatPoints } from "../../analysis/suite/gate.js";
import { type Leaderboard, type Standing, standingName } from "../../analysis/suite/leaderboard.js";
import {
  clip,
  formatChange,
  formatCount,
  formatMean,
  formatMs,
  formatShare,
  formatUsd,
  plural,
} from "../../base/format.js";
import { present } from "../../base/lists.js";
import { setupTitle } from "../../scenario/setup.js";
import {
  type Block,
  type Cell,
  heading,
  inSection,
  itemBlocks,
  type ListItem,
  type Medium,
  pageOnly,
  paragraph,
  type ReportLayout,
  type Section,
  VERDICTS,
} from "../blocks.js";
import { KEYS } from "../charts.js";
import { type ColumnOf, formatPerResponse, numberCell, rangeCell, shown, tableOf } from "../tables.js";
import { shortText } from "../text.js";
import { ruleItems, verdictSentences } from "./gate.js";
import { seedSentence } from "./setups.js";
import { closingOf } from "./shared.js";

const BOARD: Section = { id: "leaderboard", title: "Leaderboard" };
const RULES: Section = { id: "gate", title: "The gate's rules" };
const BAD: Section = { id: "bad", title: "Why trials were bad" };
const GRID: Section = { id: "tasks", title: "Tasks" };
const MAX_IN_GRID = 200;
const FEW_BAD = 4;

const wholeShare = (share: number): string => `${Math.round(100 * share)}%`;
const points = (share: number): string => formatPoints(share, Math.abs(share) < 0.005 ? 1 : 0);

export function leaderboardTable({ leaderboard: board, suite }: Leaderboard): Block {
  const versus = (estimate: Estimate | null): Cell | null =>
    estimate && {
      text: `${formatPoints(estimate.value)} (${rangeCell(estimate, points)?.text ?? "no spread"})`,
      value: estimate.value,
    };
  const tokens = ({ inputTokens: input, outputTokens: output }: Standing): string | null =>
    input === null ? null : `${formatCount(input)} / ${formatCount(output ?? 0)}`;
  return tableOf(`The leaderboard of ${suite.name}`, board, [
    ["", (_, index) => KEYS.charAt(index), "text"],
    ["arm", (each) => `${standingName(each, board)}${each.dropped ? " *" : ""}`, "text"],
    ["tasks", ({ tasks }) => numberCell(tasks, formatCount)],
    ["score", ({ score }) => numberCell(score?.value, wholeShare)],
    ["95% interval", ({ score }) => rangeCell(score, wholeShare)],
    ["points vs. best", ({ versusBest }) => versus(versusBest)],
    ["correct", ({ correct }) => numberCell(correct, wholeShare)],
    board.some(({ earlyCalls }) => earlyCalls) && [
      "early calls",
      ({ earlyCalls }) => numberCell(earlyCalls, wholeShare),
    ],
    ["tools/response", ({ toolsPerResponse }) => numberCell(toolsPerResponse, formatPerResponse)],
    ["wall time", ({ wallMs }) => numberCell(wallMs, formatMs)],
    ["tokens in/out", tokens],
    ["cost", ({ costUsd }) => numberCell(costUsd, formatUsd)],
  ]);
}

/** A column for each arm, under its letter. */
function scoreColumns<Line extends { scores: (number | null)[] }>(board: Standing[]): ColumnOf<Line>[] {
  return board.slice(0, KEYS.length).map((_, arm) => [
    KEYS.charAt(arm),
    ({ scores }) => {
      const cell = numberCell(scores[arm], wholeShare);
      return cell && { ...cell, tone: cell.value === 1 ? "good" : cell.value ? undefined : "bad" };
    },
  ]);
}

function costChart({ leaderboard: board }: Leaderboard): Block | undefined {
  const points = board.slice(0, KEYS.length).flatMap((each, index) => {
    const [{ score, costUsd: usd }, key] = [each, KEYS.charAt(index)];
    if (!score || usd === null) return [];
    const title = `${key}: ${shortText(standingName(each, board))}, ${formatShare(score.value)}, ${formatUsd(usd)}`;
    return { key, title, x: score.value, low: score.low ?? score.value, high: score.high ?? score.value, usd };
  });
  const howToRead =
    "Lower right is better and cheaper. Letters are those of the table, and a line is the 95% interval of the score.";
  return (
    points[1] && {
      type: "chart",
      shape: "scatter",
      name: "scatter",
      title: "Score against cost.",
      howToRead,
      xIs: "share",
      points,
    }
  );
}

function describeRounds(rounds: string[][], isBrief: boolean): string {
  const text = rounds.map((calls) => calls.join(" + ")).join(", then ") || "no call";
  return clip(text, isBrief ? 160 : 1000);
}

function badTrialBlocks({ leaderboard: board, suite: { badTrials } }: Leaderboard, isBrief: boolean): Block[] {
  // A few of each arm show more than many of the first.
  const perArm = isBrief ? Math.ceil(FEW_BAD / board.length) : badTrials.length;
  const listed = badTrials
    .filter(({ arm }, index) => badTrials[index - perArm]?.arm !== arm)
    .slice(0, isBrief ? FEW_BAD : undefined);
  const items = listed.map(
    ({ task, arm, why, asked, expected, said }): ListItem => ({
      label: `${board[1] ? `${KEYS.charAt(arm)} · ` : ""}${task}`,
      tone: "warn",
      text: why,
      more: present([
        asked && { label: "Asked for", text: describeRounds(asked, isBrief) },
        { label: "Expected", text: describeRounds(expected, isBrief) },
        said && !why.includes("It said:") && { label: "Said", text: JSON.stringify(said) },
      ]),
    }),
  );
  const more =
    listed.length < badTrials.length && paragraph("To see more, add --out report.html or --out report.md.", "faint");
  const title = plural(items.length, "bad trial");
  const fold: Block = { type: "fold", title, blocks: itemBlocks(items), standsOut: items.length <= 3 * FEW_BAD };
  return items.length ? [heading(BAD.title), inSection(BAD, [fold, more])] : [];
}

const CHANGED: Record<string, [name: string, format: (value: number) => string]> = {
  score: ["score", formatShare],
  rounds: ["rounds", formatMean],
  wallMs: ["wall time", formatMs],
  tokens: ["tokens", formatCount],
  costUsd: ["cost", formatUsd],
};

function changeTable(changes: Change[]): Block {
  const formatOf = ({ measure }: Change): ((value: number) => string) => CHANGED[measure]?.[1] ?? String;
  return tableOf(
    "Changes",
    changes.filter(({ after }) => after !== null),
    [
      ["arm", ({ run, model, variant }) => `${run} · ${model} · ${variant}`, "text"],
      ["measure", ({ measure }) => CHANGED[measure]?.[0] ?? measure, "text"],
      ["before", (change) => shown(change.before, formatOf(change))],
      ["after", (change) => shown(change.after, formatOf(change))],
      ["change in a typical task (95%)", ({ ratio }) => rangeCell(ratio, formatChange)],
      ["difference", ({ direction }) => direction ?? "not clear", "text"],
    ],
  );
}

export function suiteLayout(
  report: Report<"run" | "gate" | "comparison">,
  board: Leaderboard,
  medium: Medium,
): ReportLayout {
  const { leaderboard, suite } = board;
  const subject = `${suite.name} · ${plural(suite.tasks.length, "task")}`;
  const gate = report.kind === "gate" ? report.summary : undefined;
  const tags = tableOf("Scores by tag", suite.tags, [
    ["tag", ({ tag }) => tag, "text"],
    ["tasks", ({ tasks }) => numberCell(tasks, formatCount)],
    ...scoreColumns(leaderboard),
  ]);
  const grid = tableOf("Scores by task", suite.tasks.slice(0, MAX_IN_GRID), [
    ["task", ({ task }) => task, "text"],
    ...scoreColumns(leaderboard),
  ]);
  const leftOut =
    suite.tasks.length > MAX_IN_GRID && `These are the ${MAX_IN_GRID} with the lowest scores. The JSON has them all.`;
  const sentences = gate ? verdictSentences(gate) : suite.message.split(/(?<=\.) (?=[A-Z])/);
  const blocks = present([
    heading(subject),
    inSection(BOARD, [
      leaderboardTable(board),
      paragraph(
        "A score is the share of trials that were correct, in the fewest rounds, with no early or repeated call. Time, tokens and cost are means over all trials, good or bad.",
        "faint",
      ),
      report.kind === "comparison" && changeTable(report.summary.changes),
      suite.tags.length > 0 && tags,
      pageOnly(costChart(board)),
    ]),
    !gate && paragraph(suite.message, "strong"),
    ...(gate?.gate ?? []).map((arm) =>
      inSection(RULES, [paragraph(`${setupTitle(arm)} · ${arm.verdict}`, "strong"), ...itemBlocks(ruleItems(arm))]),
    ),
    ...badTrialBlocks(board, Boolean(medium.isTerminal)),
    inSection(GRID, [
      pageOnly(grid, paragraph(present(["Each cell is an arm's share of good trials.", leftOut]).join(" "), "faint")),
    ]),
  ]);
  return {
    subject,
    headline: sentences,
    blocks,
    sections: [BOARD, RULES, BAD, GRID],
    ...closingOf(report.summary, seedSentence(report.summary)),
    ...(gate && {
      badge: { ...VERDICTS[gate.verdict], word: gate.verdict, isInHeadline: true },
      verdict: paragraph(sentences.join(" "), VERDICTS[gate.verdict].tone),
    }),
  };
}
