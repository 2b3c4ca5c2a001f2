import type { Table } from "./tables.js";

/** A report is a list of blocks. The terminal and Markdown only format the blocks, so both say the same things. */

export type Tone = "good" | "bad" | "warn" | "faint" | "strong";

export type Block =
  | { type: "heading"; text: string }
  | { type: "text"; text: string; tone?: Tone }
  | Table
  | { type: "items"; items: Item[] };

/** The terminal and Markdown also draw with characters, where the HTML page has charts. */
export type TextBlock = Block | { type: "drawing"; caption: string; lines: string[] };

export interface Item {
  label: string;
  tone: Tone;
  text: string;
  /** A second line, such as the fix. */
  more?: string;
  /** For a finding or a mistake: the first trial that shows it. */
  trial?: number;
}

export const VERDICTS = {
  passed: { mark: "✓", tone: "good" },
  regressed: { mark: "✗", tone: "bad" },
  inconclusive: { mark: "?", tone: "warn" },
  shown: { mark: "·", tone: "faint" },
} as const;

export interface View {
  /** The number of columns that drawings may fill. */
  width: number;
  /** A terminal gets only the start of a report on many set-ups. */
  isTerminal: boolean;
  /** Leaves out the tables of a report on logs. */
  isBrief: boolean;
}

/** Of a report on more set-ups than this, a terminal lists only so many, and gives the details of fewer. */
export const FEW = { setups: 12, details: 3 };
export const SEE_ALL = "To see them all, add --out report.html or --out report.md.";

export const heading = (text: string): Block => ({ type: "heading", text });
export const paragraph = (text: string, tone?: Tone): Block => ({ type: "text", text, tone });
export const itemBlocks = (items: Item[]): Block[] => (items.length ? [{ type: "items", items }] : []);
export const textOf = ({ text, more }: Item): string => (more ? `${text}\n${more}` : text);
export const noteItem = (text: string): Item => ({ label: "Note", tone: "warn", text });
