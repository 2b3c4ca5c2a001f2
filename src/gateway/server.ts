import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import {
  createServer as createHttp1Server,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import type { Http2Server, Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { type AddressInfo, createServer, type Server as NetServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { resolve as resolvePath } from "node:path";
import type { Duplex, Writable } from "node:stream";
import { baseUrlVariables } from "../api/environment.js";
import { pathOf, wireAt } from "../api/index.js";
import type { MockPlace } from "../api/wire.js";
import { atExitOrSooner } from "../base/child-process.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import { LIMITS, MIB } from "../base/limits.js";
import { errorResponse, type Handler, type HttpResponse, isWhole } from "./backend.js";
import { MCP_PATH, McpEndpoint } from "./mcp/endpoint.js";

export type RawRequest = IncomingMessage | Http2ServerRequest;
export type RawResponse = ServerResponse | Http2ServerResponse;

/** A client of HTTP/2 begins with this, and no method of HTTP/1.1 does. */
const HTTP2_START = "PRI";

/** Takes HTTP/1.1 and HTTP/2 on one port, because the AWS SDK for JavaScript speaks only HTTP/2, even without TLS. */
function createListener(
  onRequest: (request: RawRequest, response: RawResponse) => void,
  onTunnel: (request: IncomingMessage, socket: Duplex) => void,
): { server: NetServer; close(): Promise<unknown> } {
  // An agent's tools may keep it away for long, and a connection that closes just as it is reused fails a request.
  const http1 = createHttp1Server({ keepAliveTimeout: 600_000 }, onRequest).on("connect", onTunnel);
  let http2: Promise<Http2Server> | undefined;
  const sockets = new Set<Socket>();

  const handOver = async (socket: Socket): Promise<void> => {
    const start: Buffer | null = socket.read(HTTP2_START.length);
    if (!start) return void socket.once("readable", () => handOver(socket));
    socket.unshift(start);
    if (start.toString() !== HTTP2_START) return void http1.emit("connection", socket);
    http2 ??= import("node:http2").then((module) =>
      module.createServer({ maxSessionMemory: (4 * LIMITS.bodyBytes) / MIB }, onRequest),
    );
    const server = await http2;
    if (!socket.destroyed) server.emit("connection", socket);
  };
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}).once("close", () => sockets.delete(socket)));
    void handOver(socket);
  });
  return {
    server,
    close() {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}

export interface Server {
  url: string;
  /** The variables that point an agent here. */
  env: Record<string, string>;
  close(): Promise<void>;
}

export interface GatewayServer extends Server, MockPlace {
  /** Begins to offer the handler's tools over MCP, and returns the variables for that. A recording has no tools. */
  offerMcp(): Record<string, string>;
}

export const LOOPBACK = /^(https?:\/\/)?(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** Without this, any web page could reach the server through the user's browser. */
function isLocal({ host = "", origin }: IncomingHttpHeaders): boolean {
  return LOOPBACK.test(host) && (origin === undefined || LOOPBACK.test(origin));
}

/** HTTP/2 has the host, the method and the path among its headers, under names that begin with a colon. */
function headersOf({ headers, httpVersionMajor }: RawRequest): IncomingHttpHeaders {
  if (httpVersionMajor < 2) return headers;
  const ordinary = Object.entries(headers).filter(([name]) => !name.startsWith(":"));
  return { host: headers[":authority"] as string, ...Object.fromEntries(ordinary) };
}

async function send(response: RawResponse, { status, headers, body }: HttpResponse): Promise<void> {
  response.statusCode = status;
  for (const name in headers) response.setHeader(name, headers[name] ?? "");
  if (isWhole(body)) return void response.end(body);
  for await (const chunk of body) (response as Writable).write(chunk);
  response.end();
}

function route(request: RawRequest, response: RawResponse, handle: Handler): void {
  const { url = "", method = "" } = request;
  const [path, headers] = [pathOf(url), headersOf(request)];
  const reject = (status: number, message: string): Promise<void> => {
    if (request.httpVersionMajor < 2) response.setHeader("connection", "close");
    return send(response, errorResponse(wireAt(path), status, message));
  };
  if (!isLocal(headers)) {
    void reject(403, "This server answers only this machine. Use 127.0.0.1 or localhost.");
    return;
  }
  let hangUp: AbortController | undefined;
  const signal = (): AbortSignal => {
    if (!hangUp) response.once("close", () => response.writableEnded || hangUp?.abort());
    hangUp ??= new AbortController();
    return hangUp.signal;
  };
  const chunks: Buffer[] = [];
  let bytes = 0;
  request.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= LIMITS.bodyBytes) chunks.push(chunk);
    // The rest of a body that is somewhat too large is read and dropped, so that its sender can be told why.
    else if (bytes > 4 * LIMITS.bodyBytes) request.destroy();
  });
  request.on("end", async () => {
    if (bytes > LIMITS.bodyBytes) return reject(413, `The request is larger than ${LIMITS.bodyBytes / MIB} MiB.`);
    try {
      await send(response, await handle({ method, url, path, headers, body: Buffer.concat(chunks), signal }));
    } catch (error) {
      if (response.headersSent || response.hasHeader("content-type")) response.destroy();
      else await reject(500, `abreast could not answer: ${messageOf(error)}`);
    }
  });
}

/** Serves on loopback. Port 0 takes any free port. */
export async function startServer(port: number, handle: Handler): Promise<GatewayServer> {
  let mcp: McpEndpoint | undefined;
  const removals: (() => void)[] = [];
  const temporaryPath: MockPlace["temporaryPath"] = (content) => {
    const path = resolvePath(tmpdir(), `abreast-${randomUUID()}${content ? ".json" : ""}`);
    try {
      if (content) writeFileSync(path, JSON.stringify(content), { flag: "wx", mode: 0o600 });
      removals.push(atExitOrSooner(() => rmSync(path, { force: true, recursive: true })));
    } catch {
      // Most agents never read the file, and must work without a temporary folder. A client names the missing path.
    }
    return path;
  };
  const handleAny: Handler = async (http) => {
    if (mcp && http.path === MCP_PATH) return mcp.respond(http);
    await mcp?.transports;
    return handle(http);
  };
  // The stdio relay asks for a tunnel to this server itself. A listener for "upgrade" would catch offers of HTTP/2.
  const onTunnel = (request: IncomingMessage, socket: Duplex): void => {
    const drop = (): unknown => socket.destroy();
    socket.on("error", drop);
    if (mcp && request.url === request.headers.host && isLocal(request.headers)) mcp.connect(socket).catch(drop);
    else socket.end("HTTP/1.1 403 Forbidden\r\n\r\n", drop);
  };
  const { server, close } = createListener((request, response) => route(request, response, handleAny), onTunnel);
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => {
      const why = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
      reject(new InputError(`Cannot listen on port ${port}: ${why}. Choose another, or 0 for any free one.`));
    });
    server.listen({ port, host: "127.0.0.1", backlog: LIMITS.calls }, resolve);
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    env: baseUrlVariables(url),
    offerMcp() {
      mcp ??= new McpEndpoint({ url, temporaryPath }, handle);
      return mcp.env;
    },
    temporaryPath,
    async close() {
      for (const remove of removals) remove();
      await Promise.all([mcp?.close(), close()]);
    },
  };
}
