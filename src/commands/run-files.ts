import type { Report } from "../analysis/report.js";
import type { RunHeader, TrialRecord } from "../trace/run.js";
import { checkReplaceable, lock, RunWriter } from "../trace/run-file.js";

/** The run files that one command writes, with their locks. */
export class RunFiles {
  readonly writers: RunWriter[] = [];
  private readonly unlocks: (() => void)[] = [];

  /** Gives the files to `use`, and then closes and unlocks them, whatever happens. */
  static async during<Result>(use: (files: RunFiles) => Promise<Result>): Promise<Result> {
    const files = new RunFiles();
    try {
      return await use(files);
    } finally {
      for (const writer of files.writers) writer.close();
      for (const unlock of files.unlocks) unlock();
    }
  }

  lock(path: string): void {
    this.unlocks.push(lock(path));
  }

  create(paths: string[], header: RunHeader): void {
    this.reserve(paths, header);
    this.open(paths, header);
  }

  /** Locks the files, and throws if one may not be replaced. */
  reserve(paths: string[], header: RunHeader): void {
    for (const path of paths) {
      this.lock(path);
      checkReplaceable(path, header);
    }
  }

  open(paths: string[], header: RunHeader): void {
    for (const path of paths) this.writers.push(RunWriter.create(path, header));
  }

  readonly append = (record: TrialRecord): void => {
    for (const writer of this.writers) writer.append(record);
  };

  /** Adds write errors to the report, and a note for each old file that was kept because this run is incomplete. */
  close(report: Report, isComplete: boolean): void {
    report.summary.notes.push(...this.writers.flatMap((writer) => writer.close(isComplete) ?? []));
    report.outputErrors = this.writers.flatMap(({ error }) => error?.message ?? []);
  }
}
