import { type ChildProcessByStdio, spawn } from "node:child_process";
import { addAbortListener, once } from "node:events";
import { existsSync } from "node:fs";
import type { Readable } from "node:stream";
import { appEnvironment } from "../../api/environment.js";
import { keepEndOf, ProcessGroup } from "../../base/child-process.js";
import { codeOf, InputError } from "../../base/errors.js";
import { formatMs, plural } from "../../base/format.js";
import { MIB } from "../../base/limits.js";
import { present } from "../../base/lists.js";
import type { Secrets } from "../../base/secrets.js";
import { errorIn } from "../../base/stderr.js";
import { taskVariables } from "../../gateway/environment.js";
import type { GatewayServer } from "../../gateway/server.js";
import type { Scenario } from "../../scenario/schema.js";

export const MAX_OUTPUT_BYTES = 16 * MIB;
const GRACE_MS = 1000;

export type Child = ChildProcessByStdio<null, Readable, Readable>;

export interface AgentExit {
  /** Such as "status 1" or "SIGSEGV"; `null` for status 0. */
  failedWith: string | null;
  /** The end of its stderr. */
  stderr: string;
  /** The end of its stdout. */
  stdout?: string;
}

/** Starts a shell command in its own process group. */
export function startCommand(command: string, env: NodeJS.ProcessEnv, cwd?: string): Child {
  if (cwd && !existsSync(cwd))
    throw new InputError(`The app's folder ${cwd} does not exist. Correct "cwd" under "agent" in the scenario.`);
  const variables = Object.entries(env).map(([name, value = ""]) => ({ name, value }));
  const withNul = variables.find(({ value }) => value.includes("\0"));
  if (withNul)
    throw new InputError(
      `${withNul.name} would hold a NUL character, which no variable can. Remove it from the scenario.`,
    );
  try {
    return spawn(command, { shell: true, detached: true, env, cwd, stdio: ["ignore", "pipe", "pipe"] });
  } catch (error) {
    if (codeOf(error) !== "E2BIG") throw error;
    const { name, value } = variables.reduce((longest, each) =>
      each.value.length > longest.value.length ? each : longest,
    );
    throw new InputError(
      `The agent cannot be started, because this system allows no variable as long as ${name}, which has ${plural(value.length, "character")}. Shorten that text in the scenario.`,
    );
  }
}

/** Waits for a command to end. Its group is stopped when it does, or when the signal aborts. */
export async function exitOf(child: Child, signal: AbortSignal, onTooMuchOutput?: () => void): Promise<AgentExit> {
  const group = new ProcessGroup(child);
  let printedBytes = 0;
  const count = (chunk: Buffer | string): void => {
    printedBytes += Buffer.byteLength(chunk);
    if (printedBytes > MAX_OUTPUT_BYTES) onTooMuchOutput?.();
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", count);
  const stdout = keepEndOf(child.stdout);

  let escalation: NodeJS.Timeout | undefined;
  using _ = addAbortListener(signal, () => {
    group.signal("SIGTERM");
    escalation = setTimeout(() => group.signal("SIGKILL"), GRACE_MS);
  });
  const [status, killedBy] = await once(child, "exit").finally(() => group.kill(GRACE_MS));
  clearTimeout(escalation);
  return {
    failedWith: status === 0 ? null : (killedBy ?? `status ${status}`),
    stderr: group.stderr,
    stdout: stdout.text,
  };
}

/** Against the mock, the agent keeps its settings, but gets dummy keys and exports no traces. */
export function agentEnvironment(gateway: GatewayServer, isLive: boolean, scenario?: Scenario): NodeJS.ProcessEnv {
  const noProxy = ["127.0.0.1", process.env.NO_PROXY ?? process.env.no_proxy].filter(Boolean).join();
  return {
    ...appEnvironment(gateway, !isLive),
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    ...(scenario && { ...taskVariables(scenario, gateway.url), ...gateway.offerMcp() }),
  };
}

const RESET_WITHIN_MS = 300_000;

/** Runs the user's command that restores the test data. A run on data that was not restored would prove nothing. */
export async function resetData(
  { reset: command, cwd }: { reset?: string; cwd?: string },
  { signal, secrets }: { signal?: AbortSignal; secrets: Secrets },
): Promise<void> {
  if (!command) return;
  const timeout = AbortSignal.timeout(RESET_WITHIN_MS);
  const { failedWith, stderr } = await exitOf(
    startCommand(command, process.env, cwd),
    AbortSignal.any(present([timeout, signal])),
  );
  if (!failedWith || signal?.aborted) return;
  const what = timeout.aborted ? `did not end within ${formatMs(RESET_WITHIN_MS)}` : `ended with ${failedWith}`;
  const error = errorIn(secrets.redact(stderr));
  throw new InputError(
    `The --reset command ${what}. Mend it, or leave it out.${error && `\nIts stderr says:\n${error}`}`,
  );
}
