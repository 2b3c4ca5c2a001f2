import { DUMMY_KEY } from "../../api/environment.js";
import { WIRES } from "../../api/index.js";
import type { Send } from "../../api/wire.js";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { answerFetch } from "../../gateway/backend.js";
import { Gateway } from "../../gateway/gateway.js";
import { MockBackend, type MockOptions } from "../../gateway/mock-backend.js";
import type { Setup } from "../../scenario/setup.js";
import { EMPTY_HISTORY, type ExchangeOptions, exchange, nextRequest, rejectedReply } from "../exchange.js";
import type { Model } from "../loop.js";

/** Connects the SDK to the mock with no socket. */
export function connectToMock({ scenario, api }: Setup, clock: Clock, options: MockOptions): Promise<Send> {
  const gateway = new Gateway(new MockBackend(scenario, clock, options), clock);
  const { client, provider } = WIRES[api];
  const fetch: typeof globalThis.fetch = (url, init) =>
    answerFetch(new Request(url, { ...init, signal: undefined }), (http) => gateway.handle(http));
  return client.connect({ baseUrl: `http://mock.invalid${provider.basePath}`, dummyKey: DUMMY_KEY, fetch });
}

/** A conversation in which every request goes through the SDK. */
export function sdkModel(setup: Setup, options: ExchangeOptions): Model {
  let history = EMPTY_HISTORY;
  return async (turn, onCall) => {
    try {
      const exchanged = await exchange(setup, nextRequest(setup, history, turn), { ...options, onCall });
      history = exchanged.history;
      return exchanged.reply;
    } catch (error) {
      if ((error as { status?: number }).status === undefined) throw error;
      return rejectedReply(messageOf(error));
    }
  };
}
