import { addAbortListener } from "node:events";
import { WIRES } from "../api/index.js";
import { isProcessBusy } from "../base/busy.js";
import { type Clock, RealClock } from "../base/clock.js";
import { present } from "../base/lists.js";
import { SkippingClock } from "../base/skipping-clock.js";
import type { TrialBudget } from "../budget/budget.js";
import { type Backend, type Handler, whenAllKnown } from "../gateway/backend.js";
import { Gateway } from "../gateway/gateway.js";
import { MockBackend } from "../gateway/mock-backend.js";
import { ProxyBackend } from "../gateway/proxy-backend.js";
import type { GatewayServer } from "../gateway/server.js";
import { upstreamOf } from "../gateway/upstream.js";
import { REQUEST_TIMEOUT_MS } from "../loop/live/model.js";
import type { RunContext } from "../loop/trials.js";
import type { Pacing } from "../mock/pacing.js";
import type { Exchange } from "../observe/recorder.js";
import type { Setup } from "../scenario/setup.js";
import type { Trace } from "../trace/trace.js";
import { Activity } from "./activity.js";
import { agentEnvironment } from "./environment.js";
import { endTrial } from "./failure.js";
import { Fit } from "./fit.js";
import type { AgentCommand, Launch, Launcher } from "./launcher.js";
import { BASE_TIMEOUT_MS, longMockResponseMs, longToolsMs, requestLimits } from "./limits.js";
import { SkipPolicy, type Skipping, type Skips } from "./skipping.js";
import { notifyOfStderr } from "./stderr.js";

export interface AgentOptions extends AgentCommand {
  launcher: Launcher;
  /** If this is set, requests go to the live model. */
  budget?: TrialBudget;
  /** If this is set, abreast skips its own waits where the policy allows. */
  skipping?: Skipping;
  /** Stops this run alone, which then throws the signal's reason. */
  giveUp?: AbortSignal;
  /** Takes the place of real time, for an agent that is simulated. */
  clock?: Clock;
}

export interface AgentRun {
  trace: Trace;
  /** The agent hung, looped, printed too much or never called the API, and would probably do so again. */
  wouldFailAgain: boolean;
  skips?: Skips;
}

/** After its trigger, a server gets this long to send a further request: if its work seems done, and if it does not. */
const SERVER_QUIET_MS = { done: 100, unfinished: 5_000 };

/** One run of an agent, against the mock or through the proxy. */
class AgentTrial implements Launch {
  readonly stop = new AbortController();
  private readonly clock: Clock & Partial<Pick<SkippingClock, "noteEvent" | "skippedMs">>;
  private readonly policy: SkipPolicy | undefined;
  private readonly backend: Backend;
  private readonly gateway: Gateway;
  private readonly exceededLimit: ReturnType<typeof requestLimits>;
  private readonly fit: Fit;
  private activity: Activity;
  private pid: number | undefined;
  private watchdog: NodeJS.Timeout | undefined;
  private stoppedBy: unknown;

  constructor(
    private readonly context: RunContext,
    private readonly options: AgentOptions,
    private readonly setup: Setup,
    private readonly trial: number,
    private readonly pacing: Pacing | undefined,
  ) {
    const { header, prices, secrets, stalls } = context;
    const { onStopped, stop } = this;
    const { scenario } = setup;
    const { budget, skipping } = options;
    const isAgentBusy = (): boolean | undefined => (this.pid === undefined ? undefined : isProcessBusy(this.pid));
    const policy = skipping && new SkipPolicy(skipping, () => this.clock.now(), isAgentBusy);
    const real = options.clock ?? new RealClock(stop.signal);
    const clock = policy ? new SkippingClock(real, policy, stop.signal) : real;
    this.policy = policy;
    this.clock = clock;
    this.activity = new Activity(clock, 0);
    this.fit = new Fit(scenario, context);
    const draws = { seed: header.seed, trial };
    const upstream = upstreamOf(header.baseUrl, WIRES[setup.api].provider);
    const onMismatch = (difference: string): void => {
      this.fit.mismatch ??= difference;
      this.stop.abort("left the scenario, and was stopped");
    };
    this.backend = budget
      ? new ProxyBackend({ clock, budget, secrets, stalls, upstream, onStopped })
      : new MockBackend(scenario, clock, {
          ...draws,
          pacing,
          onMismatch,
          onPaced: policy?.noteResponse,
          onUnanswered: (endpoint) => this.fit.unanswered.add(endpoint),
        });
    this.gateway = new Gateway(this.backend, clock, {
      scenario,
      prices,
      ...draws,
      isAgentBusy,
      onToolRun: policy?.noteToolRun,
      onRequest: (each) => this.onRequest(each),
    });
    this.exceededLimit = requestLimits(scenario, pacing !== undefined);
  }

