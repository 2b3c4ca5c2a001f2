export interface Usage {
  /** All input tokens, including cache reads and writes. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** The part of the cache writes that is kept longer: an hour by Anthropic, and 12 hours by OpenAI. */
  cacheWrite1hTokens: number;
  /** Set if the response says that it was billed at a higher rate. */
  priceFactor?: number;
  /** The service tier, if it is not the standard one. */
  tier?: string;
  /** Work that the counts above exclude, such as a compaction. `model` is set if another model may have done it. */
  extra?: (Usage & { model?: string })[];
  /** Set if the response does not say which of its work is billed. */
  isCostUnknown?: true;
}

/** Groq calls its standard tier "on_demand". */
const STANDARD_TIERS = new Set(["", "auto", "default", "standard", "on_demand"]);

/** Records the response's service tier in the usage, unless it is the standard tier. */
export function withTier(usage: Usage, tier: unknown): Usage {
  if (typeof tier === "string" && !STANDARD_TIERS.has(tier)) usage.tier = tier;
  return usage;
}

export function plainUsage(inputTokens: number, outputTokens: number): Usage {
  return { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0, cacheWrite1hTokens: 0 };
}
