import { claudeTraits, hasCacheOptions, isClaude } from "./models.js";
import { isForced, toolsOnOffer } from "./tools-on-offer.js";
import { plainUsage, type Usage } from "./usage.js";
import type { ApiRequest, Part } from "./wire.js";

/** Token estimates, for the mock and for budgets. Tests compare them with the usage in recorded traffic. */

const OLD_CLAUDE = { bytesPerToken: 3.9, perCall: 30, perResult: 24, perTurn: 4, perTool: 16 };
const NEW_CLAUDE = { bytesPerToken: 3.1, perCall: 38, perResult: 28, perTurn: 4, perTool: 8 };
const OPENAI = { bytesPerToken: 4.8, perCall: 9, perResult: 6, perTurn: 4, perTool: 0 };
const OPENAI_MIN_CACHE_TOKENS = 1024;

type Scale = typeof OPENAI;

const countsAsClaude = ({ api, model }: ApiRequest): boolean =>
  api === "anthropic" || (api === "bedrock" && isClaude(model));

function scaleOf(request: ApiRequest): Scale {
  if (!countsAsClaude(request)) return OPENAI;
  return claudeTraits(request.model).newTokenizer ? NEW_CLAUDE : OLD_CLAUDE;
}

// This counts bytes and not characters, because a Japanese character is three bytes and about one token.
const textTokens = (text: string, scale: Scale): number => Buffer.byteLength(text) / scale.bytesPerToken;

export function partTokens(part: Part, request: ApiRequest, scale: Scale = scaleOf(request)): number {
  if (part.type === "call") return scale.perCall + textTokens(part.name + JSON.stringify(part.input), scale);
  if (part.type === "result") return scale.perResult + textTokens(part.content, scale);
  return part.type === "text" || part.type === "thinking" ? textTokens(part.text, scale) : 0;
}

/** Every request's input includes the hidden tool-use prompt, the tools, the system prompt and the whole history. */
export function estimateUsage(request: ApiRequest, outputTokens: number): Usage {
  const { model, turns } = request;
  const tools = toolsOnOffer(request);
  const scale = scaleOf(request);
  const claude = countsAsClaude(request) ? claudeTraits(model) : null;
  const overhead = claude?.overhead[isForced(request.toolChoice) ? "forced" : "free"] ?? 0;
  let tokens = textTokens(request.system, scale);
  if (tools.length) tokens += overhead + tools.length * scale.perTool + textTokens(JSON.stringify(tools), scale);
  let sentBefore = 0;
  for (const turn of turns) {
    if (turn.role === "assistant") sentBefore = Math.round(tokens);
    tokens += turn.parts.reduce((sum, part) => sum + partTokens(part, request, scale), scale.perTurn);
  }
  const usage = plainUsage(Math.round(tokens), Math.round(outputTokens));

  // Each conversation starts with an empty cache. Each later request reads what the previous one wrote.
  const minimum = claude?.minCacheTokens ?? OPENAI_MIN_CACHE_TOKENS;
  if (!request.cache || usage.inputTokens < minimum) return usage;
  usage.cacheReadTokens = sentBefore >= minimum ? sentBefore : 0;
  if (claude || hasCacheOptions(model)) usage.cacheWriteTokens = usage.inputTokens - usage.cacheReadTokens;
  if (request.cache === "1h") usage.cacheWrite1hTokens = usage.cacheWriteTokens;
  return usage;
}
