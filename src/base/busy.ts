import { readdirSync, readFileSync, readlinkSync } from "node:fs";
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

/** The processes that have a connection to that port of this machine, as far as this user can see them. */
export function clientsOf(port: number): number[] {
  const remote = `:${port.toString(16).toUpperCase().padStart(4, "0")}`;
  const rows = (textOf("/proc/net/tcp") + textOf("/proc/net/tcp6")).split("\n").map((row) => row.trim().split(/\s+/));
  const sockets = new Set(rows.flatMap((row) => (row[2]?.endsWith(remote) ? `socket:[${row[9]}]` : [])));
  const hasSocket = (pid: number): boolean | undefined =>
    attempt(() => readdirSync(`/proc/${pid}/fd`))?.some((file) =>
      sockets.has(attempt(() => readlinkSync(`/proc/${pid}/fd/${file}`)) ?? ""),
    );
  const pids = sockets.size ? (attempt(() => readdirSync("/proc")) ?? []).map(Number) : [];
  return pids.filter((pid) => pid > 0 && pid !== process.pid && hasSocket(pid));
}

/** Whether more threads want a processor than the machine has. */
export function isMachineBusy(): boolean {
  const runnable = /(\d+)\//.exec(textOf("/proc/loadavg"))?.[1];
  return Number(runnable ?? loadavg()[0]) > availableParallelism();
}
