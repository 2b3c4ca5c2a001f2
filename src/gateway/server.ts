import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { WIRES, wireAt } from "../api/index.js";
import type { Wire } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import { nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS, MIB } from "../base/limits.js";
import { countTokens, type MockApi, rejectionResponse, type TimedResponse } from "../mock/api.js";
import type { ServedTools } from "./served-tools.js";

export interface Incoming {
  request: IncomingMessage;
  response: ServerResponse;
  body: Buffer;
  /** The API, if this is a model request. */
  wire: Wire | undefined;
}

export interface ServerOptions {
  /** 0 takes any free port. */
  port: number;
  /** Answers everything outside /tools. */
  answer(incoming: Incoming): Promise<void> | void;
  tools?: { servedTools: ServedTools; whenKnown?: () => Promise<void> | undefined; onDone?: () => void };
}

export interface Server {
  url: string;
  /** The variables that point an agent here. */
  env: Record<string, string>;
  close(): Promise<void>;
}

const LOOPBACK = /^(https?:\/\/)?(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

export async function send(response: ServerResponse, timed: TimedResponse, clock?: Clock): Promise<void> {
  const { status, contentType, chunks, onEnd } = timed;
  response.statusCode = status;
  response.setHeader("content-type", contentType);
  // Chunks that are due together go out in one write.
  let due = "";
  let gone: AbortController | undefined;
  for (const { dueMs, text } of chunks) {
    if (clock && dueMs > clock.now()) {
      if (due) response.write(due);
      due = "";
      if (!gone) response.once("close", () => gone?.abort("closed"));
      gone ??= new AbortController();
      await clock.sleepUntil(dueMs, gone.signal);
    }
    due += text;
  }
  onEnd?.();
  response.end(due);
}

export function sendError(
  { response, wire }: Pick<Incoming, "response" | "wire">,
  status: number,
  message: string,
): Promise<void> {
  return send(response, rejectionResponse(wire ?? WIRES.anthropic, { status, message }));
}

export function handlerFor(mock: MockApi): ServerOptions["answer"] {
  return (incoming) => {
    const { request, response, body, wire } = incoming;
    // An SDK that adds /v1 to a base URL that has it would get a 404 from the real API too.
    if (!wire || request.url?.startsWith("/v1/v1/")) {
      const count = countTokens(request.url ?? "", body.toString());
      if (count) return send(response, count);
      const endpoints = Object.values(WIRES).map(({ endpoint }) => `/v1${endpoint}`);
      return sendError(incoming, 404, `The mock answers POST to ${endpoints.join(", ")}, and serves /tools.`);
    }
    const timed = mock.respond(wire, body.toString(), (name) => request.headers[name] as string | undefined);
    return send(response, timed, mock.options.clock);
  };
}

async function handleTools(
  { request, response, body }: Incoming,
  name: string,
  tools: NonNullable<ServerOptions["tools"]>,
): Promise<void> {
  const reply = (status: number, text: string, contentType = "text/plain; charset=utf-8"): Promise<void> =>
    send(response, { status, contentType, chunks: [{ dueMs: 0, text }] });
  const declared = tools.servedTools.scenario.tools;
  if (!name && request.method === "GET") {
    const list = declared.map(({ name, description = "", input_schema }) => ({ name, description, input_schema }));
    return reply(200, JSON.stringify(list), "application/json");
  }
  if (!name || request.method !== "POST") return reply(405, "GET /tools lists the tools. POST /tools/NAME runs one.");
  const input = body.length ? parseJson(body.toString()) : {};
  if (input === undefined || nestsDeeperThan(input, LIMITS.nesting)) {
    return reply(400, `Send the tool's input as JSON, nested at most ${LIMITS.nesting} levels deep.`);
  }
  const { outcome, content } = await tools.servedTools.call(name, input, tools.whenKnown);
  tools.onDone?.();
  const isDeclared = declared.some((tool) => tool.name === name);
  return reply(outcome === "ok" ? 200 : isDeclared ? 500 : 404, content);
}

function route(request: IncomingMessage, response: ServerResponse, { answer, tools }: ServerOptions): void {
  const url = request.url ?? "";
  const wire = request.method === "POST" ? wireAt(url) : undefined;
  const { host = "", origin } = request.headers;
  const rejectAndClose = (status: number, message: string): void => {
    response.setHeader("connection", "close");
    void sendError({ response, wire }, status, message);
  };
  // Without this, any web page could reach the server through the user's browser.
  if (!LOOPBACK.test(host) || (origin !== undefined && !LOOPBACK.test(origin))) {
    rejectAndClose(403, "This server answers only this machine. Use 127.0.0.1 or localhost.");
    return;
  }
  const chunks: Buffer[] = [];
  let bytes = 0;
  request.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= LIMITS.bodyBytes) chunks.push(chunk);
    // The rest of a body somewhat too large is read and dropped, so that its sender gets to hear why.
    else if (bytes > 4 * LIMITS.bodyBytes) request.destroy();
  });
  request.on("end", async () => {
    if (bytes > LIMITS.bodyBytes)
      return rejectAndClose(413, `The request is larger than ${LIMITS.bodyBytes / MIB} MiB.`);
    const incoming = { request, response, wire, body: Buffer.concat(chunks) };
    const tool = /^\/tools(?:\/+([^/?]*))?\/?(?:\?|$)/.exec(url);
    try {
      await (tools && tool ? handleTools(incoming, tool[1] ?? "", tools) : answer(incoming));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else await sendError(incoming, 500, `abreast could not answer: ${messageOf(error)}`);
    }
  });
}

export async function startServer(options: ServerOptions): Promise<Server> {
  // An agent's tools may keep it away for long, and a connection closed just as it is reused fails a request.
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => route(request, response, options));
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => {
      const why = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
      reject(new InputError(`Cannot listen on port ${options.port}: ${why}. Choose another, or 0 for any free one.`));
    });
    server.listen({ port: options.port, host: "127.0.0.1", backlog: LIMITS.calls }, resolve);
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    env: { ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: `${url}/v1`, ABREAST_TOOLS_URL: `${url}/tools` },
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
