import { WIRES } from "../../api/index.js";
import type { Send } from "../../api/wire.js";
import { type Clock, RealClock, roundMs } from "../../base/clock.js";
import { clip } from "../../base/words.js";
import type { Setup } from "../../scenario/matrix.js";
import { exchange, NEW_TRANSCRIPT, nextRequest, type Outgoing, rejection, type Transcript } from "../exchange.js";
import type { Answer, Model } from "../loop.js";
import type { RunContext } from "../trials.js";
import type { Budget } from "./budget.js";
import { backoffMs, type Fault, faultOf, LONGEST_WAIT_MS, MESSAGE_LENGTH, MOST_RETRIES, TOO_LARGE } from "./faults.js";

/** The SDKs' own limit, which in OpenAI's ends when the headers come. This one covers the stream. */
export const REQUEST_TIMEOUT_MS = 600_000;

export interface LiveArm {
  setup: Setup;
  parallelOff: boolean;
  connect(): Promise<Send>;
  /** Set once the API has refused for good, after which nothing more is sent. */
  refused(): string | undefined;
  onRefused(fault: Fault): void;
}

type Attempt = { answer: Answer; transcript: Transcript } | { fault: Fault };

async function attempt(arm: LiveArm, outgoing: Outgoing, context: RunContext, budget: Budget): Promise<Attempt> {
  const { setup } = arm;
  const redact = (text: string): string => context.secrets.redact(text);
  const settle = await budget.admit(WIRES[setup.api].readRequest(outgoing.body));
  const refusal = arm.refused();
  if (refusal !== undefined || context.signal.aborted) {
    settle("free");
    return { fault: { message: refusal ?? "", reach: "request", mayBeBilled: false } };
  }
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, REQUEST_TIMEOUT_MS);
  context.signal.addEventListener("abort", abort);
  try {
    const options = { send: await arm.connect(), price: context.prices(setup.scenario.model), signal: stop.signal };
    const done = await exchange(setup, outgoing, { ...options, clock: new RealClock() });
    const { stop: ending, usage, detail = "" } = done.answer;
    settle(usage ?? "unknown");
    if (ending !== "cut" || detail.includes(TOO_LARGE)) return done;
    return { fault: { message: clip(redact(detail), MESSAGE_LENGTH), reach: "retry", mayBeBilled: true } };
  } catch (error) {
    const fault = faultOf(error, setup.api, redact);
    // Before settling, which wakes the requests that wait for the budget.
    if (fault.reach !== "retry") arm.onRefused(fault);
    settle(fault.mayBeBilled ? "unknown" : "free");
    return { fault };
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener("abort", abort);
  }
}

/** A conversation with a real model. The loop's clock moves by the attempt that succeeded, and by nothing else. */
export function liveModel(arm: LiveArm, clock: Clock, context: RunContext, budget: Budget): Model {
  let sofar = NEW_TRANSCRIPT;
  return async (prompting) => {
    const startMs = clock.now();
    const outgoing = nextRequest(arm.setup, arm.parallelOff, sofar, prompting);
    const stopwatch = new RealClock(context.signal);
    for (let retries = 0; ; retries++) {
      const retryWaitMs = retries ? stopwatch.now() : 0;
      const result = await attempt(arm, outgoing, context, budget);
      context.signal.throwIfAborted();
      if ("answer" in result) {
        sofar = result.transcript;
        clock.reset(roundMs(startMs + result.answer.durationMs));
        return { ...result.answer, retries, retryWaitMs };
      }
      const { message, reach, retryAfterMs = backoffMs(retries) } = result.fault;
      clock.reset(startMs);
      if (reach !== "retry") return { ...rejection(message), retries, retryWaitMs };
      if (retries === MOST_RETRIES || retryAfterMs > LONGEST_WAIT_MS) {
        const why =
          retries === MOST_RETRIES
            ? `still failed after ${retries} retries`
            : `asked for a wait of ${Math.round(retryAfterMs / 1000)} s`;
        return {
          ...rejection(message),
          retries,
          retryWaitMs,
          failure: { kind: "unavailable", message: `The API ${why}: ${message}` },
        };
      }
      await stopwatch.sleepUntil(stopwatch.now() + retryAfterMs);
    }
  };
}
