// `serve` beside the earlier build, each in its own process, with no latency. The client shares the cores with them.
import { spawn } from "node:child_process";
import { Agent, request } from "node:http";
import { BIN, comparedRow, NOISY, sideBySide, temporary } from "./support/measure.mjs";

const REQUESTS = 3000;
const tools = NOISY.tools.map(({ name }) => ({ name, input_schema: { type: "object" } }));
const scenario = {
  ...NOISY,
  tools: tools.map((tool) => ({ ...tool, latency: 0 })),
  mock: { first_token: 0, per_call: 0, answer: 0 },
};

function startServer(bin) {
  const args = [bin, "serve", temporary("instant.json", scenario)];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => child.kill());
  return new Promise((resolve, reject) => {
    child.on("exit", (code) => reject(new Error(`${bin} serve exited with ${code}`)));
    child.stdout.on("data", (text) => {
      const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(text) ?? [];
      if (url) resolve({ url, child });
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

export async function serve(before) {
  const [ours, earlier] = [await startServer(BIN), await startServer(before.bin)];
  for (const [work, connections, stream] of [
    ["on one connection", 1, false],
    ["streamed, on 16 connections", 16, true],
  ]) {
    const task =
      ({ url }) =>
      () =>
        load(url, connections, stream);
    const ms = await sideBySide({ ours: task(ours), before: task(earlier) }, 7);
    comparedRow(`\`serve\`, ${REQUESTS.toLocaleString("en")} requests ${work}`, ms, before, 1.5);
  }
  for (const { child } of [ours, earlier]) child.kill("SIGKILL");
}
