import { badFile, type FileError, messageOf } from "../base/errors.js";
import { parseJson } from "../base/json.js";
import { PRINTED_SPAN } from "./layout.js";

/** Visits the JSON value of a file, or each of the indented objects that were written to it one after another. */
export function eachValue(text: string, name: string, visit: (value: unknown, place: string) => void): void {
  const isSeries = (PRINTED_SPAN.test(text) || /\n\}\s*\n\{/.test(text)) && parseJson(text) === undefined;
  if (!isSeries) {
    visit(parseWhole(text, name), name);
    return;
  }
  let line = 1;
  for (const piece of text.split(/^(?=\{\r?$)/m)) {
    if (/^\{\r?\n/.test(piece)) visit(parseJson(piece.slice(0, piece.indexOf("\n}") + 2)), `${name}:${line}`);
    line += piece.split("\n").length - 1;
  }
}

function parseWhole(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message can quote the file, so only its position is passed on.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const at = (index: number): string => ` at line ${text.slice(0, index).split("\n").length}`;
    throw notJson(name, text, position ? Number(position) : undefined, at);
  }
}

/** Names the mistake in `text` if it is a common one. Parsing stopped at the index `stop`, and `at` puts an index in words. */
export function notJson(
  name: string,
  text: string,
  stop: number | undefined,
  at: (index: number) => string,
): FileError {
  // A string holds no line break, so nothing in one is taken for a mistake.
  const mistake = /(NaN|Infinity)(?=,?\r?\n)|,(?=\r?\n\s*[}\]])/.exec(text);
  if (!mistake)
    return badFile(name, `not valid JSON${stop === undefined ? "" : at(stop)}`, "If it was cut short, save it again.");
  const [what, advice] = mistake[0] === "," ? ["a trailing comma", "Remove it"] : [mistake[0], "Write null instead"];
  return badFile(name, `not valid JSON, because it has ${what}${at(mistake.index)}`, `${advice}.`);
}
