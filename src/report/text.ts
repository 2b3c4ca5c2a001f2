import { clip } from "../base/format.js";

export const MAX_LABEL_LENGTH = 300;

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Escapes control characters and text-direction marks, so that text from users and models cannot act on a display. */
export function printable(text: string): string {
  return text
    .replace(/\r\n/g, "\n")
    .replace(/\t/g, "  ")
    .replace(/(?!\n)[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu, unicodeEscape);
}

export function oneLine(text: string): string {
  return printable(text).replaceAll("\n", " ");
}

/** Keeps both ends, since paths and the names of an MCP server's tools differ at the end. */
export function clipMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const head = Math.ceil(length / 3);
  return clip(text, head) + text.slice(text.length - length + head).replace(/^[\udc00-\udfff]/, "");
}

/** Makes text of any length fit into a label or a detail. */
export function shortText(text: string): string {
  return clipMiddle(printable(clipMiddle(text, 2 * MAX_LABEL_LENGTH)), MAX_LABEL_LENGTH);
}
