import * as fs from "node:fs";
import { fileError, InputError } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";
import { hasAgent, isFree, type RunHeader, type TrialRecord } from "../run.js";

/** Trials that cost nothing are written in blocks of about this many characters. */
const BLOCK = 256 * 1024;

function headerLine(header: RunHeader): string {
  return `${JSON.stringify(header, (_, value) => (typeof value === "function" ? true : value))}\n`;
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

const hasContent = (path: string): boolean => Boolean(fs.statSync(path, { throwIfNoEntry: false })?.size);

/** A mock run may replace an earlier mock run, if both are of an agent or both are of the built-in loop. */
export function checkReplaceable(path: string, header: RunHeader): void {
  if (!hasContent(path)) return;
  const start = /^\{"abreast":"run",[^{]*"source":"mock"[^{]*/.exec(readAt(path, 0, 1024))?.[0];
  if (start && header.source === "mock" && start.includes('"agent"') === hasAgent(header)) return;
  throw new InputError(
    `${path} already exists, and abreast does not overwrite it. Name another file, delete it, or continue it with --resume.`,
  );
}

export function rewriteHeader(path: string, header: RunHeader): void {
  const old = fs.readFileSync(path);
  const end = old.indexOf("\n", old.indexOf("{"));
  replaceFile(path, Buffer.concat([Buffer.from(headerLine(header)), old.subarray(end < 0 ? old.length : end + 1)]));
}

/** Appends trials to a run file, whose lock the caller holds. */
export class RunWriter {
  /** Why writing failed. Nothing more is written after that. */
  error: InputError | undefined;
  private pending = "";
  private file: number | undefined;
  private readonly isDurable: boolean;

  /** `replaces` is an old file, which this one replaces only if the new run finishes. */
  private constructor(
    public path: string,
    flags: "w" | "a",
    header: RunHeader,
    private readonly replaces?: string,
  ) {
    // Trials that took money or real time are written at once.
    this.isDurable = !isFree(header);
    try {
      this.file = fs.openSync(path, flags);
    } catch (error) {
      throw fileError("write", path, error);
    }
  }

  static create(path: string, header: RunHeader): RunWriter {
    const isReplacing = hasContent(path);
    const target = isReplacing ? path.replace(/\.jsonl$/i, ".unfinished$&") : path;
    for (const each of [path, target]) checkReplaceable(each, header);
    const writer = new RunWriter(target, "w", header, isReplacing ? path : undefined);
    writer.pending = headerLine(header);
    writer.flush();
    if (!writer.error) return writer;
    writer.discard();
    throw writer.error;
  }

  /** Continues after the last complete line. `isHeaderNew` says that the header differs from the one in the file. */
  static reopen(path: string, header: RunHeader, tornAt: number | undefined, isHeaderNew: boolean): RunWriter {
    if (tornAt !== undefined) fs.truncateSync(path, tornAt);
    if (isHeaderNew) rewriteHeader(path, header);
    const writer = new RunWriter(path, "a", header);
    if (readAt(path, fs.statSync(path).size - 1, 1) !== "\n") writer.pending = "\n";
    return writer;
  }

  append(record: TrialRecord): void {
    if (this.error) return;
    this.pending += `${JSON.stringify(record)}\n`;
    if (this.isDurable || this.pending.length > BLOCK) this.flush();
  }

  /** Replaces the old file, if there is one and the new run is complete. Returns a note if the old file was kept. */
  close(isComplete = false): string | undefined {
    if (this.file === undefined) return undefined;
    this.flush();
    fs.closeSync(this.file);
    this.file = undefined;
    if (!this.replaces) return undefined;
    if (!isComplete || this.error)
      return `${this.replaces} was left as it was, because this run did not finish. This run is in ${this.path}.`;
    fs.renameSync(this.path, fs.realpathSync(this.replaces));
    this.path = this.replaces;
    return undefined;
  }

  /** Removes what this writer has written. */
  discard(): void {
    this.close();
    if (fs.lstatSync(this.path).isFile()) fs.rmSync(this.path);
  }

  private flush(): void {
    const text = this.pending;
    this.pending = "";
    try {
      if (text && this.file !== undefined) fs.writeFileSync(this.file, text);
    } catch (error) {
      this.error = fileError("write", this.replaces ?? this.path, error);
    }
  }
}
