import * as z from "zod";
import { documentOf, keys, parseWith, readDocument } from "../base/document.js";
import { isClaude, plainName, withoutDate } from "./models.js";

const dollars = z.number().min(0);
const priceSchema = keys({
  input: dollars,
  output: dollars,
  cache_read: dollars.optional(),
  cache_write: dollars.optional(),
  cache_write_1h: dollars.optional(),
  long: keys({ above: dollars, input_factor: dollars, output_factor: dollars }).optional(),
  tiers: z.record(z.string(), dollars).optional(),
});

/**
 * Prices are in dollars per million tokens. `long` multiplies them for a request with more input tokens than `above`.
 * `tiers` multiplies them for a response from the service tier of that name.
 */
export type Price = z.infer<typeof priceSchema> & {
  /** A request from before this date cost this many times as much. */
  earlier?: { untilMs: number; factor: number };
};
export type Prices = Readonly<Record<string, Price>>;

export const PRICES_AS_OF = "2027-01-01";

function claude(input: number, output: number, read: number, long?: Price["long"]): Price {
  const tiers = { batch: 0.5 };
  return { input, output, cache_read: read, cache_write: input * 1.25, cache_write_1h: input * 2, long, tiers };
}

const GPT_LONG = { above: 272_000, input_factor: 2, output_factor: 1.5 };

/** `fast` is the factor for fast mode, whose older name is "priority". */
function gptTiers(fast = 2): Price["tiers"] {
  return { flex: 0.5, fast, priority: fast };
}

function gpt(input: number, output: number, read: number, ultrafast?: number): Price {
  const tiers = { ...gptTiers(), ...(ultrafast && { ultrafast }) };
  const writes = { cache_write: input * 1.25, cache_write_1h: input * 2.5 };
  return { input, output, cache_read: read, ...writes, long: GPT_LONG, tiers };
}

function olderGpt(input: number, output: number, read?: number, more?: { long?: Price["long"]; fast?: number }): Price {
  return { input, output, cache_read: read, cache_write: input, long: more?.long, tiers: gptTiers(more?.fast) };
}

/** These come from pi-ai 1.11.0, and from LiteLLM 1.115.1 for the tiers and 2.5 Pro, and not from Google's own list. */
function geminiPrice(input: number, output: number, read: number, long?: Price["long"]): Price {
  return { input, output, cache_read: read, long, tiers: { flex: 0.5, priority: 1.8 } };
}

const ABOVE_200K = { above: 200_000, input_factor: 2, output_factor: 1.5 };
const GEMINI_FLASH = { ...geminiPrice(1.5, 7.5, 0.15), earlier: { untilMs: Date.UTC(2027, 0), factor: 0.5 } };

const BUILT_IN: Prices = {
  "claude-opus-5-6": claude(4, 20, 0.2),
  "claude-sonnet-5-6": claude(2, 10, 0.1),
  "claude-fable-5-2": claude(8, 40, 0.2),
  "claude-haiku-5-5": claude(0.1, 0.5, 0.01, { above: 100_000, input_factor: 5, output_factor: 5 }),
  "claude-opus-5-5": claude(4, 20, 0.2),
  "claude-sonnet-5-5": claude(2, 10, 0.1),
  "claude-fable-5-1": claude(10, 50, 0.25),
  "claude-fable-5": claude(10, 50, 1),
  "claude-opus-5": claude(5, 25, 0.5),
  "claude-sonnet-5": claude(2, 10, 0.2),
  "claude-opus-4-8": claude(5, 25, 0.5),
  "claude-opus-4-7": claude(5, 25, 0.5),
  "claude-opus-4-6": claude(5, 25, 0.5),
  "claude-opus-4-5": claude(5, 25, 0.5),
  "claude-opus-4-1": claude(15, 75, 1.5),
  "claude-opus-4": claude(15, 75, 1.5),
  "claude-sonnet-4-6": claude(3, 15, 0.3),
  "claude-sonnet-4-5": claude(3, 15, 0.3, ABOVE_200K),
  "claude-sonnet-4": claude(3, 15, 0.3),
  "claude-haiku-4-5": claude(1, 5, 0.1),
  "gpt-6.3-astra": gpt(8, 40, 0.4),
  "gpt-6.2-astra": gpt(8, 40, 0.4, 3),
  "gpt-6.2-sol": gpt(2, 10, 0.1, 3),
  "gpt-6.1-sol": gpt(2, 10, 0.1, 6),
  "gpt-6.1-terra": gpt(1, 5, 0.05),
  "gpt-6-astra": gpt(10, 50, 1, 6),
  "gpt-6-sol": gpt(2, 10, 0.2),
  "gpt-6-luna": gpt(0.1, 0.5, 0.01),
  "gpt-5.6-sol": gpt(4, 20, 0.4),
  "gpt-5.6-terra": gpt(2, 12, 0.2),
  "gpt-5.6-luna": gpt(0.2, 1.2, 0.02),
  "gpt-5.5": olderGpt(5, 30, 0.5, { long: GPT_LONG, fast: 2.5 }),
  "gpt-5.4": olderGpt(2.5, 15, 0.25, { long: GPT_LONG }),
  "gpt-5.4-mini": olderGpt(0.75, 4.5, 0.075),
  "gpt-5.4-nano": olderGpt(0.2, 1.25, 0.02),
  "gpt-5.3-codex": olderGpt(1.75, 14, 0.175),
  "gpt-5.2": olderGpt(1.75, 14, 0.175),
  "gpt-5.1": olderGpt(1.25, 10, 0.125),
  "gpt-5": olderGpt(1.25, 10, 0.125),
  "gpt-5-mini": olderGpt(0.25, 2, 0.025, { fast: 1.8 }),
  "gpt-5-nano": olderGpt(0.05, 0.4, 0.005),
  "gpt-4.1": olderGpt(2, 8, 0.5, { fast: 1.75 }),
  "gpt-4.1-mini": olderGpt(0.4, 1.6, 0.1, { fast: 1.75 }),
  "gpt-4.1-nano": olderGpt(0.1, 0.4, 0.025),
  "gpt-4o": olderGpt(2.5, 10, 1.25, { fast: 1.7 }),
  "gpt-4o-2024-05-13": olderGpt(5, 15, undefined, { fast: 1.75 }),
  "gpt-4o-mini": olderGpt(0.15, 0.6, 0.075, { fast: 5 / 3 }),
  "gemini-4-argon": geminiPrice(4, 20, 0.2),
  "gemini-4-carbon": geminiPrice(4, 20, 0.2),
  "gemini-4-neon": geminiPrice(3, 15, 0.15),
  "gemini-4-hydrogen": geminiPrice(1.5, 7.5, 0.075),
  "gemini-3.8-flash": GEMINI_FLASH,
  "gemini-3.7-flash": GEMINI_FLASH,
  "gemini-3.6-flash": GEMINI_FLASH,
  "gemini-3.5-flash": geminiPrice(1.5, 9, 0.15),
  "gemini-3.5-flash-lite": geminiPrice(0.3, 2.5, 0.03),
  "gemini-3.1-pro-preview": geminiPrice(2, 12, 0.2, ABOVE_200K),
  "gemini-3.1-pro-preview-customtools": geminiPrice(2, 12, 0.2, ABOVE_200K),
  "gemini-3.1-flash-lite": geminiPrice(0.25, 1.5, 0.025),
  "gemini-3-flash-preview": geminiPrice(0.5, 3, 0.05),
  "gemini-2.5-pro": geminiPrice(1.25, 10, 0.125, ABOVE_200K),
  "gemini-2.5-flash": geminiPrice(0.3, 2.5, 0.03),
  "gemini-2.5-flash-lite": geminiPrice(0.1, 0.4, 0.01),
  "text-embedding-3-large": { input: 0.13, output: 0 },
  "text-embedding-3-small": { input: 0.02, output: 0 },
  "text-embedding-ada-002": { input: 0.1, output: 0 },
};

