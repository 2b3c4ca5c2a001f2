import type { Waterfall } from "./plot.js";

/**
 * A report is laid out once, as blocks, and each format only renders them.
 *
 * The terminal and Markdown print the blocks in their order. The page sorts them into its sections, so that what to
 * change comes before the figures of any set-up. A block outside all sections is for text alone: it is a heading, or a
 * sentence that the page has in its headline.
 */

export type Tone = "good" | "bad" | "warn" | "faint" | "strong";

export const VERDICTS = {
  passed: { mark: "✓", tone: "good" },
  regressed: { mark: "✗", tone: "bad" },
  inconclusive: { mark: "?", tone: "warn" },
  shown: { mark: "·", tone: "faint" },
} as const;

/** Leads to a waterfall on the page. `arm` is the index of the arm to scroll to. */
export interface Link {
  waterfall: Waterfall;
  trial?: number;
  arm?: number;
}

export interface ListItem {
  label: string;
  tone: Tone;
  text: string;
  /** Which of the text is code: the parts in backticks, or all of it. */
  code?: "parts" | "all";
  /** Further lines, such as the fix. They have their code in backticks. */
  more?: { label?: string; text: string }[];
  link?: Link;
}

/** The page lists findings with the same `topic` together, and says `where` each was seen. */
export interface FindingItem extends ListItem {
  topic: string;
  where?: string;
}

export interface Cell {
  text: string;
  /** What a column of numbers is sorted by. */
  value?: number;
  tone?: Tone;
  link?: Link;
}

export interface Column {
  head: string;
  /** A `place` is a location in a log. A `key` names its row in a chart, so only the page has it. */
  kind: "number" | "text" | "place" | "key";
  cells: Cell[];
}

export interface Table {
  type: "table";
  name: string;
  columns: Column[];
  /** Its rows only make sense in their order, so the page does not let them be sorted. */
  isOrdered?: boolean;
}

/** One line of a bar chart. It gives its value as text too. */
export interface ChartLine {
  label: string;
  value: string;
  more?: string;
  marks?: { look: "whole" | "saved" | "lost" | "output" | "interval" | "mean"; from: number; to: number }[];
  /** The counts in equal bins, from 0 to the chart's `max`. */
  histogram?: number[];
}

export interface BarChart {
  shape: "bars";
  lines: ChartLine[];
  max: number;
  hasTimeAxis?: boolean;
  legend?: [look: string, meaning: string][];
}

export interface ScatterChart {
  shape: "scatter";
  xIs: "time" | "share";
  points: { key: string; title: string; x: number; low: number; high: number; usd: number }[];
}

/** Columns of equal width. `at` and `split` count such widths from the left. */
export interface ColumnChart {
  shape: "columns";
  columns: { at: number; value: number; title: string }[];
  count: number;
  split?: number;
  ends: [left: string, right: string];
  format(value: number): string;
}

export type Chart = { type: "chart"; name: string; title: string; howToRead: string } & (
  | BarChart
  | ScatterChart
  | ColumnChart
);

/** The page frames these blocks, under a title. Text has only the blocks. */
export interface Frame {
  type: "card" | "fold";
  title: string;
  /** Stands beside the title. */
  note?: { text: string; tone: Tone };
  blocks: Block[];
  link?: Link;
  /** A card holds something to fix, or a fold starts open. */
  standsOut?: boolean;
}

export interface Section {
  id: string;
  title: string;
  /** What each of its parts is about, if there can be more of them than a page should hold. */
  partNoun?: string;
  /** An empty section says this at the end of the page. Without it, the section is left out. */
  ifEmpty?: string;
}

export type Block =
  /** `setup` names the set-up that the blocks below it are about. */
  | { type: "heading"; text: string; setup?: string }
  | { type: "text"; text: string; tone?: Tone }
  | { type: "items"; items: ListItem[] }
  | { type: "findings"; items: FindingItem[] }
  /** Lines to copy, or a drawing made of characters. */
  | { type: "lines"; caption: string; lines: string[] }
  /** Text draws its first trial. The page shows all waterfalls in one place, and opens on the leading one. */
  | { type: "waterfall"; waterfall: Waterfall; isLeading?: boolean }
  | Table
  | Chart
  | Frame
  /** Within a section, the parts with a lower `rank` come first. */
  | { type: "part"; section: Section; blocks: Block[]; rank?: number }
  /** What would make text too long. */
  | { type: "page-only"; blocks: Block[] };

export interface ReportLayout {
  subject: string;
  /** The main result, a sentence at a time. The first is the verdict. */
  headline: string[];
  badge?: { mark: string; tone: Tone; word: string; isInHeadline: boolean };
  /** Explains the headline. */
  lead?: string;
  blocks: Block[];
  /** The page's sections, in their order. */
  sections: Section[];
  notes: string[];
  areNotesFolded?: boolean;
  /** Where the numbers came from: in a word, and in sentences. */
  source: { label?: string; text: string };
  stopped?: string;
  /** It is last on a terminal, and first in Markdown. */
  verdict?: Block;
  /** The errors of failed trials. Several blocks may quote one, and text prints it once. */
  errors: string[];
}

export interface Medium {
  /** A terminal gets only the start of a report on many set-ups. */
  isTerminal?: boolean;
  /** Leaves out the tables of a report on logs. */
  isBrief?: boolean;
}

/** Of a report on more set-ups than this, a terminal lists only so many, and gives the details of fewer. */
export const FEW = { setups: 12, details: 3 };
export const SEE_ALL = "To see them all, add --out report.html or --out report.md.";

type Maybe = Block | false | "" | null | undefined;
const blocksIn = (blocks: Maybe[]): Block[] => blocks.filter((block) => typeof block === "object" && block !== null);

export const heading = (text: string): Block => ({ type: "heading", text });
export const paragraph = (text: string, tone?: Tone): Block => ({ type: "text", text, tone });
export const itemBlocks = (items: ListItem[]): Block[] => (items.length ? [{ type: "items", items }] : []);
export const noteItem = (text: string): ListItem => ({ label: "Note", tone: "warn", text });
export const pageOnly = (...blocks: Maybe[]): Block => ({ type: "page-only", blocks: blocksIn(blocks) });

export function inSection(section: Section, blocks: Maybe[], rank?: number): Block {
  return { type: "part", section, blocks: blocksIn(blocks), rank };
}

export function moreLines({ more = [] }: ListItem): string[] {
  return more.map(({ label, text }) => (label ? `${label}: ${text}` : text));
}

export const itemText = (item: ListItem): string => [item.text, ...moreLines(item)].join("\n");
