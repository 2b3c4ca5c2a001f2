import { abreast, scratch } from "./cli.js";

/** Small logs, written to order. */

export const MODEL = "claude-sonnet-5";
const START_MS = Date.parse("2027-01-01T00:00:00Z");
export const dateAt = (ms) => new Date(START_MS + ms).toISOString();

export const use = (id, name, input = {}) => ({ type: "tool_use", id, name, input });
export const result = (id, content = "ok", more = {}) => ({ type: "tool_result", tool_use_id: id, content, ...more });
export const user = (content) => ({ role: "user", content });

export function response(id, content, usage = { input_tokens: 100, output_tokens: 10 }) {
  const stop_reason = content.some((block) => block.type === "tool_use") ? "tool_use" : "end_turn";
  return { id, type: "message", role: "assistant", model: MODEL, content, stop_reason, usage };
}

/**
 * A loop's requests and responses. Each round is a list of [name, input, result], and the answer follows the last.
 * A request takes 1,000 ms and has 100 input tokens more than the one before; the tools of a round take 500 ms.
 */
export function loop(prompt, rounds, tag = "a") {
  let messages = [user(prompt)];
  return [...rounds, []].map((round, step) => {
    const calls = round.map(([name, input], index) => use(`toolu_${tag}_${step}_${index}_0000`, name, input));
    const content = calls.length ? calls : [{ type: "text", text: "Done." }];
    const usage = { input_tokens: 100 * (step + 1), output_tokens: 10 };
    const pair = {
      request: { model: MODEL, max_tokens: 100, messages },
      response: response(`msg_${tag}_${step}`, content, usage),
      timestamp: dateAt(step * 1500),
      duration_ms: 1000,
    };
    const results = calls.map((call, index) => result(call.id, round[index][2]));
    messages = [...messages, { role: "assistant", content }, user(results)];
    return pair;
  });
}

export const ENDPOINT = "https://api.example.invalid/v1/messages";

export function harEntry({ request, response, timestamp, duration_ms }, content = {}, headers = []) {
  return {
    startedDateTime: timestamp,
    time: duration_ms,
    request: { method: "POST", url: ENDPOINT, headers: [], postData: { text: JSON.stringify(request) } },
    response: { status: 200, headers, content: { text: JSON.stringify(response), ...content } },
  };
}

export const harOf = (entries) => JSON.stringify({ log: { version: "1.2", entries } }, null, 2);
export const linesOf = (values) => `${values.map((value) => JSON.stringify(value)).join("\n")}\n`;

export function transcriptLine(ms, message, more = {}) {
  return { type: message.role, sessionId: "s", timestamp: dateAt(ms), message, ...more };
}

/** The same pairs in each format that can hold them. */
export const WRITERS = {
  pairs: linesOf,
  har: (pairs) => harOf(pairs.map((pair) => harEntry(pair))),
  cassette: (pairs) =>
    [
      "interactions:",
      ...pairs.flatMap(({ request, response }) => [
        "- request:",
        `    body: ${JSON.stringify(JSON.stringify(request))}`,
        "    method: POST",
        `    uri: ${ENDPOINT}`,
        "  response:",
        "    body:",
        `      string: ${JSON.stringify(JSON.stringify(response))}`,
        "    status: {code: 200, message: OK}",
      ]),
      "version: 1\n",
    ].join("\n"),
  transcript: (pairs) =>
    linesOf(
      pairs.flatMap(({ request, response }, step) => [
        transcriptLine(step * 1500, request.messages.at(-1)),
        ...response.content.map((block) => transcriptLine(step * 1500 + 1000, { ...response, content: [block] })),
      ]),
    ),
  messages: (pairs) => JSON.stringify(pairs.flatMap(({ request, response }) => [request.messages.at(-1), response])),
  otlp: (pairs) => otlpOf(pairs.map(chatSpanOf)),
};

function anyValue(value) {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === "object") return { kvlistValue: { values: attributesOf(value) } };
  return typeof value === "number" ? { intValue: String(value) } : { stringValue: value };
}

const attributesOf = (values) => Object.entries(values).map(([key, value]) => ({ key, value: anyValue(value) }));

export function span(spanId, startMs, endMs, attributes, more = {}) {
  const [startTimeUnixNano, endTimeUnixNano] = [startMs, endMs].map((ms) => `${START_MS + ms}000000`);
  return { traceId: "t", spanId, startTimeUnixNano, endTimeUnixNano, attributes: attributesOf(attributes), ...more };
}

export const logRecord = (spanId, eventName, body) => ({ traceId: "t", spanId, eventName, body: anyValue(body) });
export const otlpOf = (spans) => `${JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] })}\n`;

function chatSpanOf({ request, response }, step) {
  const partOf = (block) =>
    ({
      text: { type: "text", content: block.text },
      tool_use: { type: "tool_call", id: block.id, name: block.name, arguments: block.input },
      tool_result: { type: "tool_call_response", id: block.tool_use_id, response: block.content },
    })[block.type];
  const messageOf = ({ role, content }) => ({
    role,
    parts: typeof content === "string" ? [{ type: "text", content }] : content.map(partOf),
  });
  return span(response.id, step * 1500, step * 1500 + 1000, {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": MODEL,
    "gen_ai.input.messages": JSON.stringify(request.messages.map(messageOf)),
    "gen_ai.output.messages": JSON.stringify([messageOf(response)]),
    "gen_ai.usage.input_tokens": response.usage.input_tokens,
    "gen_ai.usage.output_tokens": response.usage.output_tokens,
  });
}

export const analyzeText = (text, ...flags) => abreast("analyze", scratch().write("log", text), ...flags);
export const summaryOf = async (text, ...flags) => (await analyzeText(text, "--json", ...flags)).json;

/** Two lookups one at a time, then two together, one of which needs the first. */
export const TRIP = loop("Plan a trip to Zürich and 東京.", [
  [["get_weather", { city: "Zürich" }, "Snow; see alert W-771."]],
  [["get_weather", { city: "東京" }, "Clear."]],
  [
    ["get_alert", { id: "W-771" }, "Roads closed."],
    ["get_fares", {}, "Dear."],
  ],
]);
export const TRIP_TOTALS = {
  responses: 4,
  toolResponses: 3,
  toolCalls: 4,
  inputTokens: 100 + 200 + 300 + 400,
  outputTokens: 40,
  errors: 0,
};
