import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { keepEnd, signalGroup } from "../base/child-process.js";
import { MIB } from "../base/limits.js";

export const MAX_OUTPUT_BYTES = 16 * MIB;
/** This much of stderr is kept, because a long dump of its fields can follow an SDK's error. */
const KEPT_LENGTH = 256 * 1024;
const GRACE_MS = 1000;

/** One listener serves all the commands that are running, since Node warns of more than ten. */
const killers = new Set<() => void>();
function killAll(): void {
  for (const kill of killers) kill();
}

export interface AgentExit {
  /** Such as "status 1" or "SIGSEGV"; `null` for status 0. */
  failedWith: string | null;
  /** The end of its stderr. */
  stderr: string;
}

/** Runs a shell command in its own process group. The group is stopped when the command ends or the signal aborts. */
export async function runCommand(
  command: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  onTooMuchOutput?: () => void,
  onStart?: (pid: number | undefined) => void,
): Promise<AgentExit> {
  const child = spawn(command, { shell: true, detached: true, env, stdio: ["ignore", "pipe", "pipe"] });
  onStart?.(child.pid);
  const kill = (): void => signalGroup(child, "SIGKILL");
  let escalation: NodeJS.Timeout | undefined;
  const stop = (): void => {
    signalGroup(child, "SIGTERM");
    escalation = setTimeout(kill, GRACE_MS);
  };

  let printedBytes = 0;
  const count = (chunk: Buffer | string): void => {
    printedBytes += Buffer.byteLength(chunk);
    if (printedBytes > MAX_OUTPUT_BYTES) onTooMuchOutput?.();
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", count);
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = keepEnd(stderr + text, KEPT_LENGTH);
  });

  if (killers.add(kill).size === 1) process.once("exit", killAll);
  signal.addEventListener("abort", stop, { once: true });
  if (signal.aborted) stop();
  try {
    const closed = new Promise((resolve) => child.once("close", resolve));
    const [status, killedBy] = await once(child, "exit");
    kill();
    // A process that left the group could hold the pipes open for ever.
    await Promise.race([closed, delay(GRACE_MS, undefined, { ref: false })]);
    child.stdout.destroy();
    child.stderr.destroy();
    return { failedWith: status === 0 ? null : (killedBy ?? `status ${status}`), stderr };
  } finally {
    clearTimeout(escalation);
    killers.delete(kill);
    if (!killers.size) process.off("exit", killAll);
    signal.removeEventListener("abort", stop);
  }
}
