import { costOf } from "../../api/cost.js";
import type { PriceList } from "../../api/prices.js";
import { isTimed, type ModelRequest, type ToolCall } from "../../trace/trace.js";
import type { Saved } from "./facts.js";
import type { LoggedRequest } from "./listener.js";

/** Returns `null` if either amount is unknown. */
function plus(sum: number | null, amount: number | null | undefined): number | null {
  return sum === null || amount == null ? null : sum + amount;
}

export function waitOf({ request, next }: LoggedRequest, call: ToolCall): number | null {
  if (isTimed(call)) return call.endMs - call.startMs;
  const endMs = call.endMs ?? next?.startMs ?? null;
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
export function savedByMerging(run: LoggedRequest[], mayOverlap: boolean, prices: PriceList): Saved {
  const saved: Saved = { roundTrips: run.length - 1, ms: 0, inputTokens: 0, costUsd: 0 };
  let longestMs = 0;
  let longestWaitMs = 0;
  run.forEach((logged, index) => {
    const { request } = logged;
    const requestMs = isTimed(request) ? request.endMs - request.startMs : null;
    const waitMs = mayOverlap ? (waitOf(logged, request.calls[0] as ToolCall) ?? 0) : 0;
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
