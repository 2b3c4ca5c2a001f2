import { InputError } from "../base/errors.js";
import type { AgentCommand } from "../measure/agent/launchers.js";
import type { Scenario } from "../scenario/schema.js";
import { REFERENCE } from "../trace/strategies.js";
import type { MeasureCommand, MeasureOptions } from "./options.js";

/** Decides how an app is started: by the flags, or else as its scenario says. */

type AgentFlags = Pick<MeasureOptions, "agent" | "ready" | "trigger" | "reset" | "preload" | "agentTimeoutMs">;

/** A shell expands the variables in a command, but nothing would in a URL. */
const expanded = (url?: string): string | undefined =>
  url?.replace(/\$\{(\w+)\}/g, (_, name) => process.env[name] ?? "");

/** Fills in each flag that was not given. A command that the user typed runs where the user is. */
export function withSavedAgent<Options extends AgentFlags>(
  options: Options,
  saved: Scenario["agent"],
): Options & { cwd?: string } {
  if (!saved) return options;
  const {
    agent = saved.command,
    ready = expanded(saved.ready),
    trigger = saved.trigger,
    reset = saved.reset,
  } = options;
  return { ...options, agent, ready, trigger, reset, cwd: options.agent ? undefined : saved.cwd };
}

export function agentCommandOf(options: AgentFlags & { cwd?: string }): AgentCommand {
  const { agent = "", ready, trigger, reset, preload, agentTimeoutMs, cwd } = options;
  const server = ready && trigger ? { ready, trigger } : undefined;
  return { command: agent, reset, preload, cwd, timeoutMs: agentTimeoutMs, server };
}

/** The options for each scenario. Those that ask for the built-in loop leave a saved agent unused. */
export function optionsForEach(options: MeasureCommand, scenarios: Scenario[]): MeasureCommand[] {
  const { agent, mock, replay, client, strategies = [] } = options;
  const wantsLoop = mock || replay || client || strategies.some((name) => name !== "agent" && name !== REFERENCE);
  const each = scenarios.map((scenario) => (wantsLoop && !agent ? options : withSavedAgent(options, scenario.agent)));
  const [started, other] = [true, false].map((has) =>
    scenarios.find((_, index) => Boolean(each[index]?.agent) === has),
  );
  if (started && other)
    throw new InputError(
      `The scenario ${started.name} says how to start an app, and ${other.name} does not. Run them in separate commands, or give --agent.`,
    );
  return each;
}
