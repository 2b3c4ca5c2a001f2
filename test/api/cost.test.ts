import { describe, expect, it } from "vitest";
import { costAtMost, costOf } from "../../src/api/cost.js";
import { WIRES } from "../../src/api/index.js";
import { priceList } from "../../src/api/prices.js";
import { ANSWER, analyzeLines, chatPair, messagesPair, responsesPair, spanExport } from "../support/api.js";

const costIn = async (entry, options) => (await analyzeLines([entry], options)).costUsd;

describe("the prices of OpenAI's newer models", () => {
  it.each([
    ["gpt-6.3-astra", 8, 0.4, 40],
    ["gpt-6.2-astra", 8, 0.4, 40],
    ["gpt-6.2-sol", 2, 0.1, 10],
    ["gpt-5.4-nano", 0.2, 0.02, 1.25],
    ["gpt-5.3-codex", 1.75, 0.175, 14],
  ])("cover cache reads on %s", async (model, input, cached, output) => {
    const usage = { input_tokens: 3000, input_tokens_details: { cached_tokens: 2000 }, output_tokens: 100 };
    const usd = (1000 * input + 2000 * cached + 100 * output) / 1e6;
    expect(await costIn(responsesPair({ model }, [ANSWER], { usage }))).toBeCloseTo(usd, 10);
  });

  it("cover cache writes that are kept for 12 hours", async () => {
    const cache_write_tokens_details = { ttl_30m_tokens: 1000, ttl_12h_tokens: 2000 };
    const input_tokens_details = { cache_write_tokens: 3000, cache_write_tokens_details };
    const usage = { input_tokens: 3000, input_tokens_details, output_tokens: 0 };
    expect(await costIn(responsesPair({}, [ANSWER], { usage }))).toBeCloseTo((1000 * 12.5 + 2000 * 25) / 1e6, 10);
  });
});

describe("service tiers", () => {
  // 1,000 tokens in at $10 a million, and 100 out at $50.
  const STANDARD = 0.015;
  const inTier = (service_tier, model) => responsesPair({ model: model ?? "gpt-6-astra" }, [ANSWER], { service_tier });
  const streamed = (service_tier) => {
    const { request, response } = chatPair("stop", { service_tier });
    return { request, response: [{ ...response, choices: [{ delta: { content: "Done." }, finish_reason: "stop" }] }] };
  };

  it.each([
    ["default", 1],
    ["priority", 2],
    ["fast", 2],
    ["flex", 0.5],
  ])("price %s at %d times the standard, in every format", async (tier, factor) => {
    const entries = [
      inTier(tier),
      chatPair("stop", { service_tier: tier }),
      streamed(tier),
      spanExport({ "openai.response.service_tier": tier }),
    ];
    for (const entry of entries) expect(await costIn(entry)).toBeCloseTo(STANDARD * factor, 10);
  });

  it("take each model's own price for fast mode, and Anthropic's for a batch", async () => {
    expect(await costIn(inTier("priority", "gpt-5.5"))).toBeCloseTo((1000 * 12.5 + 100 * 75) / 1e6, 10);
    expect(await costIn(messagesPair({ usage: { service_tier: "batch" } }))).toBeCloseTo(0.003 / 2, 10);
  });

  it("leave a tier with no price out of the cost, and say so, until it is given one", async () => {
    for (const tier of ["scale", "constructor"]) expect(await costIn(inTier(tier))).toBeNull();
    const { notes } = await analyzeLines([inTier("default"), inTier("scale")]);
    expect(notes.join()).toContain("No price is known for 1 response of gpt-6-astra");
    const prices = { "gpt-6-astra": { input: 10, output: 50, tiers: { scale: 3 } } };
    expect(await costIn(inTier("scale"), { prices })).toBeCloseTo(STANDARD * 3, 10);
  });

  it("count an unpriced tier in a budget as no less than the dearest", () => {
    const { usage } = WIRES["openai-responses"].reader.readReply(inTier("ultrafast").response);
    expect(costAtMost(usage, priceList()("gpt-6-astra"))).toBeCloseTo(STANDARD * 6, 10);
  });
});

