import Anthropic from "@anthropic-ai/sdk";
import { createMock } from "abreast/msw";
import { setupServer } from "msw/node";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { converse, oneByOne, readsTogether } from "./loop.ts";

// The mock waits out these times, so keep them short. Findings come from the order of events, not their length.
const mock = await createMock({
  prompt: "Can the order ship today?",
  tools: [
    { name: "get_stock", latency: "30ms", returns: { units: 12 } },
    { name: "get_customer", latency: "20ms", returns: { standing: "good" } },
  ],
  mock: { first_token: 0, per_call: 0, answer: 0 },
});
const server = setupServer(...mock.handlers);

beforeAll(() => server.listen({ onUnhandledRequest: "error" }));
afterEach(() => mock.reset());
afterAll(() => server.close());

// A client keeps the `fetch` that it first saw, so make it after msw has started.
const client = (): Anthropic => new Anthropic({ baseURL: "http://127.0.0.1", apiKey: "unused", maxRetries: 0 });

test("the fixed loop runs both lookups from one response, with no finding", async () => {
  await converse(client(), mock, readsTogether);

  expect(mock.findings()).toEqual([]);
  expect(mock.traces()[0]?.requests.map(({ calls }) => calls.length)).toEqual([2, 0]);
});

test("the loop that awaits each call is caught", async () => {
  await converse(client(), mock, oneByOne);

  expect(mock.findings().map(({ kind }) => kind)).toEqual(["ran-serially"]);
});
