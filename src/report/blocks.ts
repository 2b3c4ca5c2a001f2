import type { CallFailure } from "../analysis/failed-calls.js";
import type { Finding } from "../analysis/findings/kinds.js";
import type { ArmVerdict, Check } from "../analysis/gate/judge.js";
import type { Row } from "../analysis/row.js";
import { formatCount, listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { mainOf } from "../trace/strategies.js";
import type { Outcome } from "../trace/trace.js";
import type { Table } from "./tables.js";

/** A report is a list of blocks. The terminal and Markdown only format the blocks, so both say the same things. */

export type Tone = "good" | "bad" | "warn" | "faint" | "strong";

export type Block =
  | { type: "heading"; text: string }
  | { type: "text"; text: string; tone?: Tone }
  | Table
  | { type: "items"; items: Item[] };

/** The terminal and Markdown also draw with characters, where the HTML page has charts. */
export type TextBlock = Block | { type: "drawing"; caption: string; lines: string[] };

export interface Item {
  label: string;
  tone: Tone;
  text: string;
  /** A second line, such as the fix. */
  more?: string;
  /** For a finding or a mistake: the first trial that shows it. */
  trial?: number;
}

export const VERDICTS = {
  passed: { mark: "✓", tone: "good" },
  regressed: { mark: "✗", tone: "bad" },
  inconclusive: { mark: "?", tone: "warn" },
  shown: { mark: "·", tone: "faint" },
} as const;

/** Of a report on more set-ups than this, a terminal lists only so many, and gives the details of fewer. */
export const FEW = { setups: 12, details: 3 };
export const SEE_ALL = "To see them all, add --out report.html or --out report.md.";

export const heading = (text: string): Block => ({ type: "heading", text });
export const paragraph = (text: string, tone?: Tone): Block => ({ type: "text", text, tone });
export const itemBlocks = (items: Item[]): Block[] => (items.length ? [{ type: "items", items }] : []);
export const textOf = ({ text, more }: Item): string => (more ? `${text}\n${more}` : text);
export const noteItem = (text: string): Item => ({ label: "Note", tone: "warn", text });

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

const RULE_NAMES: Record<string, string> = {
  "baseline toolMs": "baseline tool time",
  "baseline modelMs": "baseline model time",
};

export const ruleName = ({ rule }: Check): string => RULE_NAMES[rule] ?? rule;

export function checkItem(check: Check): Item {
  const { mark, tone } = VERDICTS[check.verdict];
  const more = check.fix && `Cause: ${check.cause}\nFix: ${check.fix}`;
  return { label: `${mark} ${ruleName(check)}`, tone, text: check.message, more };
}

export function acceptItems({ newBaseline }: ArmVerdict): Item[] {
  const text = "Raise --tolerance, or record a new baseline and give it to --baseline:";
  return newBaseline ? [{ label: "If the change is meant", tone: "warn", text, more: `\`${newBaseline}\`` }] : [];
}

/** The rules that regressed come first. */
export function gateItems(arm: ArmVerdict): Item[] {
  const { checks, unchecked, changes } = arm;
  const isBroken = ({ verdict }: Check): boolean => verdict === "regressed";
  const items = [
    ...checks.filter(isBroken).map(checkItem),
    ...acceptItems(arm),
    ...checks.filter((check) => !isBroken(check)).map(checkItem),
  ];
  items.push(...unchecked.map((text): Item => ({ label: "? could not check", tone: "warn", text })));
  if (!changes) return items;
  const text = changes.join("; ") || "nothing in the scenario.";
  return [...items, { label: "· changed since the baseline", tone: "faint", text }];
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

const trialNounOf = (strategy: Row["strategy"]): string => (strategy === "log" ? "conversation" : "trial");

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
