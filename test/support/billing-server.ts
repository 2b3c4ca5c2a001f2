import { apiError, frame, MERIDIAN_CALLS, messageFrames, stub } from "./stub.js";

/** Dollars per million tokens, as for claude-sonnet-5 and gpt-6-sol. */
export const PRICE = { input: 2, output: 10 };
export const usdFor = (input, output) => (input * PRICE.input + output * PRICE.output) / 1e6;

const NOW = { "retry-after": "0" };
const words = (tokens) => " the".repeat(tokens);

function anthropicFrames(calls, { input, output, model }) {
  const frames = messageFrames({
    calls,
    blocks: [{ type: "text", text: words(output) }],
    usage: { input_tokens: input, output_tokens: output },
  });
  return frames.with(0, frames[0].replace('"role"', `"model":"${model}","role"`));
}

function chatFrames(calls, { input, output, model }, hasUsage) {
  const data = (fields) =>
    `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", model, ...fields })}\n\n`;
  const chunk = (delta, finish_reason = null) => data({ choices: [{ index: 0, delta, finish_reason }] });
  const tool_calls = calls.map(({ name, input }, index) => ({
    index,
    id: `call_${crypto.randomUUID()}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return [
    chunk({ role: "assistant", content: "" }),
    chunk({ content: words(output) }),
    chunk(calls.length ? { tool_calls } : {}),
    chunk({}, calls.length ? "tool_calls" : "stop"),
    hasUsage ? data({ choices: [], usage: { prompt_tokens: input, completion_tokens: output } }) : "",
    "data: [DONE]\n\n",
  ];
}

/**
 * A streaming API for Meridian that keeps its own bill. `behave` gives each request's output tokens and its `fault`:
 * `overloaded` (free), `cut` (after its text), `error` (after its text), `dropped` (before any byte), or `no usage`.
 */
export async function billingServer(behave = () => ({})) {
  const bills = [];
  const flights = { now: 0, max: 0 };
  const server = await stub(async (body, number, response, request) => {
    flights.max = Math.max(flights.max, ++flights.now);
    await new Promise((resolve) => setImmediate(resolve));
    flights.now--;
    const { fault, output = 100, input = Math.round(JSON.stringify(body).length / 5) } = behave(number);
    if (fault === "overloaded") return apiError(529, "Overloaded", NOW);
    bills.push(usdFor(input, output));
    if (fault === "dropped") return void response.destroy();
    const isChat = request.url.endsWith("/completions");
    const calls = body.messages.some(({ role }) => role === "assistant") ? [] : MERIDIAN_CALLS;
    const usage = { input, output, model: isChat ? "gpt-6-sol" : "claude-sonnet-5" };
    const hasUsage = body.stream_options?.include_usage && fault !== "no usage";
    const frames = isChat ? chatFrames(calls, usage, hasUsage) : anthropicFrames(calls, usage);
    const opening = frames.slice(0, 2).join("");
    if (fault === "cut") return { text: opening };
    if (fault === "error")
      return { text: opening + frame({ type: "error", error: { type: "overloaded_error", message: "No" } }) };
    return { text: frames.join("") };
  });
  return { ...server, bills, flights, total: () => bills.reduce((sum, usd) => sum + usd, 0) };
}
