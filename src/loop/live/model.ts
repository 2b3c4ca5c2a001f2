import { errorCause, MAX_ERROR_LENGTH } from "../../api/errors.js";
import { WIRES } from "../../api/index.js";
import { TOO_LARGE } from "../../api/response.js";
import type { Send } from "../../api/wire.js";
import { type Clock, RealClock, roundMs } from "../../base/clock.js";
import { clip } from "../../base/format.js";
import { type BilledResponse, billedRequest, billedResponse } from "../../budget/billing.js";
import type { TrialBudget } from "../../budget/budget.js";
import type { Setup } from "../../scenario/matrix.js";
import { EMPTY_HISTORY, exchange, type LoopHistory, nextRequest, type Outgoing, rejectedReply } from "../exchange.js";
import type { Model, TimedReply } from "../loop.js";
import type { RunContext } from "../trials.js";
import { type ApiError, apiErrorOf, backoffMs, MAX_RETRIES, MAX_WAIT_MS } from "./api-errors.js";

/** This is the SDKs' own limit. Some apply theirs only until the headers come, but this one covers the stream too. */
export const REQUEST_TIMEOUT_MS = 600_000;

export interface LiveArm {
  setup: Setup;
  parallelOff: boolean;
  budget: TrialBudget;
  connect(): Promise<Send>;
  /** Set once the API has refused for good, after which nothing more is sent. */
  rejected(): string | undefined;
  onRejected(apiError: ApiError): void;
}

type Attempt = { answer: TimedReply; transcript: LoopHistory } | { apiError: ApiError };

async function attempt(arm: LiveArm, outgoing: Outgoing, retries: number, context: RunContext): Promise<Attempt> {
  const { setup } = arm;
  const redact = (text: string): string => context.secrets.redact(text);
  const settle = await arm.budget.admit(billedRequest(WIRES[setup.api].reader.readRequest(outgoing.body)));
  const reason = arm.rejected();
  if (reason !== undefined || context.signal.aborted) {
    settle("free");
    return { apiError: { message: reason ?? "", reach: "request", mayBeBilled: false } };
  }
  const stop = new AbortController();
  const signal = AbortSignal.any([context.signal, stop.signal]);
  const timer = setTimeout(() => stop.abort("the request took over 10 minutes"), REQUEST_TIMEOUT_MS);
  const watch = context.stalls.watch(setup.scenario.model, retries, (why) => stop.abort(why));
  const fail = (apiError: ApiError, response: BilledResponse): Attempt => {
    // This comes before settling, which wakes the requests that wait for the budget.
    if (apiError.reach === "request" || apiError.reach === "setup") arm.onRejected(apiError);
    settle(apiError.mayBeBilled ? response : "free");
    return { apiError: stop.signal.aborted ? { ...apiError, message: String(stop.signal.reason) } : apiError };
  };
  let isComplete = false;
  try {
    const options = { send: await arm.connect(), prices: context.prices, signal, onEvent: watch.onData };
    const done = await exchange(setup, outgoing, { ...options, clock: new RealClock() });
    const { stop: ending, detail = "" } = done.answer;
    const response = billedResponse(done.received);
    const cause = ending === "cut" && !detail.includes(TOO_LARGE) ? errorCause(done.received.body?.error) : undefined;
    if (cause && cause !== "request") {
      const reach = ({ temporary: "retry", policy: "trial", account: "setup" } as const)[cause];
      return fail(
        { message: clip(redact(detail), MAX_ERROR_LENGTH), reach, mayBeBilled: cause !== "account" },
        response,
      );
    }
    settle(response);
    isComplete = ending !== "cut";
    return done;
  } catch (error) {
    return fail(apiErrorOf(error, setup.api, redact), { isComplete: false });
  } finally {
    clearTimeout(timer);
    watch.stop(isComplete);
  }
}

/** A conversation with a real model. On the virtual clock, only the attempt that succeeded takes time. */
export function liveModel(arm: LiveArm, clock: Clock, context: RunContext): Model {
  let soFar = EMPTY_HISTORY;
  return async (turn) => {
    const startMs = clock.now();
    const outgoing = nextRequest(arm.setup, arm.parallelOff, soFar, turn);
    const stopwatch = new RealClock(context.signal);
    for (let retries = 0; ; retries++) {
      const retryWaitMs = retries ? stopwatch.now() : 0;
      const result = await attempt(arm, outgoing, retries, context);
      context.signal.throwIfAborted();
      if ("answer" in result) soFar = result.transcript;
      const reply = "answer" in result ? result.answer : finalReply(result.apiError, retries);
      if (reply) {
        await clock.sleepUntil(startMs + reply.durationMs);
        return {
          ...reply,
          retries,
          retryWaitMs,
          pausedMs: Math.max(0, roundMs(clock.now() - startMs - reply.durationMs)),
        };
      }
      if ("apiError" in result)
        await stopwatch.sleepUntil(stopwatch.now() + (result.apiError.retryAfterMs ?? backoffMs(retries)));
    }
  };
}

/** How a request ends if it is not to be tried again. */
function finalReply({ message, reach, retryAfterMs = 0 }: ApiError, retries: number): TimedReply | undefined {
  if (reach !== "retry") return { ...rejectedReply(message), stop: reach === "trial" ? "refusal" : "rejected" };
  if (retries < MAX_RETRIES && retryAfterMs <= MAX_WAIT_MS) return undefined;
  const why =
    retries === MAX_RETRIES
      ? `still failed after ${retries} retries`
      : `asked for a wait of ${Math.round(retryAfterMs / 1000)} s`;
  return { ...rejectedReply(message), failure: { kind: "unavailable", message: `The API ${why}: ${message}` } };
}
