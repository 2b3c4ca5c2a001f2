import type { Row } from "../analysis/row.js";
import { listOf, plural } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import { mainOf } from "../trace/strategies.js";
import type { Table } from "./tables.js";

/** A report as a list of blocks. The terminal and Markdown only set them in type, so they say the same. */

export type Tone = "good" | "bad" | "warn" | "faint" | "strong";

export type Block =
  | { type: "heading"; text: string }
  | { type: "text"; text: string; tone?: Tone }
  | { type: "table"; table: Table }
  | { type: "drawing"; caption: string; lines: string[] }
  | { type: "items"; items: Item[] };

export interface Item {
  label: string;
  tone: Tone;
  text: string;
  /** A second line, such as the fix. */
  more?: string;
  /** For a finding: the first trial that shows it. */
  trial?: number;
}

/** Findings and failures, each once, with the strategies that share it. */
export function findingItems(rows: readonly Row[]): Item[] {
  const items = rows.flatMap(({ strategy, findings, failures, trials, failed }) => [
    ...failures.map(({ message, trials: count }) => ({
      strategy,
      item: {
        label: `${count} of ${plural(trials + failed, strategy === "log" ? "conversation" : "trial")} failed`,
        tone: "bad" as Tone,
        text: message,
      },
    })),
    ...findings.map(({ kind, layer, message, fix, trial }) => ({
      strategy,
      item: { label: `${kind} (${layer})`, tone: "warn" as Tone, text: message, more: `Fix: ${fix}`, trial },
    })),
  ]);
  return groupBy(items, ({ item }) => item.label + ("more" in item ? "" : item.text)).map((group) => {
    const { item } = mainOf(group);
    const where = rows.length > 1 ? ` in ${listOf(group.map(({ strategy }) => strategy))}` : "";
    return { ...item, label: item.label + where };
  });
}
