import type { Check } from "../../analysis/gate/checks.js";
import type { ArmVerdict } from "../../analysis/gate/judge.js";
import type { GateSummary, Report } from "../../analysis/report.js";
import { distinctListOf, listOf, plural } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { setupTitle } from "../../scenario/setup.js";
import {
  type Block,
  inSection,
  itemBlocks,
  type ListItem,
  type Medium,
  paragraph,
  type ReportLayout,
  type Section,
  VERDICTS,
} from "../blocks.js";
import { type Panel, panelsOf, worstFirst } from "../panels.js";
import { withoutFullStop } from "../text.js";
import { allSetupBlocks, SIDE_BY_SIDE, seedSentence, setupsLayout } from "./setups.js";
import { agentIdeal, FINDINGS, failureSentences } from "./shared.js";

const RULES: Section = { id: "gate", title: "The gate's rules", partNoun: "arm" };
const RANKS = { regressed: 0, inconclusive: 1, passed: 2 };

const RULE_NAMES: Record<string, string> = {
  "baseline toolMs": "baseline tool time",
  "baseline modelMs": "baseline model time",
};

const ruleName = ({ rule }: Check): string => RULE_NAMES[rule] ?? rule;

export function ruleItem(check: Check): ListItem {
  const { verdict, message, cause, fix } = check;
  const { mark, tone } = VERDICTS[verdict];
  const more = present([cause && { label: "Cause", text: cause }, fix && { label: "Fix", text: fix }]);
  return { label: `${mark} ${ruleName(check)}`, tone, text: message, more };
}

export function acceptItems({ newBaseline }: ArmVerdict): ListItem[] {
  const text = "Raise --tolerance, or record a new baseline and give it to --baseline:";
  return newBaseline
    ? [{ label: "If the change is meant", tone: "warn", text, more: [{ text: `\`${newBaseline}\`` }] }]
    : [];
}

/** The rules that regressed come first. */
export function ruleItems(arm: ArmVerdict): ListItem[] {
  const { checks, unchecked, changes } = arm;
  const isBroken = ({ verdict }: Check): boolean => verdict === "regressed";
  return present<ListItem>([
    ...checks.filter(isBroken).map(ruleItem),
    ...acceptItems(arm),
    ...checks.filter((check) => !isBroken(check)).map(ruleItem),
    ...unchecked.map((text): ListItem => ({ label: "? could not check", tone: "warn", text })),
    changes && {
      label: "· changed since the baseline",
      tone: "faint",
      text: changes.join("; ") || "nothing in the scenario.",
    },
  ]);
}

function rulesOf({ gate, waterfall }: Panel): Block[] {
  if (!gate) return [];
  const { verdict, badTrial } = gate;
  const card: Block = {
    type: "card",
    title: setupTitle(gate),
    note: { text: verdict, tone: VERDICTS[verdict].tone },
    blocks: itemBlocks(ruleItems(gate)),
    link: badTrial === null ? undefined : { waterfall, trial: badTrial },
  };
  return [inSection(RULES, [card], RANKS[verdict])];
}

export function verdictSentences({ verdict, gate }: GateSummary): string[] {
  const unchecked = new Set(gate.flatMap((arm) => arm.unchecked)).size;
  const things = plural(unchecked, "thing");
  if (verdict === "passed") return [unchecked ? `The gate passed, but could not check ${things}.` : "The gate passed."];
  const besides = unchecked > 0 && `It could not check ${things}.`;
  const arms = gate.filter((arm) => arm.verdict === verdict);
  const named = (some: ArmVerdict[], nameOf: (check: Check) => string): string =>
    distinctListOf(some.flatMap(({ checks }) => checks.filter((check) => check.verdict === verdict).map(nameOf)));
  const titles = (some: ArmVerdict[]): string => listOf(some.map(setupTitle), 3);
  if (verdict === "inconclusive") {
    const isOpen = ({ rule, verdict }: Check): boolean => verdict === "inconclusive" && rule !== "unchecked";
    if (unchecked && !arms.some(({ checks }) => checks.some(isOpen)))
      return [
        `The gate is inconclusive, because it could not check ${things} in ${titles(arms)}.`,
        "To accept that, add --allow-unchecked.",
      ];
    const what = `The gate is inconclusive, on ${named(arms, ruleName)} in ${titles(arms)}.`;
    return present([what, "That is neither a pass nor a regression.", besides]);
  }
  const [first, others] = [arms.slice(0, 1), arms.slice(1)];
  const problems = named(first, (check) => check.problem ?? withoutFullStop(check.message));
  const also = others.length > 0 && `It also failed in ${titles(others)}.`;
  return present([`The gate failed in ${titles(first)}: ${problems}.`, also, besides]);
}

export function gateLayout(report: Report<"gate">, medium: Medium): ReportLayout {
  const { summary } = report;
  const { verdict } = summary;
  const panels = panelsOf(report);
  const setups = { summary, panels, leading: worstFirst(panels)[0] };
  const sentences = verdictSentences(summary);
  const blocks = allSetupBlocks(setups, medium, rulesOf);
  // Under a failed gate, "Findings: None." would read as if nothing were wrong.
  const findings = verdict === "regressed" ? { ...FINDINGS, ifEmpty: undefined } : FINDINGS;
  return {
    ...setupsLayout(setups, blocks, [RULES, findings, SIDE_BY_SIDE], seedSentence(summary)),
    headline: [...sentences, ...failureSentences(summary), ...agentIdeal(summary)],
    badge: { ...VERDICTS[verdict], word: verdict, isInHeadline: true },
    verdict: paragraph(sentences.join(" "), VERDICTS[verdict].tone),
  };
}
