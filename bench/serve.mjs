// Requests a second from `abreast serve` and from aimock, each in its own process, with no latency.
// The client shares the cores with the server, and each figure is the median of 7 runs. aimock validates no request.
// `serve` also prints and judges each conversation, and adds it to the summary.
import { spawn } from "node:child_process";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { BIN, NOISY, ROOT, row, sideBySide, temporary, times } from "./support/measure.mjs";

const REQUESTS = 3000;
const tools = NOISY.tools.map(({ name }) => ({ name, input_schema: { type: "object" } }));
const scenario = {
  ...NOISY,
  tools: tools.map((tool) => ({ ...tool, latency: 0 })),
  mock: { first_token: 0, per_call: 0, answer: 0 },
};
const fixtures = [
  { match: { hasToolResult: true }, response: { content: "Done." } },
  {
    match: { userMessage: NOISY.prompt },
    response: { toolCalls: tools.map(({ name }) => ({ name, arguments: "{}" })) },
  },
];

function startServer(args) {
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => child.kill());
  return new Promise((resolve) => {
    child.stdout.on("data", (text) => {
      const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(text) ?? [];
      if (url) resolve(url);
    });
  });
}

function post(url, agent, body) {
  return new Promise((resolve, reject) => {
    const headers = { "content-type": "application/json", "anthropic-version": "2026-10-21" };
    request(`${url}/v1/messages`, { method: "POST", agent, headers }, (response) => {
      let text = "";
      response.on("data", (piece) => (text += piece));
      response.on("end", () => (response.statusCode === 200 ? resolve(text) : reject(new Error(text))));
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

/** Whole conversations, so that abreast has real histories to validate. */
async function load(url, connections, stream) {
  const agent = new Agent({ keepAlive: true, maxSockets: connections });
  const first = {
    model: "claude-sonnet-4-6",
    max_tokens: 1024,
    stream,
    tools,
    messages: [{ role: "user", content: NOISY.prompt }],
  };
  let sent = 0;
  const converse = async () => {
    for (; sent < REQUESTS; sent += 2) {
      const ids = (await post(url, agent, first)).match(/toolu_[\w-]+/g);
      const calls = ids.map((id, index) => ({ type: "tool_use", id, name: tools[index].name, input: {} }));
      const results = ids.map((id) => ({ type: "tool_result", tool_use_id: id, content: "ok" }));
      const messages = [...first.messages, { role: "assistant", content: calls }, { role: "user", content: results }];
      if (!(await post(url, agent, { ...first, messages })).includes("end_turn"))
        throw new Error(`${url} did not answer`);
    }
  };
  await Promise.all(Array.from({ length: connections }, converse));
  agent.destroy();
}

const ours = await startServer([BIN, "serve", temporary("instant.json", scenario)]);
const aimock = await startServer([
  join(ROOT, "node_modules/.bin/llmock"),
  "--port",
  "0",
  "--fixtures",
  temporary("fixtures.json", { fixtures }),
]);
for (const stream of [false, true]) {
  for (const connections of [1, 16]) {
    const ms = await sideBySide(
      { ours: () => load(ours, connections, stream), aimock: () => load(aimock, connections, stream) },
      7,
    );
    const rate = (name) => `${Math.round((REQUESTS * 1000) / ms[name])} requests/s`;
    const work = `serve, ${stream ? "streamed" : "plain"}, ${connections} connection${connections > 1 ? "s" : ""}`;
    row(
      work,
      rate("ours"),
      `aimock: ${rate("aimock")}`,
      `${times(ms.aimock / ms.ours)} its rate`,
      "At least 1×",
      ms.aimock >= ms.ours,
    );
  }
}
process.exit();
