import { isMcpTool } from "./coding-agents.js";
import type { ApiRequest, Call, ToolChoice, ToolDefinition, ToolReference } from "./wire.js";

export function refersTo({ name, namespace }: ToolReference, tool: ToolDefinition): boolean {
  return (name === undefined || name === tool.name) && (namespace === undefined || namespace === tool.namespace);
}

const keyOf = ({ namespace = "", name }: ToolDefinition): string => `${namespace} ${name}`;

/** Returns the client's tools at the end of the history, which may have added and removed some. */
export function toolsOnOffer({ tools, turns }: Pick<ApiRequest, "tools" | "turns">): ToolDefinition[] {
  let known: Map<string, { tool: ToolDefinition; isOn: boolean }> | undefined;
  for (const { parts } of turns) {
    for (const part of parts) {
      if (part.type !== "tools") continue;
      known ??= new Map(tools.map((tool) => [keyOf(tool), { tool, isOn: true }]));
      for (const change of part.changes) {
        if ("define" in change) known.set(keyOf(change.define), { tool: change.define, isOn: true });
        else {
          const [reference, isOn] = "enable" in change ? [change.enable, true] : [change.disable, false];
          for (const entry of known.values()) if (refersTo(reference, entry.tool)) entry.isOn = isOn;
        }
      }
    }
  }
  return known ? [...known.values()].filter(({ isOn }) => isOn).map(({ tool }) => tool) : tools;
}

/** A call does not keep its namespace. Only coding agents are known to name one after an MCP server. */
export function callsMcpTool(call: Call, request: ApiRequest): boolean {
  const isCalled = (tool: ToolDefinition): boolean => tool.name === call.name && isMcpTool(tool);
  return isMcpTool(call) || (request.sender !== undefined && toolsOnOffer(request).some(isCalled));
}

/** Whether a call's result may come in any later request. A loop may resend the call without its async flag. */
export function isAsyncCall(call: Call, request: ApiRequest): boolean {
  return call.isAsync ?? toolsOnOffer(request).some((tool) => tool.isAsync && tool.name === call.name);
}

export function isForced(choice: ToolChoice): boolean {
  return choice !== "auto" && choice !== "none";
}
