import {
  CLIENT_INFO_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { codingAgentNamed } from "../../api/coding-agents.js";
import { type AnyJson, parseJson } from "../../base/json.js";
import type { Handler } from "../backend.js";

function toolFor({ name, description, input_schema, effect }: AnyJson): Tool {
  const inputSchema = { ...input_schema, type: "object" };
  return { name, description, inputSchema, annotations: { readOnlyHint: effect === "read" } };
}

/**
 * An MCP server for the tools that `handle` serves at /tools. Each request asks the handler anew, because a connection
 * can outlast a trial. `sessionClient` is for a request that does not say who sent it.
 */
export function toolServer(handle: Handler, sessionClient?: string): Server {
  const server = new Server({ name: "abreast", version: "1" }, { capabilities: { tools: {} } });
  const ask = async (method: string, path: string, body: string, context: ServerContext): Promise<[number, string]> => {
    const { signal, envelope } = context.mcpReq;
    const sender = (envelope as AnyJson)?.[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
    const mcp = { client: codingAgentNamed(sender?.name ?? sessionClient)?.id };
    const request = { method, url: path, path, headers: {}, body: Buffer.from(body), signal: () => signal, mcp };
    const response = await handle(request);
    const text = String(response.body);
    if (response.status === 200 || response.status === 500) return [response.status, text];
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, parseJson(text)?.error?.message ?? text);
  };

  server.setRequestHandler("tools/list", async (_, context) => {
    const [, list] = await ask("GET", "/tools", "", context);
    return { tools: JSON.parse(list).map(toolFor) };
  });
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const path = `/tools/${params.name.replaceAll("/", "%2F")}`;
    const [status, text] = await ask("POST", path, JSON.stringify(params.arguments ?? {}), context);
    return { content: [{ type: "text", text }], isError: status !== 200 };
  });
  return server;
}
