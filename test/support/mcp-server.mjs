// A hand-written MCP server on stdio or HTTP, with faults that an SDK would not allow. It takes its settings as JSON.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const { log, fault, ms = 0, token } = JSON.parse(process.argv[2] ?? "{}");
const note = (entry) => log && appendFileSync(log, `${JSON.stringify(entry)}\n`);
const schema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
const TOOLS = [
  { name: "get_stock", annotations: { readOnlyHint: true } },
  { name: "price.get", annotations: { readOnlyHint: true } },
  { name: "list_orders" },
  { name: "send_email", annotations: { readOnlyHint: false } },
].map((tool) => ({ description: `The real ${tool.name}.`, inputSchema: schema, ...tool }));

if (fault === "twice") TOOLS.push({ ...TOOLS[3], annotations: { readOnlyHint: true } });
if (fault === "destructive") TOOLS[1].annotations.destructiveHint = true;
if (fault === "unstructured") TOOLS[0].outputSchema = schema;
if (fault === "task-only") TOOLS[0].execution = { taskSupport: "required" };

note({ pid: process.pid });
if (fault === "stubborn") {
  const stay = 'process.on("SIGTERM", () => {}); setInterval(() => {}, 1000);';
  note({ pid: spawn(process.execPath, ["-e", stay], { stdio: "ignore" }).pid });
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}
if (fault === "rubbish") console.log("Listening for requests");
if (fault === "no-start") {
  console.error(`Error: the database refused ${process.env.DB_LOGIN}`);
  process.exit(7);
}

let running = 0;
async function call({ name, arguments: input }) {
  note({ name, input });
  const refusal = (text) => ({ isError: true, content: [{ type: "text", text }] });
  if (fault === "crash" || (fault === "crash-together" && running)) process.exit(9);
  if (fault === "hang" || fault === "stubborn") await new Promise(() => {});
  if (fault === "picky" && input.id !== "A1")
    return refusal(`No item ${input.id} for ${process.env.DB_LOGIN ?? token}`);
  if (fault === "busy" && running) return refusal("Busy.");
  running++;
  if (ms) await sleep(ms);
  running--;
  return { content: [{ type: "text", text: `${name} has ${input.id}` }] };
}

async function answer({ id, method, params }) {
  if (id === undefined || fault === "silent") return undefined;
  if (fault === "no-ping" && method === "ping") process.exit(8);
  const page = params?.cursor === undefined ? { tools: TOOLS.slice(0, 1), nextCursor: "" } : { tools: TOOLS.slice(1) };
  const results = {
    initialize: () => ({
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "shop", version: "1" },
    }),
    "tools/list": () => page,
    "tools/call": () => call(params),
  };
  const reply = results[method]
    ? { result: await results[method]() }
    : { error: { code: -32601, message: "Unknown." } };
  return JSON.stringify({ jsonrpc: "2.0", id, ...(fault === "null-error" && { error: null }), ...reply });
}

if (token) {
  /** With the fault by-id, two clients that use the same id share one request. */
  const latest = new Map();
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`)
      return response.writeHead(401).end(request.headers.authorization);
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(Buffer.concat(await request.toArray()));
    latest.set(message.id, message);
    if (fault === "by-id" && message.method === "tools/call") await sleep(100);
    const text = await answer(fault === "by-id" ? latest.get(message.id) : message);
    response.writeHead(text ? 200 : 202, { "content-type": "application/json" }).end(text);
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
} else {
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const text = await answer(JSON.parse(line));
    if (text) console.log(text);
  });
}
