import { spawn } from "node:child_process";
import { addAbortListener, once } from "node:events";
import { ProcessGroup } from "../base/child-process.js";
import { MIB } from "../base/limits.js";

export const MAX_OUTPUT_BYTES = 16 * MIB;
const GRACE_MS = 1000;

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
  const group = new ProcessGroup(child);
  let printedBytes = 0;
  const count = (chunk: Buffer | string): void => {
    printedBytes += Buffer.byteLength(chunk);
    if (printedBytes > MAX_OUTPUT_BYTES) onTooMuchOutput?.();
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", count);

  let escalation: NodeJS.Timeout | undefined;
  using _ = addAbortListener(signal, () => {
    group.signal("SIGTERM");
    escalation = setTimeout(() => group.signal("SIGKILL"), GRACE_MS);
  });
  const [status, killedBy] = await once(child, "exit").finally(() => group.kill(GRACE_MS));
  clearTimeout(escalation);
  return { failedWith: status === 0 ? null : (killedBy ?? `status ${status}`), stderr: group.stderr };
}
