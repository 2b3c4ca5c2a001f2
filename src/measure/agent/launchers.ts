import { setTimeout as delay } from "node:timers/promises";
import { learnCredentials } from "../../api/credentials.js";
import { InputError } from "../../base/errors.js";
import { formatMs } from "../../base/format.js";
import { Secrets } from "../../base/secrets.js";
import { errorIn } from "../../base/stderr.js";
import { errorResponse, type Handler } from "../../gateway/backend.js";
import { type GatewayServer, startServer } from "../../gateway/server.js";
import { stopAgent } from "./failure.js";
import { Preload } from "./preload.js";
import { type AgentExit, type Child, exitOf, MAX_OUTPUT_BYTES, startCommand } from "./process.js";

/** How the user's agent is started. */
export interface AgentCommand {
  command: string;
  /** The folder in which its commands run. The default is the current one. */
  cwd?: string;
  /** How long the agent may go without a model request. */
  timeoutMs?: number;
  /** A shell command that restores the test data before each run. */
  reset?: string;
  /** Whether to load the preload into it. The default is true. */
  preload?: boolean;
  /** For an agent that is started once, and is then given the task in each trial. */
  server?: { ready: string; trigger: string };
}

/** One run of an agent, as a launcher sees it. */
export interface Launch {
  /** In place of the trigger that the launcher was made with. */
  trigger?: string;
  environment(gateway: GatewayServer): NodeJS.ProcessEnv;
  /** Returns the handler for the requests that a server makes as it starts. They belong to no trial. */
  startUp(): Handler;
  /** Returns the handler for the run itself, which begins now. */
  begin(preload?: Preload): Handler;
  /** Stops the run. A reason that is text finishes a sentence that begins with "The agent". */
  stop: AbortController;
  /**
   * Resolves when the run's traffic is over. A server may go on working after its trigger has ended, so for a server
   * this also waits for the conversations, and gives whether they all finished.
   */
  finish(isServer: boolean): Promise<boolean>;
}

export interface Launcher {
  run(launch: Launch): Promise<AgentExit>;
  close(): Promise<void>;
}

const READY = { withinMs: 60_000, everyMs: 50, otherServerMs: 2_000 };

const preloadFor = ({ preload = true }: AgentCommand): Preload | undefined => (preload ? Preload.open() : undefined);

function start({ command, cwd }: AgentCommand, launch: Launch, gateway: GatewayServer, preload?: Preload): Child {
  const environment = launch.environment(gateway);
  return startCommand(command, preload?.addTo(environment, gateway.url) ?? environment, cwd);
}

function runOnce(agent: AgentCommand, launch: Launch, gateway: GatewayServer, preload?: Preload): Promise<AgentExit> {
  const { stop } = launch;
  const onTooMuchOutput = (): void => stopAgent(stop, { kind: "output", maxBytes: MAX_OUTPUT_BYTES });
  return exitOf(start(agent, launch, gateway, preload), stop.signal, onTooMuchOutput);
}

function programLauncher(agent: AgentCommand): Launcher {
  return {
    async run(launch) {
      using preload = preloadFor(agent);
      const gateway = await startServer(0, launch.begin(preload));
      try {
        const exit = await runOnce(agent, launch, gateway, preload);
        await launch.finish(false);
        return exit;
      } finally {
        await gateway.close();
      }
    },
    close: async () => {},
  };
}

/** The status with which a URL answers, "slow" if it takes too long, or `null` if nothing is there. */
async function statusAt(url: string, withinMs: number, stop: AbortSignal): Promise<number | "slow" | null> {
  const signal = AbortSignal.any([AbortSignal.timeout(Math.ceil(withinMs)), stop]);
  const response = await fetch(url, { redirect: "manual", signal }).catch(() => null);
  await response?.body?.cancel().catch(() => {});
  return response?.status ?? (signal.aborted && !stop.aborted ? "slow" : null);
}

