import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { codeOf, fileError, InputError } from "../../base/errors.js";

/** A lock is empty only between its creation and the writing of its owner, unless that writing failed. */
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
  // In a container, a killed run may have had this very process id.
  return Number(owner) === process.pid ? lockedPaths.has(lockPath) : isRunning(Number(owner));
}

/** Gives `false` if the lock exists. */
function create(lockPath: string): boolean {
  try {
    writeFileSync(lockPath, String(process.pid), { flag: "wx" });
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    // On a full disk the file is created, but stays empty.
    if (["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(error) ?? "")) rmSync(lockPath, { force: true });
    throw error;
  }
}

/** Lock libraries judge staleness by age, which would hold up a resume straight after a kill. This asks the owner. */
export function lock(path: string): () => void {
  const lockPath = resolve(`${path}.lock`);
  try {
    let isTaken = create(lockPath);
    if (!isTaken && !isInUse(lockPath)) {
      rmSync(lockPath, { force: true });
      isTaken = create(lockPath);
    }
    if (!isTaken)
      throw new InputError(
        `Another run is writing ${path}. Wait, or name another file; if none is, delete ${path}.lock.`,
      );
  } catch (error) {
    throw fileError("write", path, error);
  }
  lockedPaths.add(lockPath);
  return () => {
    lockedPaths.delete(lockPath);
    rmSync(lockPath, { force: true });
  };
}
