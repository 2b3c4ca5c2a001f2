import picocolors from "picocolors";
import { type Item, type TextBlock, type Tone, textOf } from "./blocks.js";
import { renderTable } from "./terminal-table.js";
import { oneLine, printable } from "./text.js";
import { DEFAULT_WIDTH, wrap } from "./wrap.js";

type Paint = (text: string, tone: Tone | undefined) => string;

function painter(hasColour: boolean): Paint {
  const { green, red, yellow, dim, bold } = picocolors.createColors(hasColour);
  const tones = { good: green, bad: red, warn: yellow, faint: dim, strong: bold };
  return (text, tone) => (tone ? tones[tone](text) : text);
}

function renderItem(item: Item, width: number, paint: Paint): string {
  return wrap(`${paint(`${oneLine(item.label)}:`, item.tone)} ${printable(textOf(item))}`, width, "  ");
}

export function renderTerminal(blocks: TextBlock[], hasColour: boolean, width = DEFAULT_WIDTH): string {
  const paint = painter(hasColour);
  const render = (block: TextBlock): string => {
    switch (block.type) {
      case "heading":
        return paint(wrap(oneLine(block.text), width), "strong");
      case "text":
        return paint(wrap(printable(block.text), width), block.tone);
      case "table":
        return renderTable(block, width, (line) => paint(line, "faint"));
      case "drawing":
        return [paint(wrap(block.caption, width), "faint"), ...block.lines.map((line) => wrap(line, width, "  "))].join(
          "\n",
        );
      case "items":
        return block.items.map((item) => renderItem(item, width, paint)).join("\n");
    }
  };
  return `${blocks.map(render).join("\n\n")}\n`;
}
