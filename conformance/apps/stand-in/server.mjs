// A loopback stand-in for the model. It shares no code with abreast, so that it can check abreast.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { APIS } from "./apis.mjs";
import { respond } from "./model.mjs";

const FIRST_TOKEN_MS = 100;
const MAX_WRITING_MS = 200;
const MS_PER_TOKEN = 2;

const tokensOf = (value) => Math.ceil(JSON.stringify(value).length / 4);
const sendJson = (response, status, body) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
const frame = (event) =>
  `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;

async function answer(api, body, response) {
  const reply = respond(api.read(body));
  const tokens = { input: tokensOf(body), output: tokensOf(reply) };
  const { whole, events } = api.write(body, reply, tokens);
  const writingMs = Math.min(MAX_WRITING_MS, tokens.output * MS_PER_TOKEN);
  await sleep(FIRST_TOKEN_MS + (body.stream ? 0 : writingMs));
  if (!body.stream) return sendJson(response, 200, whole);
  response.writeHead(200, { "content-type": "text/event-stream" });
  const start = performance.now();
  for (const [index, event] of events.entries()) {
    await sleep(Math.max(0, start + (writingMs * index) / events.length - performance.now()));
    response.write(frame(event));
  }
  response.end();
}

/** `requests` gains `{path, stream, error}` for everything that arrives, whether or not it can be answered. */
export async function startStandIn(port = 0) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { path: request.url.split("?")[0] };
    requests.push(seen);
    const api = APIS.get(seen.path);
    try {
      if (!api) throw new Error(`The stand-in has nothing at ${seen.path}.`);
      const body = await json(request);
      seen.stream = Boolean(body.stream);
      await answer(api, body, response);
    } catch ({ message }) {
      seen.error = message;
      sendJson(response, api ? 400 : 404, { type: "error", error: { type: "invalid_request_error", message } });
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close: () => server.close() };
}

if (process.argv[1] === import.meta.filename) console.log((await startStandIn(Number(process.env.PORT ?? 0))).url);
