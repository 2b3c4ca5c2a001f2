import CliTable from "cli-table3";
import stringWidth from "string-width";
import type { Table } from "../blocks.js";
import { oneLine, unbrokenWords, wrapLine } from "../text.js";

/** cli-table3 draws a table. It would cut a figure that does not fit, so this file first makes the columns fit. */

const GAP = "  ";
/** A narrower column of words would be mostly line breaks. */
const MIN_TEXT_WIDTH = 16;
const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const CHARS = { ...Object.fromEntries(BORDERS.split(" ").map((part) => [part, ""])), middle: GAP };

interface SizedColumn {
  /** The heading, and then a cell for each row. */
  texts: string[];
  isText: boolean;
  width: number;
  minWidth: number;
}

const widest = (texts: string[]): number => texts.reduce((most, text) => Math.max(most, stringWidth(text)), 1);
const totalWidth = (columns: SizedColumn[], size: "width" | "minWidth"): number =>
  columns.reduce((sum, column) => sum + column[size] + GAP.length, -GAP.length);

/** Lets a heading such as "tools/response" break after its slash. */
const breakableHead = (head: string): string => head.replace(/(?<=^\w+\/)/, " ");

/** Text and headings break between words, and numbers not at all. */
function sized({ head, kind, cells }: Table["columns"][number]): SizedColumn {
  const [isText, texts] = [kind !== "number", cells.map(({ text }) => oneLine(text))];
  const width = widest([head, ...texts]);
  const least = widest([...breakableHead(head).split(" "), ...(isText ? texts.flatMap(unbrokenWords) : texts)]);
  return {
    texts: [head, ...texts],
    isText,
    width,
    minWidth: isText ? Math.min(width, Math.max(least, MIN_TEXT_WIDTH)) : least,
  };
}

/** Splits the columns into as many tables as it takes. Each repeats the row's name, with any number before it. */
function bandsOf(columns: SizedColumn[], width: number): SizedColumn[][] {
  const names = columns.slice(0, !columns[0]?.isText && columns[1]?.isText ? 2 : 1);
  const bands = [[...names]];
  for (const column of columns.slice(names.length)) {
    const band = bands.at(-1) as SizedColumn[];
    if (band.length === names.length || totalWidth([...band, column], "minWidth") <= width) band.push(column);
    else bands.push([...names, column]);
  }
  return bands;
}

/** Narrows headings first, since that adds only one line, and then the widest text. */
function narrowed(natural: SizedColumn[], width: number): SizedColumn[] {
  const columns = natural.map((column) => ({ ...column }));
  for (const column of columns.toSorted((a, b) => Number(a.isText) - Number(b.isText) || b.width - a.width)) {
    column.width = Math.max(column.minWidth, column.width - Math.max(0, totalWidth(columns, "width") - width));
  }
  return columns;
}

function wrappedCell({ texts, width }: SizedColumn, row: number): string[] {
  const text = texts[row] ?? "";
  return wrapLine(row || stringWidth(text) <= width ? text : breakableHead(text), width);
}

/** Returns the lines of the heading, and then those of each row. */
function drawBand(columns: SizedColumn[]): string[][] {
  const rows = (columns[0]?.texts ?? []).map((_, row) => columns.map((column) => wrappedCell(column, row)));
  const table = new CliTable({
    chars: CHARS,
    colAligns: columns.map(({ isText }) => (isText ? "left" : "right")),
    // Headings sit on their last line, next to their values.
    rowAligns: ["bottom"],
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0, compact: true },
  });
  table.push(...rows.map((cells) => cells.map((lines) => lines.join("\n"))));
  const lines = table.toString().split("\n");
  return rows.map((cells) => lines.splice(0, Math.max(...cells.map(({ length }) => length))));
}

/** Lays out a table without breaking any word or number. `paintHead` colours the headings. */
export function renderTable(table: Table, width: number, paintHead: (text: string) => string): string {
  const all = table.columns.map(sized);
  // A long path would leave no room beside it, so it gets a line of its own above its row.
  const long = totalWidth(all, "minWidth") <= width ? [] : all.filter(({ minWidth }) => minWidth > width / 3);
  const indent = long.length ? GAP : "";
  const room = width - indent.length;
  const bands = bandsOf(
    all.filter((column) => !long.includes(column)),
    room,
  ).map((band) => drawBand(narrowed(band, room)));
  const linesOfRow = (band: string[][], row: number): string[] =>
    [
      ...long.flatMap((column) => wrappedCell({ ...column, width }, row)),
      ...(band[row] ?? []).map((line) => (indent + line).trimEnd()),
    ].map((line) => (row ? line : paintHead(line)));
  return bands.map((band) => all[0]?.texts.flatMap((_, row) => linesOfRow(band, row)).join("\n")).join("\n\n");
}
