import type { CallFailure } from "../analysis/failed-calls.js";
import type { Finding } from "../analysis/findings/kinds.js";
import type { Row } from "../analysis/row.js";
import { formatCount, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { mainOf } from "../trace/strategies.js";
import type { Outcome } from "../trace/trace.js";
import { type Block, type Item, paragraph } from "./blocks.js";

/** What a report says in words about its rows. */

/** Says how the agent compares with the ideal, or each model of a log that falls short of it. */
export function idealBlocks(rows: readonly Row[]): Block[] {
  const compared = rows.filter(
    ({ strategy, efficiency }) => strategy === "agent" || (strategy === "log" && efficiency !== 1),
  );
  return compared.flatMap(({ model, strategy, idealMessage }) =>
    idealMessage
      ? paragraph(rows.length > 1 && strategy === "log" ? `${model}: ${idealMessage}` : idealMessage, "strong")
      : [],
  );
}

export function findingItem({ kind, layer, message, fix }: Pick<Finding, "kind" | "layer" | "message" | "fix">): Item {
  return { label: `${kind} (${layer})`, tone: "warn", text: message, more: `Fix: ${fix}` };
}

const HOW_FAILED: Partial<Record<Outcome, string>> = {
  timeout: "timed out",
  invalid: "was called wrongly",
  skipped: "was skipped",
  cancelled: "was cancelled",
};

function describeFailure({ tool, outcome, calls, error }: CallFailure): string {
  const times = calls === 1 ? "once" : `${formatCount(calls)} times`;
  const why = outcome === "error" || outcome === "invalid" ? error : undefined;
  return `${tool} ${HOW_FAILED[outcome] ?? "failed"} ${times}${why ? `: ${why}` : "."}`;
}

function failedCallItems({ strategy, trials, calls, failedCalls, callFailures }: Row): Item[] {
  if (!failedCalls) return [];
  const share = `${formatCount(failedCalls * trials)} of ${plural(Math.round((calls ?? 0) * trials), "call")} failed`;
  const over = trials > 1 ? `, over ${plural(trials, trialNounOf(strategy))}` : "";
  const text = [`${share}${over}.`, ...callFailures.map(describeFailure)].join("\n");
  return [
    { label: "Failed tool calls", tone: "warn", text, trial: Math.min(...callFailures.map(({ trial }) => trial)) },
  ];
}

export const trialNounOf = (strategy: Row["strategy"]): string => (strategy === "log" ? "conversation" : "trial");

/** Lists failures, mistakes, findings and failed calls once each, and names the strategies that share them. */
export function findingItems(rows: readonly Row[]): Item[] {
  const entries = rows.flatMap((row) => {
    const { strategy, findings, failures, mistakes, trials, failed } = row;
    const total = plural(trials + failed, trialNounOf(strategy));
    const items: Item[] = [
      ...failures.map(
        (each): Item => ({ label: `${each.trials} of ${total} failed`, tone: "bad", text: each.message }),
      ),
      ...mistakes.map(
        (each): Item => ({
          label: `${each.trials} of ${total} not correct`,
          tone: "bad",
          text: each.message,
          trial: each.trial,
        }),
      ),
      ...findings.map((finding) => ({ ...findingItem(finding), trial: finding.trial })),
      ...failedCallItems(row),
    ];
    return items.map((item) => ({ strategy, item }));
  });
  return groupBy(entries, ({ item }) => item.label + (item.more ? "" : item.text)).map((group) => {
    const { item } = mainOf(group);
    const where = rows.length > 1 ? ` in ${listOf(group.map(({ strategy }) => strategy))}` : "";
    return { ...item, label: item.label + where };
  });
}
