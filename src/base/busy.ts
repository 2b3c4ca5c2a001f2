import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";

/** Tells a process that has nothing to do from one that is waiting for a processor. */

/** A process can end at any moment, and only Linux has these files. */
function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const textOf = (path: string): string => attempt(() => readFileSync(path, "latin1")) ?? "";

/** Whether a thread of the process, or of a descendant, is running or could run. It is unset if that is unknown. */
export function isProcessBusy(pid: number): boolean | undefined {
  const threads = attempt(() => readdirSync(`/proc/${pid}/task`))?.map((thread) => `/proc/${pid}/task/${thread}`);
  if (!threads) return undefined;
  // The state follows the name, which may itself have brackets. D is a wait for the disk.
  if (threads.some((thread) => /\) [RD] [^)]*$/.test(textOf(`${thread}/stat`)))) return true;
  const lists = threads.map((thread) => attempt(() => readFileSync(`${thread}/children`, "latin1")));
  if (lists.every((list) => list === undefined)) return undefined;
  return (lists.join(" ").match(/\d+/g) ?? []).some((child) => isProcessBusy(Number(child)));
}

/** Whether more threads want a processor than the machine has. */
export function isMachineBusy(): boolean {
  const runnable = /(\d+)\//.exec(textOf("/proc/loadavg"))?.[1];
  return Number(runnable ?? loadavg()[0]) > availableParallelism();
}
