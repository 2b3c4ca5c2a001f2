import type { Duplex } from "node:stream";
import type { MockPlace } from "../../api/wire.js";
import type { Handler, HttpRequest, HttpResponse } from "../backend.js";
import { mcpRelayPath } from "../environment.js";
import type { HttpTransport } from "./transports.js";

export const MCP_PATH = "/mcp";

async function loadTransports(): Promise<typeof import("./transports.js")> {
  const loaded = await import("./transports.js");
  await loaded.buildSchemas();
  return loaded;
}
let loading: ReturnType<typeof loadTransports> | undefined;

/** Offers the tools of one loopback server over MCP. */
export class McpEndpoint {
  readonly env: Record<string, string>;
  /** Loading the SDK keeps the process busy. It begins at once, and requests wait for it, so that no trial is slowed. */
  readonly transports: ReturnType<typeof loadTransports>;
  private readonly sockets = new Set<Duplex>();
  private http: HttpTransport | undefined;

  constructor(
    { url: serverUrl, temporaryPath }: MockPlace,
    private readonly handle: Handler,
  ) {
    loading ??= loadTransports();
    this.transports = loading;
    const url = serverUrl + MCP_PATH;
    const config = { mcpServers: { abreast: { command: process.execPath, args: [mcpRelayPath(), url] } } };
    this.env = { ABREAST_MCP_URL: url, ABREAST_MCP_CONFIG: temporaryPath(config) };
  }

  async respond(request: HttpRequest): Promise<HttpResponse> {
    // A client may hang up while the SDK loads.
    const hangUp = request.signal();
    const { HttpTransport } = await this.transports;
    this.http ??= new HttpTransport(this.handle);
    return hangUp.aborted ? { status: 499, headers: {}, body: "" } : this.http.respond(request);
  }

  /** Takes over the connection of a stdio relay. */
  async connect(socket: Duplex): Promise<void> {
    this.sockets.add(socket);
    socket.once("close", () => this.sockets.delete(socket)).once("end", () => socket.destroy());
    const { serveSocket } = await this.transports;
    if (socket.destroyed) return;
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    serveSocket(socket, this.handle);
  }

  async close(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    await this.http?.close();
  }
}
