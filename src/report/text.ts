import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { clip } from "../base/format.js";
import { isRecord } from "../base/json.js";

/** Makes text from users and models safe to show, short enough and narrow enough. */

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

/** For a sentence that goes inside another, or into a title. */
export const withoutFullStop = (sentence: string): string => sentence.replace(/\.$/, "");

/** A stretch that several texts share is cut no shorter than this, so that a reader can still recognise it. */
const MIN_SHARED_LENGTH = 20;
/** Comparing more of an input, such as a whole file, would be slow. */
const MAX_COMPARED_LENGTH = 2000;

const splitAfterWords = (text: string): string[] => clipMiddle(text, MAX_COMPARED_LENGTH).split(/(?<=[^\p{L}\p{N}])/u);

/** Shortens the words that all of `group` have before any others, so that what tells `text` apart is kept. */
function clipAmong(text: string, group: readonly string[], length: number): string {
  if (text.length <= length) return text;
  const others = group.map((other) => new Set(splitAfterWords(other)));
  // The stretches at even indexes are shared.
  const stretches = [""];
  for (const word of splitAfterWords(text)) {
    const isShared = others.every((words) => words.has(word));
    if (isShared !== (stretches.length % 2 === 1)) stretches.push("");
    stretches[stretches.length - 1] += word;
  }
  let excess = stretches.join("").length - length;
  const kept = stretches.map((stretch, index) => {
    const short = index % 2 ? stretch : clipMiddle(stretch, Math.max(MIN_SHARED_LENGTH, stretch.length - excess));
    excess -= stretch.length - short.length;
    return short;
  });
  return clipMiddle(kept.join(""), length);
}

/**
 * A call's input as JSON of up to `length` characters. Each field is shortened by itself, so that a long one does not
 * crowd out a path, and keeps what tells it apart from the `siblings`, which are inputs of the same tool.
 */
export function inputText(input: unknown, length: number, siblings: readonly unknown[] = []): string {
  const whole = JSON.stringify(input);
  if (whole.length <= length || !isRecord(input)) return clipMiddle(whole, length);
  const fields = Object.entries(input).map(([key, value]) => {
    const others = siblings.map((sibling) => (isRecord(sibling) && JSON.stringify(sibling[key])) || "");
    return `${JSON.stringify(key)}:${clipAmong(JSON.stringify(value), others, Math.floor(length / 3))}`;
  });
  return clipMiddle(`{${fields.join()}}`, length);
}

/** The width of output that does not go to a terminal. */
export const DEFAULT_WIDTH = 100;

/** What a reader may want to copy, although it has spaces. */
const COPYABLE = new RegExp(
  [
    /`[^`]+`/,
    /"abreast [^"]+"|"[^"\s][^"]{0,38}"/,
    /(?<=: )abreast (run|gate|check|record|report|compare) .*/,
    // A flag with its value, and a request with its address.
    /--[a-z-]+ ('[^']*'|[A-Z]{3}|\S*[./]\w)|\b(GET|POST) \S/,
    // A number with its unit or its label.
    /\d m?s\b|\bSeed \d/,
    // A place in a log.
    / span \d+/,
    // The dot between the parts of a name must not begin a line.
    / ·/,
    // A path in which a folder's name has spaces.
    /(?<!\S)[~.]?\/\S*\w(( \w+){0,2} [\w-]+\/\S+)+/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
const NO_BREAK_SPACE = "\u00a0";

/** Breaks one line at its spaces. A path, URL, command or piece of code stays whole, even if it is too long. */
export function wrapLine(line: string, width: number): string[] {
  if (stringWidth(line) <= width || /^\s/.test(line)) return [line];
  const glued = line.replace(COPYABLE, (span) => span.replaceAll(" ", NO_BREAK_SPACE));
  return wrapAnsi(glued, width).replaceAll(NO_BREAK_SPACE, " ").split("\n");
}

/** Every line but the first gets the indent. A line that is indented already is quoted output, and is not broken. */
export function wrap(text: string, width: number, indent = ""): string {
  return text
    .split("\n")
    .flatMap((line, index) => (!index && stringWidth(line) <= width ? line : wrapLine(line, width - indent.length)))
    .join(`\n${indent}`);
}

/** The words that `wrapLine` keeps whole. */
export const unbrokenWords = (line: string): string[] => wrapLine(line, 1).filter(Boolean);
