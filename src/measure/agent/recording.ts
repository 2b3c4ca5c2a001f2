import { addAbortListener, once } from "node:events";
import type { PriceList } from "../../api/prices.js";
import { PROVIDERS } from "../../api/providers.js";
import { RealClock } from "../../base/clock.js";
import { InputError, messageOf } from "../../base/errors.js";
import { formatCount } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { getOrAdd } from "../../base/lists.js";
import type { Secrets } from "../../base/secrets.js";
import { notifyOfStderr } from "../../base/stderr.js";
import type { TrialBudget } from "../../budget/budget.js";
import { Stalls } from "../../budget/stalls.js";
import { type Handler, whenAllKnown } from "../../gateway/backend.js";
import { Gateway } from "../../gateway/gateway.js";
import { ProxyBackend } from "../../gateway/proxy-backend.js";
import { type GatewayServer, startServer } from "../../gateway/server.js";
import { Upstream } from "../../gateway/upstream.js";
import type { RecordedConversation } from "../../observe/conversation.js";
import type { Exchange } from "../../observe/recorder.js";
import { carriesAnswer } from "../../scenario/tool-names.js";
import type { CallDescription } from "../../trace/builder.js";
import { type ConversationInfo, endsTurn, type ModelRequest, type ToolCall, type Trace } from "../../trace/trace.js";
import { type Transcript, TranscriptBuilder } from "../../trace/transcript.js";
import { REQUEST_TIMEOUT_MS } from "../loop/live-model.js";
import { Activity } from "./activity.js";
import type { AgentCommand, Launch } from "./launchers.js";
import { launcherFor } from "./launchers.js";
import { addOwnTimes } from "./own-times.js";
import { type Preload, unixTimeOn } from "./preload.js";
import { agentEnvironment } from "./process.js";

export interface RecordingOptions {
  baseUrl?: string;
  budget: TrialBudget;
  prices: PriceList;
  secrets: Secrets;
  signal?: AbortSignal;
  notify(text: string): void;
}

/** After its trigger, a server gets this long to send a further request: if all is answered, and if it is not. */
const LIVE_QUIET_MS = { done: 3_000, unfinished: 15_000 };

/** An app may also end a turn with a call that carries the answer, which frameworks name after its class. */
function hasReachedAnswer(request: ModelRequest): boolean {
  const isLast = ({ name }: ToolCall): boolean => carriesAnswer(name) || /^[A-Z]/.test(name);
  return endsTurn(request) || request.stop === "truncated" || request.calls.some(isLast);
}

/** Passes an app's traffic on to the real API, and makes one trace of all its conversations. */
export class Recording implements Launch {
  readonly stop = new AbortController();
  /** Why it ended before the app had finished. */
  stopped: string | undefined;
  /** How many conversations a server had while it started. */
  startUpConversations = 0;
  private readonly clock = new RealClock();
  private readonly upstream: Upstream;
  private readonly backend: ProxyBackend;
  private readonly gateway: Gateway;
  private readonly texts = new Map<RecordedConversation, TranscriptBuilder>();
  private activity = new Activity(this.clock, REQUEST_TIMEOUT_MS);
  private preload: Preload | undefined;
  private timeoutMs: number | undefined;
  private watchdog: NodeJS.Timeout | undefined;

  constructor(private readonly options: RecordingOptions) {
    const { baseUrl, budget, prices, secrets, notify } = options;
    const { clock } = this;
    this.upstream = new Upstream(baseUrl);
    const onStopped = (error: unknown): void => this.end(messageOf(error));
    const stalls = new Stalls(notify);
    this.backend = new ProxyBackend({ clock, budget, secrets, stalls, upstream: this.upstream, onStopped });
    this.gateway = new Gateway(this.backend, clock, {
      prices,
      trial: 0,
      onRequest: (each) => this.onRequest(each),
      transcriptFor: (conversation) => getOrAdd(this.texts, conversation, () => new TranscriptBuilder()),
    });
  }

  /** One for each conversation, in the order in which they began. */
  transcripts(): Transcript[] {
    return [...this.texts].map(([{ startedBy }, builder]) => ({ ...builder.build(), startedBy: startedBy?.call }));
  }

