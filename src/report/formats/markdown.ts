import { transpose } from "d3-array";
import type { Report } from "../../analysis/report.js";
import { type ListItem, moreLines } from "../blocks.js";
import { layOut } from "../kinds/index.js";
import { DEFAULT_WIDTH, printable } from "../text.js";
import { reportAsText, type TextBlock } from "./text-blocks.js";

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
function withCodeSpans(text: string): string {
  return text
    .split(/(`[^`\n]+`)/)
    .map((part, index) => (index % 2 ? printable(part) : escaped(part)))
    .join("");
}

function renderItem(item: ListItem): string {
  const { label, text, code } = item;
  const own = code ? withCodeSpans(code === "all" ? `\`${text}\`` : text) : escaped(text);
  return `- **${escaped(label)}:** ${[own, ...moreLines(item).map(withCodeSpans)].join("<br>")}`;
}

function render(block: TextBlock): string {
  switch (block.type) {
    case "heading":
      return `### ${escaped(block.text)}`;
    case "text":
      return block.tone && block.tone !== "faint" ? `**${escaped(block.text.trim())}**` : escaped(block.text.trim());
    case "table": {
      const columns = block.columns.map(({ head, kind, cells }) => [
        escaped(head),
        kind === "number" ? "--:" : ":--",
        ...cells.map(({ text }) => escaped(text)),
      ]);
      const lines = transpose(columns);
      return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
    }
    case "lines":
      return `${escaped(block.caption)}\n\n\`\`\`text\n${block.lines.join("\n")}\n\`\`\``;
    case "items":
      return block.items.map(renderItem).join("\n");
  }
}

/** Markdown goes into a pull request or a job summary, so the verdict moves to the top. */
export function renderMarkdown(report: Report): string {
  const layout = layOut(report);
  const blocks = reportAsText(layout, DEFAULT_WIDTH);
  const ordered = layout.verdict ? [...blocks.slice(-1), ...blocks.slice(0, -1)] : blocks;
  return `${["## abreast", ...ordered.map(render)].join("\n\n")}\n`;
}
