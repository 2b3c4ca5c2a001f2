// What the recording proxy adds to a request, and how recording and playing grow with the number of conversations.
// The same requests go to a loopback server directly and through `record`. The app has instant tools, and holds eight
// conversations at a time.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BIN, node, row, temporary, time, times } from "./support/measure.mjs";

const REQUESTS = 500;
const CHUNKS = 200;
const frame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
const usage = { input_tokens: 10, output_tokens: 10 };

/** Each chunk of a stream holds the time at which it was sent. */
async function stream(response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(frame({ type: "message_start", message: { role: "assistant", content: [], usage } }));
  response.write(frame({ type: "content_block_start", index: 0, content_block: { type: "text", text: "" } }));
  for (let sent = 0; sent < CHUNKS; sent++) {
    await sleep(10);
    const delta = { type: "text_delta", text: `@${performance.now()}` };
    response.write(frame({ type: "content_block_delta", index: 0, delta }));
  }
  response.end(
    frame({ type: "message_delta", delta: { stop_reason: "end_turn" }, usage }) + frame({ type: "message_stop" }),
  );
}

const model = createServer(async (incoming, response) => {
  const { messages, tools, stream: isStream } = JSON.parse(Buffer.concat(await incoming.toArray()));
  if (isStream) return stream(response);
  const ids = tools && messages.length === 1 ? messages[0].content.match(/ORD-\d+|[\da-f-]{36}/g) : [];
  const calls = ids.map((id, at) => ({
    type: "tool_use",
    id: `toolu_${randomUUID()}`,
    name: tools[at].name,
    input: { id },
  }));
  const content = calls.length ? calls : [{ type: "text", text: "It is on its way." }];
  response.setHeader("content-type", "application/json");
  response.end(
    JSON.stringify({ role: "assistant", content, stop_reason: calls.length ? "tool_use" : "end_turn", usage }),
  );
}).listen(0, "127.0.0.1");
await once(model, "listening");
const direct = `http://127.0.0.1:${model.address().port}`;
const RECORD = [BIN, "record", "--base-url", direct];

const proxy = spawn(process.execPath, [...RECORD, "--port", "0"], { stdio: ["ignore", "pipe", "ignore"] });
const [proxied] = /http:\S+/.exec(await once(proxy.stdout, "data"));
const agent = new Agent({ keepAlive: true });

async function post(url, body, onChunk = () => {}) {
  const text = JSON.stringify({ model: "claude-haiku-4-5", max_tokens: 99, ...body });
  const startedAt = performance.now();
  const [response] = await once(request(`${url}/v1/messages`, { method: "POST", agent }).end(text), "response");
  if (response.statusCode !== 200) throw new Error(`The status was ${response.statusCode}.`);
  for await (const chunk of response) onChunk(chunk);
  return performance.now() - startedAt;
}

function addedRow(work, ours, baseline) {
  const at = (share, values) => values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];
  const [median, p95] = [0.5, 0.95].map((share) => at(share, ours) - at(share, baseline));
  const result = `Adds ${time(median)}, and ${time(p95)} at p95`;
  row(work, time(at(0.5, ours)), `Direct: ${time(at(0.5, baseline))}`, result, "Under 5 ms", p95 < 5);
}

for (const kilobytes of [2, 200]) {
  const taken = { [direct]: [], [proxied]: [] };
  const messages = Array.from({ length: kilobytes + 1 }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: "word ".repeat(200),
  }));
  for (let sent = 0; sent < REQUESTS; sent++) {
    for (const url of [direct, proxied]) taken[url].push(await post(url, { messages }));
  }
  addedRow(`A request of ${kilobytes} kB, recorded`, taken[proxied], taken[direct]);
}

const delays = { [direct]: [], [proxied]: [] };
for (const url of [direct, proxied]) {
  await post(url, { stream: true, messages: [{ role: "user", content: "Talk." }] }, (chunk) => {
    for (const [, sentAt] of chunk.toString().matchAll(/@([\d.]+)/g)) delays[url].push(performance.now() - sentAt);
  });
}
addedRow("The delay of a streamed chunk", delays[proxied], delays[direct]);
proxy.kill("SIGKILL");

const app = (count) => [
  "--agent",
  `"${process.execPath}" "${join(import.meta.dirname, "support/quick-app.mjs")}" ${count}`,
];
const commands = {
  recorded: (count) => [...RECORD, ...app(count), "--out", temporary(`${count}.yaml`)],
  gated: (count) => [BIN, "gate", temporary(`${count}.yaml`), ...app(count)],
};
const show = ({ ms, peakMib }) => `${time(ms)}, ${peakMib.toFixed(0)} MiB`;
for (const [work, args] of Object.entries(commands)) {
  let small = await node(args(50), true);
  for (const count of [500, 5000]) {
    const large = await node(args(count), true);
    const isMet = large.ms <= 10 * small.ms && large.peakMib <= 10 * small.peakMib;
    row(
      `${count} conversations, ${work}`,
      show(large),
      `${count / 10}: ${show(small)}`,
      `${times(large.ms / small.ms)} the time`,
      "Linear",
      isMet,
    );
    small = large;
  }
}
model.close();
agent.destroy();
