import { costOf } from "../../api/cost.js";
import type { PriceList } from "../../api/prices.js";
import type { Step } from "../../trace/conversations.js";
import { isTimed, type ModelRequest, type ToolCall, type Trace } from "../../trace/trace.js";
import { traceOf } from "../../trace/transcript.js";
import type { Saved } from "./facts.js";

/** Returns `null` if either amount is unknown. */
function plus(sum: number | null, amount: number | null | undefined): number | null {
  return sum === null || amount == null ? null : sum + amount;
}

export function waitOf({ request, next }: Step, call: ToolCall): number | null {
  if (isTimed(call)) return call.endMs - call.startMs;
  const endMs = call.endMs ?? request.answeredMs ?? next?.startMs ?? null;
  // Most loops start their tools when the response has ended.
  const startMs = (endMs ?? 0) < (request.endMs ?? 0) ? call.readyMs : request.endMs;
  return endMs === null || startMs === null || endMs < startMs ? null : endMs - startMs;
}

function inputCost({ usage, model, startMs, endMs }: ModelRequest, prices: PriceList): number | null {
  if (!usage) return null;
  // Cache writes are not saved, because the request after the batch would still have to make them.
  const cacheReadTokens = usage.cacheReadTokens + usage.cacheWriteTokens;
  const saved = { ...usage, outputTokens: 0, cacheReadTokens, cacheWriteTokens: 0, cacheWrite1hTokens: 0 };
  // A batch would not avoid a compaction or an advisor.
  if (saved.extra) saved.extra = undefined;
  return costOf(saved, prices(model ?? ""), prices, startMs ?? endMs);
}

// serial   █ a █ b █ c █     A batch saves the input of the requests for b and c, the time of all requests but the
// batched  █ abc █           longest, and, if its calls may overlap, every wait for a tool but the longest.
export function savedByMerging(run: Step[], mayOverlap: boolean, prices: PriceList): Saved {
  const saved: Saved = { roundTrips: run.length - 1, ms: 0, inputTokens: 0, costUsd: 0 };
  let longestMs = 0;
  let longestWaitMs = 0;
  run.forEach((step, index) => {
    const { request } = step;
    const requestMs = isTimed(request) ? request.endMs - request.startMs : null;
    const waitMs = mayOverlap ? (waitOf(step, request.calls[0] as ToolCall) ?? 0) : 0;
    // If the first request's time is unknown, it is taken to be the longest.
    if (!index) longestMs = requestMs ?? Number.POSITIVE_INFINITY;
    else {
      saved.ms = plus(saved.ms, requestMs === null ? null : Math.min(requestMs, longestMs));
      saved.inputTokens = plus(saved.inputTokens, request.usage?.inputTokens);
      saved.costUsd = plus(saved.costUsd, inputCost(request, prices));
      longestMs = Math.max(longestMs, requestMs ?? 0);
    }
    saved.ms = plus(saved.ms, Math.min(waitMs, longestWaitMs));
    longestWaitMs = Math.max(longestWaitMs, waitMs);
  });
  saved.ms &&= Math.round(saved.ms);
  return saved;
}

/** A run's requests as a trace of their own, since its conversation may be too long to keep or to draw. */
export function excerptOf(run: Step[], prices: PriceList): Trace {
  const requests = run.map(({ request }) => request);
  const next = run.at(-1)?.next;
  // The next request shows when the last wait ended, but its calls are no part of the run.
  if (next) requests.push({ ...next, calls: [], hasUnlistedCalls: next.calls.length ? true : next.hasUnlistedCalls });
  const steps = requests.map((request, index) => ({ request, parent: index ? index - 1 : null }));
  return traceOf(steps, prices, requests[0]?.startMs ?? requests[0]?.endMs ?? null);
}
