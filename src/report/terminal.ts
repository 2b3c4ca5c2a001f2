import picocolors from "picocolors";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import type { Item, TextBlock, Tone } from "./blocks.js";
import { renderTable } from "./terminal-table.js";
import { oneLine, printable } from "./text.js";

const WIDTH = 100;

type Paint = (text: string, tone: Tone | undefined) => string;

function painter(hasColour: boolean): Paint {
  const { green, red, yellow, dim, bold } = picocolors.createColors(hasColour);
  const tones = { good: green, bad: red, warn: yellow, faint: dim, strong: bold };
  return (text, tone) => (tone ? tones[tone](text) : text);
}

/** A word longer than the line, such as a path, stays whole so that it can be copied. */
function wrap(text: string, indent = ""): string {
  const lines = text
    .split("\n")
    .flatMap((line) =>
      stringWidth(line) + indent.length <= WIDTH ? line : wrapAnsi(line, WIDTH - indent.length).split("\n"),
    );
  return lines.join(`\n${indent}`);
}

function renderItem({ label, tone, text, more }: Item, paint: Paint): string {
  return wrap(`${paint(`${oneLine(label)}:`, tone)} ${printable(text)}${more ? `\n${printable(more)}` : ""}`, "  ");
}

export function renderTerminal(blocks: TextBlock[], hasColour: boolean): string {
  const paint = painter(hasColour);
  const render = (block: TextBlock): string => {
    switch (block.type) {
      case "heading":
        return paint(wrap(oneLine(block.text)), "strong");
      case "text":
        return paint(wrap(printable(block.text)), block.tone);
      case "table":
        return renderTable(block, WIDTH, (line) => paint(line, "faint"));
      case "drawing":
        return [paint(block.caption, "faint"), ...block.lines].join("\n");
      case "items":
        return block.items.map((item) => renderItem(item, paint)).join("\n");
    }
  };
  return `${blocks.map(render).join("\n\n")}\n`;
}
