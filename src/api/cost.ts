import { CLAUDE_PRICES, type Price, type PriceList } from "./prices.js";
import type { Usage } from "./usage.js";

function tokenCost(usage: Usage, price: Price): number | null {
  const inputs: [tokens: number, rate: number | undefined][] = [
    [usage.inputTokens - usage.cacheReadTokens - usage.cacheWriteTokens, price.input],
    [usage.cacheReadTokens, price.cache_read],
    [usage.cacheWriteTokens - usage.cacheWrite1hTokens, price.cache_write],
    [usage.cacheWrite1hTokens, price.cache_write_1h],
  ];
  let input = 0;
  for (const [tokens, rate] of inputs) {
    // If input is free, so is the cache.
    if (tokens <= 0 || (rate === undefined && price.input === 0)) continue;
    if (rate === undefined) return null;
    input += tokens * rate;
  }
  const long = price.long && usage.inputTokens > price.long.above ? price.long : undefined;
  const total = input * (long?.input_factor ?? 1) + usage.outputTokens * price.output * (long?.output_factor ?? 1);
  return total / 1e6;
}

function tierFactor({ tier }: Usage, { tiers = {} }: Price): number | undefined {
  if (tier === undefined) return 1;
  return Object.hasOwn(tiers, tier) ? tiers[tier] : undefined;
}

/** A smaller time is counted from the start of a trial, and is no date. */
const FIRST_DATE_MS = Date.UTC(2000, 0);

function dateFactor({ earlier }: Price, atMs: number): number {
  return earlier && atMs > FIRST_DATE_MS && atMs < earlier.untilMs ? earlier.factor : 1;
}

/**
 * Returns `null` if the usage or any price it needs is unknown. `prices` is for work done by other models, and `atMs`
 * is the request's date, if a log gives it.
 */
export function costOf(
  usage: Usage | null,
  price: Price | null,
  prices?: PriceList,
  atMs?: number | null,
): number | null {
  if (!usage || !price || usage.isCostUnknown) return null;
  const [factor, ownUsd] = [tierFactor(usage, price), tokenCost(usage, price)];
  if (factor === undefined || ownUsd === null) return null;
  let usd = ownUsd * factor * (usage.priceFactor ?? 1) * dateFactor(price, atMs ?? 0);
  for (const work of usage.extra ?? []) {
    const workUsd = costOf(work, work.model ? (prices?.(work.model) ?? null) : price, prices, atMs);
    if (workUsd === null) return null;
    usd += workUsd;
  }
  return usd;
}

/** The most expensive tier, OpenAI's ultrafast, costs this many times as much as the standard one. */
const MAX_TIER_FACTOR = 6;

/** The cost if each unknown price is the highest that providers charge. Use it for budgets, never for reports. */
export function costAtMost(usage: Usage, price: Price, prices?: PriceList): number {
  const { input, cache_read = input, cache_write = input * 1.25, cache_write_1h = input * 2.5 } = price;
  const ownUsd = tokenCost(usage, { ...price, cache_read, cache_write, cache_write_1h }) ?? 0;
  let usd = ownUsd * (tierFactor(usage, price) ?? MAX_TIER_FACTOR) * (usage.priceFactor ?? 1);
  for (const work of usage.extra ?? []) {
    const known = work.model ? prices?.(work.model) : price;
    // Only Anthropic's responses include work by other models, and those are always Claude models.
    const possible = known ? [known] : [price, ...CLAUDE_PRICES];
    usd += Math.max(...possible.map((each) => costAtMost(work, each)));
  }
  return usd;
}
