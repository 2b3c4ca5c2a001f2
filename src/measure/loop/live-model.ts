import { NoCredentials } from "../../api/clients.js";
import { DUMMY_KEY } from "../../api/environment.js";
import { errorCause, MAX_ERROR_LENGTH, neverConnected, rootCause } from "../../api/errors.js";
import { type Api, WIRES } from "../../api/index.js";
import { priceList } from "../../api/prices.js";
import { ResponseTooLarge } from "../../api/response.js";
import type { Send } from "../../api/wire.js";
import { type Clock, RealClock, roundMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { clip } from "../../base/format.js";
import type { AnyJson } from "../../base/json.js";
import type { Secrets } from "../../base/secrets.js";
import { type BilledResponse, billedRequest, billedResponse } from "../../budget/billing.js";
import type { TrialBudget } from "../../budget/budget.js";
import { LOOPBACK } from "../../gateway/server.js";
import type { Setup } from "../../scenario/setup.js";
import type { RunHeader } from "../../trace/run.js";
import type { RunContext } from "../trials.js";
import {
  EMPTY_HISTORY,
  type Exchanged,
  exchange,
  nextRequest,
  type Outgoing,
  rejectedReply,
  withLiveFields,
} from "./exchange.js";
import type { Model, TimedReply } from "./loop.js";

export interface ApiError {
  message: string;
  /**
   * What the error affects. `attempt`: a retry may succeed. `trial`: the provider blocked this conversation.
   * `request`: every request like this one will be rejected. `setup`: every request of this set-up will be rejected.
   */
  scope: "attempt" | "trial" | "request" | "setup";
  /** Whether the server may have worked on the request. */
  mayBeBilled: boolean;
  retryAfterMs?: number;
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const [ms, text] = [headers?.get("retry-after-ms"), headers?.get("retry-after")];
  const asked = ms
    ? Number(ms)
    : text && (Number.isNaN(Number(text)) ? Date.parse(text) - Date.now() : Number(text) * 1000);
  return typeof asked === "number" && Number.isFinite(asked) ? Math.max(0, asked) : undefined;
}

const SCOPES = { temporary: "attempt", policy: "trial", request: "request", account: "setup" } as const;

/** Classifies an error that an SDK threw. Messages are redacted before they are clipped, which could split a key. */
function apiErrorOf(error: AnyJson, api: Api, secrets: Secrets): ApiError {
  const message = clip(secrets.redact(messageOf(error)), MAX_ERROR_LENGTH);
  const { keyVariable, signInAdvice } = WIRES[api].provider;
  const { status, headers, error: body } = error ?? {};
  // The platforms' SDKs report missing credentials as a failure to connect, which only their own words set apart.
  if (error instanceof NoCredentials || (status === undefined && /credentials|authentication method/i.test(message))) {
    const missingKey = signInAdvice
      ? `there are no credentials. ${signInAdvice}`
      : `there is no API key. Set ${keyVariable}; a server that needs none takes any value.`;
    return { message: missingKey, scope: "setup", mayBeBilled: false };
  }
  // The error for a request that was sent has a status field, which is undefined if no response came.
  if (!(error instanceof Error && "status" in error)) return { message, scope: "setup", mayBeBilled: false };
  if (status === undefined) {
    const cause = rootCause(error);
    const withCause = secrets.redact(`${message} ${cause === error ? "" : messageOf(cause)}`.trim());
    return { message: withCause, scope: "attempt", mayBeBilled: !neverConnected(cause) };
  }
  const cause = errorCause(body, status);
  const shouldRetry = headers?.get?.("x-should-retry");
  if (shouldRetry ? shouldRetry === "true" : cause === "temporary")
    return { message, scope: "attempt", mayBeBilled: false, retryAfterMs: retryAfterMs(headers) };
  const advice =
    status === 401
      ? ` ${signInAdvice ?? `Check ${keyVariable}.`}`
      : status === 404
        ? " Check the model's name, --api and --base-url."
        : "";
  return { message: message + advice, scope: cause === "temporary" ? "setup" : SCOPES[cause], mayBeBilled: false };
}

/** Classifies the error that cut a response short. It returns nothing if the reply should be recorded as it is. */
function streamErrorOf({ received: { reply, body }, streamError }: Exchanged, secrets: Secrets): ApiError | undefined {
  const { stop, detail = "" } = reply;
  if (stop !== "cut" || rootCause(streamError) instanceof ResponseTooLarge) return undefined;
  const cause = errorCause(body?.error);
  if (cause === "request") return undefined;
  const message = clip(secrets.redact(detail), MAX_ERROR_LENGTH);
  return { message, scope: SCOPES[cause], mayBeBilled: cause !== "account" };
}

/** Whether the model runs on this machine. A model with a list price is hosted, even behind a proxy on loopback. */
export function isLocalModel(header: RunHeader, { api, scenario, baseUrl = header.baseUrl }: Setup): boolean {
  const url = baseUrl ?? process.env[WIRES[api].provider.urlVariables[0]] ?? "";
  return URL.canParse(url) && LOOPBACK.test(new URL(url).host) && !priceList()(scenario.model);
}

/** A local server needs no key, but the SDKs insist on one. Any credentials in the environment are left to the SDK. */
export function dummyKeyFor(header: RunHeader, setup: Setup): string | undefined {
  const { withheld } = WIRES[setup.api].provider;
  const isConfigured = Object.entries(process.env).some(([name, value]) => value && withheld?.test(name));
  return !isConfigured && isLocalModel(header, setup) ? DUMMY_KEY : undefined;
}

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
    const reply = await sendWithRetries(withLiveFields(nextRequest(arm.setup, history, turn), arm.setup));
    await clock.sleepUntil(startMs + reply.durationMs);
    return { ...reply, pausedMs: Math.max(0, roundMs(clock.now() - startMs - reply.durationMs)) };
  };
}
