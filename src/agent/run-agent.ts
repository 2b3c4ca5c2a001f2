import { WIRES } from "../api/index.js";
import { PROVIDERS } from "../api/providers.js";
import { RealClock } from "../base/clock.js";
import { formatMs } from "../base/format.js";
import { LIMITS, MIB } from "../base/limits.js";
import type { TrialBudget } from "../budget/budget.js";
import type { Backend } from "../gateway/backend.js";
import { DUMMY_KEYS, taskVariables } from "../gateway/environment.js";
import { Gateway } from "../gateway/gateway.js";
import { MockBackend } from "../gateway/mock-backend.js";
import { ProxyBackend } from "../gateway/proxy-backend.js";
import { type Server, startServer } from "../gateway/server.js";
import { upstreamOf } from "../gateway/upstream.js";
import { REQUEST_TIMEOUT_MS } from "../loop/live/model.js";
import type { RunContext } from "../loop/trials.js";
import type { Pacing } from "../mock/pacing.js";
import type { RecordedRequest } from "../observe/conversation.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { maxRequestsOf } from "../scenario/check.js";
import { longLatency } from "../scenario/latency.js";
import type { Setup } from "../scenario/matrix.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../scenario/schema.js";
import type { ModelRequest, Trace } from "../trace/trace.js";
import { endTrial } from "./failure.js";
import { MAX_OUTPUT_BYTES, runCommand } from "./process.js";
import { errorIn } from "./stderr.js";

export interface AgentOptions {
  command: string;
  /** How long the agent may go without a model request. */
  timeoutMs?: number;
  /** If this is set, requests go to the live model. */
  budget?: TrialBudget;
}

export interface AgentRun {
  trace: Trace;
  /** The agent hung, looped, printed too much or never called the API, and would probably do so again. */
  wouldFailAgain: boolean;
}

const BASE_TIMEOUT_MS = 30_000;
const WATCHDOG_EVERY_MS = 100;

function longMockResponseMs({ mock, calls }: Scenario): number {
  const { first_token, per_call, answer } = { ...DEFAULT_MOCK_TIMING, ...mock };
  return longLatency(first_token) + longLatency(answer) + calls.length * longLatency(per_call);
}

/** Long enough for every tool to run, one after another, twice. */
function defaultTimeoutMs(scenario: Scenario): number {
  const latencies = AnswerKey.of(scenario).calls.map(({ expected, tool }) =>
    longLatency(expected.latency ?? tool.latency ?? BASE_TIMEOUT_MS),
  );
  return BASE_TIMEOUT_MS + 2 * latencies.reduce((sum, ms) => sum + ms, 0);
}

/** Against the mock, the agent gets dummy keys, and none of the user's variables for the providers. */
function environment(scenario: Scenario, server: Server, isLive: boolean): NodeJS.ProcessEnv {
  const isWithheld = (name: string): boolean =>
    !isLive && PROVIDERS.some(({ variablePrefix }) => name.startsWith(variablePrefix));
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isWithheld(name)));
  const noProxy = ["127.0.0.1", process.env.NO_PROXY ?? process.env.no_proxy].filter(Boolean).join();
  return {
    ...inherited,
    ...(!isLive && DUMMY_KEYS),
    ...server.env,
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    ...taskVariables(scenario),
  };
}

/** Returns a function that says which limit a request exceeds, if any. */
function requestLimits(scenario: Scenario, isOneAtATime: boolean): (recorded: RecordedRequest) => string | undefined {
  // A serial run needs a request for each call. If it were stopped early, some of the agent's tools would not be timed.
  const serialMax = isOneAtATime ? maxRequestsOf({ ...scenario, max_requests: undefined }) : 0;
  const max = Math.max(maxRequestsOf(scenario), serialMax);
  let sideRequestsInARow = 0;
  return ({ conversation: { number, requests, missingTools } }) => {
    sideRequestsInARow = missingTools.length === scenario.tools.length ? sideRequestsInARow + 1 : 0;
    if (number >= LIMITS.conversationsInTrial) return `began over ${LIMITS.conversationsInTrial} conversations`;
    return Math.max(requests, sideRequestsInARow) > max ? `made over ${max} requests (max_requests)` : undefined;
  };
}

