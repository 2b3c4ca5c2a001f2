import { isBuiltIn } from "../api/coding-agents.js";
import { toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, ToolChoice, ToolDefinition } from "../api/wire.js";
import { digest } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import type { Scenario } from "./schema.js";

/** Clients put the name of an MCP server before its tools: mcp__s__get_stock, mcp_s_get_stock or s.get_stock. */
const SERVER_PREFIX = /^(mcp[_-].*[_-]|abreast[_-]|.+(__|[.:]))$/;

/** The server of ABREAST_MCP_CONFIG, in a tool's name or namespace. */
const OUR_PREFIX = /^(mcp[_-]+)?abreast([_.:-]|$)/;

type Names = { has(name: string): boolean; keys(): Iterable<string> };

const respelled = new WeakMap<Names, Map<string, string>>();

/** Some clients turn the hyphens in a name into underscores. */
function knownAs(known: Names, name: string): string | undefined {
  if (known.has(name)) return name;
  const spellings = (): Map<string, string> =>
    new Map([...known.keys()].flatMap((each) => (each.includes("-") ? [[each.replaceAll("-", "_"), each]] : [])));
  return getOrAdd(respelled, known, spellings).get(name);
}

/** The form of a name that every API, and so a scenario, accepts. */
export function portableName(name: string): string {
  // A name in another script would be nothing but underscores.
  if (/[^\p{ASCII}]/u.test(name))
    return `${name.replace(/[^\w-]/g, "").slice(0, 40) || "tool"}_${digest(name).slice(0, 8)}`;
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "tool";
}

/** The portable form of a name, with a number after it if that form is taken. */
export function unusedName(name: string, taken: Names): string {
  const base = portableName(name);
  let unused = base;
  for (let count = 2; taken.has(unused); count++) unused = `${base.slice(0, 58)}_${count}`;
  return unused;
}

/** Returns the scenario's name for a tool that a client offers, or the client's own name if it is another tool. */
export function resolveName(known: Names, name: string): string {
  if (known.has(name)) return name;
  const whole = knownAs(known, portableName(name));
  if (whole) return whole;
  for (const { index } of name.matchAll(/[_.:-]/g)) {
    const rest = knownAs(known, name.slice(index + 1));
    if (rest && SERVER_PREFIX.test(name.slice(0, index + 1))) return rest;
  }
  return name;
}

const isOurs = ({ name, namespace }: ToolDefinition): boolean => OUR_PREFIX.test(namespace ?? name);

/**
 * The tools that the mock may call, by the scenario's names for them. A client's own tool, such as "edit", can have
 * the name of one of the scenario's, and would really run.
 */
export function offeredTools(known: Names, request: ApiRequest): Map<string, ToolDefinition> {
  const offered = new Map<string, ToolDefinition>();
  const guarded = request.sender?.allowsBuiltIns ? undefined : request.sender?.agent;
  for (const tool of toolsOnOffer(request)) {
    if (guarded && isBuiltIn(guarded, tool) && !carriesAnswer(tool.name)) continue;
    const name = resolveName(known, tool.name);
    const rival = offered.get(name);
    if (!rival || isOurs(tool) || (name === tool.name && !isOurs(rival))) offered.set(name, tool);
  }
  return offered;
}

/** Frameworks get a structured answer by having the model call a tool such as final_result. */
export function carriesAnswer(name: string): boolean {
  return /^(final|structured)_?(result|answer|output|response)|^(json|respond|answer)$/i.test(name);
}

/** Returns the tool choice that applies until every expected call is made. */
export function gatheringChoice(setting: Scenario["tool_choice"]): ToolChoice {
  if (typeof setting !== "object") return setting ?? "auto";
  return setting.tool === undefined ? (setting.gather ?? "auto") : { tool: setting.tool };
}

export function answeringChoice(setting: Scenario["tool_choice"]): ToolChoice {
  return (typeof setting === "object" && setting.answer) || "auto";
}
