import { present } from "../../base/lists.js";
import { type BarChart, type Block, itemBlocks, noteItem, paragraph, type ReportLayout } from "../blocks.js";
import { withoutFullStop } from "../text.js";
import { timeline } from "./timeline.js";

/** Reduces blocks to the few that the terminal and Markdown print. */

export type TextBlock = Extract<Block, { type: "heading" | "text" | "items" | "table" | "lines" }>;

const BAR_WIDTH = 32;

function barLines({ lines, max }: BarChart): string[] {
  const labelWidth = Math.max(...lines.map(({ label }) => label.length));
  return lines.map(({ label, value, marks = [] }) => {
    const length = Math.max(1, Math.round(((marks.at(-1)?.to ?? 0) / max) * BAR_WIDTH));
    return `${label.padEnd(labelWidth)} ${"█".repeat(length)} ${value}`;
  });
}

/** `width` is the number of columns that drawings may fill. */
export function textBlocks(blocks: Block[], width: number): TextBlock[] {
  return blocks.flatMap((block): TextBlock | TextBlock[] => {
    switch (block.type) {
      case "page-only":
        return [];
      case "part":
      case "card":
      case "fold":
        return textBlocks(block.blocks, width);
      case "findings":
        return { type: "items", items: block.items };
      case "table":
        return { ...block, columns: block.columns.filter(({ kind }) => kind !== "key") };
      case "waterfall": {
        const drawing = timeline(block.waterfall, width);
        return drawing.lines.length ? { type: "lines", ...drawing } : [];
      }
      case "chart":
        // Characters cannot draw the other shapes, and a table always has their figures.
        if (block.shape !== "bars") return [];
        return { type: "lines", caption: `${block.title} ${block.howToRead}`, lines: barLines(block) };
      default:
        return block;
    }
  });
}

/** A gate's rule, a stopped run and another set-up may all quote one error. Only its first mention is kept. */
function withoutRepeats(blocks: TextBlock[], messages: string[]): TextBlock[] {
  const errors = [...new Set(messages.map(withoutFullStop))].sort((a, b) => b.length - a.length);
  const firstSetups = new Map<string, string | undefined>();
  let setup: string | undefined;
  const once = (text: string): string => {
    const error = errors.find((each) => text.includes(each));
    if (!error) return text;
    if (!firstSetups.has(error)) {
      firstSetups.set(error, setup);
      return text;
    }
    const first = firstSetups.get(error);
    return text.split(error).join(first && first !== setup ? `See the error of ${first}` : "See the error above");
  };
  return blocks.map((block) => {
    if (block.type === "heading") setup = block.setup;
    if (block.type === "text") return { ...block, text: block.text.split("\n").map(once).join("\n") };
    if (block.type !== "items") return block;
    return { ...block, items: block.items.map((item) => ({ ...item, text: once(item.text) })) };
  });
}

/** A whole report. If it has a verdict, that is the last block. */
export function reportAsText(
  { blocks, notes, source, stopped, verdict, errors }: ReportLayout,
  width: number,
): TextBlock[] {
  const all = present<Block>([
    ...blocks,
    ...itemBlocks(notes.map(noteItem)),
    paragraph(source.text, "faint"),
    stopped && paragraph(stopped, "warn"),
    verdict,
  ]);
  return withoutRepeats(textBlocks(all, width), errors);
}
