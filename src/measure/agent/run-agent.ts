import { addAbortListener } from "node:events";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { WIRES } from "../../api/index.js";
import type { ApiRequest } from "../../api/wire.js";
import { type Clock, RealClock } from "../../base/clock.js";
import { errorIn, notifyOfStderr } from "../../base/stderr.js";
import type { TrialBudget } from "../../budget/budget.js";
import { type Backend, type Handler, whenAllKnown } from "../../gateway/backend.js";
import { Gateway } from "../../gateway/gateway.js";
import { MockBackend } from "../../gateway/mock-backend.js";
import { ProxyBackend } from "../../gateway/proxy-backend.js";
import type { GatewayServer } from "../../gateway/server.js";
import { Upstream } from "../../gateway/upstream.js";
import type { Exchange } from "../../observe/recorder.js";
import type { Setup } from "../../scenario/setup.js";
import { hasFaults, type ModelRequest, type Trace } from "../../trace/trace.js";
import { REQUEST_TIMEOUT_MS } from "../loop/live-model.js";
import type { RunContext } from "../trials.js";
import { Activity } from "./activity.js";
import { ResultCollector, type SentResults } from "./call-results.js";
import { type AgentStop, endTrial, stopAgent } from "./failure.js";
import { Fit } from "./fit.js";
import type { AgentCommand, Launch, Launcher } from "./launchers.js";
import { BASE_TIMEOUT_MS, longMockResponseMs, longToolsMs, requestLimits } from "./limits.js";
import { addOwnTimes } from "./own-times.js";
import { type Preload, unixTimeOn } from "./preload.js";
import { agentEnvironment, resetData } from "./process.js";
import { quietMsBeforeSkip, SkippingClock } from "./skipping.js";
import type { ToolSources } from "./tool-sources.js";

export interface AgentOptions extends AgentCommand {
  launcher: Launcher;
  allowWrites?: boolean;
  /** Takes the place of real time, for an agent that is simulated. */
  clock?: Clock;
}

export interface RunSettings {
  setup: Setup;
  trial: number;
  sources: ToolSources;
  /** If this is set, requests go to the live model. */
  budget?: TrialBudget;
  /** For a serial run, in which the mock asks for one call at a time. */
  isAlone?: boolean;
  /** Whether the preload holds every call, and not only those of a batch. */
  holdsAll?: boolean;
  /** Whether abreast skips its own waits, where it can. */
  skips: boolean;
}

export interface AgentRun {
  trace: Trace;
  results: SentResults;
  /** The agent hung, looped, printed too much or never called the API, and would probably do so again. */
  wouldFailAgain: boolean;
}

const STALL_SAMPLE_MS = 10;
const ENDED = "abreast has ended this trial.";

/** After its trigger, a server gets this long to send a further request: if its work seems done, and if it does not. */
const SERVER_QUIET_MS = { done: 100, unfinished: 5_000 };

/** One run of an agent, against the mock or through the proxy. */
class AgentTrial implements Launch {
  readonly stop = new AbortController();
  private readonly clock: Clock & Partial<Pick<SkippingClock, "noteEvent" | "skippedMs" | "timeAt">>;
  private readonly onRealClock: (unixMs: number) => number;
  private readonly backend: Backend;
  private readonly gateway: Gateway;
  private readonly exceededLimit: ReturnType<typeof requestLimits>;
  private readonly fit: Fit;
  private readonly results = new ResultCollector();
  private activity: Activity;
  private preload: Preload | undefined;
  private watchdog: NodeJS.Timeout | undefined;
  private stoppedBy: unknown;

