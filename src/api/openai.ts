import { asCount, asText, isRecord, type Loose, records } from "../base/json.js";
import { hasCacheOptions } from "../models/catalog.js";
import { type Usage, withTier } from "../models/prices.js";
import type { Scenario } from "../scenario/schema.js";
import type { ToolChoice } from "../scenario/tool-choice.js";
import { badRequest } from "./shared.js";
import type { ApiRequest, ConnectOptions, Refusal, Send, ToolResult } from "./wire.js";

/** What Chat Completions and Responses have in common. Chat wraps a tool's fields in `function`; Responses does not. */

export async function connectOpenAi(options: ConnectOptions, resource: (sdk: Loose) => Loose): Promise<Send> {
  const create = async (): Promise<Loose> => {
    const { OpenAI } = await import("openai");
    const dummy = options.dummyKey && { apiKey: options.dummyKey, organization: null, project: null };
    const quiet = { logLevel: "off", adminAPIKey: null, webhookSecret: null } as const;
    return new OpenAI({ ...quiet, ...dummy, baseURL: options.baseUrl, fetch: options.fetch });
  };
  const sdk = options.client ?? (await create());
  return (body, signal) => resource(sdk).create(body, { maxRetries: 0, signal }).withResponse();
}

export function effortOf({ effort, thinking }: Scenario): string | undefined {
  return thinking?.type === "disabled" ? "none" : effort;
}

/** Caching is on unless it is made explicit and given no breakpoints, which only newer models allow. */
export function cacheOptions({ cache, model }: Scenario): Loose {
  return cache === false && hasCacheOptions(model) ? { mode: "explicit" } : undefined;
}

export function writeToolChoice(choice: ToolChoice, named: (name: string) => Loose): Loose {
  if (typeof choice !== "string") return { type: "function", ...named(choice.tool) };
  return choice === "any" ? "required" : choice;
}

/** These APIs have no error flag, so the text has to say it. */
export function writeResult({ content, isError }: ToolResult): string {
  return isError ? `Error: ${content}` : content;
}

function readToolChoice(choice: Loose): ToolChoice {
  const name = asText(choice?.function?.name ?? choice?.name);
  if (name) return { tool: name };
  const mode = isRecord(choice) ? (choice.allowed_tools?.mode ?? choice.mode) : choice;
  return mode === "required" ? "any" : mode === "none" ? "none" : "auto";
}

type Settings = "model" | "stream" | "tools" | "toolChoice" | "parallelOff" | "misplacedFlag" | "cache" | "waitTool";

export function readSettings(body: Loose): Pick<ApiRequest, Settings> {
  const hasForeignFlag = (body.disable_parallel_tool_use ?? body.tool_choice?.disable_parallel_tool_use) !== undefined;
  return {
    model: asText(body.model),
    stream: body.stream === true,
    tools: records(body.tools)
      .filter((tool) => tool.type === "function" || tool.type === "custom")
      .map((tool) => tool.function ?? tool.custom ?? tool)
      .map(({ name, description, parameters }) => ({
        name: asText(name),
        description: description ?? undefined,
        input_schema: parameters ?? undefined,
      })),
    toolChoice: readToolChoice(body.tool_choice),
    parallelOff: body.parallel_tool_calls === false,
    misplacedFlag: hasForeignFlag ? "disable_parallel_tool_use is Anthropic's field, sent to an OpenAI API" : null,
    cache: body.prompt_cache_options?.mode === "explicit" ? null : "5m",
    waitTool: null,
  };
}

export function readUsage(input: unknown, output: unknown, details: Loose, tier: unknown): Usage | null {
  const [inputTokens, outputTokens] = [asCount(input), asCount(output)];
  if (inputTokens === null || outputTokens === null) return null;
  const usage = {
    inputTokens,
    outputTokens,
    cacheReadTokens: asCount(details?.cached_tokens) ?? 0,
    cacheWriteTokens: asCount(details?.cache_write_tokens) ?? 0,
    cacheWrite1hTokens: 0,
  };
  return withTier(usage, tier);
}

export function renderUsage(usage: Usage, input: string, output: string): Loose {
  return {
    [input]: usage.inputTokens,
    [`${input}_details`]: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
    [output]: usage.outputTokens,
    [`${output}_details`]: { reasoning_tokens: 0 },
    total_tokens: usage.inputTokens + usage.outputTokens,
  };
}

export function renderError({ status, message, param, code }: Refusal): Loose {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}

export function missingParameter(param: string): Refusal {
  return badRequest(`Missing required parameter: '${param}'.`, { param, code: "missing_required_parameter" });
}

export function settingsRefusal(body: Loose, { model, toolChoice, tools }: ApiRequest): Refusal | null {
  if (!model) return missingParameter("model");
  if (body.disable_parallel_tool_use !== undefined) {
    const param = "disable_parallel_tool_use";
    return badRequest(`Unknown parameter: '${param}'.`, { param, code: "unknown_parameter" });
  }
  const choice = body.tool_choice;
  if (typeof choice === "string" && !["none", "auto", "required"].includes(choice)) {
    const message = `Invalid value: '${choice}'. Supported values are: 'none', 'auto', and 'required'.`;
    return badRequest(message, { param: "tool_choice", code: "invalid_value" });
  }
  if (typeof toolChoice !== "string" && !tools.some((tool) => tool.name === toolChoice.tool)) {
    return badRequest(`Tool choice '${toolChoice.tool}' not found in 'tools' parameter.`, { param: "tool_choice" });
  }
  return null;
}

/** A fixed time, so that a mock run repeats byte for byte. */
export const MOCK_CREATED = 1_798_761_600;