/** Starts the agent once, against the mock or through the proxy, and returns what it did. */
export async function runAgent(
  context: RunContext,
  options: AgentOptions,
  setup: Setup,
  trial: number,
  pacing?: Pacing,
): Promise<AgentRun> {
  const isOneAtATime = pacing !== undefined;
  const { scenario } = setup;
  const { header, prices, secrets, stalls } = context;
  const { budget, timeoutMs = defaultTimeoutMs(scenario) } = options;
  const stop = new AbortController();
  const clock = new RealClock(stop.signal);
  const draws = { seed: header.seed, trial };
  let stoppedBy: unknown;
  const onStopped = (error: unknown): void => {
    stoppedBy ??= error;
    stop.abort();
  };
  const upstream = upstreamOf(header.baseUrl, WIRES[setup.api].provider);
  const backend: Backend = budget
    ? new ProxyBackend({ clock, budget, secrets, stalls, upstream, onStopped })
    : new MockBackend(scenario, clock, { ...draws, pacing });

  const exceededLimit = requestLimits(scenario, isOneAtATime);
  const latest = new Map<number, ModelRequest>();
  const onRequest = (recorded: RecordedRequest): string | undefined => {
    latest.set(recorded.conversation.number, recorded.traced);
    const limit = exceededLimit(recorded);
    if (limit) stop.abort(`${limit}, and was stopped`);
    return stop.signal.aborted ? "abreast has ended this trial." : undefined;
  };
  // The timeout runs from the end of the latest response. A response with no end counts as lasting this long.
  const maxResponseMs = 2 * (budget ? REQUEST_TIMEOUT_MS : longMockResponseMs(scenario));
  const endOf = ({ startMs, pausedMs = 0, endMs }: ModelRequest): number =>
    endMs ?? (startMs ?? 0) + pausedMs + maxResponseMs;
  const watchdog = setInterval(() => {
    if (clock.now() > Math.max(0, ...Array.from(latest.values(), endOf)) + timeoutMs)
      stop.abort(`made no request for ${formatMs(timeoutMs)}, and was stopped (--agent-timeout)`);
  }, WATCHDOG_EVERY_MS).unref();

  const gateway = new Gateway(backend, clock, { scenario, prices, ...draws, onRequest });
  const server = await startServer(0, (http) => gateway.handle(http));
  const interrupt = (): void => onStopped(context.signal.reason);
  context.signal.addEventListener("abort", interrupt);
  try {
    context.signal.throwIfAborted();
    const onTooMuchOutput = (): void => stop.abort(`printed over ${MAX_OUTPUT_BYTES / MIB} MiB, and was stopped`);
    const env = environment(scenario, server, Boolean(budget));
    const exit = await runCommand(options.command, env, stop.signal, onTooMuchOutput);
    // An agent can exit on a stream's last event, before the response is recorded and paid for.
    for (let known = backend.whenKnown?.(); known; known = backend.whenKnown?.()) await known;
    if (stoppedBy) throw stoppedBy;
    const stopReason = stop.signal.aborted ? String(stop.signal.reason) : undefined;
    const trace = endTrial(gateway.trial.build(), isOneAtATime, exit.failedWith, stopReason);
    const error = trace.failure && errorIn(secrets.redact(exit.stderr));
    if (error) context.notify(`The agent failed, and its stderr says:\n${error}`);
    return { trace, wouldFailAgain: stopReason !== undefined || !trace.requests.length };
  } finally {
    stop.abort();
    clearInterval(watchdog);
    context.signal.removeEventListener("abort", interrupt);
    await server.close();
  }
}