interface RunningServer {
  stop: AbortController;
  exited: Promise<AgentExit>;
  exit?: AgentExit;
}

const BETWEEN_TRIALS: Handler = () =>
  errorResponse(undefined, 400, "This request came after abreast had ended the trial.");

/** Starts a server once, and runs the trigger in each trial. A server that has crashed or hung is started again. */
class ServerLauncher implements Launcher {
  private gateway: GatewayServer | undefined;
  private handle = BETWEEN_TRIALS;
  private running: RunningServer | undefined;

  private readonly preload: Preload | undefined;

  constructor(private readonly agent: AgentCommand & Required<Pick<AgentCommand, "server">>) {
    this.preload = preloadFor(agent);
  }

  async run(launch: Launch): Promise<AgentExit> {
    this.gateway ??= await startServer(0, (http) => this.handle(http));
    const running = this.running?.exit || !this.running ? await this.start(launch, this.gateway) : this.running;
    let isRunning = true;
    void running.exited.then(
      ({ failedWith }) =>
        isRunning && stopAgent(launch.stop, { kind: "server-ended", status: failedWith ?? "status 0" }),
    );
    this.preload?.forget();
    this.handle = launch.begin(this.preload);
    const exit = await runOnce(
      { ...this.agent, command: launch.trigger ?? this.agent.server.trigger },
      launch,
      this.gateway,
    );
    const isFinished = await launch.finish(true);
    [this.handle, isRunning] = [BETWEEN_TRIALS, false];
    const failedWith = exit.failedWith && `${exit.failedWith} from its trigger`;
    if (isFinished && !failedWith && !launch.stop.signal.aborted) return exit;
    // Work that is left over must not reach the next trial. The server's own error says more than the trigger's.
    const { stderr } = await this.stopServer(running);
    return { failedWith, stderr: `${exit.stderr}\n${stderr}` };
  }

  async close(): Promise<void> {
    if (this.running) await this.stopServer(this.running);
    await this.gateway?.close();
    this.preload?.[Symbol.dispose]();
  }

  private stopServer({ stop, exited }: RunningServer): Promise<AgentExit> {
    stop.abort();
    return exited;
  }

  private async start(launch: Launch, gateway: GatewayServer): Promise<RunningServer> {
    const { server, timeoutMs = 0 } = this.agent;
    // The trigger would reach that other server, which may have real keys.
    if ((await statusAt(server.ready, READY.otherServerMs, launch.stop.signal)) !== null) {
      throw new InputError(
        "Something already answers at the --ready URL, and abreast did not start it. Stop it, or give your server another port.",
      );
    }
    this.handle = launch.startUp();
    const stop = new AbortController();
    const running: RunningServer = {
      stop,
      exited: exitOf(start(this.agent, launch, gateway, this.preload), stop.signal),
    };
    running.exited = running.exited.then((exit) => Object.assign(running, { exit }).exit);
    this.running = running;
    const withinMs = Math.max(READY.withinMs, timeoutMs);
    for (const startMs = performance.now(); !running.exit && performance.now() - startMs < withinMs; ) {
      const status = await statusAt(server.ready, withinMs, launch.stop.signal);
      if (launch.stop.signal.aborted || (typeof status === "number" && status < 500)) return running;
      await delay(READY.everyMs);
    }
    const what = running.exit
      ? `ended with ${running.exit.failedWith ?? "status 0"} before the --ready URL answered. It must stay in the foreground`
      : `did not answer at the --ready URL within ${formatMs(withinMs)}. Check the URL, or raise --agent-timeout`;
    const stderr = errorIn(learnCredentials(new Secrets()).redact((await this.stopServer(running)).stderr));
    throw new InputError(`The server ${what}.${stderr && `\nIts stderr says:\n${stderr}`}`);
  }
}

export function launcherFor(agent: AgentCommand): Launcher {
  const { server } = agent;
  return server ? new ServerLauncher({ ...agent, server }) : programLauncher(agent);
}
