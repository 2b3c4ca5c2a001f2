import { type AnyJson, asCount, asText, isRecord, records } from "../../base/json.js";
import { type Usage, withTier } from "../usage.js";
import type { ApiRequest, ToolChoice, ToolDefinition, ToolReference } from "../wire.js";

/** What the readers of Chat Completions and Responses have in common. Only Chat wraps a tool's fields in `function`. */

export const isClientTool = (entry: AnyJson): boolean => entry?.type === "function" || entry?.type === "custom";
export const fieldsOf = (entry: AnyJson): AnyJson => entry.function ?? entry.custom ?? entry;

/** Reads the client's tools from a list, including those inside namespaces. */
export function readTools(list: unknown, namespace?: string): ToolDefinition[] {
  const tools: ToolDefinition[] = [];
  for (const entry of records(list)) {
    if (entry.type === "namespace") for (const tool of readTools(entry.tools, asText(entry.name))) tools.push(tool);
    const isSearch = entry.type === "tool_search" && entry.execution === "client";
    if (!isSearch && !isClientTool(entry)) continue;
    // A search tool has no name, so it and its calls are known by its type.
    const { name = isSearch && entry.type, description, parameters } = fieldsOf(entry);
    const input_schema = parameters ?? undefined;
    const tool: ToolDefinition = { name: asText(name), description: description ?? undefined, input_schema };
    if (namespace) tool.namespace = namespace;
    if (entry.type === "custom") tool.isCustom = true;
    if (entry.async === true) tool.isAsync = true;
    if (isSearch) tool.isSearch = true;
    tools.push(tool);
  }
  return tools;
}

/** Reads the references to the client's tools from a list, and skips all others. */
export function readReferences(list: unknown): ToolReference[] {
  return records(list).flatMap((entry): ToolReference[] => {
    if (entry.type === "namespace") return [{ namespace: asText(entry.name) }];
    if (!isClientTool(entry)) return [];
    return [{ name: asText(fieldsOf(entry).name), namespace: asText(entry.namespace) || undefined }];
  });
}

function readToolChoice(choice: AnyJson): ToolChoice {
  // An MCP tool is called by the provider, so choosing one does not force any of the client's tools.
  const name = isRecord(choice) && choice.type !== "mcp" && asText(fieldsOf(choice).name);
  if (name) return { tool: name };
  const mode = isRecord(choice) ? (choice.allowed_tools?.mode ?? choice.mode) : choice;
  return mode === "required" ? "any" : mode === "none" ? "none" : "auto";
}

/** Reads the settings that both APIs have. The caller fills in the history, and the settings that only its API has. */
export function readSettings(api: string, body: AnyJson, maxTokens: unknown): ApiRequest {
  const allowed = (body.tool_choice?.allowed_tools ?? body.tool_choice)?.tools;
  const hasForeignFlag = (body.disable_parallel_tool_use ?? body.tool_choice?.disable_parallel_tool_use) !== undefined;
  return {
    api,
    model: asText(body.model),
    stream: body.stream === true,
    system: "",
    tools: readTools(body.tools),
    toolChoice: readToolChoice(body.tool_choice),
    allowedTools: Array.isArray(allowed) ? readReferences(allowed) : undefined,
    parallelOff: body.parallel_tool_calls === false,
    misplacedFlag: hasForeignFlag ? "disable_parallel_tool_use is Anthropic's field, sent to an OpenAI API" : null,
    cache: body.prompt_cache_options?.mode === "explicit" ? null : "5m",
    maxTokens: asCount(maxTokens),
    thinks: false,
    turns: [],
    serverHistory: null,
    isStored: false,
    waitTool: null,
  };
}

/** `input` and `output` are the API's names for the two counts. */
export function readUsage(counts: AnyJson, input: string, output: string, tier: unknown): Usage | null {
  const [inputTokens, outputTokens] = [asCount(counts?.[input]), asCount(counts?.[output])];
  if (inputTokens === null || outputTokens === null) return null;
  const details = counts[`${input}_details`];
  const usage = {
    inputTokens,
    outputTokens,
    cacheReadTokens: asCount(details?.cached_tokens) ?? 0,
    cacheWriteTokens: asCount(details?.cache_write_tokens) ?? 0,
    cacheWrite1hTokens: asCount(details?.cache_write_tokens_details?.ttl_12h_tokens) ?? 0,
  };
  return withTier(usage, tier);
}
