import type { Usage } from "../../api/usage.js";
import type { Call, CallStyle, Stop, ToolChoice, ToolResult } from "../../api/wire.js";
import { type Clock, roundMs, VirtualClock } from "../../base/clock.js";
import { clip } from "../../base/format.js";
import { SimulatedTools } from "../../mock/tools.js";
import { describeCall } from "../../mock/traced-call.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import { Progress } from "../../scenario/progress.js";
import type { Scenario } from "../../scenario/schema.js";
import { maxRequestsOf } from "../../scenario/setup.js";
import { answeringChoice, gatheringChoice } from "../../scenario/tool-names.js";
import { type CallDescription, TraceBuilder } from "../../trace/builder.js";
import { ARM_KINDS, concurrencyOf, type StrategyName, styleOf } from "../../trace/strategies.js";
import { callLabel, type Failure, failureOf, type Trace } from "../../trace/trace.js";
import { RunningCalls, WAIT_TOOL } from "./running-calls.js";

/** A reply with its timing. */
export interface TimedReply {
  durationMs: number;
  calls: readonly Call[];
  /** When each streamed call was complete, measured from the start of the request. */
  readyAfterMs: number[];
  stop: Stop;
  detail?: string;
  usage: Usage | null;
  costUsd: number | null;
  servedModel?: string;
  /** What it said, if it made no call. */
  text?: string;
  /** Overrides the failure that `stop` implies. */
  failure?: Failure;
  /** The time on the loop's clock that retries and budget waits took before the request was sent. */
  pausedMs?: number;
  retries?: number;
  retryWaitMs?: number;
}

export interface NextTurn {
  /** The results of the last response's calls, in their order, and then any late results of earlier calls. */
  results: ToolResult[];
  toolChoice: ToolChoice;
  parallelOff: boolean;
  style?: CallStyle;
}

/** One conversation with a model. It resolves when the response has ended on the loop's clock. */
export type Model = (turn: NextTurn, onCall?: (call: Call) => void) => Promise<TimedReply>;

const MAX_SAID_LENGTH = 300;

interface LoopOptions {
  scenario: Scenario;
  strategy: StrategyName;
  model: Model;
  clock: Clock;
  seed: number;
  trial: number;
  signal?: AbortSignal;
}

/** Plays a reply that is already known, so that it takes its time on the clock. */
export async function play(reply: TimedReply, clock: Clock, onCall?: (call: Call) => void): Promise<TimedReply> {
  const startMs = clock.now();
  const { calls, readyAfterMs } = reply;
  for (let index = 0; onCall && index < calls.length && index < readyAfterMs.length; index++) {
    await clock.sleepUntil(startMs + (readyAfterMs[index] as number));
    onCall(calls[index] as Call);
  }
  await clock.sleepUntil(startMs + reply.durationMs);
  return reply;
}

/** The agent loop, for every strategy, model and clock. */
export async function runLoop({ scenario, strategy, model, clock, seed, trial, signal }: LoopOptions): Promise<Trace> {
  const { prompting, start } = ARM_KINDS[strategy];
  const parallelOff = prompting === "one-call";
  const key = AnswerKey.of(scenario);
  const progress = new Progress(key);
  const describe = (name: string, input: unknown): CallDescription => describeCall(progress, name, input);
  const tools = new SimulatedTools(scenario, clock, seed, trial);
  const gathering = gatheringChoice(scenario.tool_choice);
  const answering = answeringChoice(scenario.tool_choice);
  const maxRequests = maxRequestsOf(scenario);
  const trace = new TraceBuilder();
  // A virtual trial already starts at zero, and no event follows its end, so its trace needs no copy.
  const finish = (failure: Failure | null): Trace =>
    clock instanceof VirtualClock ? trace.peek(failure) : trace.build(failure);
  const style = styleOf(strategy);
  const running = new RunningCalls(clock, concurrencyOf(strategy, scenario.max_concurrency), trace, progress);
  let results: ToolResult[] = [];

  for (let sent = 1; ; sent++) {
    signal?.throwIfAborted();
    const startMs = clock.now();
    const request = trace.request({ startMs, parallelOff });
    const startCall = (asked: Call, readyMs: number | null): void => {
      const isWait = style === "async" && asked.name === WAIT_TOOL && !key.tools.has(WAIT_TOOL);
      const indirect = isWait || (asked.indirect && !asked.script) || undefined;
      const call = trace.call(request, { ...asked, indirect }, readyMs, describe);
      if (!isWait)
        running.add(call, tools.runnableFor(call.name, call.input, key.byId.get(call.expected ?? "") ?? null));
    };
    const isLast = sent >= maxRequests;
    const toolChoice = gathering === answering || progress.isGathering() ? gathering : answering;
    const onCall = start === "call-ready" && !isLast ? (call: Call) => startCall(call, clock.now()) : undefined;
    const reply = await model({ results, toolChoice, parallelOff, style }, onCall);
    const { stop, detail, usage, costUsd, servedModel, pausedMs = 0 } = reply;
    trace.paused(request, startMs + pausedMs, reply.retries, reply.retryWaitMs);
    // Only the words of a model that gave up early help to explain a trial.
    const said =
      reply.text && !running.size && progress.isGathering()
        ? clip(reply.text.trim(), MAX_SAID_LENGTH).replace(/\S*…$/, "…")
        : undefined;
    trace.response(request, { endMs: clock.now(), stop, detail, usage, costUsd, model: servedModel, said });

    const failure = reply.failure ?? failureOf(request);
    const isWaiting =
      !request.calls.length && !reply.calls.length && running.size > 0 && (stop === "end" || stop === "empty");
    const isCutShort = isLast || !(stop === "tool_use" || (!reply.calls.length && stop === "pause") || isWaiting);
    if (isCutShort) running.cancel("the trial ended with this response");
    for (const call of reply.calls.slice(request.calls.length)) {
      const afterMs = reply.readyAfterMs[request.calls.length];
      startCall(call, afterMs === undefined ? null : roundMs(startMs + pausedMs + afterMs));
    }
    const isAtOnce = style === "async" && !isCutShort && sent !== scenario.max_rounds;
    results = await (isAtOnce ? running.first(request.calls) : running.all());

    // One call at a time takes more rounds, so it ends at the same point of the task.
    const isAtLimit = parallelOff
      ? Number(scenario.max_rounds) <= key.minRounds && !progress.isGathering()
      : sent === scenario.max_rounds;
    const isOver = (stop !== "pause" && !results.length) || stop === "end" || isAtLimit;
    if ((failure || isOver) && !isWaiting) return finish(failure);
    if (isLast) {
      const labels = trace.peek().requests.flatMap(({ calls }) => calls.map(callLabel));
      const advice =
        new Set(labels).size <= labels.length / 2
          ? "The model kept repeating its calls."
          : "Raise max_requests if the task needs more.";
      const message = `There was no answer within ${maxRequests} requests. ${advice}`;
      return finish({ kind: "max-requests", message });
    }
  }
}
