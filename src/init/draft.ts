import { Document, isMap, isScalar, isSeq, visit } from "yaml";
import type { Path } from "../base/document.js";
import { isRecord } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import type { WrittenScenario } from "../scenario/schema.js";
import { unusedName } from "../scenario/tool-names.js";

/** A scenario that is about to be written. */
export interface Draft {
  /** The file's name without its extension, if several scenarios are written. */
  name?: string;
  yaml: string;
}

export type Remark = [path: Path, text: string];

/** For a tool whose time is not known. */
export const ASSUMED_LATENCY = "1s";
/** A bare << merges keys, and a block of text loses the spaces of its blank lines. */
const NEEDS_QUOTES = /^<<$|^[ \t]+$/m;
const MAX_FLOW_LENGTH = 90;
/** The values of these keys are written on one line, in YAML's flow style, if they are short enough. */
const FLOW_KEYS = [
  "after",
  "args",
  "samples",
  "latency",
  "first_token",
  "input",
  "returns",
  "answer",
  "tools",
  "response_times",
  "properties",
  "required",
  "enum",
  "$any_of",
];

/** A scenario's schema for a tool's input must describe an object. */
export function inputSchemaOf(given: unknown): { type: "object" } | undefined {
  return isRecord(given) ? { ...given, type: "object" } : undefined;
}

/** The YAML of a scenario, under a heading and with a remark above each key that has one. */
export function commented(heading: string[], scenario: WrittenScenario, remarks: Remark[] = []): string {
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  const comment = (text: string): string => ` ${text.replace(/\p{Cc}/gu, " ")}`;
  document.commentBefore = heading.map(comment).join("\n");
  for (const [path, text] of remarks) {
    const owner = path.length > 1 ? document.getIn(path.slice(0, -1), true) : document.contents;
    const key = isMap(owner) && owner.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key;
    if (isScalar(key)) key.commentBefore = comment(text);
  }
  visit(document, {
    Scalar(place, scalar) {
      const text = typeof scalar.value === "string" ? scalar.value : "";
      if (NEEDS_QUOTES.test(text)) scalar.type = "QUOTE_DOUBLE";
      else if (text.includes("\n"))
        scalar.type = place !== "key" && text.length > MAX_FLOW_LENGTH ? "BLOCK_LITERAL" : "QUOTE_DOUBLE";
    },
    Pair(_, { key, value }) {
      if (isSeq(value) && value.items.some(isMap) && isScalar(key) && key.value === "tools") return;
      if (!isScalar(key) || !FLOW_KEYS.includes(String(key.value)) || isScalar(value)) return;
      if (JSON.stringify(value).length <= MAX_FLOW_LENGTH) Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: 120, doubleQuotedAsJSON: true });
}

/** Returns a function that turns any name into a unique tool name that the APIs accept. */
export function nameMaker(): (name: string) => string {
  const toolNames = new Map<string, string>();
  const taken = new Set<string>();
  const create = (name: string): string => {
    const unique = unusedName(name, taken);
    taken.add(unique);
    return unique;
  };
  return (name) => getOrAdd(toolNames, name, () => create(name));
}
