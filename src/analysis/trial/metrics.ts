import { type Conversation, isContinued } from "../../trace/conversations.js";
import { coveredMs, type Interval } from "../../trace/intervals.js";
import { resumesScript, type Trace } from "../../trace/trace.js";
import { directCalls, type Score } from "./score.js";
import type { Wait } from "./waits.js";

export const METRICS = [
  "wallMs",
  "idealMs",
  "modelMs",
  "toolMs",
  "savedMs",
  "possibleMs",
  "requests",
  /** `rounds` and `extraRounds` are the maximum over the trial's conversations. */
  "rounds",
  "extraRounds",
  "toolResponses",
  "toolCalls",
  /** Tools per response without repeated and invalid calls. It is the minimum over the trial's conversations. */
  "usefulPerResponse",
  "correct",
  "inputTokens",
  "outputTokens",
  "cachedTokens",
  "cacheWriteTokens",
  "costUsd",
] as const;
export type Metric = (typeof METRICS)[number];

/** The numbers of one trial. NaN means unknown, so any sum that includes it is unknown too. */
export type TrialMetrics = Record<Metric, number>;

const UNKNOWN = Number.NaN;

/** A main conversation, with its score if there is an answer key. */
export interface Scored extends Conversation<Wait> {
  score: Score | null;
}

export function measureTrace(trace: Trace, conversations: Scored[], isCorrect: boolean | null): TrialMetrics {
  const accepted = trace.requests.filter((request) => request.stop !== "rejected");
  const spans = accepted.map(({ startMs, endMs }) => ({ startMs: startMs ?? UNKNOWN, endMs: endMs ?? UNKNOWN }));
  const startMs = spans.reduce((first, span) => Math.min(first, span.startMs), spans[0]?.startMs ?? UNKNOWN);
  const metrics: TrialMetrics = {
    wallMs: spans.reduce((latest, span) => Math.max(latest, span.endMs), startMs) - startMs,
    idealMs: UNKNOWN,
    modelMs: spans.length ? coveredMs(spans, startMs) : UNKNOWN,
    toolMs: 0,
    savedMs: 0,
    possibleMs: 0,
    requests: accepted.length,
    rounds: 0,
    extraRounds: isCorrect === null ? UNKNOWN : 0,
    toolResponses: 0,
    toolCalls: 0,
    usefulPerResponse: UNKNOWN,
    correct: isCorrect === null ? UNKNOWN : Number(isCorrect),
    inputTokens: 0,
    outputTokens: 0,
    cachedTokens: 0,
    cacheWriteTokens: 0,
    costUsd: 0,
  };
  for (const { usage, costUsd } of accepted) {
    metrics.inputTokens += usage?.inputTokens ?? UNKNOWN;
    metrics.outputTokens += usage?.outputTokens ?? UNKNOWN;
    metrics.cachedTokens += usage?.cacheReadTokens ?? UNKNOWN;
    metrics.cacheWriteTokens += usage?.cacheWriteTokens ?? UNKNOWN;
    metrics.costUsd += costUsd ?? UNKNOWN;
  }
  const waits: Interval[] = [];
  for (const { steps, score } of conversations) {
    let rounds = 0;
    let usefulCalls = 0;
    for (const [index, wait] of steps.entries()) {
      const calls = directCalls(wait.request);
      if (!calls.length) continue;
      if (!resumesScript(wait.request, steps[index - 1]?.request)) rounds++;
      metrics.toolCalls += calls.length;
      usefulCalls += calls.filter((call) => call.outcome !== "invalid" && !score?.repeats.has(call)).length;
      if (!isContinued(wait)) continue;
      const { savedMs, possibleMs } = wait.saving();
      waits.push({ startMs: wait.startMs, endMs: wait.startMs + wait.toolMs });
      metrics.toolMs += wait.toolMs;
      metrics.savedMs += savedMs;
      metrics.possibleMs += possibleMs;
    }
    metrics.toolResponses += rounds;
    metrics.rounds = Math.max(metrics.rounds, rounds);
    if (score) metrics.extraRounds = Math.max(metrics.extraRounds, rounds - score.neededRounds);
    if (rounds && !(usefulCalls / rounds >= metrics.usefulPerResponse))
      metrics.usefulPerResponse = usefulCalls / rounds;
  }
  // In a single chain of requests, no wait overlaps another wait or a request. Otherwise shared time counts once.
  const isChain = trace.requests.every(({ parent }, index) => (parent ?? -1) === index - 1);
  if (!isChain) metrics.toolMs = coveredMs([...spans, ...waits], startMs) - metrics.modelMs;
  else if (accepted.some(({ calls }) => calls.some((call) => call.isBackground)))
    metrics.toolMs = metrics.wallMs - metrics.modelMs;
  if (Number.isNaN(metrics.wallMs)) metrics.toolMs = UNKNOWN;
  return metrics;
}
