import { Document, isMap, isScalar, visit } from "yaml";
import type { Path } from "../base/document.js";
import { getOrAdd } from "../base/lists.js";
import type { WrittenScenario } from "../scenario/schema.js";
import { portableName } from "../scenario/tool-names.js";

/** A scenario that is about to be written. */
export interface Draft {
  /** The file's name without its extension, if several scenarios are written. */
  name?: string;
  yaml: string;
}

export type Remark = [path: Path, text: string];

/** For a tool whose time is not known. */
export const ASSUMED_LATENCY = "1s";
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
    Pair(_, { key, value }) {
      if (!isScalar(key) || !FLOW_KEYS.includes(String(key.value)) || isScalar(value)) return;
      if (JSON.stringify(value).length <= MAX_FLOW_LENGTH) Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: 120 });
}

/** Returns a function that turns any name into a unique tool name that the APIs accept. */
export function nameMaker(): (name: string) => string {
  const toolNames = new Map<string, string>();
  const taken = new Set<string>();
  const create = (name: string): string => {
    const base = portableName(name);
    let unique = base;
    for (let count = 2; taken.has(unique); count++) unique = `${base.slice(0, 58)}_${count}`;
    taken.add(unique);
    return unique;
  };
  return (name) => getOrAdd(toolNames, name, () => create(name));
}