  environment(gateway: GatewayServer): NodeJS.ProcessEnv {
    return agentEnvironment(gateway, Boolean(this.options.budget), this.setup.scenario);
  }

  readonly onStart = (pid: number | undefined): void => {
    this.pid = pid;
  };

  startUp(): Handler {
    const { context, setup, clock, trial } = this;
    const observation = { scenario: setup.scenario, prices: context.prices, trial, onRequest: () => undefined };
    const gateway = new Gateway(this.backend, clock, observation);
    return (http) => gateway.handle(http);
  }

  begin(): Handler {
    const { scenario } = this.setup;
    const { budget, timeoutMs = BASE_TIMEOUT_MS + longToolsMs(scenario) } = this.options;
    this.activity = new Activity(this.clock, 2 * (budget ? REQUEST_TIMEOUT_MS : longMockResponseMs(scenario)));
    this.watchdog = this.activity.watch(timeoutMs, this.stop);
    return (http) => {
      this.clock.noteEvent?.();
      return this.gateway.handle(http);
    };
  }

  async finish(isServer: boolean): Promise<boolean> {
    const { scenario } = this.setup;
    const isDone = (): boolean => this.fit.isComplete(this.activity.latest);
    const giveUpMs = this.options.timeoutMs ?? SERVER_QUIET_MS.unfinished + longToolsMs(scenario);
    clearInterval(this.watchdog);
    const isFinished =
      !isServer || (await this.activity.settled(isDone, SERVER_QUIET_MS.done, giveUpMs, this.stop.signal));
    await whenAllKnown(this.backend);
    return isFinished;
  }

  async run(): Promise<AgentRun> {
    const { context, stop, pacing } = this;
    const signal = AbortSignal.any(present([context.signal, this.options.giveUp]));
    signal.throwIfAborted();
    using _ = addAbortListener(signal, () => this.onStopped(signal.reason));
    try {
      const exit = await this.options.launcher.run(this);
      if (this.stoppedBy) throw this.stoppedBy;
      const stopReason = stop.signal.aborted ? String(stop.signal.reason) : undefined;
      const trace = endTrial(this.gateway.trial.build(), pacing !== undefined, exit.failedWith, stopReason);
      // A serial run is abreast's own idea, so whatever goes wrong only there says nothing about the agent.
      if (!pacing) {
        if (trace.failure && !this.fit.mismatch) notifyOfStderr(exit.stderr, context);
        this.fit.check(trace, this.activity.latest);
      }
      const { skippedMs } = this.clock;
      const wouldFailAgain = stopReason !== undefined || !trace.requests.length;
      return { trace: skippedMs ? { ...trace, skippedMs } : trace, wouldFailAgain, skips: this.policy?.skips };
    } finally {
      stop.abort();
      clearInterval(this.watchdog);
    }
  }

  private readonly onStopped = (error: unknown): void => {
    this.stoppedBy ??= error;
    this.stop.abort();
  };

  private onRequest(exchange: Exchange): string | undefined {
    const { recorded } = exchange;
    this.activity.note(recorded);
    this.fit.noteRequest(exchange);
    this.policy?.noteRequest(recorded.traced);
    const limit = this.exceededLimit(recorded);
    if (limit) this.stop.abort(`${limit}, and was stopped`);
    return this.stop.signal.aborted ? "abreast has ended this trial." : undefined;
  }
}

/** Runs the agent once, and returns what it did. With a `pacing`, it is a serial run. */
export function runAgent(
  context: RunContext,
  options: AgentOptions,
  setup: Setup,
  trial: number,
  pacing?: Pacing,
): Promise<AgentRun> {
  return new AgentTrial(context, options, setup, trial, pacing).run();
}
