// An MCP server on the official TypeScript SDK, whose tools behave in one known way.
// node server.mjs BEHAVIOUR [--tools 10] [--ms 200] [--port 0] [--modern]. With --port, it prints its URL.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    tools: { type: "string", default: "10" },
    ms: { type: "string", default: "200" },
    port: { type: "string" },
    modern: { type: "boolean" },
  },
});
const ms = Number(values.ms);

function limitedTo(limit) {
  const waiting = [];
  let running = 0;
  return async () => {
    if (running < limit) running++;
    else await new Promise((resolve) => waiting.push(resolve));
    await sleep(ms);
    if (waiting.length) waiting.shift()();
    else running--;
  };
}

let isBusy = false;
const work = {
  free: () => sleep(ms),
  locked: limitedTo(1),
  blocking: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  two: limitedTo(2),
  async busy() {
    if (isBusy) throw new Error("The server is busy.");
    isBusy = true;
    await sleep(ms);
    isBusy = false;
  },
}[positionals[0]];

function build() {
  const server = new McpServer({ name: "bench", version: "1.0.0" });
  for (let index = 0; index < Number(values.tools); index++) {
    const config = { inputSchema: z.object({ query: z.string() }), annotations: { readOnlyHint: true } };
    server.registerTool(`get_${index}`, config, async ({ query }) => {
      await work();
      return { content: [{ type: "text", text: `Found ${query}.` }] };
    });
  }
  return server;
}

const options = values.modern ? { legacy: "reject" } : {};
if (values.port === undefined) serveStdio(build, options);
else {
  const handler = createMcpHandler(build, options);
  const http = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const answer = await handler.fetch(new Request(`http://${headers.host}${request.url}`, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    if (answer.body) Readable.fromWeb(answer.body).pipe(response);
    else response.end();
  });
  http.listen(Number(values.port), "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
}
