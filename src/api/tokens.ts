import { claudeTraits, hasCacheOptions, isClaude } from "./models.js";
import { isForced, toolsOnOffer } from "./tools-on-offer.js";
import { plainUsage, type Usage } from "./usage.js";
import type { ApiRequest, Part, Turn } from "./wire.js";

/** Token estimates, for the mock and for budgets. Tests compare them with the usage in recorded traffic. */

const OLD_CLAUDE = { bytesPerToken: 3.9, perCall: 30, perResult: 24, perTurn: 4, perTool: 16 };
const NEW_CLAUDE = { bytesPerToken: 3.1, perCall: 38, perResult: 28, perTurn: 4, perTool: 8 };
const GPT = { bytesPerToken: 4.8, perCall: 9, perResult: 6, perTurn: 4, perTool: 0 };
const GPT_MIN_CACHE_TOKENS = 1024;

type TokenScale = typeof GPT;

const countsAsClaude = ({ api, model }: ApiRequest): boolean =>
  api === "anthropic" || (api === "bedrock" && isClaude(model));

function scaleOf(request: ApiRequest): TokenScale {
  if (!countsAsClaude(request)) return GPT;
  return claudeTraits(request.model).newTokenizer ? NEW_CLAUDE : OLD_CLAUDE;
}

// This counts bytes and not characters, because a Japanese character is three bytes and about one token.
const textTokens = (text: string, scale: TokenScale): number => Buffer.byteLength(text) / scale.bytesPerToken;

export function partTokens(part: Part, request: ApiRequest, scale: TokenScale = scaleOf(request)): number {
  if (part.type === "call") return scale.perCall + textTokens(part.name + JSON.stringify(part.input), scale);
  if (part.type === "result") return scale.perResult + textTokens(part.content, scale);
  if (part.type === "other") return part.script ? scale.perResult + textTokens(part.script.text, scale) : 0;
  return part.type === "text" || part.type === "thinking" ? textTokens(part.text, scale) : 0;
}

/** Every request's input includes the hidden tool-use prompt, the tools, the system prompt and the whole history. */
export class InputCounter {
  private readonly scale: TokenScale;
  private readonly claude: ReturnType<typeof claudeTraits> | null;
  private tokens: number;
  private sentBefore = 0;
  private parts = 0;
  /** The model never sees these calls or their results. */
  private readonly madeByScripts = new Set<string>();
  /** The tokens up to the request's last breakpoint. */
  private cacheable = Number.POSITIVE_INFINITY;

  constructor(private readonly request: ApiRequest) {
    const [tools, scale] = [toolsOnOffer(request), scaleOf(request)];
    this.scale = scale;
    this.claude = countsAsClaude(request) ? claudeTraits(request.model) : null;
    const overhead = this.claude?.overhead[isForced(request.toolChoice) ? "forced" : "free"] ?? 0;
    const inTools = tools.length && overhead + tools.length * scale.perTool + textTokens(JSON.stringify(tools), scale);
    this.tokens = textTokens(request.system, scale) + inTools;
    if (typeof request.breakpoint === "string") this.cacheable = request.breakpoint === "tools" ? inTools : this.tokens;
    this.add(request.turns);
  }

  /** Counts turns that follow the request's own, and that do not change its tools. */
  add(turns: readonly Turn[]): this {
    const { request, scale } = this;
    for (const turn of turns) {
      for (const part of turn.parts) if (part.type === "call" && part.script) this.madeByScripts.add(part.id);
      const isSeen = (part: Part): boolean => !("id" in part && this.madeByScripts.has(part.id));
      const isTurnSeen = !turn.parts.length || turn.parts.some(isSeen);
      if (turn.role === "assistant" && isTurnSeen) this.sentBefore = Math.round(this.tokens);
      if (isTurnSeen) this.tokens += scale.perTurn;
      for (const part of turn.parts) {
        if (isSeen(part)) this.tokens += partTokens(part, request, scale);
        if (++this.parts === request.breakpoint) this.cacheable = this.tokens;
      }
    }
    return this;
  }

  usage(outputTokens: number): Usage {
    const { request, claude, sentBefore } = this;
    const usage = plainUsage(Math.round(this.tokens), Math.round(outputTokens));
    // Each conversation starts with an empty cache. Each later request reads what the previous one wrote.
    const minimum = claude?.minCacheTokens ?? GPT_MIN_CACHE_TOKENS;
    const cached = Math.min(usage.inputTokens, Math.round(this.cacheable));
    if (!request.cache || cached < minimum) return usage;
    usage.cacheReadTokens = sentBefore >= minimum ? Math.min(sentBefore, cached) : 0;
    if (claude || hasCacheOptions(request.model)) usage.cacheWriteTokens = cached - usage.cacheReadTokens;
    if (request.cache === "1h") usage.cacheWrite1hTokens = usage.cacheWriteTokens;
    return usage;
  }
}

export function estimateUsage(request: ApiRequest, outputTokens: number): Usage {
  return new InputCounter(request).usage(outputTokens);
}
