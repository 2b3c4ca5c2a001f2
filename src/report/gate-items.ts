import type { Check } from "../analysis/gate/checks.js";
import type { ArmVerdict } from "../analysis/gate/judge.js";
import { type Item, VERDICTS } from "./blocks.js";

/** A gate's checks, as the items of a report. */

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