  /** Returns the trace. `describe` gives what to keep of each call. A request with no response ends now. */
  build(describe: (call: ToolCall) => CallDescription): Trace {
    const { trial } = this.gateway;
    const { requests } = trial.peek();
    for (const request of requests) if (request.endMs === null) trial.response(request, { endMs: this.clock.now() });
    const built = trial.build();
    const described = built.requests.map((request, index) => ({
      ...request,
      calls: request.calls.map((call, place) => ({ ...call, ...describe(requests[index]?.calls[place] as ToolCall) })),
    }));
    const hasRound = (request: ModelRequest): boolean => request.calls.some((call) => !call.isFinal);
    const main = new Set(described.filter(hasRound).map(({ conversation }) => conversation));
    const conversations = built.conversations?.map(
      (info, number): ConversationInfo => ({ ...info, role: main.has(number) ? "main" : "side" }),
    );
    return { ...built, requests: described, conversations };
  }

  /** Starts the app, and records until it ends. */
  async ofAgent(agent: AgentCommand): Promise<void> {
    const launcher = launcherFor(agent);
    this.timeoutMs = agent.timeoutMs;
    const exit = await this.untilInterrupted("The recording was interrupted.", () => launcher.run(this)).finally(() => {
      clearInterval(this.watchdog);
      return launcher.close();
    });
    if (this.stopped) return;
    const { aborted, reason } = this.stop.signal;
    if (aborted || exit.failedWith) this.stopped = `The agent ${aborted ? reason : `ended with ${exit.failedWith}`}.`;
    const unanswered = agent.server && this.activity.latest.find(({ traced }) => !hasReachedAnswer(traced));
    if (unanswered)
      this.stopped ??= `Conversation ${unanswered.conversation.number} never reached its answer, although the trigger succeeded. Look for an error in the server's output.`;
    const hasSentRequests = this.activity.latest.length > 0;
    if (this.stopped || !hasSentRequests) notifyOfStderr(exit, this.options, hasSentRequests);
  }

  /** Records whatever comes to a port, until it is interrupted. */
  async atPort(port: number, onListening: (server: GatewayServer) => void): Promise<void> {
    const server = await startServer(port, this.begin());
    try {
      const own = new RegExp(`^http://(127\\.0\\.0\\.1|localhost):${new URL(server.url).port}(/|$)`, "i");
      if (PROVIDERS.some((provider) => own.test(this.upstream.chosenFor(provider) ?? ""))) {
        throw new InputError(
          `The API's base URL is ${server.url}, which is abreast itself. Set that variable only for your app, or name the real API with --base-url.`,
        );
      }
      await this.untilInterrupted(undefined, async () => {
        onListening(server);
        if (!this.stop.signal.aborted) await once(this.stop.signal, "abort");
      });
    } finally {
      await server.close();
      await whenAllKnown(this.backend);
    }
  }

  environment(gateway: GatewayServer): NodeJS.ProcessEnv {
    return agentEnvironment(gateway, true);
  }

  startUp(): Handler {
    return (http) => this.gateway.handle(http);
  }

  begin(preload?: Preload): Handler {
    const { timeoutMs } = this;
    this.preload = preload;
    this.startUpConversations = this.activity.latest.length;
    this.activity = new Activity(this.clock, REQUEST_TIMEOUT_MS);
    if (timeoutMs) this.watchdog = this.activity.watch(timeoutMs, this.stop);
    return this.startUp();
  }

  async finish(isServer: boolean): Promise<boolean> {
    const { done, unfinished } = LIVE_QUIET_MS;
    clearInterval(this.watchdog);
    if (isServer)
      await this.activity.settled(() => true, this.timeoutMs ?? done, this.timeoutMs ?? unfinished, this.stop.signal);
    await whenAllKnown(this.backend);
    addOwnTimes(this.gateway.trial, this.preload?.read() ?? [], unixTimeOn(this.clock));
    for (const notice of this.preload?.notices() ?? []) this.options.notify(notice);
    return true;
  }

  private end(why: string | undefined): void {
    this.stopped ??= why;
    this.stop.abort();
  }

  private async untilInterrupted<Result>(why: string | undefined, work: () => Promise<Result>): Promise<Result> {
    const { signal } = this.options;
    using _ = signal && addAbortListener(signal, () => this.end(why));
    return await work();
  }

  private onRequest(exchange: Exchange): string | undefined {
    const max = LIMITS.conversationsInScenario;
    if (exchange.recorded.conversation.number >= max)
      this.end(`The recording was stopped at the limit of ${formatCount(max)} conversations.`);
    if (this.stop.signal.aborted) return "abreast has ended this recording.";
    this.activity.note(exchange.recorded);
    return undefined;
  }
}
