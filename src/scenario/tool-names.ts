import { toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, ToolDefinition } from "../api/wire.js";
import { digest } from "../base/json.js";

/** Clients put the name of an MCP server before its tools: mcp__s__get_stock, mcp_s_get_stock or s.get_stock. */
const SERVER_PREFIX = /^(mcp[_-].*[_-]|abreast[_-]|.+(__|[.:]))$/;

type Names = { has(name: string): boolean };

/** The form of a name that every API, and so a scenario, accepts. */
export function portableName(name: string): string {
  // A name in another script would be nothing but underscores.
  if (/[^\p{ASCII}]/u.test(name))
    return `${name.replace(/[^\w-]/g, "").slice(0, 40) || "tool"}_${digest(name).slice(0, 8)}`;
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "tool";
}

/** Returns the scenario's name for a tool that a client offers, or the client's own name if it is another tool. */
export function resolveName(known: Names, name: string): string {
  if (known.has(name)) return name;
  if (known.has(portableName(name))) return portableName(name);
  for (const { index } of name.matchAll(/[_.:-]/g)) {
    const rest = name.slice(index + 1);
    if (known.has(rest) && SERVER_PREFIX.test(name.slice(0, index + 1))) return rest;
  }
  return name;
}

/** The tools that a request offers, by the scenario's names for them. */
export function offeredTools(known: Names, request: ApiRequest): Map<string, ToolDefinition> {
  const offered = new Map<string, ToolDefinition>();
  for (const tool of toolsOnOffer(request)) {
    const name = resolveName(known, tool.name);
    if (name === tool.name || !offered.has(name)) offered.set(name, tool);
  }
  return offered;
}
