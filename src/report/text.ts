import { clip } from "../base/format.js";

const MAX_LABEL_LENGTH = 300;

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Control characters, and the marks that reorder text, as visible escapes: what users and models write stays text. */
export function printable(text: string): string {
  return text
    .replace(/\r\n/g, "\n")
    .replace(/\t/g, "  ")
    .replace(/(?!\n)[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu, unicodeEscape);
}

export function oneLine(text: string): string {
  return printable(text).replaceAll("\n", " ");
}

/** For a label or a detail, where text of any length may arrive. */
export function shortText(text: string): string {
  return clip(printable(text.slice(0, 2 * MAX_LABEL_LENGTH)), MAX_LABEL_LENGTH);
}
