import type { ArmVerdict, Check } from "../analysis/gate/judge.js";
import type { LogFacts } from "../analysis/log/facts.js";
import type { Report, Summary } from "../analysis/report.js";
import type { Row } from "../analysis/row.js";
import { formatCount, formatUsd, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { isSameSetup, setupTitle } from "../scenario/matrix.js";
import { mainOf } from "../trace/strategies.js";
import { type Block, findingItems, type Item, type Tone } from "./blocks.js";
import { batchSizeBlocks, candidateBlocks, conversationBlocks, findingBlocks, modelBlocks } from "./log.js";
import { changeSentence, failureSentence } from "./summary-sentences.js";
import { changeTable, rankingTable, strategyTable } from "./tables.js";
import { TIMELINE_LEGEND, timeline } from "./timeline.js";

const CHECK_LABELS: Record<Check["verdict"], [string, Tone]> = {
  passed: ["✓", "good"],
  regressed: ["✗", "bad"],
  inconclusive: ["?", "warn"],
  shown: ["·", "faint"],
};

export function gateItems({ checks, changes }: ArmVerdict): Item[] {
  const items = checks.map(({ rule, verdict, message }): Item => {
    const [mark, tone] = CHECK_LABELS[verdict];
    return { label: `${mark} ${rule}`, tone, text: message };
  });
  if (changes)
    items.push({
      label: "· changed since the baseline",
      tone: "faint",
      text: changes.join("; ") || "nothing in the scenario.",
    });
  return items;
}

function drawTrial(
  { summary, drawings }: Report,
  rows: Row[],
  wanted: number | null | undefined,
  caption: string,
): Block[] {
  const drawingOf = (row: Row): Report["drawings"][number] | undefined => drawings[summary.results.indexOf(row)];
  const number = wanted ?? drawingOf(mainOf(rows))?.typical;
  const lines = timeline(
    rows.flatMap((row) => {
      const drawn = drawingOf(row)?.trials.find(({ trial }) => trial === number);
      return drawn ? [{ label: row.strategy, trace: drawn.trace }] : [];
    }),
  );
  return lines.length ? [{ type: "drawing", caption: `Trial ${number}${caption} (${TIMELINE_LEGEND}):`, lines }] : [];
}

function cacheBlocks(rows: Row[]): Block[] {
  if (!rows.some((row) => row.cachedTokens || row.cacheWriteTokens)) return [];
  const parts = rows.map(
    (row) => `${row.strategy} ${formatCount(row.cachedTokens ?? 0)} / ${formatCount(row.cacheWriteTokens ?? 0)}`,
  );
  return [{ type: "text", text: `Of the input, cache reads / writes: ${parts.join(", ")}.` }];
}

function setupBlocks(report: Report, rows: [Row, ...Row[]]): Block[] {
  const { summary } = report;
  const [first] = rows;
  const trials = Math.max(...rows.map((row) => row.trials + row.failed));
  const verdict = summary.gate?.find((arm) => isSameSetup(arm, first));
  const saving = summary.savings.find((each) => isSameSetup(each, first));
  const isAlone = summary.results.every((row) => row.scenario !== first.scenario || isSameSetup(row, first));
  const isDrawn = verdict ? verdict.verdict === "regressed" : isAlone;
  const isMeasured = rows.some((row) => row.trials);
  const blocks: (Block | false | undefined)[] = [
    {
      type: "heading",
      text: `${setupTitle(first)} · ${plural(trials, "trial")}${verdict ? ` · ${verdict.verdict}` : ""}`,
    },
    isMeasured && { type: "table", table: strategyTable(rows) },
    rows.some(({ speedup }) => speedup && speedup.low !== speedup.high) && {
      type: "text",
      text: "Times are means. Speed-up is a typical trial's: a geometric mean of ratios.",
      tone: "faint",
    },
    ...cacheBlocks(rows),
    verdict && { type: "items", items: gateItems(verdict) },
    ...(isDrawn
      ? drawTrial(report, rows, verdict?.badTrial, typeof verdict?.badTrial === "number" ? ", a bad one" : "")
      : []),
    isAlone && saving && { type: "text", text: saving.message, tone: "strong" },
    { type: "items", items: findingItems(rows) },
  ];
  return blocks.filter((block): block is Block => Boolean(block));
}

function rankingBlocks({ rankings, results }: Summary): Block[] {
  return rankings.flatMap((ranking): Block[] => {
    const rows = results.filter((row) => row.scenario === ranking.scenario && row.strategy === ranking.strategy);
    return [
      { type: "heading", text: `${ranking.scenario} · side by side, as ${ranking.strategy}` },
      { type: "table", table: rankingTable(ranking, rows) },
      { type: "text", text: ranking.message, tone: "strong" },
    ];
  });
}

export function changeBlocks({ changes = [], results }: Summary): Block[] {
  return groupBy(changes, (change) => `${change.run} ${setupTitle(change)}`).flatMap((group): Block[] => [
    { type: "heading", text: `${setupTitle(group[0])} · ${results[0]?.run} → ${group[0].run}` },
    { type: "table", table: changeTable(group) },
    {
      type: "text",
      text: "Before and after are means. The change is a typical trial's: a geometric mean of ratios.",
      tone: "faint",
    },
  ]);
}

export function verdictSentence({ verdict, gate = [] }: Summary): string | undefined {
  if (!verdict) return undefined;
  if (verdict === "passed") return "The gate passed.";
  const blamed = gate.filter((arm) => arm.verdict === verdict);
  const rules = new Set(
    blamed.flatMap(({ checks }) => checks.filter((check) => check.verdict === verdict).map(({ rule }) => rule)),
  );
  const where = `${listOf([...rules])} in ${listOf(blamed.map(setupTitle), 3)}`;
  return verdict === "regressed"
    ? `The gate failed: regressed on ${where}.`
    : `The gate is inconclusive, on ${where}. That is neither a pass nor a regression.`;
}

/** What holds for all the numbers: their caveats, their source, and what they cost. */
export function closingBlocks(summary: Summary): Block[] {
  const { notes, stopped, provenance, clock, seed, spentUsd, runFile, verdict } = summary;
  const facts = [
    provenance,
    seed !== null && `Seed ${seed}, ${clock} clock.`,
    typeof spentUsd === "number" && `Spent ${formatUsd(spentUsd)}.`,
    runFile && `Saved in ${runFile}`,
  ];
  const sentence = verdictSentence(summary);
  const tone = verdict === "passed" ? "good" : verdict === "regressed" ? "bad" : "warn";
  return [
    { type: "items", items: notes.map((text) => ({ label: "Note", tone: "warn", text })) },
    { type: "text", text: facts.filter(Boolean).join(" "), tone: "faint" },
    ...(stopped ? [{ type: "text", text: stopped, tone: "warn" } as const] : []),
    ...(sentence ? [{ type: "text", text: sentence, tone } as const] : []),
  ];
}

/** What only a report on logs has; nothing for any other. */
function logBlocks(summary: Summary): Block[] {
  if (!summary.totals) return [];
  const facts = summary as LogFacts;
  return [
    ...modelBlocks(facts, summary.results[0]?.scenario ?? ""),
    ...batchSizeBlocks(facts),
    ...conversationBlocks(facts),
    ...findingBlocks(summary.results),
    ...candidateBlocks(facts),
  ].filter((block) => block.type !== "items" || block.items.length);
}

export function outline(report: Report): Block[] {
  const { summary } = report;
  const body = summary.changes
    ? [{ type: "text", text: changeSentence(summary), tone: "strong" } as const, ...changeBlocks(summary)]
    : summary.totals
      ? logBlocks(summary)
      : [
          ...groupBy(summary.results, setupTitle).flatMap((rows) => setupBlocks(report, rows)),
          ...rankingBlocks(summary),
        ];
  const failures = failureSentence(summary);
  const opening: Block[] = failures ? [{ type: "text", text: failures, tone: "bad" }] : [];
  return [...opening, ...body, ...closingBlocks(summary)].filter(
    (block) => block.type !== "items" || block.items.length,
  );
}
