// A loop on Chat Completions that gets its tools from an MCP server. As a program, it uses ABREAST_MCP_CONFIG.
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export const stdioServer = (env) => JSON.parse(readFileSync(env.ABREAST_MCP_CONFIG, "utf8")).mcpServers.abreast;

export async function connect(env, { transport = "http", era = "old", name = "test" } = {}) {
  const mode = era === "new" ? { pin: "2026-07-28" } : "legacy";
  const client = new Client({ name, version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    transport === "http"
      ? new StreamableHTTPClientTransport(new URL(env.ABREAST_MCP_URL))
      : new StdioClientTransport(stdioServer(env)),
  );
  return client;
}

export const offer = (name) => ({ type: "function", function: { name } });

export async function ask(env, body, userAgent = "test") {
  const response = await fetch(`${env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "user-agent": userAgent },
    body: JSON.stringify({ model: "m", messages: [{ role: "user", content: "Go." }], ...body }),
  });
  return (await response.json()).choices[0].message;
}

/** `together` gets a batch's tools, and says whether to run them at once. The default is to do so for reads. */
export async function runLoop(env, client, options = {}) {
  const { prefix = "mcp__abreast__", userAgent, signalFor } = options;
  const { together = (tools) => tools.every(({ annotations }) => annotations.readOnlyHint) } = options;
  const listed = new Map((await client.listTools()).tools.map((tool) => [prefix + tool.name, tool]));
  const messages = [{ role: "user", content: "Go." }];
  const run = async ({ id, function: { name, arguments: input } }) => {
    const params = { name: listed.get(name).name, arguments: JSON.parse(input) };
    const content = await client.callTool(params, { signal: signalFor?.(params.name) }).then(
      ({ content: [{ text }] }) => text,
      (error) => `Error: ${error.message}`,
    );
    return { role: "tool", tool_call_id: id, content };
  };
  for (;;) {
    const message = await ask(env, { messages, tools: [...listed.keys()].map(offer) }, userAgent);
    const calls = message.tool_calls ?? [];
    if (!calls.length) return;
    messages.push(message);
    if (together(calls.map((call) => listed.get(call.function.name))))
      messages.push(...(await Promise.all(calls.map(run))));
    else for (const call of calls) messages.push(await run(call));
  }
}

if (process.argv[1] === import.meta.filename) {
  const client = await connect(process.env, { transport: "stdio" });
  await runLoop(process.env, client);
  await client.close();
}
