import type { Usage } from "../api/prices.js";
import type { Call, ToolResult } from "../api/wire.js";
import { type Clock, roundMs } from "../base/clock.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import type { Scenario } from "../scenario/schema.js";
import { answeringChoice, gatheringChoice, type ToolChoice } from "../scenario/tool-choice.js";
import { Batch } from "../tools/batch.js";
import { SimulatedTools } from "../tools/simulated-tools.js";
import { noteDone, traceCall } from "../tools/traced-call.js";
import {
  emptyTrace,
  type Failure,
  failureOf,
  type ModelRequest,
  type Stop,
  type Strategy,
  type ToolCall,
  type Trace,
} from "../trace/trace.js";

/** A response with its timing, which is all that the loop needs of it. */
export interface TimedReply {
  durationMs: number;
  calls: Call[];
  /** For each call that the stream showed to be complete: when, from the start of the request. */
  readyAfterMs: number[];
  stop: Stop;
  detail?: string;
  usage: Usage | null;
  costUsd: number | null;
  servedModel?: string;
  /** In place of the one that follows from `stop`. */
  failure?: Failure;
  retries?: number;
  retryWaitMs?: number;
}

export interface NextTurn {
  /** The results of the last response's calls, in their order. */
  results: ToolResult[];
  toolChoice: ToolChoice;
}

/** One conversation with a model. It resolves when the response has ended on the loop's clock. */
export type Model = (turn: NextTurn, onCall?: (call: Call) => void) => Promise<TimedReply>;

export interface LoopOptions {
  scenario: Scenario;
  strategy: Strategy;
  model: Model;
  clock: Clock;
  seed: number;
  trial: number;
  signal?: AbortSignal;
}

/** Enough for a serial run in which every call fails once. */
export function maxRequestsOf(scenario: Scenario): number {
  return scenario.max_requests ?? 2 * scenario.calls.length + 5;
}

export function tooManyRequests(scenario: Scenario): Failure {
  const message = `There was no answer within ${maxRequestsOf(scenario)} requests. Raise max_requests if more are in order.`;
  return { kind: "max-requests", message };
}

/** Lets an answer that is already known take its time on the clock. */
export async function play(answer: TimedReply, clock: Clock, onCall?: (call: Call) => void): Promise<TimedReply> {
  const startMs = clock.now();
  for (const [index, call] of onCall ? answer.calls.entries() : []) {
    const afterMs = answer.readyAfterMs[index];
    if (afterMs === undefined) break;
    await clock.sleepUntil(startMs + afterMs);
    onCall?.(call);
  }
  await clock.sleepUntil(startMs + answer.durationMs);
  return answer;
}

/** The agent loop, for every strategy, model and clock. */
export async function runLoop({ scenario, strategy, model, clock, seed, trial, signal }: LoopOptions): Promise<Trace> {
  const key = AnswerKey.of(scenario);
  const progress = new Progress(key);
  const simulated = new SimulatedTools(scenario, clock, seed, trial);
  const limit =
    strategy === "serial" || strategy === "batched" ? 1 : (scenario.max_concurrency ?? Number.POSITIVE_INFINITY);
  const choices = {
    gathering: gatheringChoice(scenario.tool_choice),
    answering: answeringChoice(scenario.tool_choice),
  };
  const trace = emptyTrace();
  let results: ToolResult[] = [];
  clock.reset(0);

  for (;;) {
    signal?.throwIfAborted();
    const batch = new Batch(clock, limit);
    const calls: ToolCall[] = [];
    const take = (call: Call, readyMs: number | null): void => {
      const traced = traceCall(call, readyMs, progress);
      calls.push(traced);
      batch.add(simulated.runnableFor(traced.name, traced.input, key.byId.get(traced.expected ?? "") ?? null));
    };
    const isLast = trace.requests.length + 1 >= maxRequestsOf(scenario);
    const toolChoice =
      choices.gathering === choices.answering || progress.isGathering() ? choices.gathering : choices.answering;
    const startMs = clock.now();
    const answer = await model(
      { results, toolChoice },
      strategy === "eager" && !isLast ? (call) => take(call, clock.now()) : undefined,
    );

    const { stop, usage, costUsd, detail } = answer;
    const request: ModelRequest = { startMs, endMs: clock.now(), stop, usage, costUsd, calls };
    if (detail) request.detail = detail;
    if (answer.servedModel) request.servedModel = answer.servedModel;
    if (strategy === "serial") request.parallelOff = true;
    trace.requests.push(request);
    trace.retries += answer.retries ?? 0;
    trace.retryWaitMs += answer.retryWaitMs ?? 0;

    if (stop !== "tool_use" || isLast) batch.cancel("the trial ended with this response");
    for (const call of answer.calls.slice(calls.length)) {
      const afterMs = answer.readyAfterMs[calls.length];
      take(call, afterMs === undefined ? null : roundMs(startMs + afterMs));
    }
    results = (await batch.finish()).map((done, index) => {
      const call = calls[index] as ToolCall;
      noteDone(call, done);
      const expected = key.byId.get(call.expected ?? "");
      if (expected) progress.settle(expected, done.outcome === "ok");
      return { id: call.id, content: done.content, isError: done.outcome !== "ok" };
    });

    const goesOn = stop === "pause" || (stop === "tool_use" && calls.length > 0);
    trace.failure = answer.failure ?? failureOf(request) ?? (goesOn && isLast ? tooManyRequests(scenario) : null);
    if (trace.failure || !goesOn) return trace;
  }
}
