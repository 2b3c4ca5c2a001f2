import { expect, it } from "vitest";
import { WIRES } from "../../src/api/index.js";
import { estimateUsage } from "../../src/api/tokens.js";
import { run } from "../../src/index.js";
import { served } from "../support/api.js";

const MARK = { cache_control: { type: "ephemeral" } };
/** On Haiku 4.5, a token is 3.9 bytes. */
const text = (tokens) => "x".repeat(3.9 * tokens);

function usageWith(marked) {
  const block = (name) => [{ type: "text", text: text(10_000), ...(marked === name && MARK) }];
  const messages = ["first", "answer", "last"].map((name) => ({
    role: name === "answer" ? "assistant" : "user",
    content: block(name),
  }));
  const body = { model: "claude-haiku-4-5", system: block("system"), messages, ...(marked === "request" && MARK) };
  const { cacheReadTokens, cacheWriteTokens } = estimateUsage(WIRES.anthropic.reader.readRequest(body), 0);
  return [cacheReadTokens, cacheWriteTokens];
}

// Each block has 10,000 tokens, and each message 4 more. The request before this one ended with the first message.
it.each([
  ["none", [0, 0]],
  ["system", [10_000, 0]],
  ["first", [20_004, 0]],
  ["last", [20_004, 20_008]],
  ["request", [20_004, 20_008]],
])("caches up to a breakpoint on %s", (marked, expected) => {
  expect(usageWith(marked)).toEqual(expected);
});

it("caches up to a cache point on Bedrock", () => {
  const block = { text: text(10_000) };
  const messages = ["user", "assistant", "user"].map((role, index) => ({
    role,
    content: index ? [block] : [block, { cachePoint: { type: "default" } }],
  }));
  const request = WIRES.bedrock.reader.readRequest({ modelId: "anthropic.claude-haiku-4-5-v1:0", messages });
  expect(estimateUsage(request, 0)).toMatchObject({ cacheReadTokens: 10_004, cacheWriteTokens: 0 });
});

it.each([
  ["/messages", "claude-haiku-4-5", 190_000, /^$/],
  ["/messages", "claude-haiku-4-5", 210_000, /^prompt is too long: 210004 tokens > 200000 maximum$/],
  ["/messages", "a-local-model", 210_000, /^$/],
  ["/chat/completions", "gpt-4o", 210_000, /exceeds the context window/],
])("answers %s for %s with %i tokens as the API would", async (path, model, tokens, error) => {
  const { post, findings } = await served(path);
  const reply = await post({ model, max_tokens: 100, messages: [{ role: "user", content: text(tokens) }] });
  expect([reply.error?.message ?? "", findings]).toEqual([expect.stringMatching(error), []]);
});

it.each([4, 20])("refuses the built-in loop too, with %i long results", async (count) => {
  const calls = Array.from({ length: count }, (_, id) => ({ tool: "read", input: { id } }));
  const tools = [{ name: "read", latency: 1, returns: text(240_000 / count) }];
  const scenarios = [{ prompt: "Go.", model: "claude-haiku-4-5", tools, calls }];
  const { results } = await run({ scenarios, trials: 1, strategies: ["parallel"] });
  expect(results[0].failures[0].message).toContain("prompt is too long");
});
