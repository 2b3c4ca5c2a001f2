import CliTable from "cli-table3";
import picocolors from "picocolors";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import type { Item, TextBlock, Tone } from "./blocks.js";
import type { Table } from "./tables.js";
import { oneLine, printable } from "./text.js";

const WIDTH = 100;
const GAP = "  ";
const MIN_TEXT_WIDTH = 8;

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

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const NO_BORDERS = Object.fromEntries(BORDERS.split(" ").map((part) => [part, ""]));

function renderTable({ head, isText, rows }: Table, paint: Paint): string {
  const cells = [head, ...rows].map((row) => row.map(oneLine));
  const widths = head.map((_, column) => Math.max(1, ...cells.map((row) => stringWidth(row[column] ?? ""))));
  const excess = (): number => widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length) - WIDTH;
  // If the table is too wide, text columns wrap first, and then the headings of the others. Numbers never wrap.
  for (const wrapsText of [true, false]) {
    for (const [column, width] of [...widths.entries()].sort((a, b) => b[1] - a[1])) {
      if (isText[column] !== wrapsText || excess() <= 0) continue;
      const minWidth = wrapsText
        ? MIN_TEXT_WIDTH
        : Math.max(MIN_TEXT_WIDTH, ...cells.slice(1).map((row) => stringWidth(row[column] ?? "")));
      widths[column] = Math.min(width, Math.max(minWidth, width - excess()));
    }
  }
  const table = new CliTable({
    chars: { ...NO_BORDERS, middle: GAP },
    colAligns: isText.map((text) => (text ? "left" : "right")),
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0, compact: true },
  });
  const fitted = (cell: string, column: number): string => {
    const width = widths[column] ?? WIDTH;
    return stringWidth(cell) > width ? wrapAnsi(cell, width, { hard: true }) : cell;
  };
  table.push(
    ...cells.map((row, index) => row.map((cell, column) => paint(fitted(cell, column), index ? undefined : "faint"))),
  );
  return table.toString().replace(/ +$/gm, "");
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
        return renderTable(block, paint);
      case "drawing":
        return [paint(block.caption, "faint"), ...block.lines].join("\n");
      case "items":
        return block.items.map((item) => renderItem(item, paint)).join("\n");
    }
  };
  return `${blocks.map(render).join("\n\n")}\n`;
}
