import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";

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
