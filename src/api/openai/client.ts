import { type AnyJson, asText, digest } from "../../base/json.js";
import { hasCacheOptions, rejectsNoEffort } from "../models.js";
import type { ConnectOptions, ModelSettings, RequestSettings, Send, ToolResult } from "../wire.js";

/** What the built-in loop's clients for Chat Completions and Responses have in common. */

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
