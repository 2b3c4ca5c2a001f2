import { remembered } from "../base/recent.js";

export const DEFAULT_MODEL = "claude-sonnet-5-6";

export function isOpenAiModel(model: string): boolean {
  return /^(gpt-(?!oss)|chatgpt-|o\d)/.test(model);
}

export function isClaude(model: string): boolean {
  return model.includes("claude");
}

export function withoutDate(model: string): string {
  return model.replace(/[-@](\d{8}|\d{4}-\d\d-\d\d)$/, "");
}

/**
 * The maker's own name for a model, without its date and without what a platform adds: Bedrock's ARN, region, maker and
 * version, and Google's resource path.
 */
export function plainName(model: string): string {
  const name = model.replace(/^(arn:[^/]*|(.*\/)?models)\//, "").replace(/@default$/, "");
  return withoutDate(name.replace(/^([a-z-]+\.)?anthropic\.(claude-.*?)(-v\d+(:\w+)*)?$/, "$2"));
}

/** The mock rejects nothing for an unlisted model. These sizes are from the latest models that have published ones. */
const UNLISTED = {
  thinksByDefault: false,
  rejectedThinking: [] as string[],
  rejectsForcedChoice: false,
  rejectsEffort: false,
  /** Whether an edit to the history makes the thinking blocks after it invalid. */
  checksPrefix: false,
  allowsPrefill: true,
  runsScripts: true,
  takesLateResults: true,
  minCacheTokens: 512,
  /** The tokens in the hidden tool-use prompt, with a free choice of tool and with a forced one. */
  overhead: { free: 286, forced: 406 },
  /** From 4.7 on, the same text takes about 30% more tokens than on Haiku 4.5. */
  newTokenizer: true,
  contextTokens: Number.POSITIVE_INFINITY,
};
type ClaudeTraits = typeof UNLISTED;

const KNOWN_CLAUDE = { ...UNLISTED, allowsPrefill: false, contextTokens: 1_000_000 };
const V4_6 = { ...KNOWN_CLAUDE, overhead: { free: 497, forced: 589 }, newTokenizer: false, takesLateResults: false };
const V4_5 = {
  ...V4_6,
  rejectedThinking: ["adaptive"],
  allowsPrefill: true,
  contextTokens: 200_000,
  minCacheTokens: 4096,
  overhead: { free: 496, forced: 588 },
};
const V4_7 = { ...KNOWN_CLAUDE, rejectedThinking: ["enabled"] };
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
  ["sonnet-5", { ...V5, minCacheTokens: 1024, overhead: { free: 354, forced: 474 } }],
  ["opus-4-8", { ...V4_7, minCacheTokens: 1024, overhead: { free: 290, forced: 410 } }],
  ["opus-4-7", { ...V4_7, takesLateResults: false, minCacheTokens: 2048, overhead: { free: 675, forced: 804 } }],
  ["opus-4-6", { ...V4_6, minCacheTokens: 4096 }],
  ["sonnet-4-6", { ...V4_6, minCacheTokens: 1024 }],
  ["opus-4-5", V4_5],
  ["haiku-4-5", { ...V4_5, rejectsEffort: true, runsScripts: false }],
]);

/** Checking one request looks up the same model several times. */
export const claudeTraits = remembered((model: string): ClaudeTraits => {
  const name = plainName(model).replace(/^.*claude-/, "");
  return CLAUDE.get(name.replace("mythos", "fable")) ?? UNLISTED;
});

/** From pi-ai 1.11.0. Where a family's members may differ, it has the largest, so the mock refuses only what must fail. */
const CONTEXT_TOKENS: [RegExp, number][] = [
  [/^gpt-4o/, 128_000],
  [/^gpt-4\.1/, 1_047_576],
  [/^gpt-5\.([1-3]|4-(mini|nano))/, 400_000],
  [/^gpt-(5\.[4-6]|6)/, 1_050_000],
  [/^gemini-(2\.5|[34])/, 1_048_576],
];

/** The most tokens that a model takes. It is infinite for a model that is not listed. */
export const contextTokensOf = remembered(
  (model: string): number =>
    CONTEXT_TOKENS.find(([family]) => family.test(plainName(model)))?.[1] ?? claudeTraits(model).contextTokens,
);

/** A name with no version, such as "gemini-flash-latest", is taken for a current model. */
export function geminiTraits(model: string): { thinks: boolean; checksSignatures: boolean; sendsIds: boolean } {
  const version = Number(/gemini-(\d+(\.\d+)?)/.exec(model)?.[1] ?? Number.POSITIVE_INFINITY);
  return { thinks: version >= 2.5, checksSignatures: version >= 3, sendsIds: version >= 3 };
}

export function isReasoningModel(model: string): boolean {
  return /^(gpt-[5-9]|o\d)/.test(model) && !model.includes("-chat");
}

/** This lists only confirmed cases, so that the mock never rejects a request that the API may accept. */
export function rejectsChatTools(model: string, effort: string | undefined): boolean {
  if (/^gpt-(6-astra|6\.1-sol)/.test(model)) return true;
  if (/^gpt-(6-sol|6-luna|5\.6-)/.test(model)) return effort !== "none";
  return /^gpt-5\.4/.test(model) && effort !== undefined && effort !== "none";
}

/** Whether a model always reasons, and so rejects the effort "none". This too lists only confirmed cases. */
export function rejectsNoEffort(model: string): boolean {
  return model.startsWith("gpt-6.2-");
}

/** A name with no version, such as that of a deployment, is taken for a current model. */
export function gptVersion(model: string): number {
  return /^o\d/.test(model) ? 4 : Number(/^gpt-(\d+(\.\d+)?)/.exec(model)?.[1] ?? Number.POSITIVE_INFINITY);
}

/** From GPT-5.6 on, cache writes are billed and caching can be turned off. */
export function hasCacheOptions(model: string): boolean {
  return Number(model.match(/^gpt-(\d+(\.\d+)?)/)?.[1]) >= 5.6;
}
