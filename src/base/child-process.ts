import type { ChildProcess } from "node:child_process";

/** Signals a detached child and all that it started. */
export function signalGroup(child: ChildProcess, name: NodeJS.Signals): void {
  try {
    if (child.pid) process.kill(-child.pid, name);
  } catch {
    // The group is gone, or this system has no groups.
    child.kill(name);
  }
}

/** Cuts a process's output back to its last `length` characters, once it has grown to over twice that. */
export function keepEnd(output: string, length: number): string {
  // The first word after the cut is dropped. It could be the end of a key, which redaction would not recognise.
  return output.length > 2 * length ? output.slice(-length).replace(/^\S{0,512}/, "") : output;
}
