import { type AnyJson, asText, isRecord, records } from "../base/json.js";
import { readTools as readDeclarations } from "./gemini/read.js";
import type { ToolDefinition } from "./wire.js";

export interface ListedTool extends ToolDefinition {
  /** Only MCP tool lists state this. */
  effect?: "read" | "write";
}

function readTool(entry: AnyJson): ListedTool[] {
  if (entry.type === "namespace") return records(entry.tools).flatMap(readTool);
  const declared = readDeclarations([entry]);
  if (declared.length) return declared.filter(({ name }) => name);
  const tool = entry.function ?? entry.custom ?? entry.toolSpec ?? entry;
  const schema = entry.toolSpec?.inputSchema?.json ?? tool.input_schema ?? tool.inputSchema ?? tool.parameters;
  // A tool that the provider runs has a type of its own.
  const isClientTool = entry.type ? entry.type === "function" || entry.type === "custom" : schema || tool.description;
  if (!isClientTool || !asText(tool.name)) return [];
  const { readOnlyHint, destructiveHint } = tool.annotations ?? {};
  const effect = readOnlyHint === true ? "read" : readOnlyHint === false || destructiveHint ? "write" : undefined;
  const description = asText(tool.description) || undefined;
  return [{ name: tool.name, description, input_schema: isRecord(schema) ? schema : undefined, effect }];
}

/** Reads the client's tools from a provider's or an MCP server's list, or from a request or response that holds one. */
export function readToolList(value: AnyJson): ListedTool[] {
  const list = Array.isArray(value)
    ? value
    : (value?.tools ?? value?.toolConfig?.tools ?? value?.result?.tools ?? value?.functions);
  return records(list).flatMap(readTool);
}
