import { parseJson } from "../base/json.js";
import { CASSETTE_KEY } from "./formats/cassette-yaml.js";

/** How a file must be read: a line at a time, as one JSON value, or as a YAML cassette. */
type Layout = "lines" | "json" | "yaml";

const SAMPLED_LINES = 20;
/** These may be one line of any length, so they must not be taken for JSON Lines. */
const WHOLE_JSON = /^\{\s*"(log|interactions|http_interactions)"\s*:/;
/** Python's console exporter prints each span as indented JSON, among whatever else the program prints. */
export const PRINTED_SPAN = /^\{\r?\n +"name": .*\r?\n +"context": \{/m;

/** Finds the layout from the start of a file, and ignores its name. */
export function layoutOf(head: string): Layout | undefined {
  if (PRINTED_SPAN.test(head)) return "json";
  const lines = head
    .split("\n", 4 * SAMPLED_LINES)
    .filter((line) => line.trim())
    .slice(0, SAMPLED_LINES);
  const isWhole = (line: string): boolean => /^[{[]/.test(line) && parseJson(line) !== undefined;
  if (lines.length < 2 && (head.startsWith("[") || WHOLE_JSON.test(head))) return "json";
  if (lines.length < 2 ? head.startsWith("{") : isWhole(lines[0] as string)) return "lines";
  // The first line may be incomplete, if the file is only the end of a log.
  if (lines[0]?.trim() !== "[" && lines.length > 1 && lines.filter(isWhole).length * 2 >= lines.length) return "lines";
  if (/^(\{\s*"|\[\s*[{[])/.test(head)) return "json";
  return CASSETTE_KEY.test(head) ? "yaml" : undefined;
}
