import { type AnyJson, asCount, asText, isRecord, records, textOrJson } from "../../base/json.js";
import { textOf } from "../reading.js";
import { plainUsage, type Usage, withTier } from "../usage.js";
import type { ApiRequest, ToolChoice, ToolResult } from "../wire.js";

/** What the readers of generateContent and of the Interactions API have in common. */

/** Neither API has a switch for parallel calls. Both cache a prompt when they see fit, which estimates leave out. */
export const FIXED_SETTINGS = { parallelOff: false, misplacedFlag: null, cache: null, waitTool: null } as const;

/** "models/M" and Vertex AI's "publishers/google/models/M" name the same model as "M". */
export function modelName(name: unknown): string {
  return asText(name).replace(/^(.*\/)?models\//, "");
}

export function readChoice(mode: string, names: unknown): Pick<ApiRequest, "toolChoice" | "allowedTools"> {
  const toolChoice: ToolChoice = mode === "ANY" ? "any" : mode === "NONE" ? "none" : "auto";
  if (!Array.isArray(names) || !names.length) return { toolChoice };
  if (toolChoice === "any" && names.length === 1) return { toolChoice: { tool: asText(names[0]) } };
  return { toolChoice, allowedTools: names.map((name) => ({ name: asText(name) })) };
}

/** A result must be an object, so loops wrap the tool's answer. The first two keys are the API's own. */
const WRAPPERS = ["output", "error", "result", "content", "return_value"];

export function readResult(response: unknown, toolName: string): Omit<ToolResult, "id"> {
  const fields = isRecord(response) ? Object.entries(response) : [];
  const [only, other] = fields.filter(([key, value]) => key !== "name" || value !== toolName);
  const answer = only && !other && WRAPPERS.includes(only[0]) ? only[1] : response;
  const blocks = records(answer);
  const isTextBlock = ({ type = "text", text, ...rest }: AnyJson): boolean =>
    type === "text" && typeof text === "string" && !Object.keys(rest).length;
  const content = blocks.length && blocks.every(isTextBlock) ? textOf(blocks) : textOrJson(answer);
  return { content, isError: isRecord(response) && Boolean(response.error) };
}

/** The API leaves out a count of zero. Input includes the cache, but output excludes thinking. */
export function usageFrom(counts: unknown[], tier: string): Usage | null {
  const [input, cached, output, thoughts, hostedResults] = counts.map(asCount);
  if (typeof input !== "number") return null;
  const usage = { ...plainUsage(input, (output ?? 0) + (thoughts ?? 0)), cacheReadTokens: cached ?? 0 };
  // The results of the provider's own tools are input that the main count leaves out.
  if (hostedResults) usage.extra = [withTier(plainUsage(hostedResults, 0), tier)];
  return withTier(usage, tier);
}
