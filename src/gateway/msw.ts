import { getResponse, type HttpHandler, http } from "msw";
import { WIRES } from "../api/index.js";
import type { Clock } from "../base/clock.js";
import type { MockApi, TimedResponse } from "../mock/api.js";

async function deliver({ status, contentType, chunks, onEnd }: TimedResponse, clock: Clock | null): Promise<Response> {
  const init = { status, headers: { "content-type": contentType } };
  let sent = 0;
  const next = async (): Promise<string> => {
    const { dueMs = 0, text = "" } = chunks[sent++] ?? {};
    if (clock && dueMs > clock.now()) await clock.sleepUntil(dueMs);
    if (sent === chunks.length) onEnd?.();
    return text;
  };
  if (chunks.length === 1) return new Response(await next(), init);
  const pull = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    stream.enqueue(Buffer.from(await next()));
    if (sent === chunks.length) stream.close();
  };
  return new Response(new ReadableStream({ pull }), init);
}

/** msw handlers for the three APIs, on any host. `isInstant` sends every response at once. */
export function mockHandlers(mock: () => MockApi, isInstant = false): HttpHandler[] {
  return Object.values(WIRES).map((wire) =>
    http.post(new RegExp(`/v1${wire.endpoint}$`), async ({ request }) => {
      const text = await request.text();
      const api = mock();
      return deliver(
        api.respond(wire, text, (name) => request.headers.get(name)),
        isInstant ? null : api.options.clock,
      );
    }),
  );
}

/** Calls the handlers directly, which opens no socket and is quicker than intercepting. */
export function fetchFrom(handlers: HttpHandler[]): typeof fetch {
  return async (url, init) => {
    const request = new Request(url, { method: init?.method, headers: init?.headers, body: init?.body });
    return (await getResponse(handlers, request)) ?? new Response(null, { status: 404 });
  };
}
