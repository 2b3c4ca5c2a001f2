import type { Handler } from "../gateway/backend.js";
import type { GatewayServer } from "../gateway/server.js";
import type { AgentExit } from "./process.js";

/** How the user's agent is started. */
export interface AgentCommand {
  command: string;
  /** How long the agent may go without a model request. */
  timeoutMs?: number;
  /** For an agent that is started once, and is then given the task in each trial. */
  server?: { ready: string; trigger: string };
}

/** One run of an agent, as a launcher sees it. */
export interface Launch {
  environment(gateway: GatewayServer): NodeJS.ProcessEnv;
  /** Returns the handler for the requests that a server makes as it starts. They belong to no trial. */
  startUp(): Handler;
  /** Returns the handler for the run itself, which begins now. */
  begin(): Handler;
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
