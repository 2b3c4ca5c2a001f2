import { compareRuns } from "../analysis/compare.js";
import type { Report } from "../analysis/report.js";
import { describeMissing, readSaved } from "../analysis/saved-runs.js";
import { summarise } from "../analysis/summarise.js";
import { checkOutputs, isRunFile, writeOutputs } from "../report/outputs.js";
import { lock } from "../trace/file/lock.js";
import { RunWriter } from "../trace/file/write.js";
import type { RunHeader, TrialRecord } from "../trace/run.js";
import { undo } from "./measure.js";

/** `report`: any output from a saved run, or from the shards of one. */
export async function reportSaved(files: string[], out: string[] = []): Promise<Report> {
  checkOutputs(out, files);
  const cleanUps: (() => void)[] = [];
  const writers: RunWriter[] = [];
  const copy = (header: RunHeader): ((record: TrialRecord) => void) => {
    for (const path of out.filter(isRunFile)) {
      cleanUps.push(lock(path));
      const writer = RunWriter.create(path, header);
      writers.push(writer);
      cleanUps.push(() => writer.close());
    }
    return (record) => {
      for (const writer of writers) writer.append(record);
    };
  };
  try {
    const { tally, notes, missingShards } = await readSaved(files, true, copy).catch((error) => {
      // Half a merge must not pass for a run.
      for (const writer of writers) writer.discard();
      throw error;
    });
    const report = summarise(tally);
    report.summary.notes.push(...notes);
    report.summary.stopped = describeMissing(missingShards);
    report.summary.notes.push(...writers.flatMap((writer) => writer.close(!missingShards.length) ?? []));
    report.outputErrors = writers.flatMap(({ error }) => error?.message ?? []);
    await writeOutputs(report, out);
    return report;
  } finally {
    undo(cleanUps);
  }
}

/** `compare`: saved runs side by side. */
export async function compareSaved(files: string[], out: string[] = []): Promise<Report> {
  checkOutputs(out, files, "compare");
  const runs = [];
  for (const file of files) runs.push({ file, ...(await readSaved([file])) });
  const report = compareRuns(runs);
  report.summary.notes.push(...runs.flatMap(({ notes }) => notes));
  await writeOutputs(report, out);
  return report;
}
