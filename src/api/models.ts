export const DEFAULT_MODEL = "claude-sonnet-5-6";

export function isOpenAiModel(model: string): boolean {
  return /^(gpt-(?!oss)|chatgpt-|o\d)/.test(model);
}

export function withoutDate(model: string): string {
  return model.replace(/[-@](\d{8}|\d{4}-\d\d-\d\d)$/, "");
}

export interface ClaudeTraits {
  thinksByDefault: boolean;
  rejectedThinking: readonly string[];
  rejectsForcedChoice: boolean;
  refusesEffort: boolean;
  /** Whether an edit to the history makes the thinking blocks after it invalid. */
  checksPrefix: boolean;
  allowsPrefill: boolean;
  minCacheTokens: number;
  /** The hidden tool-use prompt, in tokens: with a free choice of tool, and with a forced one. */
  overhead: readonly [free: number, forced: number];
  /** From 4.7 on, the same text is about 30% more tokens than on Haiku 4.5. */
  newTokenizer: boolean;
}

/** For a model not listed: refuse nothing, and take sizes from the latest models whose sizes are published. */
const UNLISTED: ClaudeTraits = {
  thinksByDefault: false,
  rejectedThinking: [],
  rejectsForcedChoice: false,
  refusesEffort: false,
  checksPrefix: false,
  allowsPrefill: true,
  minCacheTokens: 512,
  overhead: [286, 406],
  newTokenizer: true,
};
const V4_6 = { ...UNLISTED, allowsPrefill: false, overhead: [497, 589], newTokenizer: false } as const;
const V4_5: ClaudeTraits = {
  ...V4_6,
  rejectedThinking: ["adaptive"],
  allowsPrefill: true,
  minCacheTokens: 4096,
  overhead: [496, 588],
};
const V4_7 = { ...UNLISTED, allowsPrefill: false, rejectedThinking: ["enabled"] };
const V5 = { ...V4_7, thinksByDefault: true };
const ALWAYS_THINKS = { ...V5, rejectedThinking: ["enabled", "disabled"] };
const LATEST = { ...ALWAYS_THINKS, rejectsForcedChoice: true, checksPrefix: true };

const CLAUDE = new Map<string, ClaudeTraits>([
  ["opus-5-6", LATEST],
  ["sonnet-5-6", { ...LATEST, rejectedThinking: ["enabled", "disabled", "between_tools"] }],
  ["fable-5-2", LATEST],
  ["haiku-5-5", { ...V5, checksPrefix: true }],
  ["opus-5-5", LATEST],
  ["sonnet-5-5", LATEST],
  ["fable-5-1", LATEST],
  ["fable-5", ALWAYS_THINKS],
  ["opus-5", V5],
  ["sonnet-5", { ...V5, minCacheTokens: 1024, overhead: [354, 474] }],
  ["opus-4-8", { ...V4_7, minCacheTokens: 1024, overhead: [290, 410] }],
  ["opus-4-7", { ...V4_7, minCacheTokens: 2048, overhead: [675, 804] }],
  ["opus-4-6", { ...V4_6, minCacheTokens: 4096 }],
  ["sonnet-4-6", { ...V4_6, minCacheTokens: 1024 }],
  ["opus-4-5", V4_5],
  ["haiku-4-5", { ...V4_5, refusesEffort: true }],
]);

let lastAsked = { model: "", traits: UNLISTED };

/** Checking one request asks about the same model several times. */
export function claudeTraits(model: string): ClaudeTraits {
  if (model !== lastAsked.model) {
    const name = withoutDate(model)
      .replace(/^.*claude-/, "")
      .replace("mythos", "fable");
    lastAsked = { model, traits: CLAUDE.get(name) ?? UNLISTED };
  }
  return lastAsked.traits;
}

export function isReasoningModel(model: string): boolean {
  return /^(gpt-[5-9]|o\d)/.test(model) && !model.includes("-chat");
}

/** Only the confirmed cases, so that the mock refuses nothing the API may accept. */
export function rejectsChatTools(model: string, effort: string | undefined): boolean {
  if (/^gpt-(6-astra|6\.1-sol)/.test(model)) return true;
  if (/^gpt-(6-sol|6-luna|5\.6-)/.test(model)) return effort !== "none";
  return /^gpt-5\.4/.test(model) && effort !== undefined && effort !== "none";
}

/** Whether a model always reasons, and so refuses the effort "none". These too are only the confirmed cases. */
export function rejectsNoEffort(model: string): boolean {
  return model.startsWith("gpt-6.2-");
}

/** From GPT-5.6 on, cache writes are billed and caching can be turned off. */
export function hasCacheOptions(model: string): boolean {
  return Number(model.match(/^gpt-(\d+(\.\d+)?)/)?.[1]) >= 5.6;
}
