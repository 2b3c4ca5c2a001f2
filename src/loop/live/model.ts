import { WIRES } from "../../api/index.js";
import type { Send } from "../../api/wire.js";
import { type Clock, RealClock, roundMs } from "../../base/clock.js";
import { type BilledResponse, billedRequest, billedResponse } from "../../budget/billing.js";
import type { TrialBudget } from "../../budget/budget.js";
import type { Setup } from "../../scenario/setup.js";
import { EMPTY_HISTORY, type Exchanged, exchange, nextRequest, type Outgoing, rejectedReply } from "../exchange.js";
import type { Model, TimedReply } from "../loop.js";
import type { RunContext } from "../trials.js";
import { type ApiError, apiErrorOf, streamErrorOf } from "./api-errors.js";
import { isLocalModel } from "./local.js";

/** The SDKs have the same limit, but some apply it only until the headers arrive. This one covers the stream too. */
export const REQUEST_TIMEOUT_MS = 600_000;
const MAX_RETRIES = 5;
const FIRST_BACKOFF_MS = 250;
/** If a server asks for a longer wait than this, the run is unlikely to finish. */
const MAX_WAIT_MS = 60_000;

export interface LiveArm {
  setup: Setup;
  budget: TrialBudget;
  connect(): Promise<Send>;
  /** Why the API will reject all of this arm's requests. Once there is a reason, nothing more is sent. */
  rejection(): string | undefined;
  onRejected(error: ApiError): void;
}

async function attempt(
  arm: LiveArm,
  outgoing: Outgoing,
  retries: number,
  context: RunContext,
): Promise<Exchanged | ApiError> {
  const { setup } = arm;
  const { prices, secrets } = context;
  const settle = await arm.budget.admit(billedRequest(WIRES[setup.api].reader.readRequest(outgoing.body)));
  const reason = arm.rejection();
  if (reason !== undefined || context.signal.aborted) {
    settle("free");
    return { message: reason ?? "", scope: "request", mayBeBilled: false };
  }
  const stop = new AbortController();
  const signal = AbortSignal.any([context.signal, stop.signal]);
  const timer = setTimeout(() => stop.abort("the request took over 10 minutes"), REQUEST_TIMEOUT_MS);
  const onStalled = (why: string): void => stop.abort(why);
  const watch = context.stalls.watch(setup.scenario.model, retries, onStalled, isLocalModel(context.header, setup));
  const fail = (error: ApiError, response: BilledResponse): ApiError => {
    // The rejection is recorded first, because `settle` wakes the requests that wait for the budget.
    if (error.scope === "request" || error.scope === "setup") arm.onRejected(error);
    settle(error.mayBeBilled ? response : "free");
    return stop.signal.aborted ? { ...error, message: String(stop.signal.reason) } : error;
  };
  let isComplete = false;
  try {
    const options = { send: await arm.connect(), prices, signal, onEvent: watch.onData, clock: new RealClock() };
    const exchanged = await exchange(setup, outgoing, options);
    const response = billedResponse(exchanged.received);
    const error = streamErrorOf(exchanged, secrets);
    if (error) return fail(error, response);
    settle(response);
    isComplete = exchanged.reply.stop !== "cut";
    return exchanged;
  } catch (error) {
    return fail(apiErrorOf(error, setup.api, secrets), { isComplete: false });
  } finally {
    clearTimeout(timer);
    watch.stop(isComplete);
  }
}

/** The reply that ends a failed request, or nothing if the request should be retried. */
function finalReply({ message, scope, retryAfterMs = 0 }: ApiError, retries: number): TimedReply | undefined {
  if (scope !== "attempt") return { ...rejectedReply(message), stop: scope === "trial" ? "refusal" : "rejected" };
  if (retries < MAX_RETRIES && retryAfterMs <= MAX_WAIT_MS) return undefined;
  const why =
    retries === MAX_RETRIES
      ? `still failed after ${retries} retries`
      : `asked for a wait of ${Math.round(retryAfterMs / 1000)} s`;
  return { ...rejectedReply(message), failure: { kind: "unavailable", message: `The API ${why}: ${message}` } };
}

/** A conversation with a real model. On the virtual clock, only the attempt that succeeded takes time. */
export function liveModel(arm: LiveArm, clock: Clock, context: RunContext): Model {
  let history = EMPTY_HISTORY;

  const sendWithRetries = async (outgoing: Outgoing): Promise<TimedReply> => {
    const stopwatch = new RealClock(context.signal);
    for (let retries = 0; ; retries++) {
      const retryWaitMs = retries ? stopwatch.now() : 0;
      const result = await attempt(arm, outgoing, retries, context);
      context.signal.throwIfAborted();
      if ("reply" in result) {
        history = result.history;
        return { ...result.reply, retries, retryWaitMs };
      }
      const reply = finalReply(result, retries);
      if (reply) return { ...reply, retries, retryWaitMs };
      const backoffMs = FIRST_BACKOFF_MS * 2 ** retries * (1 - Math.random() / 4);
      await stopwatch.sleepUntil(stopwatch.now() + (result.retryAfterMs ?? backoffMs));
    }
  };

  return async (turn) => {
    const startMs = clock.now();
    const reply = await sendWithRetries(nextRequest(arm.setup, history, turn));
    await clock.sleepUntil(startMs + reply.durationMs);
    return { ...reply, pausedMs: Math.max(0, roundMs(clock.now() - startMs - reply.durationMs)) };
  };
}
