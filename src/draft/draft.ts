import { Document, isMap, isScalar, isSeq, visit, type YAMLSeq } from "yaml";
import type { EffectGuess } from "../analysis/log/effects.js";
import { DEFAULT_MODEL } from "../api/models.js";
import type { ListedTool } from "../api/tool-list.js";
import type { Path } from "../base/document.js";
import { isRecord } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import type { ToolEffect } from "../scenario/effects.js";
import type { ScenarioInput, WrittenScenario } from "../scenario/schema.js";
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
const MAX_LINE_LENGTH = 200;
/** The values of these keys are written on one line, in YAML's flow style, if they are short enough. */
const FLOW_KEYS = [
  "after",
  "args",
  "samples",
  "latency",
  "first_token",
  "input",
  "returns",
  "result",
  "shape",
  "values",
  "answer",
  "tools",
  "response_times",
  "properties",
  "required",
  "enum",
  "$any_of",
];

export type DraftTool = ScenarioInput["tools"][number];

/** The effect of a tool that abreast simulates. That changes nothing, so a tool with no sign of writing is a read. */
export function simulatedEffect({ effect, isKnown, mayWrite }: EffectGuess): ToolEffect {
  if (effect && isKnown) return { effect };
  if (effect !== "write" && mayWrite) return { effect: "write", unsure: true, why: "its name may mean a change" };
  return effect
    ? { effect, why: "of its name or its inputs" }
    : { effect: "read", why: "nothing shows that it writes" };
}

export function draftTool({ name, description, input_schema }: ListedTool, { effect, unsure }: ToolEffect): DraftTool {
  return {
    name,
    description: typeof description === "string" ? description : undefined,
    effect,
    unsure,
    latency: ASSUMED_LATENCY,
    // A scenario's schema for a tool's input must describe an object.
    input_schema: isRecord(input_schema) ? { ...input_schema, type: "object" } : undefined,
  };
}

export function effectRemarks({ unsure, why }: ToolEffect, index: number): Remark[] {
  const advice = unsure ? ' If it only reads, change this to "read". Either way, then remove "unsure".' : "";
  return why ? [[["tools", index, "effect"], `A guess, because ${why}.${advice}`]] : [];
}

/** The lists of tools and of calls. */
function listsIn(document: Document): YAMLSeq[] {
  const inside = (holder: unknown, key: string): unknown[] => {
    const list = isMap(holder) && holder.get(key);
    return isSeq(list) ? list.items : [];
  };
  const turns = inside(document.contents, "conversations").flatMap((each) => [each, ...inside(each, "turns")]);
  return [document.get("tools"), ...turns.map((turn) => isMap(turn) && turn.get("calls"))].filter(isSeq);
}

/** The YAML of a scenario, under a heading and with a remark above each key that has one. */
export function commented(
  heading: string[],
  scenario: WrittenScenario,
  remarks: Remark[] = [],
  isCompact = false,
): string {
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  const comment = (text: string): string => ` ${text.replace(/\p{Cc}/gu, " ")}`;
  document.commentBefore = heading.map(comment).join("\n");
  for (const list of isCompact ? listsIn(document) : [])
    for (const item of list.items.filter(isMap)) item.flow = JSON.stringify(item).length <= MAX_LINE_LENGTH;
  for (const [path, text] of remarks) {
    const owner = path.length > 1 ? document.getIn(path.slice(0, -1), true) : document.contents;
    const key = isMap(owner) && owner.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key;
    if (!isMap(owner) || !isScalar(key)) continue;
    if (owner.flow) owner.comment = (owner.comment ?? "") + comment(text);
    else key.commentBefore = comment(text);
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
      if (JSON.stringify(value).length <= (isCompact ? MAX_LINE_LENGTH : MAX_FLOW_LENGTH))
        Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: isCompact ? 0 : 120, doubleQuotedAsJSON: true });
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

export const STARTER: Draft = {
  yaml: `# A scenario: one task for a model, the tools that it may use, and the calls that a correct run makes.
# Only prompt and tools are required. "abreast run" on this file costs nothing, as the model is a mock.

prompt: Can order 1042 for three units of A-17 ship today? If it can, book the shipment.
system: You run a warehouse. Answer briefly, from what the tools tell you.
# model: ${DEFAULT_MODEL}

tools:
  - name: get_stock
    description: Units on hand for one product.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    # A duration (a bare number is milliseconds), {median, p95}, {min, max} or {samples: [...]}.
    latency: { median: 1.5s, p95: 3s }
    returns: { units: 12 }
  - name: get_order
    description: The state of an order, and where it goes.
    input_schema: { type: object, properties: { order: { type: string } }, required: [order] }
    latency: 2s
    returns: { paid: true, address_id: AD-7 }
    # fails: 5%
  - name: book_shipment
    description: Books a courier. Needs the address id from get_order.
    input_schema: { type: object, properties: { address_id: { type: string } }, required: [address_id] }
    latency: 800ms
    returns: { booked: true }
    # Reads run together. A write runs alone, in the order asked.
    effect: write

# The answer key. It scripts the mock, and scores a live model or your own agent.
# A tool that is not listed here is offered, but not expected to be called.
calls:
  - { id: stock, tool: get_stock, input: { sku: A-17 } }
  - { id: order, tool: get_order, input: { order: "1042" } }
  # "after" lists the calls whose results this one needs.
  - { id: book, tool: book_shipment, input: { address_id: AD-7 }, after: [stock, order] }

# How long the mock takes to start a response, to write each call, and to write its answer.
mock: { first_token: 800ms, per_call: 200ms, answer: 1s }

# The rules that "abreast gate" checks for a model or an agent. A round is a response with calls.
gate:
  rounds: "<= 2"
`,
};
