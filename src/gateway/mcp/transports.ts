import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type Duplex, PassThrough } from "node:stream";
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  createMcpHandler,
  type McpHttpHandler,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { codingAgentNamed } from "../../api/coding-agents.js";
import { type AnyJson, parseJson } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import type { Handler, HttpRequest, HttpResponse } from "../backend.js";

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
    const [, mimeType, data] = /^data:(image\/\w+);base64,([\w+/=]+)$/.exec(text) ?? [];
    return {
      content: [mimeType && data ? { type: "image", mimeType, data } : { type: "text", text }],
      isError: status !== 200,
    };
  });
  return server;
}

const SESSION = "mcp-session-id";

/** Serves one client of the stdio relay. The SDK picks the era from its first message. */
export function serveSocket(socket: Duplex, handle: Handler): void {
  const transport = new StdioServerTransport(socket, socket, { maxBufferSize: LIMITS.bodyBytes });
  serveStdio(() => toolServer(handle), { transport });
  // The transport only pauses the socket when it gives up, which would leave the client waiting.
  socket.once("pause", () => socket.destroy());
}

/**
 * Streamable HTTP in both eras. The SDK serves the old era without sessions, so it cannot match a cancellation to its
 * request. That is done here, by a session id for which nothing is stored. The id ends with the client's name.
 */
export class HttpTransport {
  private readonly running = new Map<string, AbortController>();
  private readonly handler: McpHttpHandler;

  constructor(handle: Handler) {
    this.handler = createMcpHandler(({ requestInfo }) =>
      toolServer(handle, requestInfo?.headers.get(SESSION)?.split(":")[1]),
    );
  }

  async respond({ method, url, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    const message = parseJson(body.toString());
    const session = headers[SESSION];
    const keyOf = (id: unknown): string => JSON.stringify([session, id]);
    if (session && message?.method === "notifications/cancelled")
      this.running.get(keyOf(message.params?.requestId))?.abort();

    const cancel = new AbortController();
    signal().addEventListener("abort", () => cancel.abort());
    const key = session && message?.method === "tools/call" ? keyOf(message.id) : "";
    if (key) this.running.set(key, cancel);
    try {
      const request = new Request(new URL(url, "http://127.0.0.1"), {
        method,
        headers: headers as Record<string, string>,
        body: method === "POST" ? new Uint8Array(body) : undefined,
        signal: cancel.signal,
      });
      const response = await this.handler.fetch(request, { parsedBody: message });
      const answer = { status: response.status, headers: Object.fromEntries(response.headers) };
      if (message?.method === "initialize")
        answer.headers[SESSION] = `${randomUUID()}:${codingAgentNamed(message.params?.clientInfo?.name)?.id ?? ""}`;
      return { ...answer, body: this.chunksOf(response, key, request) };
    } catch (error) {
      this.running.delete(key);
      throw error;
    }
  }

  /** The request is held until the end, because its signal stops following ours once it has been collected. */
  private async *chunksOf({ body }: Response, key: string, request: Request): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of body ?? []) if (!request.signal.aborted) yield Buffer.from(chunk);
    } finally {
      this.running.delete(key);
    }
  }

  close(): Promise<void> {
    return this.handler.close();
  }
}

/**
 * The protocol's old era begins with `initialize`, and its new one dates from the revision 2026-07-28. The SDK builds
 * each era's schemas when they are first used, which would make an agent's first call look slow.
 */
export async function buildSchemas(): Promise<void> {
  const newEra = { [PROTOCOL_VERSION_META_KEY]: "2026-07-28", [CLIENT_CAPABILITIES_META_KEY]: {} };
  for (const _meta of [undefined, newEra]) {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const server = serveStdio(() => toolServer(() => ({ status: 200, headers: {}, body: "" })), {
      transport: new StdioServerTransport(input, output),
    });
    input.write(
      `${JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/call", params: { name: "none", _meta } })}\n`,
    );
    await once(output, "data");
    await server.close();
  }
  // Node loads its web classes when they are first used.
  await new Response("").text();
}
