// An agent's traffic, written in each format of log.
import { closeSync, openSync, writeSync } from "node:fs";
import { stringify } from "yaml";

const MODEL = "claude-sonnet-5-6";
const ENDPOINT = "https://api.anthropic.com/v1/messages";
const START_MS = 1.8e12;

const prose = (length, seed) =>
  Array.from({ length: length / 32 }, (_, line) => `  const value${(line * seed) % 97} = load("item");\n`).join("");

/** Step `step` of an agent's loop: mostly single reads, with a batch and a write now and then. */
function roundOf(step, resultLength) {
  const names = step % 7 === 3 ? ["Read", "Grep", "Read"] : [step % 7 === 6 ? "Edit" : "Read"];
  const content = names.map((name, index) => ({
    type: "tool_use",
    id: `toolu_01${String(step * 3 + index).padStart(22, "0")}`,
    name,
    input: { file_path: `/project/src/module${step}/part${index}.ts` },
  }));
  const id = `msg_01${String(step).padStart(22, "0")}`;
  const usage = { input_tokens: 4, cache_creation_input_tokens: 900, cache_read_input_tokens: 3e4, output_tokens: 90 };
  const text = prose(resultLength, step % 89);
  return {
    message: { id, type: "message", role: "assistant", model: MODEL, content, stop_reason: "tool_use", usage },
    results: content.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: text })),
  };
}

/** Gives how many responses it wrote. */
export function writeTranscript(path, bytes, resultLength, sessionLength) {
  const file = openSync(path, "w");
  let [step, lines] = [0, 0];
  for (let written = 0; written < bytes; step++) {
    const line = (type, message) => {
      const uuid = (number) => `00000000-0000-4000-8000-${String(number).padStart(12, "0")}`;
      const timestamp = new Date(START_MS + ++lines * 700).toISOString();
      const sessionId = uuid(Math.floor(step / sessionLength));
      const envelope = { parentUuid: uuid(lines - 1), isSidechain: false, cwd: "/project", version: "2.1.0" };
      return `${JSON.stringify({ ...envelope, sessionId, type, message, uuid: uuid(lines), timestamp })}\n`;
    };
    const { message, results } = roundOf(step, resultLength);
    const blocks = [{ type: "text", text: "Next I will look at this." }, ...message.content];
    const text = [
      step % sessionLength ? "" : line("user", { role: "user", content: "Tidy the project." }),
      ...blocks.map((block) => line("assistant", { ...message, content: [block] })),
      ...results.map((result) => line("user", { role: "user", content: [result] })),
    ];
    written += writeSync(file, text.join(""));
  }
  closeSync(file);
  return step;
}

/** Conversations of `length` requests, each of which carries its whole history. */
export function* exchanges(count, { length = 10, resultLength = 1000, first = 0 } = {}) {
  let messages = [];
  for (let step = first; step < first + count; step++) {
    if ((step - first) % length === 0) messages = [{ role: "user", content: `Tidy module ${step}.` }];
    const { message, results } = roundOf(step, resultLength);
    const request = { model: MODEL, max_tokens: 1024, messages };
    yield { request, response: message, timestamp: new Date(START_MS + step * 1500).toISOString(), duration_ms: 1000 };
    messages = [...messages, { role: "assistant", content: message.content }, { role: "user", content: results }];
  }
}

const harEntry = ({ request, response, timestamp, duration_ms }) => ({
  startedDateTime: timestamp,
  time: duration_ms,
  request: { method: "POST", url: ENDPOINT, postData: { text: JSON.stringify(request) } },
  response: { status: 200, content: { text: JSON.stringify(response) } },
});

/** Gives how many responses it wrote. Every ten are in reverse order, as a browser may write them. */
export function writeHar(path, bytes, shape) {
  const file = openSync(path, "w");
  let [count, written, group] = [0, writeSync(file, '{"log": {"version": "1.2", "entries": ['), []];
  for (const exchange of exchanges(Number.POSITIVE_INFINITY, shape)) {
    group.unshift(harEntry(exchange));
    if (++count % 10) continue;
    written += writeSync(file, (count > 10 ? "," : "") + JSON.stringify(group).slice(1, -1));
    group = [];
    if (written >= bytes) break;
  }
  writeSync(file, "]}}");
  closeSync(file);
  return count;
}

const SPAN_PARTS = {
  tool_use: ({ id, name, input }) => ({ type: "tool_call", id, name, arguments: input }),
  tool_result: ({ tool_use_id, content }) => ({ type: "tool_call_response", id: tool_use_id, response: content }),
};

function spanOf({ request, response, timestamp, duration_ms }, traceId) {
  const messageOf = ({ role, content }) => ({
    role,
    parts: Array.isArray(content) ? content.map((block) => SPAN_PARTS[block.type](block)) : [{ type: "text", content }],
  });
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": MODEL,
    "gen_ai.input.messages": JSON.stringify(request.messages.map(messageOf)),
    "gen_ai.output.messages": JSON.stringify([messageOf(response)]),
  };
  return {
    traceId,
    spanId: response.id,
    startTimeUnixNano: `${Date.parse(timestamp)}000000`,
    endTimeUnixNano: `${Date.parse(timestamp) + duration_ms}000000`,
    attributes: Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } })),
  };
}

/** Each turns a list of exchanges into the text of a log. */
export const RECORDERS = {
  HAR: (list) => JSON.stringify({ log: { version: "1.2", entries: list.map(harEntry) } }),
  cassette(list) {
    const interactions = list.map(({ request, response }) => ({
      request: { method: "POST", uri: ENDPOINT, body: JSON.stringify(request) },
      response: { status: { code: 200 }, body: { string: JSON.stringify(response) } },
    }));
    return stringify({ interactions }, { indentSeq: false, singleQuote: true });
  },
  pairs: (list) => list.map((pair) => `${JSON.stringify(pair)}\n`).join(""),
  spans(list) {
    const spans = list.map((exchange) => spanOf(exchange, list[0].response.id));
    return JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
  },
};
