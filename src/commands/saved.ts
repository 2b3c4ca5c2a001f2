import { summariseCheck } from "../analysis/check/judge.js";
import { compareRuns } from "../analysis/compare/runs.js";
import type { Report } from "../analysis/report.js";
import { summarise } from "../analysis/summarise.js";
import { describeMissing, readSaved } from "../analysis/tally.js";
import { checkOutputs, isRunFile, writeOutputs } from "../report/outputs.js";
import { loadScenarios } from "../scenario/load.js";
import type { RunHeader } from "../trace/run.js";
import { RunFiles } from "./run-files.js";

/** `report`: makes any output from a saved run, or from the shards of one. */
export async function reportSaved(files: string[], out: string[] = [], rescore?: string): Promise<Report> {
  checkOutputs(out, [...files, rescore]);
  const keys = rescore ? (await loadScenarios([rescore])).map(({ scenario }) => scenario) : undefined;
  return RunFiles.during(async (copies) => {
    const copy = (header: RunHeader): RunFiles["append"] => {
      copies.create(out.filter(isRunFile), header);
      return copies.append;
    };
    const { tally, notes, missingShards } = await readSaved(files, true, copy, keys).catch((error) => {
      // A partly merged file would look like a complete run.
      for (const writer of copies.writers) writer.discard();
      throw error;
    });
    const { card } = tally.header;
    const report: Report = card ? summariseCheck(tally, card) : summarise(tally);
    if (keys)
      notes.push(`The saved responses were judged by the key in ${rescore}. The model saw the results of the old key.`);
    report.summary.notes.push(...notes);
    report.summary.stopped ??= describeMissing(missingShards);
    copies.close(report, !missingShards.length);
    await writeOutputs(report, out);
    return report;
  });
}

/** `compare`: compares each later run with the first. */
export async function compareSaved(files: string[], out: string[] = []): Promise<Report> {
  checkOutputs(out, files, "compare");
  const runs = [];
  for (const file of files) runs.push({ file, ...(await readSaved([file])) });
  const report = compareRuns(runs);
  report.summary.notes.push(...runs.flatMap(({ notes }) => notes));
  await writeOutputs(report, out);
  return report;
}
