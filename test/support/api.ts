import { getResponse } from "msw";
import { onTestFinished } from "vitest";
import { analyze, serve } from "../../src/index.js";
import { scratch } from "./cli.js";
import { linesOf } from "./logs.js";
import { INSTANT } from "./scenarios.js";

/** Requests to a served mock, and logs of the three APIs, written to order. */

export const READS = ["get_stock", "get_quote"];

/** Two reads, then a write, and then another. */
const SCENARIO = {
  name: "order",
  prompt: "Fill the order.",
  tools: [...READS, "invoice", "notify"].map((name) => ({ name, latency: 0, effect: "read" })),
  calls: [
    { tool: "get_stock", input: { sku: "A1" } },
    { tool: "get_quote" },
    { tool: "invoice", after: READS },
    { tool: "notify", after: ["invoice"] },
  ],
  mock: INSTANT,
};

/** `post` gives the body with its status as `http`, or a stream's `events`. `findings` gathers their kinds. */
export async function served(path) {
  const findings = [];
  const server = await serve(SCENARIO, { onFinding: ({ kind }) => findings.push(kind) });
  onTestFinished(() => server.close());
  const post = async (body, headers = {}) => {
    const response = await fetch(`${server.url}/v1${path}`, {
      method: "POST",
      headers: { "anthropic-version": "2026-10-21", ...headers },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    const events = [...text.matchAll(/^data: (\{.*)/gm)].map(([, data]) => JSON.parse(data));
    return { ...(events.length ? { events, text } : JSON.parse(text)), http: response.status };
  };
  return { post, findings };
}

export const PROMPT = { role: "user", content: "Go." };
export const functionTool = (name, more = {}) => ({ type: "function", name, ...more });
export const functionCall = (call_id, name, more = {}) => ({
  type: "function_call",
  call_id,
  name,
  arguments: "{}",
  ...more,
});
export const callOutput = ({ call_id }, output = "ok") => ({ type: "function_call_output", call_id, output });
export const ANSWER = { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };

export function responsesPair(request, output, more = {}) {
  const model = request.model ?? "gpt-6-astra";
  const usage = { input_tokens: 1000, output_tokens: 100 };
  return {
    request: { model, input: [PROMPT], ...request },
    response: { object: "response", id: "resp_1", model, status: "completed", output, usage, ...more },
  };
}

export function chatPair(finish_reason, more = {}) {
  const model = "gpt-6-astra";
  const choices = [{ finish_reason, message: { role: "assistant", content: "Done." } }];
  const usage = { prompt_tokens: 1000, completion_tokens: 100 };
  return { request: { model, messages: [PROMPT] }, response: { model, choices, usage, ...more } };
}

export function messagesPair(more) {
  const model = "claude-sonnet-5";
  const content = [{ type: "text", text: "Done." }];
  const usage = { input_tokens: 1000, output_tokens: 100, ...more.usage };
  return {
    request: { model, messages: [PROMPT] },
    response: { type: "message", role: "assistant", model, content, stop_reason: "end_turn", ...more, usage },
  };
}

/** An export with one model span, whose attributes are strings. */
export function spanExport(more) {
  const attributes = Object.entries({
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-6-astra",
    "gen_ai.usage.input_tokens": "1000",
    "gen_ai.usage.output_tokens": "100",
    ...more,
  }).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  const span = { traceId: "t", spanId: "s", startTimeUnixNano: "1000000", endTimeUnixNano: "2000000", attributes };
  return { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] };
}

export const analyzeLines = (values, options) => analyze([scratch().write("log.jsonl", linesOf(values))], options);

/** Calls msw handlers directly, without intercepting anything. */
export const fetchFrom = (handlers) => (url, init) => getResponse(handlers, new Request(url, init));