describe("iterations", () => {
  // Sonnet 5 asks $2 and $10 a million, and Opus 5 asks $5 and $25.
  const OWN = 0.003;
  const ADVICE = (10_000 * 5 + 1000 * 25) / 1e6;
  const message = { type: "message", input_tokens: 1000, output_tokens: 100 };
  const work = (type, model) => ({ type, model, input_tokens: 10_000, output_tokens: 1000 });
  const pairWith = (...iterations) => messagesPair({ usage: { iterations } });

  it.each([
    ["the messages that the counts already hold", [message], OWN],
    ["a compaction", [work("compaction"), message], OWN + (10_000 * 2 + 1000 * 10) / 1e6],
    ["an advisor, at its own price", [message, work("advisor_message", "claude-opus-5")], OWN + ADVICE],
  ])("price %s", async (_, iterations, usd) => {
    const pair = pairWith(...iterations);
    expect(await costIn(pair)).toBeCloseTo(usd, 10);
    expect(await costIn({ type: "assistant", sessionId: "s", message: pair.response })).toBeCloseTo(usd, 10);
  });

  it("give no cost for an advisor with no price, or after a fallback", async () => {
    expect(await costIn(pairWith(message, work("advisor_message", "claude-new")))).toBeNull();
    expect(await costIn(pairWith(message, work("fallback_message", "claude-opus-5")))).toBeNull();
  });

  it.each(["advisor_message", "fallback_message"])("never put a budget under the bill for %s", (type) => {
    const { usage } = WIRES.anthropic.reader.readReply(pairWith(message, work(type, "claude-opus-5")).response);
    const price = priceList()("claude-sonnet-5");
    expect(costOf(usage, price)).toBeNull();
    expect(costAtMost(usage, price)).toBeGreaterThanOrEqual(OWN + ADVICE);
    expect(costAtMost(usage, price, priceList())).toBeGreaterThanOrEqual(OWN + ADVICE - 1e-12);
  });
});

describe("other names for a listed model", () => {
  it.each([
    ["gpt-5.6", 4],
    ["gemini-flash-latest", 1.5],
    ["claude-mythos-5-2", 8],
    ["us.anthropic.claude-mythos-5-2", 8.8],
    ["global.openai.gpt-6-astra", 10],
    ["us.openai.gpt-6-astra", 11],
    ["openai/gpt-6.2-sol", 2],
    ["anthropic/claude-sonnet-5.6", 2],
  ])("give %s the input price %d", (model, input) => {
    expect(priceList()(model).input).toBeCloseTo(input, 10);
  });

  it("leave a router's free or unlisted model without a price", () => {
    expect(["openai/gpt-6.2-sol:free", "openai/gpt-oss-120b"].map((model) => priceList()(model))).toEqual([null, null]);
  });
});

it("prices the ultrafast tier by its model", async () => {
  const usd = (model) => costIn(responsesPair({ model }, [ANSWER], { service_tier: "ultrafast" }));
  // Each response has 1,000 tokens in and 100 out.
  expect(await usd("gpt-6.2-sol")).toBeCloseTo((1000 * 6 + 100 * 30) / 1e6, 10);
  expect(await usd("gpt-6-astra")).toBeCloseTo((1000 * 60 + 100 * 300) / 1e6, 10);
});

describe.each([{}, { duration_ms: 900 }])("a log with a date and %j", (times) => {
  it.each([
    ["2026-12-31T23:00:00Z", 0.75, 3.75],
    ["2027-01-01T01:00:00Z", 1.5, 7.5],
  ])("prices Gemini 3.8 Flash on %s as it was then", async (date, input, output) => {
    const entry = { ...responsesPair({ model: "gemini-3.8-flash" }, [ANSWER]), timestamp: date, ...times };
    expect(await costIn(entry)).toBeCloseTo((1000 * input + 100 * output) / 1e6, 10);
  });
});
