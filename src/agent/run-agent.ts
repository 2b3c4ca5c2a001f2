import { MAX_TIMER_MS, RealClock } from "../base/clock.js";
import { formatMs } from "../base/format.js";
import { MIB } from "../base/limits.js";
import type { TrialBudget } from "../budget/budget.js";
import { DUMMY_KEYS, taskVariables } from "../gateway/environment.js";
import { RecordingProxy } from "../gateway/proxy-backend.js";
import { ServedTools } from "../gateway/served-tools.js";
import { handlerFor, type ServerOptions, sendError, startServer } from "../gateway/server.js";
import { upstreamOf } from "../gateway/upstream.js";
import { REQUEST_TIMEOUT_MS } from "../loop/live/model.js";
import { maxRequestsOf } from "../loop/loop.js";
import type { RunContext } from "../loop/trials.js";
import { MockApi } from "../mock/api.js";
import { DEFAULT_TIMING } from "../mock/model.js";
import { type Exchange, noteAbandoned, Recorder } from "../observe/recorder.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { longLatency } from "../scenario/latency.js";
import type { Setup } from "../scenario/matrix.js";
import type { Scenario } from "../scenario/schema.js";
import { emptyTrace, type Failure, failureOf, startAtZero, type Trace } from "../trace/trace.js";
import { type AgentExit, MAX_OUTPUT_BYTES, runCommand } from "./process.js";
import { errorIn } from "./stderr.js";

export interface AgentOptions {
  command: string;
  /** How long it may go without a model request. */
  timeoutMs?: number;
  /** For a live model. */
  budget?: TrialBudget;
  baseUrl?: string;
}

export interface AgentRun {
  trace: Trace;
  /** It hung, looped, flooded or never called the API, and would do so again. */
  wouldFailAgain: boolean;
}

const BASE_TIMEOUT_MS = 30_000;

/** Long enough for every tool to run, one after another, twice. */
function defaultTimeoutMs(scenario: Scenario): number {
  const latencies = AnswerKey.of(scenario).calls.map(({ expected, tool }) =>
    longLatency(expected.latency ?? tool.latency ?? BASE_TIMEOUT_MS),
  );
  return BASE_TIMEOUT_MS + 2 * latencies.reduce((sum, ms) => sum + ms, 0);
}

function environment({ scenario }: Setup, serverEnv: Record<string, string>, isLive: boolean): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => isLive || !/^(ANTHROPIC|OPENAI)_/.test(name));
  const noProxy = ["127.0.0.1", process.env.NO_PROXY ?? process.env.no_proxy].filter(Boolean).join();
  return {
    ...Object.fromEntries(inherited),
    ...(!isLive && DUMMY_KEYS),
    ...serverEnv,
    // LangChain reads these first, and an inherited value would lead past abreast.
    ANTHROPIC_API_URL: serverEnv.ANTHROPIC_BASE_URL,
    OPENAI_API_BASE: serverEnv.OPENAI_BASE_URL,
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    ...taskVariables(scenario),
  };
}

/** A response that the agent gave up on is taken to end when it asked again. */
function endAbandonedResponses({ requests }: Trace): void {
  for (const [index, request] of requests.entries()) request.endMs ??= requests[index + 1]?.startMs ?? null;
}

function failureAfter(trace: Trace, exit: AgentExit, stopReason: string | undefined): Failure | null {
  const last = trace.requests.at(-1);
  const ending = last && last.endMs !== null ? failureOf(last) : null;
  if (ending && !stopReason) {
    // Only the provider's failures excuse a trial. The agent wrote the request that was refused.
    const isAgents = ending.kind === "rejected" && last?.errorCause !== "account" && !last?.faults;
    return isAgents ? { ...ending, kind: "agent" } : ending;
  }
  let what = stopReason ?? (exit.failedWith && `ended with ${exit.failedWith}`);
  if (!last)
    what = `${what || "ended"}, and never called the API${exit.failedWith && !stopReason ? "" : " at ANTHROPIC_BASE_URL or OPENAI_BASE_URL"}`;
  else if (last.endMs === null) what ||= "ended while a response was on its way";
  else if (last.stop === "pause" || (last.stop === "tool_use" && last.calls.some((call) => call.expected)))
    what ||= "ended before the model had answered";
  return what ? { kind: "agent", message: `The agent ${what}.` } : null;
}

