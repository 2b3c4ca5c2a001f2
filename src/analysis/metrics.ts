import type { Trace } from "../trace/trace.js";
import { coveredMs, waitingAfter } from "./overlap.js";
import { directCalls, type Score } from "./score.js";

export const METRICS = [
  "wallMs",
  "modelMs",
  "toolMs",
  "savedMs",
  "possibleMs",
  "requests",
  "rounds",
  "extraRounds",
  "toolCalls",
  /** Without repeats and invalid calls. */
  "usefulCalls",
  "correct",
  "inputTokens",
  "outputTokens",
  "cachedTokens",
  "cacheWriteTokens",
  "costUsd",
] as const;
export type Metric = (typeof METRICS)[number];

/** The numbers of one trial. NaN is unknown, and makes unknown any sum that it enters. */
export type TrialMetrics = Record<Metric, number> & { cannotTell?: "too quick" | "too varied" };

const UNKNOWN = Number.NaN;

export function measureTrace(
  trace: Trace,
  score: Score | null,
  maxConcurrency = Number.POSITIVE_INFINITY,
): TrialMetrics {
  const answered = trace.requests.filter((request) => request.stop !== "rejected");
  const spans = answered.map(({ startMs, endMs }) => ({ startMs: startMs ?? UNKNOWN, endMs: endMs ?? UNKNOWN }));
  const startMs = spans[0]?.startMs ?? UNKNOWN;
  const metrics: TrialMetrics = {
    wallMs: spans.reduce((latest, span) => Math.max(latest, span.endMs), startMs) - startMs,
    modelMs: spans.length ? coveredMs(spans, startMs) : UNKNOWN,
    toolMs: 0,
    savedMs: 0,
    possibleMs: 0,
    requests: answered.length,
    rounds: 0,
    extraRounds: UNKNOWN,
    toolCalls: 0,
    usefulCalls: 0,
    correct: score ? Number(!score.mistake && !trace.failure) : UNKNOWN,
    inputTokens: 0,
    outputTokens: 0,
    cachedTokens: 0,
    cacheWriteTokens: 0,
    costUsd: 0,
  };
  for (const [index, request] of answered.entries()) {
    const { usage } = request;
    metrics.inputTokens += usage?.inputTokens ?? UNKNOWN;
    metrics.outputTokens += usage?.outputTokens ?? UNKNOWN;
    metrics.cachedTokens += usage?.cacheReadTokens ?? UNKNOWN;
    metrics.cacheWriteTokens += usage?.cacheWriteTokens ?? UNKNOWN;
    metrics.costUsd += request.costUsd ?? UNKNOWN;
    const calls = directCalls(request);
    if (!calls.length) continue;
    metrics.rounds++;
    metrics.toolCalls += calls.length;
    for (const call of calls) if (call.outcome !== "invalid" && !score?.repeats.has(call)) metrics.usefulCalls++;
    const next = answered[index + 1];
    // Wall time ends with the last response, so waiting after it is no part of the trial.
    if (!next) continue;
    const { waitMs, savedMs, possibleMs, ownTools } = waitingAfter(request, next, maxConcurrency);
    metrics.toolMs += waitMs ?? UNKNOWN;
    metrics.savedMs += savedMs;
    metrics.possibleMs += possibleMs;
    if (ownTools !== "serial") metrics.cannotTell ??= ownTools;
  }
  if (Number.isNaN(metrics.wallMs)) metrics.toolMs = UNKNOWN;
  if (score) metrics.extraRounds = Math.max(0, metrics.rounds - score.neededRounds);
  return metrics;
}
