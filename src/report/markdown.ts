import { type Report, verdictIn } from "../analysis/report.js";
import type { Item, TextBlock } from "./blocks.js";
import { outline } from "./outline.js";
import { printable } from "./text.js";

/** Escapes Markdown, and also stops GitHub from turning the text into mentions, links or formulas. */
function escaped(text: string): string {
  return printable(text)
    .replace(/[\\`*[\]|~$!]|(?<![a-z0-9])_|_(?![a-z0-9])|^[-+=]|(?<=^\d+)[.)](?= )/gi, "\\$&")
    .replace(/[&<>]/g, (mark) => `&${{ "&": "amp", "<": "lt", ">": "gt" }[mark]};`)
    .replace(/[@#](?=\S)|^#|:(?=\/\/)|(?<=www)\./gi, "$&<!-- -->")
    .replace(/^#/, "\\#")
    .replaceAll("\n", "<br>");
}

/** A fix marks its code with backticks. Nothing in a code span is markup, so the code can be copied as it is. */
function withCode(text: string): string {
  return text
    .split(/(`[^`\n]+`)/)
    .map((part, index) => (index % 2 ? printable(part) : escaped(part)))
    .join("");
}

function renderItem({ label, text, more }: Item): string {
  return `- **${escaped(label)}:** ${label === "Fix" ? withCode(text) : escaped(text)}${more ? `<br>${withCode(more)}` : ""}`;
}

function render(block: TextBlock): string {
  switch (block.type) {
    case "heading":
      return `### ${escaped(block.text)}`;
    case "text":
      return block.tone && block.tone !== "faint" ? `**${escaped(block.text.trim())}**` : escaped(block.text.trim());
    case "table": {
      const alignments = block.isText.map((isText) => (isText ? ":--" : "--:"));
      const lines = [block.head.map(escaped), alignments, ...block.rows.map((row) => row.map(escaped))];
      return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
    }
    case "drawing":
      return `${escaped(block.caption)}\n\n\`\`\`text\n${block.lines.join("\n")}\n\`\`\``;
    case "items":
      return block.items.map(renderItem).join("\n");
  }
}

/** Markdown goes into a pull request or a job summary, so the verdict moves to the top. */
export function renderMarkdown(report: Report): string {
  const blocks = outline(report);
  const ordered = verdictIn(report) ? [...blocks.slice(-1), ...blocks.slice(0, -1)] : blocks;
  return `${["## abreast", ...ordered.map(render)].join("\n\n")}\n`;
}
