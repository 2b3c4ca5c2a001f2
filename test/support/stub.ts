import { createServer } from "node:http";
import { onTestFinished, vi } from "vitest";
import { abreast, scratch } from "./cli.js";

export const KEY = "test-key-4f9a1c77e2";

export const MERIDIAN_CALLS = [
  { name: "get_project_status", input: { job_number: "MEG-2026-0142" } },
  { name: "get_site_weather", input: { site: "Riverside" } },
  { name: "get_permit_state", input: { permit_id: "P-88213" } },
];

export const frame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

let ids = 0;

/** A Messages stream, written without the code under test. A call's `json` replaces its input. */
export function messageFrames({ calls = [], blocks = [], stop = calls.length ? "tool_use" : "end_turn", usage = {} }) {
  const all = [
    ...blocks,
    ...calls.map(({ name, input, json }) => ({
      type: "tool_use",
      id: `toolu_stub_${ids++}`,
      name,
      json: json ?? JSON.stringify(input),
    })),
  ];
  if (!all.length) all.push({ type: "text", text: "Done." });
  const message = {
    id: `msg_${ids++}`,
    type: "message",
    role: "assistant",
    content: [],
    usage: { input_tokens: 1000, ...usage, output_tokens: 1 },
  };
  return [
    frame({ type: "message_start", message }),
    ...all.flatMap(({ json, ...block }, index) => [
      frame({
        type: "content_block_start",
        index,
        content_block: json === undefined ? block : { ...block, input: {} },
      }),
      ...(json === undefined
        ? []
        : [frame({ type: "content_block_delta", index, delta: { type: "input_json_delta", partial_json: json } })]),
      frame({ type: "content_block_stop", index }),
    ]),
    frame({
      type: "message_delta",
      delta: { stop_reason: stop },
      usage: { output_tokens: usage.output_tokens ?? 100 },
    }),
    frame({ type: "message_stop" }),
  ];
}

export const resultsIn = (body) =>
  body.messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .filter((block) => block.type === "tool_result");

/** A model that makes Meridian's calls: all at once if it `batches` and is allowed to. */
export function meridianModel(body, batches = true) {
  const left = MERIDIAN_CALLS.slice(resultsIn(body).length);
  return { calls: batches && !body.tool_choice?.disable_parallel_tool_use ? left : left.slice(0, 1) };
}

export const apiError = (status, message, headers = {}) => ({
  status,
  headers: { "content-type": "application/json", ...headers },
  text: JSON.stringify({ type: "error", error: { type: "api_error", message } }),
});

/** A loopback API. `reply` gives what `messageFrames` takes, or `{status, headers, text}`, or nothing if it answers itself. */
export async function stub(reply = (body) => meridianModel(body)) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const bytes = Buffer.concat(await request.toArray());
    const body = JSON.parse(bytes.toString());
    const number = requests.push({ body, bytes, url: request.url, headers: request.headers }) - 1;
    const planned = await reply(body, number, response, request);
    if (!planned) return;
    const {
      status = 200,
      headers = { "content-type": "text/event-stream" },
      text = messageFrames(planned).join(""),
    } = planned;
    response.writeHead(status, headers).end(text);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

export function withKeys() {
  vi.stubEnv("ANTHROPIC_API_KEY", KEY);
  vi.stubEnv("OPENAI_API_KEY", KEY);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Runs a live command in this process against a stub, with its run file in a scratch folder. */
export async function live(server, ...args) {
  withKeys();
  const file = scratch().path("live.jsonl");
  return Object.assign(await abreast(...args, "--live", "--base-url", server.url, "--out", file), { file });
}
