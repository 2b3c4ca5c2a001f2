import { costOf } from "../../api/cost.js";
import type { PriceList } from "../../api/prices.js";
import { type ModelRequest, type Trace, withTimes } from "../../trace/trace.js";
import type { Found } from "./facts.js";

/** A candidate's requests as a trace of their own, since its conversation may be too long to keep or to draw. */
export function excerptOf({ requests: run, next }: Found, prices: PriceList): Trace {
  // The next request shows when the last wait ended, but its calls are no part of the candidate.
  const closing: ModelRequest[] = next
    ? [{ ...next, calls: [], hasUnlistedCalls: next.calls.length ? true : next.hasUnlistedCalls }]
    : [];
  const zero = run[0]?.startMs ?? run[0]?.endMs ?? null;
  const requests = [...run, ...closing].map((request, index) => ({
    ...withTimes(request, (ms) => (zero === null ? null : ms - zero)),
    parent: index ? index - 1 : null,
    costUsd:
      request.costUsd ??
      (request.usage && costOf(request.usage, prices(request.model ?? "", request.servedModel), prices, zero)),
  }));
  return { requests, failure: null, retries: 0, retryWaitMs: 0 };
}
