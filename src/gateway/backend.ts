import type { OutgoingHttpHeaders } from "node:http";
import { FALLBACK_MOCK, wireAt } from "../api/index.js";
import type { CachedContents } from "../api/other-endpoints.js";
import type { AgentRequest, ApiRequest, Rejection, Wire, WireMock } from "../api/wire.js";
import type { AnyJson } from "../base/json.js";
import type { Exchange, Recorder } from "../observe/recorder.js";

/** A request as the loopback server or an msw handler received it. */
export interface HttpRequest extends AgentRequest {
  /** The signal aborts if the client hangs up. It is made on demand, since most requests are answered at once. */
  signal(): AbortSignal;
  /** It stands for a message to the MCP endpoint. `client` is the coding agent that sent that, if it is a known one. */
  mcp?: { client?: string };
}

export interface HttpResponse {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string | Buffer | AsyncIterable<string | Buffer>;
}

export type Handler = (http: HttpRequest) => HttpResponse | Promise<HttpResponse>;

export interface ModelCall {
  http: HttpRequest;
  wire: Wire;
  body: AnyJson;
  /** It includes any history that the server holds. */
  request: ApiRequest;
  startMs: number;
  /** The built-in loop makes its own trace, so its requests are not recorded here. */
  recording?: { recorder: Recorder; exchange: Exchange };
}

/** What answers the requests that reach the gateway: the mock model, or a real API. */
export interface Backend {
  readonly caches: CachedContents;
  /** The request as the backend and the recorder should see it. */
  view?(request: ApiRequest): ApiRequest;
  respond(call: ModelCall): HttpResponse | Promise<HttpResponse>;
  /** For a request that is not a model request. */
  respondToOther(http: HttpRequest): HttpResponse | Promise<HttpResponse>;
  /** Resolves when more is known of a response that is on its way. It gives `undefined` if none is. */
  whenKnown?(): Promise<unknown> | undefined;
}

export function jsonResponse(status: number, body: unknown): HttpResponse {
  return { status, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
}

export function rejectionResponse(mock: WireMock, rejection: Rejection): HttpResponse {
  const response = jsonResponse(rejection.status, mock.renderError(rejection));
  return { ...response, headers: { ...response.headers, ...mock.errorHeaders?.(rejection) } };
}

/** One of abreast's own errors, in a form that the client's SDK can show. */
export function errorResponse(wire: Wire | undefined, status: number, message: string): HttpResponse {
  return rejectionResponse(wire?.mock ?? FALLBACK_MOCK, { status, message });
}

/** Clients that can do without a WebSocket, such as Codex, go on over HTTP after this status. */
export function webSocketRefusal({ headers, path }: HttpRequest): HttpResponse | undefined {
  const message = "abreast does not serve WebSocket connections. Turn that mode off, so that the client uses HTTP.";
  return headers.upgrade?.toLowerCase() === "websocket" ? errorResponse(wireAt(path), 426, message) : undefined;
}

export function isWhole(body: HttpResponse["body"]): body is string | Buffer {
  return typeof body === "string" || Buffer.isBuffer(body);
}

/** An agent can exit on a stream's last event, before the response is recorded and paid for. */
export async function whenAllKnown(backend: Backend): Promise<void> {
  for (let known = backend.whenKnown?.(); known; known = backend.whenKnown?.()) await known;
}

/** The stream asks for a chunk only when one is read, so that a virtual clock cannot run ahead of the reader. */
function streamOf(body: AsyncIterable<string | Buffer>): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await chunks.next();
      if (done) stream.close();
      else stream.enqueue(Buffer.from(value));
    },
  });
}

/** Lets a handler answer a request of the Fetch API. */
export async function answerFetch(request: Request, handle: Handler): Promise<Response> {
  const { method, url } = request;
  const sent = { method, url, path: new URL(url).pathname, headers: Object.fromEntries(request.headers) };
  const received = Buffer.from(await request.arrayBuffer());
  const { status, headers, body } = await handle({ ...sent, body: received, signal: () => request.signal });
  return new Response((isWhole(body) ? body : streamOf(body)) as BodyInit, { status, headers: headers as HeadersInit });
}
