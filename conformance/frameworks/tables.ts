import { groupBy, present } from "../../src/base/lists.ts";
import { isSlow, type Score } from "./measure.ts";

const table = (header: string[], rows: string[][]): string =>
  [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

const listed = (probes: string[]): string => probes.map((probe) => `\`${probe}\``).join(", ") || "none";

const COLUMNS: Record<string, (score: Score) => string | undefined> = {
  Name: ({ framework, version }) => `${framework.name} ${version}`,
  "Fails as it comes": ({ failed }) => listed(failed),
  "Fails with the fix": ({ failedWithFix }) => failedWithFix && listed(failedWithFix),
  "`order`": ({ orderRatio }) =>
    orderRatio ? `${orderRatio.toFixed(3)}×${isSlow(orderRatio) ? ": **missed**" : ""}` : undefined,
};

function resultsTable(scores: Score[]): string {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => scores.some(cell));
  return table(
    columns.map(([heading]) => heading),
    scores.map((score) => columns.map(([, cell]) => cell(score) ?? "")),
  );
}

function explanation({ framework: { causes, fix }, failed, failedWithFix = [] }: Score, usualFix?: string): string {
  const shown = causes.filter(({ probes }) => probes.some((probe) => [...failed, ...failedWithFix].includes(probe)));
  const why = shown.map((cause) => cause.why).join(" ");
  return fix === usualFix ? why : `${why} Fix: ${fix}.`;
}

/** The fix that most of the frameworks share is given once, and so is an explanation that several share. */
function section(scores: [Score, ...Score[]]): string {
  const { language } = scores[0].framework;
  const [commonest] = groupBy(scores, ({ framework }) => framework.fix).sort((a, b) => b.length - a.length);
  // It is the usual fix only if a second framework has it.
  const usualFix = commonest?.[1]?.framework.fix;
  const items = groupBy(scores, (score) => explanation(score, usualFix)).map(
    (alike) => `- **${alike.map(({ framework }) => framework.name).join(", ")}.** ${explanation(alike[0], usualFix)}`,
  );
  return present([
    `## ${language === "Coding agent" ? "Coding agents" : language}`,
    resultsTable(scores),
    usualFix && `Unless another is given, the fix is ${usualFix}.`,
    items.join("\n"),
  ]).join("\n\n");
}

export const scoreboard = (scores: Score[]): string =>
  groupBy(scores, ({ framework }) => framework.language)
    .map(section)
    .join("\n\n");
