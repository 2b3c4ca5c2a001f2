import { type AnyJson, asCount, asText, digest, isRecord, records } from "../../base/json.js";
import { hasCacheOptions, rejectsNoEffort } from "../models.js";
import { badRequest } from "../rejections.js";
import { toolsOnOffer } from "../tools-on-offer.js";
import { type Usage, withTier } from "../usage.js";
import type {
  ApiRequest,
  ConnectOptions,
  ModelSettings,
  Rejection,
  RequestSettings,
  Send,
  ToolChoice,
  ToolDefinition,
  ToolReference,
  ToolResult,
} from "../wire.js";

/** What Chat Completions and Responses have in common. Only Chat wraps a tool's fields in `function`. */

const isClientTool = (entry: AnyJson): boolean => entry?.type === "function" || entry?.type === "custom";
const fieldsOf = (entry: AnyJson): AnyJson => entry.function ?? entry.custom ?? entry;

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
    if (Array.isArray(entry.allowed_callers) && entry.allowed_callers.includes("programmatic"))
      tool.isScriptable = true;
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

export function missingParameter(param: string): Rejection {
  return badRequest(`Missing required parameter: '${param}'.`, { param, code: "missing_required_parameter" });
}

/** `param` is the path of the result's content in the request. */
export function invalidResult(param: string): Rejection {
  const message = `Invalid type for '${param}': expected one of a string or array of content parts.`;
  return badRequest(message, { param, code: "invalid_type" });
}

const TOOL_NAME = /^[a-zA-Z0-9_-]+$/;

/** `path` is the path of the list in the request. */
export function toolNameRejection(list: unknown, path: string): Rejection | null {
  for (const [index, entry] of records(list).entries()) {
    const inner = entry.type === "namespace" && toolNameRejection(entry.tools, `${path}[${index}].tools`);
    if (inner) return inner;
    const { name } = fieldsOf(entry);
    if (!isClientTool(entry) || typeof name !== "string" || TOOL_NAME.test(name)) continue;
    const param = `${path}[${index}]${fieldsOf(entry) === entry ? "" : `.${entry.type}`}.name`;
    const message = `Invalid '${param}': string does not match pattern. Expected a string that matches the pattern '${TOOL_NAME.source}'.`;
    return badRequest(message, { param, code: "invalid_value" });
  }
  return null;
}

export function settingsRejection(body: AnyJson, request: ApiRequest): Rejection | null {
  const { model, toolChoice } = request;
  if (!model) return missingParameter("model");
  if (body.disable_parallel_tool_use !== undefined) {
    const param = "disable_parallel_tool_use";
    return badRequest(`Unknown parameter: '${param}'.`, { param, code: "unknown_parameter" });
  }
  if ((body.reasoning?.effort ?? body.reasoning_effort) === "none" && rejectsNoEffort(model)) {
    const param = body.reasoning ? "reasoning.effort" : "reasoning_effort";
    const message = `Unsupported value: 'none' is not supported with the '${model}' model.`;
    return badRequest(message, { param, code: "unsupported_value", setting: "effort" });
  }
  const choice = body.tool_choice;
  if (typeof choice === "string" && !["none", "auto", "required"].includes(choice)) {
    const message = `Invalid value: '${choice}'. Supported values are: 'none', 'auto', and 'required'.`;
    return badRequest(message, { param: "tool_choice", code: "invalid_value" });
  }
  if (typeof toolChoice !== "string" && !toolsOnOffer(request).some((tool) => tool.name === toolChoice.tool)) {
    return badRequest(`Tool choice '${toolChoice.tool}' not found in 'tools' parameter.`, { param: "tool_choice" });
  }
  return toolNameRejection(body.tools, "tools");
}

export function renderUsage(usage: Usage, input: string, output: string): AnyJson {
  return {
    [input]: usage.inputTokens,
    [`${input}_details`]: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
    [output]: usage.outputTokens,
    [`${output}_details`]: { reasoning_tokens: 0 },
    total_tokens: usage.inputTokens + usage.outputTokens,
  };
}

export function renderError({ status, message, param, code }: Rejection): AnyJson {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}

/** A fixed time, so that a mock run repeats byte for byte. */
export const MOCK_CREATED = 1_798_761_600;

export async function connectOpenAi(options: ConnectOptions, resource: (sdk: AnyJson) => AnyJson): Promise<Send> {
  let sdk = options.client;
  if (!sdk) {
    const { OpenAI } = await import("openai");
    const dummy = options.dummyKey && { apiKey: options.dummyKey, organization: null, project: null };
    const quiet = { logLevel: "off", adminAPIKey: null, webhookSecret: null } as const;
    sdk = new OpenAI({ ...quiet, ...dummy, baseURL: options.baseUrl, fetch: options.fetch });
  }
  return (body, signal) => resource(sdk).create(body, { maxRetries: 0, signal }).withResponse();
}

export function effortOf({ effort, thinking }: ModelSettings): string | undefined {
  return thinking?.type === "disabled" ? "none" : effort;
}

export function thinkingProblem({ thinking, effort, model }: ModelSettings): string | undefined {
  if (thinking?.type === "disabled" && !effort && rejectsNoEffort(model)) return `${model} always thinks. Remove it.`;
  const isForeign = thinking?.type === "enabled" || thinking?.type === "between_tools";
  return isForeign ? `only Anthropic's API has that setting. Use "effort" for ${model}.` : undefined;
}

/** The start of a request's body. `nameTool` writes the name of a forced tool, which the two APIs do differently. */
export function sharedFields(settings: RequestSettings, nameTool: (name: string) => AnyJson): AnyJson {
  const { scenario, toolChoice, parallelOff } = settings;
  const choice = toolChoice === "any" ? "required" : toolChoice;
  return {
    model: scenario.model,
    stream: true,
    tool_choice: typeof choice === "string" ? choice : { type: "function", ...nameTool(choice.tool) },
    // This is sent even when it is true, because llama.cpp makes one call at a time by default.
    parallel_tool_calls: !parallelOff,
    // Explicit mode with no breakpoints is the only way to turn caching off, and only newer models have it.
    prompt_cache_options:
      scenario.cache === false && hasCacheOptions(scenario.model) ? { mode: "explicit" } : undefined,
  };
}

/** These APIs have no error flag, so the text must say that the call failed. */
export function writeResult({ content, isError }: ToolResult): string {
  return isError ? `Error: ${content}` : content;
}

/** Returns a function that replaces a missing or reused call id with a new one. Some compatible servers need it. */
export function idRepairer(used: Iterable<string>): (id: unknown) => string {
  const taken = new Set(used);
  return (given) => {
    let id = asText(given);
    // Nine letters and digits is the strictest format that any server requires.
    while (!id || taken.has(id)) id = digest(`${taken.size}${id}`).replace(/[-_]/g, "0").slice(0, 9);
    taken.add(id);
    return id;
  };
}