  constructor(
    private readonly context: RunContext,
    private readonly options: AgentOptions,
    private readonly settings: RunSettings,
  ) {
    const { header, prices, secrets, stalls } = context;
    const { onStopped, stop } = this;
    const { setup, trial, sources, budget, isAlone = false, skips } = settings;
    const { scenario } = setup;
    const neededQuietMs = (): number =>
      quietMsBeforeSkip(this.latestRequests(), this.clock.now(), sources, {
        isRecorded: Boolean(scenario.recorded),
        sightings: this.preload?.read() ?? [],
      });
    const real = options.clock ?? new RealClock(stop.signal);
    const clock = skips ? new SkippingClock(real, neededQuietMs, stop.signal) : real;
    this.clock = clock;
    this.onRealClock = unixTimeOn(real);
    this.activity = new Activity(clock, 0);
    this.fit = new Fit(scenario, context);
    const draws = { seed: header.seed, trial };
    const upstream = new Upstream(setup.baseUrl ?? header.baseUrl, WIRES[setup.api].provider);
    const onMismatch = (difference: string): void => {
      this.fit.mismatch ??= difference;
      stopAgent(this.stop, { kind: "mismatch" });
    };
    this.backend = budget
      ? new ProxyBackend({ clock, budget, secrets, stalls, upstream, onStopped })
      : new MockBackend(scenario, clock, {
          ...draws,
          isAlone,
          onMismatch,
          onUnanswered: (endpoint) => this.fit.unanswered.add(endpoint),
        });
    this.gateway = new Gateway(this.backend, clock, {
      scenario,
      prices,
      ...draws,
      onList: this.onList,
      onRequest: (each) => this.onRequest(each),
      edits: setup.edits,
      onStopped,
    });
    this.exceededLimit = requestLimits(scenario, isAlone);
  }

  get trigger(): string | undefined {
    return this.options.server?.trigger;
  }

  environment(gateway: GatewayServer): NodeJS.ProcessEnv {
    return agentEnvironment(gateway, Boolean(this.settings.budget), this.settings.setup.scenario);
  }

  startUp(): Handler {
    const { setup, trial } = this.settings;
    const onRequest = ({ request }: Exchange): string | undefined => this.refuseWrites(request);
    const observation = {
      scenario: setup.scenario,
      prices: this.context.prices,
      trial,
      onList: this.onList,
      onRequest,
    };
    const gateway = new Gateway(this.backend, this.clock, observation);
    return (http) => gateway.handle(http);
  }

  begin(preload?: Preload): Handler {
    const { setup, budget, skips } = this.settings;
    const { scenario } = setup;
    const { timeoutMs = BASE_TIMEOUT_MS + longToolsMs(scenario) } = this.options;
    this.activity = new Activity(this.clock, 2 * (budget ? REQUEST_TIMEOUT_MS : longMockResponseMs(scenario)));
    this.watchdog = this.activity.watch(timeoutMs, this.stop);
    this.preload = preload;
    if (skips) preload?.onReport(() => this.clock.noteEvent?.(), this.stop.signal);
    return async (http) => {
      this.clock.noteEvent?.();
      const response = await this.gateway.handle(http);
      if (!this.stop.signal.aborted) this.preload?.setHolding(this.needsHolds());
      return response;
    };
  }

  async finish(isServer: boolean): Promise<boolean> {
    const { scenario } = this.settings.setup;
    const isDone = (): boolean => this.fit.isComplete(this.activity.latest);
    const giveUpMs = this.options.timeoutMs ?? SERVER_QUIET_MS.unfinished + longToolsMs(scenario);
    clearInterval(this.watchdog);
    const isFinished =
      !isServer || (await this.activity.settled(isDone, SERVER_QUIET_MS.done, giveUpMs, this.stop.signal));
    await whenAllKnown(this.backend);
    const { preload, clock, onRealClock } = this;
    this.preload = undefined;
    addOwnTimes(this.gateway.trial, preload?.read() ?? [], (ms) => clock.timeAt?.(onRealClock(ms)) ?? onRealClock(ms));
    for (const notice of preload?.notices() ?? []) this.context.notify(notice);
    return isFinished;
  }

