import stringWidth from "string-width";
import type { Table } from "./tables.js";
import { oneLine } from "./text.js";
import { wordsOf, wrapLine } from "./wrap.js";

const GAP = "  ";
/** A narrower column of words would be mostly line breaks. */
const MIN_TEXT_WIDTH = 16;

interface Column {
  /** The heading, and then a cell for each row. */
  cells: string[];
  isText: boolean;
  width: number;
}

const widest = (texts: string[]): number => texts.reduce((most, text) => Math.max(most, stringWidth(text)), 1);
const totalWidth = (columns: Column[]): number =>
  columns.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length);

/** Lets a heading such as "tools/response" break after its slash. */
const breakable = (head: string): string => head.replace(/(?<=^\w+\/)/, " ");

/** Text and headings break between words, and numbers not at all. */
function minWidth({ cells: [head = "", ...cells], isText, width }: Column): number {
  const least = widest([...breakable(head).split(" "), ...(isText ? cells.flatMap(wordsOf) : cells)]);
  return isText ? Math.min(width, Math.max(least, MIN_TEXT_WIDTH)) : least;
}

const fits = (columns: Column[], width: number): boolean =>
  totalWidth(columns.map((column) => ({ ...column, width: minWidth(column) }))) <= width;

/** Narrows headings first, since that adds only one line, and then the widest text. */
function narrowed(natural: Column[], width: number): Column[] {
  const columns = natural.map((column) => ({ ...column }));
  for (const column of columns.toSorted((a, b) => Number(a.isText) - Number(b.isText) || b.width - a.width)) {
    column.width = Math.max(minWidth(column), column.width - Math.max(0, totalWidth(columns) - width));
  }
  return columns;
}

/** Splits the columns into as many tables as it takes. Each repeats the row's name, with any number before it. */
function bandsOf(columns: Column[], width: number): Column[][] {
  const names = columns.slice(0, !columns[0]?.isText && columns[1]?.isText ? 2 : 1);
  const bands = [[...names]];
  for (const column of columns.slice(names.length)) {
    const band = bands.at(-1) as Column[];
    if (band.length === names.length || fits([...band, column], width)) band.push(column);
    else bands.push([...names, column]);
  }
  return bands;
}

function linesOf(columns: Column[], row: number): string[] {
  const cells = columns.map(({ cells, width }) => {
    const cell = cells[row] ?? "";
    return wrapLine(row || stringWidth(cell) <= width ? cell : breakable(cell), width);
  });
  const height = Math.max(...cells.map((lines) => lines.length));
  return Array.from({ length: height }, (_, line) =>
    columns
      .map(({ isText, width }, column) => {
        const lines = cells[column] ?? [];
        // Headings sit on their last line, next to their values.
        const text = lines[row ? line : line - height + lines.length] ?? "";
        const padding = " ".repeat(Math.max(0, width - stringWidth(text)));
        return isText ? text + padding : padding + text;
      })
      .join(GAP)
      .trimEnd(),
  );
}

/** Lays out a table without breaking any word or number. `paintHead` colours the headings. */
export function renderTable({ head, isText, rows }: Table, width: number, paintHead: (text: string) => string): string {
  const all = head.map((_, column): Column => {
    const cells = [head, ...rows].map((row) => oneLine(row[column] ?? ""));
    return { cells, isText: isText[column] ?? false, width: widest(cells) };
  });
  // A long path would leave no room beside it, so it gets a line of its own above its row.
  const long = fits(all, width) ? [] : all.filter((column) => minWidth(column) > width / 3);
  const others = all.filter((column) => !long.includes(column));
  const indent = long.length ? GAP : "";
  const room = width - indent.length;
  const bands = bandsOf(others, room).map((band) => narrowed(band, room));
  const linesAt = (row: number, band: Column[]): string[] =>
    [
      ...long.flatMap((column) => linesOf([{ ...column, width }], row)),
      ...linesOf(band, row).map((line) => indent + line),
    ].map((line) => (row ? line : paintHead(line)));
  return bands.map((band) => [head, ...rows].flatMap((_, row) => linesAt(row, band)).join("\n")).join("\n\n");
}