/** Starts the agent once, against the mock or through the recording proxy, and gives what it did. */
export async function runAgent(
  context: RunContext,
  options: AgentOptions,
  setup: Setup,
  trial: number,
  isOneAtATime: boolean,
): Promise<AgentRun> {
  const { scenario } = setup;
  const { header, prices, secrets, stalls } = context;
  const { budget, timeoutMs = defaultTimeoutMs(scenario) } = options;
  const stop = new AbortController();
  const clock = new RealClock(stop.signal);
  const recorder = new Recorder({ scenario, prices, isOneConversation: true });
  const draws = { seed: header.seed, trial };
  let trace = emptyTrace();
  let stoppedBy: unknown;

  let watchdog: NodeJS.Timeout | undefined;
  const allow = (ms: number): void => {
    clearTimeout(watchdog);
    const why = `made no request for ${formatMs(timeoutMs)}, and was stopped (--agent-timeout)`;
    if (!stop.signal.aborted) watchdog = setTimeout(() => stop.abort(why), Math.min(ms, MAX_TIMER_MS));
  };
  const onRequest = (exchange: Exchange): void => {
    trace = exchange.recorded.conversation.trace;
  };
  const onStopped = (error: unknown): void => {
    stoppedBy ??= error;
    stop.abort("was stopped");
  };
  const upstream = upstreamOf(options.baseUrl, setup.api === "anthropic");
  const proxy =
    budget && new RecordingProxy({ recorder, clock, budget, secrets, stalls, upstream, onRequest, onStopped });
  const answer =
    proxy?.answer ?? handlerFor(new MockApi(scenario, { clock, ...draws, isOneAtATime, recorder, onRequest }));
  const { first_token, per_call, answer: answerMs } = { ...DEFAULT_TIMING, ...scenario.mock };
  const responseMs = budget
    ? REQUEST_TIMEOUT_MS
    : longLatency(first_token) + longLatency(answerMs) + scenario.calls.length * longLatency(per_call);
  let sent = 0;
  const watched: ServerOptions["answer"] = async (incoming) => {
    if (!incoming.wire) return answer(incoming);
    if (++sent - trace.retries > maxRequestsOf(scenario))
      stop.abort(`made over ${maxRequestsOf(scenario)} requests (max_requests), and was stopped`);
    if (stop.signal.aborted) return sendError(incoming, 400, "abreast has ended this trial.");
    allow(2 * responseMs + timeoutMs);
    await answer(incoming);
    allow(timeoutMs);
  };

  const servedTools = new ServedTools(scenario, recorder, clock, draws);
  const server = await startServer({ port: 0, answer: watched, tools: { servedTools, whenKnown: proxy?.whenKnown } });
  const interrupt = (): void => onStopped(context.signal.reason);
  context.signal.addEventListener("abort", interrupt);
  try {
    context.signal.throwIfAborted();
    allow(timeoutMs);
    const onFlood = (): void => stop.abort(`printed over ${MAX_OUTPUT_BYTES / MIB} MiB, and was stopped`);
    const exit = await runCommand(
      options.command,
      environment(setup, server.env, Boolean(budget)),
      stop.signal,
      onFlood,
    );
    await proxy?.whenIdle();
    if (stoppedBy) throw stoppedBy;
    const stopReason = stop.signal.aborted ? String(stop.signal.reason) : undefined;
    // Tools that the agent left running must not write to the trace later.
    const final = structuredClone(trace);
    noteAbandoned(final, !exit.failedWith && !stopReason);
    final.failure = failureAfter(final, exit, stopReason);
    const error = final.failure && errorIn(secrets.redact(exit.stderr));
    if (error) context.notify(`The agent failed, and its stderr says:\n${error}`);
    endAbandonedResponses(final);
    startAtZero(final);
    return { trace: final, wouldFailAgain: stopReason !== undefined || !final.requests.length };
  } finally {
    stop.abort("ended");
    clearTimeout(watchdog);
    context.signal.removeEventListener("abort", interrupt);
    await server.close();
  }
}