  async run(): Promise<AgentRun> {
    const { context, stop } = this;
    const { isAlone = false, sources } = this.settings;
    const { signal } = context;
    signal.throwIfAborted();
    using _ = addAbortListener(signal, () => this.onStopped(signal.reason));
    // The trace says how busy the machine was, so that the agent is not blamed for delays that it could not help.
    const delays = this.options.clock ? undefined : monitorEventLoopDelay({ resolution: STALL_SAMPLE_MS });
    delays?.enable();
    try {
      const exit = await this.options.launcher.run(this);
      if (this.stoppedBy) throw this.stoppedBy;
      const stopReason = stop.signal.reason as AgentStop | undefined;
      const trace = endTrial(this.gateway.trial.build(), isAlone, exit.failedWith, stopReason);
      // A serial run is abreast's own idea, so whatever goes wrong only there says nothing about the agent.
      if (!isAlone) {
        if (trace.failure && !this.fit.mismatch) notifyOfStderr(exit, context, trace.requests.length > 0);
        this.fit.check(trace, this.activity.latest);
      }
      for (const request of hasFaults(trace) ? [] : trace.requests) sources.learn(request);
      const skippedMs = this.clock.skippedMs || undefined;
      const stallMs = delays && Math.max(0, Math.round(delays.max / 1e6 - STALL_SAMPLE_MS));
      const wouldFailAgain = stopReason !== undefined || !trace.requests.length;
      if (exit.failedWith && !stopReason && this.settings.setup.scenario.recorded)
        this.results.noteCrash(this.activity.latest, errorIn(exit.stderr));
      return {
        trace: { ...trace, skippedMs, stallMs, unrecorded: this.fit.unrecorded() },
        results: this.results.all(),
        wouldFailAgain,
      };
    } finally {
      delays?.disable();
      stop.abort();
      clearInterval(this.watchdog);
    }
  }

  private readonly onStopped = (error: unknown): void => {
    this.stoppedBy ??= error;
    this.stop.abort();
  };

  private readonly onList = (): void => {
    this.settings.sources.hasListed = true;
  };

  /** The gateway holds the tools that it serves. A live model's calls are not known before they are sent. */
  private needsHolds(): boolean {
    const { sources, budget, holdsAll } = this.settings;
    if (sources.hasListed && !sources.hasOwnTools) return false;
    return Boolean(budget || holdsAll) || this.latestRequests().some(({ calls }) => calls.length > 1);
  }

  private latestRequests(): ModelRequest[] {
    return this.activity.latest.map(({ traced }) => traced);
  }

  /** Stops the command if the model could now ask for a real write. A recorded app was refused before it started. */
  private refuseWrites(request: ApiRequest): string | undefined {
    const { setup, sources, budget } = this.settings;
    const error = !this.options.allowWrites && sources.refuseWrites(setup.scenario, request, Boolean(budget));
    if (error) this.onStopped(error);
    return error ? ENDED : undefined;
  }

  private onRequest(exchange: Exchange): string | undefined {
    const { recorded, parent, request } = exchange;
    // A loop with a fault in its messages may have made results up.
    if (parent && !recorded.traced.faults) this.settings.sources.learn(parent.owner.traced);
    this.activity.note(recorded);
    if (!this.settings.budget) this.results.noteRequest(exchange);
    this.fit.noteRequest(exchange);
    this.refuseWrites(request);
    const ignored = this.fit.ignoredPrompt(exchange);
    if (ignored) this.onStopped(ignored);
    const limit = this.exceededLimit(recorded);
    if (limit) stopAgent(this.stop, { kind: "loop", limit });
    return this.stop.signal.aborted ? ENDED : undefined;
  }
}

/** Runs the agent once, and returns what it did. */
export async function runAgent(context: RunContext, options: AgentOptions, settings: RunSettings): Promise<AgentRun> {
  await resetData(options, context);
  return new AgentTrial(context, options, settings).run();
}
