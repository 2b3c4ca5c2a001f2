import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { MIB } from "../base/limits.js";

export const MAX_OUTPUT_BYTES = 16 * MIB;
/** An SDK's error can be followed by a long dump of its fields. */
const KEPT_BYTES = 256 * 1024;
const GRACE_MS = 1000;

export interface AgentExit {
  /** Such as "status 1" or "SIGSEGV"; `null` for status 0. */
  failedWith: string | null;
  /** The end of its stderr, in whole lines. */
  stderr: string;
}

/** Runs a shell command in its own process group, all of which is stopped when it ends or the signal aborts. */
export async function runCommand(
  command: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  onFlood: () => void,
): Promise<AgentExit> {
  const child = spawn(command, { shell: true, detached: true, env, stdio: ["ignore", "pipe", "pipe"] });
  const killGroup = (name: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(-child.pid, name);
    } catch {
      // The group is gone, or this system has no groups.
      child.kill(name);
    }
  };
  const kill = (): void => killGroup("SIGKILL");
  let escalation: NodeJS.Timeout | undefined;
  const stop = (): void => {
    killGroup("SIGTERM");
    escalation = setTimeout(kill, GRACE_MS);
  };

  const kept: Buffer[] = [];
  let keptBytes = 0;
  let printed = 0;
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk: Buffer) => {
      printed += chunk.length;
      if (printed > MAX_OUTPUT_BYTES) onFlood();
      if (stream !== child.stderr) return;
      kept.push(chunk);
      keptBytes += chunk.length;
      while (keptBytes - (kept[0]?.length ?? 0) >= KEPT_BYTES) keptBytes -= kept.shift()?.length ?? 0;
    });
  }

  process.once("exit", kill);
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
    // A cut first word could be the end of a key, which would no longer be recognised.
    const tail = Buffer.concat(kept).toString();
    const stderr = keptBytes < KEPT_BYTES ? tail : tail.replace(/^\S{0,512}/, "");
    return { failedWith: status === 0 ? null : (killedBy ?? `status ${status}`), stderr };
  } finally {
    clearTimeout(escalation);
    process.off("exit", kill);
    signal.removeEventListener("abort", stop);
  }
}
