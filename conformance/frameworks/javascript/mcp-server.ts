// The handlers of an MCP server, behind a client that sends all the calls of a response at once.
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { McpServer as OldMcpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpServer, type ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { converse } from "../../../examples/loop.ts";
import type { Loop } from "./loop.ts";

export const loop: Loop = (setting) => {
  const { tools, callTool, fix, hook, mode } = setting;
  const handlers = fix(
    Object.fromEntries(
      tools.map(({ name }) => [
        name,
        async (input: unknown, _context: ServerContext) => ({
          content: [{ type: "text" as const, text: await callTool(name, input) }],
        }),
      ]),
    ),
    { conversation: (_input, context) => context.sessionId },
  );
  return async (signal) => {
    const info = { name: "bench", version: "1.0.0" };
    // For these calls, version 1 of the SDK has the same interface.
    const server = mode === "v1" ? (new OldMcpServer(info) as unknown as McpServer) : new McpServer(info);
    for (const [name, handler] of Object.entries(handlers))
      server.registerTool(name, { inputSchema: z.looseObject({}) }, handler);
    const [clientEnd, serverEnd] = InMemoryTransport.createLinkedPair();
    serverEnd.sessionId = randomUUID();
    const client = new Client(info);
    await Promise.all([server.connect(serverEnd), client.connect(clientEnd)]);
    return converse(new Anthropic({ openTelemetry: false }), setting, (calls) =>
      Promise.all(
        calls.map(async ({ id, name, input }) => {
          await hook?.();
          signal?.throwIfAborted();
          const { content, isError = false } = await client
            .callTool({ name, arguments: input as Record<string, unknown> }, { signal })
            .catch((error) => ({ content: [{ text: String(error) }], isError: true }));
          return { id, isError, content: content.map((part) => ("text" in part ? part.text : "")).join("") };
        }),
      ),
    );
  };
};
