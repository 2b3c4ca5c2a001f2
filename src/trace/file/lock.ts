import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { codeOf, fileError, InputError } from "../../base/errors.js";

/** A new lock is empty until its owner's process id is written. If it stays empty for longer, that write failed. */
const MAX_EMPTY_MS = 2_000;

const lockedPaths = new Set<string>();

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

function isInUse(lockPath: string): boolean {
  const owner = readFileSync(lockPath, "utf8");
  if (!owner) return Date.now() - statSync(lockPath).mtimeMs < MAX_EMPTY_MS;
  // In a container, a killed run may have had the same process id as this one.
  return Number(owner) === process.pid ? lockedPaths.has(lockPath) : isRunning(Number(owner));
}

/** A lock is stale if its owner has ended. Lock libraries go by age, which would delay a resume after a kill. */
export function lock(path: string): () => void {
  const lockPath = resolve(`${path}.lock`);
  try {
    if (existsSync(lockPath) && !isInUse(lockPath)) rmSync(lockPath, { force: true });
    writeFileSync(lockPath, String(process.pid), { flag: "wx" });
  } catch (error) {
    const advice = `Wait, or name another file. If no run is writing it, delete ${path}.lock.`;
    if (codeOf(error) === "EEXIST") throw new InputError(`Another run is writing ${path}. ${advice}`);
    // On a full disk the file is created, but stays empty.
    if (["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(error) ?? "")) rmSync(lockPath, { force: true });
    throw fileError("write", path, error);
  }
  lockedPaths.add(lockPath);
  return () => {
    lockedPaths.delete(lockPath);
    rmSync(lockPath, { force: true });
  };
}
