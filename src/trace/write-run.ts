import * as fs from "node:fs";
import { resolve } from "node:path";
import { codeOf, fileError, InputError } from "../base/errors.js";
import type { RunHeader, TrialRecord } from "./run.js";

/** Trials that cost nothing are written in blocks of about this many characters. */
const BLOCK = 256 * 1024;

export function serialise(data: RunHeader | TrialRecord): string {
  const marksFunctions = (_: string, value: unknown): unknown => (typeof value === "function" ? true : value);
  return `${"abreast" in data ? JSON.stringify(data, marksFunctions) : JSON.stringify(data)}\n`;
}

function readAt(path: string, position: number, length: number): string {
  const file = fs.openSync(path, "r");
  try {
    const bytes = Buffer.alloc(length);
    return bytes.toString("utf8", 0, fs.readSync(file, bytes, 0, length, position));
  } finally {
    fs.closeSync(file);
  }
}

/** Only a mock run may replace a file, and only another mock run, which can be made again for nothing. */
export function checkReplaceable(path: string, header: Pick<RunHeader, "source">): void {
  if (!fs.existsSync(path) || fs.statSync(path).size === 0) return;
  const isMockRun = /^\{"abreast":"run",[^{]*"source":"mock"/.test(readAt(path, 0, 200));
  if (isMockRun && header.source === "mock") return;
  throw new InputError(
    `${path} already exists, and abreast does not overwrite it. Name another file, delete it, or continue it with --resume.`,
  );
}

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

const held = new Set<string>();

/** Lock libraries judge staleness by age, which would hold up a resume straight after a kill. This asks the owner. */
export function lock(path: string): () => void {
  const lockPath = `${path}.lock`;
  const take = (): void => fs.writeFileSync(lockPath, String(process.pid), { flag: "wx" });
  try {
    try {
      take();
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      const owner = fs.readFileSync(lockPath, "utf8");
      // In a container, a killed run may have had this very process id.
      if (!owner || (Number(owner) === process.pid ? held.has(resolve(path)) : isRunning(Number(owner)))) {
        throw new InputError(
          `Another run is writing ${path}. Wait, or name another file; if none is, delete ${lockPath}.`,
        );
      }
      fs.rmSync(lockPath, { force: true });
      take();
    }
  } catch (error) {
    throw fileError("write", path, error);
  }
  held.add(resolve(path));
  return () => {
    held.delete(resolve(path));
    fs.rmSync(lockPath, { force: true });
  };
}

/** Appends trials to a run file, whose lock the caller holds. */
export class RunWriter {
  private pending = "";
  private readonly file: number;

  private constructor(
    readonly path: string,
    private readonly isDurable: boolean,
    open: () => number,
  ) {
    this.file = this.guarded(open);
  }

  static create(path: string, header: RunHeader): RunWriter {
    const writer = new RunWriter(path, mustKeep(header), () => {
      checkReplaceable(path, header);
      return fs.openSync(path, "w");
    });
    writer.pending = serialise(header);
    writer.flush();
    return writer;
  }

  /** Goes on after the last whole line. */
  static reopen(path: string, header: RunHeader, tornAt: number | undefined): RunWriter {
    const writer = new RunWriter(path, mustKeep(header), () => {
      if (tornAt !== undefined) fs.truncateSync(path, tornAt);
      return fs.openSync(path, "a");
    });
    if (readAt(path, fs.statSync(path).size - 1, 1) !== "\n") writer.pending = "\n";
    return writer;
  }

  append(record: TrialRecord): void {
    this.pending += serialise(record);
    if (this.isDurable || this.pending.length > BLOCK) this.flush();
  }

  close(): void {
    try {
      this.flush();
    } finally {
      fs.closeSync(this.file);
    }
  }

  private flush(): void {
    const text = this.pending;
    this.pending = "";
    if (text) this.guarded(() => fs.writeFileSync(this.file, text));
  }

  private guarded<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw fileError("write", this.path, error);
    }
  }
}

/** Trials that took money or real time reach the file at once. */
function mustKeep({ source, clock }: RunHeader): boolean {
  return source === "live" || clock === "real";
}