/** `servedModel` is the name in the response. It shows which model an alias or a router really billed. */
export type PriceList = (model: string, servedModel?: string | null) => Price | null;

/** Checks the user's own prices, which are given as a file's path or as an object. */
export function ownPrices(own: string | Prices): Prices {
  const document = typeof own === "string" ? readDocument(own) : documentOf(own, "prices");
  return parseWith(z.record(z.string(), priceSchema), document);
}

/** Names that LiteLLM 1.115.1 prices as it does these models. */
const ALIASES = new Map([
  ["gpt-5.6", "gpt-5.6-sol"],
  ["gemini-flash-latest", "gemini-3.8-flash"],
  ["gemini-flash-lite-latest", "gemini-3.5-flash-lite"],
  ["gemini-pro-latest", "gemini-3.1-pro-preview"],
]);
/** Routers put the maker before a model's name, and charge its list price. */
const ROUTER_PREFIX = /^(openrouter\/)?(openai|anthropic|google|gemini)\//;
/** With no geography, a GPT's price on Bedrock depends on the endpoint, so it stays unknown. */
const GPT_ON_BEDROCK = /^[a-z-]+\.openai\./;

/** The name under which the built-in table would list a model. */
function listedName(model: string): string {
  const name = plainName(model.replace(ROUTER_PREFIX, "")).replace(GPT_ON_BEDROCK, "");
  // Routers write Claude's versions with a dot.
  return isClaude(name) ? name.replace("mythos", "fable").replace(".", "-") : (ALIASES.get(name) ?? name);
}

/** From Claude 4.5 on, Bedrock charges 10% more outside its global profiles, and more still in GovCloud. */
function regionFactor(requested: string, plain: string): number {
  const isOnBedrock = /^arn:|(^|\.)anthropic\./.test(requested) || GPT_ON_BEDROCK.test(requested);
  if (!isOnBedrock || /(^|\/)global\./.test(requested) || /^claude-(3|(opus|sonnet)-4(-1)?$)/.test(plain)) return 1;
  if (!requested.includes("us-gov")) return 1.1;
  return plain.startsWith("gpt-") ? 1.35 : 1.2;
}

function scaled(price: Price, factor: number): Price {
  const scale = ([key, value]: [string, unknown]) => [key, typeof value === "number" ? value * factor : value];
  return factor === 1 ? price : Object.fromEntries(Object.entries(price).map(scale));
}

/** Looks up a model in the user's own prices first, and then in the built-in table. */
export function priceList(own: string | Prices = {}): PriceList {
  const tables = [ownPrices(own), BUILT_IN].map((table) => new Map(Object.entries(table))).filter(({ size }) => size);
  const find = (table: Map<string, Price>, model: string, requested: string): Price | undefined => {
    const plain = plainName(model);
    const named = table.get(model) ?? table.get(withoutDate(model));
    // A price under the very name that was asked for is already that region's.
    if (named && model === requested) return named;
    const price = named ?? table.get(plain) ?? table.get(listedName(model));
    return price && scaled(price, regionFactor(requested, listedName(model)));
  };
  return (model, servedModel) => {
    for (const table of tables) {
      const price = (servedModel ? find(table, servedModel, model) : undefined) ?? find(table, model, model);
      if (price) return price;
    }
    return null;
  };
}

export const CLAUDE_PRICES = Object.entries(BUILT_IN).flatMap(([model, price]) =>
  model.startsWith("claude-") ? price : [],
);
