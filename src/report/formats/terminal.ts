import picocolors from "picocolors";
import type { Report } from "../../analysis/report.js";
import { formatCount } from "../../base/format.js";
import { type Block, FEW, itemText, type ListItem, SEE_ALL, type Tone } from "../blocks.js";
import { layOut } from "../kinds/index.js";
import { DEFAULT_WIDTH, oneLine, printable, wrap } from "../text.js";
import { renderTable } from "./terminal-table.js";
import { reportAsText, textBlocks } from "./text-blocks.js";

export interface Screen {
  hasColour?: boolean;
  width?: number;
}

export function renderBlocks(blocks: Block[], { hasColour = false, width = DEFAULT_WIDTH }: Screen): string {
  const { green, red, yellow, dim, bold } = picocolors.createColors(hasColour);
  const tones = { good: green, bad: red, warn: yellow, faint: dim, strong: bold };
  const paint = (text: string, tone: Tone | undefined): string => (tone ? tones[tone](text) : text);
  const renderItem = (item: ListItem): string =>
    wrap(`${paint(`${oneLine(item.label)}:`, item.tone)} ${printable(itemText(item))}`, width, "  ");
  const texts = textBlocks(blocks, width).map((block) => {
    switch (block.type) {
      case "heading":
        return paint(wrap(oneLine(block.text), width), "strong");
      case "text":
        return paint(wrap(printable(block.text), width), block.tone);
      case "table":
        return renderTable(block, width, (line) => paint(line, "faint"));
      case "lines":
        return [paint(wrap(block.caption, width), "faint"), ...block.lines.map((line) => wrap(line, width, "  "))].join(
          "\n",
        );
      default:
        return block.items.map(renderItem).join("\n");
    }
  });
  return `${texts.join("\n\n")}\n`;
}

/** There can be a note, and a reason for stopping, for each of many set-ups. */
function firstAndLast(lines: string[]): string[] {
  if (lines.length <= 2 * FEW.setups) return lines;
  return [
    ...lines.slice(0, FEW.setups / 2),
    `${formatCount(lines.length - FEW.setups)} more are left out. ${SEE_ALL}`,
    ...lines.slice(-FEW.setups / 2),
  ];
}

export function renderTerminal(report: Report, screen: Screen = {}, isBrief = false): string {
  const layout = layOut(report, { isTerminal: true, isBrief });
  const notes = firstAndLast(layout.notes);
  const stopped = layout.stopped && firstAndLast(layout.stopped.split("\n")).join("\n");
  return renderBlocks(reportAsText({ ...layout, notes, stopped }, screen.width ?? DEFAULT_WIDTH), screen);
}
