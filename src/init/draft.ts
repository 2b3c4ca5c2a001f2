import { Document, isMap, isScalar, visit } from "yaml";
import type { Path } from "../base/document.js";
import type { ScenarioInput } from "../scenario/schema.js";

/** A scenario that is about to be written. */
export interface Draft {
  /** The file's name without its extension, where it is one of several. */
  name?: string;
  yaml: string;
}

export type Remark = [path: Path, text: string];

/** For a tool whose time is not known. */
export const ASSUMED_LATENCY = "1s";
const MAX_FLOW_LENGTH = 90;
const FLOW_KEYS = new Set<unknown>([
  "after",
  "samples",
  "latency",
  "first_token",
  "input",
  "required",
  "enum",
  "$any_of",
]);

/** The YAML of a scenario, under a heading and with a remark above each key that has one. */
export function commented(heading: string[], scenario: ScenarioInput, remarks: Remark[] = []): string {
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  const comment = (text: string): string => text.replace(/\p{Cc}/gu, " ").replace(/^/, " ");
  document.commentBefore = heading.map(comment).join("\n");
  for (const [path, text] of remarks) {
    const owner = path.length > 1 ? document.getIn(path.slice(0, -1), true) : document.contents;
    const key = isMap(owner) && owner.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key;
    if (isScalar(key)) key.commentBefore = comment(text);
  }
  visit(document, {
    Pair(_, { key, value }) {
      if (!isScalar(key) || !FLOW_KEYS.has(key.value) || isScalar(value)) return;
      if (JSON.stringify(value).length <= MAX_FLOW_LENGTH) Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: 120 });
}

/** Gives each name a form that the APIs take for a tool's, and that no other name has been given. */
export function nameMaker(): (name: string) => string {
  const given = new Map<string, string>();
  const taken = new Set<string>();
  return (name) => {
    let made = given.get(name);
    if (made) return made;
    const base = name.replace(/[^\w-]/g, "_").slice(0, 64) || "tool";
    made = base;
    for (let count = 2; taken.has(made); count++) made = `${base.slice(0, 58)}_${count}`;
    given.set(name, made);
    taken.add(made);
    return made;
  };
}
