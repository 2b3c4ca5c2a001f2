import { availableParallelism } from "node:os";
import { basename } from "node:path";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { type DateOptions, periodOf } from "../analysis/log/period.js";
import { type ConversationRows, rowsOf } from "../analysis/log/rows.js";
import { summariseLogs } from "../analysis/log/summarise.js";
import { LogTally } from "../analysis/log/tally.js";
import type { Report } from "../analysis/report.js";
import { type Prices, priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { MIB } from "../base/limits.js";
import { present } from "../base/lists.js";
import { Secrets } from "../base/secrets.js";
import { KNOWN_FORMATS } from "../logs/formats/index.js";
import {
  describeLocalLogs,
  type Environment,
  inputsOf,
  type LogInput,
  localFolders,
  noLocalLogs,
  STANDARD_INPUT,
} from "../logs/inputs.js";
import { readLogFile } from "../logs/log-file.js";
import { checked, type FileOutcome, statsOf } from "../logs/outcomes.js";
import { checkOutputs, writeOutputs } from "../report/outputs.js";
import type { Transcript } from "../trace/transcript.js";
import type { FileRows, RowSettings } from "./log-rows.js";

export interface AnalyzeOptions extends StatedEffects, DateOptions {
  /** Prices that override the built-in ones: a file's path, or the prices themselves. */
  prices?: string | Prices;
  /** Puts the inputs of calls, and the API's errors, in the outputs. */
  text?: boolean;
  /** Also reads the logs of the coding agents on this machine. */
  local?: boolean;
  out?: string[];
}

interface Surroundings {
  env?: Environment;
  /** The default depends on the cores and on the size of the logs. */
  workers?: number;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

const WORKER = new URL("../../dist/logs/worker.js", import.meta.url);
/** A worker has to load and compile the readers, which pays only if there is this much for each to read. */
const BYTES_FOR_WORKER = 48 * MIB;
/** Each worker has a heap of its own. */
const MAX_WORKERS = 3;
/** With the default limits, which are larger, a heap grows to four times what it holds before it is collected. */
const WORKER_HEAP = { maxYoungGenerationSizeMb: 16, maxOldGenerationSizeMb: 2000 };
/** A worker returns all the rows of a file at once, so the main thread reads larger files, and adds their rows as they come. */
const MAX_WORKER_FILE_BYTES = 32 * MIB;
/** How many files each worker may be ahead of the main thread. */
const FILES_AHEAD = 4;

const bytesOf = (inputs: readonly LogInput[]): number => inputs.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0);
const suitsWorker = ({ bytes }: LogInput): boolean => bytes !== null && bytes <= MAX_WORKER_FILE_BYTES;

function workersFor(inputs: readonly LogInput[]): number {
  const bytes = bytesOf(inputs.filter(suitsWorker));
  // The main thread needs a core to add up the rows. On two cores, it is as quick alone.
  const count = Math.min(availableParallelism() - 1, MAX_WORKERS, Math.floor(bytes / BYTES_FOR_WORKER));
  return count > 1 ? count : 0;
}

/** Gives the rows in the order of the files, whichever thread read them, so the report is the same on any machine. */
async function readRows(
  inputs: readonly LogInput[],
  settings: RowSettings,
  onRows: (rows: ConversationRows) => void,
  { workers = workersFor(inputs), onProgress }: Surroundings,
): Promise<FileOutcome[]> {
  const guessEffect = effectGuesser(settings);
  const totalBytes = bytesOf(inputs);
  let doneBytes = 0;
  const onRead = (bytes: number): void => {
    doneBytes = Math.min(totalBytes, doneBytes + bytes);
    if (totalBytes) onProgress?.(doneBytes, totalBytes);
  };
  const threads = {
    minThreads: workers,
    maxThreads: workers,
    concurrentTasksPerWorker: 2,
    execArgv: [],
    resourceLimits: WORKER_HEAP,
  };
  const pool = workers ? new (await import("tinypool")).Tinypool({ filename: WORKER.href, ...threads }) : undefined;
  const start = (input?: LogInput): Promise<FileRows> | undefined => {
    const task = input && suitsWorker(input) ? pool?.run({ input, settings }) : undefined;
    // A task is awaited only in its turn, which never comes after an error.
    task?.catch(() => {});
    return task;
  };
  try {
    const ahead = inputs.slice(0, workers * FILES_AHEAD).map(start);
    const outcomes: FileOutcome[] = [];
    for (const [index, input] of inputs.entries()) {
      ahead.push(start(inputs[index + ahead.length]));
      const read = await ahead.shift();
      for (const rows of read?.conversations ?? []) onRows(rows);
      if (read) onRead(input.bytes ?? 0);
      const onTranscript = (each: Transcript): void => onRows(rowsOf(each, guessEffect, settings.keepsText));
      outcomes.push(checked(read?.outcome ?? (await readLogFile(input, onTranscript, onRead))));
    }
    return outcomes;
  } finally {
    await pool?.destroy();
  }
}

/** `analyze`: computes metrics and findings from logs. */
export async function analyzeLogs(
  paths: string[],
  options: AnalyzeOptions = {},
  { env = process.env, ...sharing }: Surroundings = {},
): Promise<Report<"logs">> {
  const { local, read, write, out = [] } = options;
  if (!paths.length && !local)
    throw new InputError(`Name a log, a folder of logs, or - for standard input. ${KNOWN_FORMATS}`);
  checkOutputs(out, [...paths, options.prices], "analyze");
  const period = periodOf(options);
  const prices = priceList(options.prices);
  const secrets = new Secrets().learn(Object.entries(process.env));
  const names = paths.map((path) => (path === STANDARD_INPUT ? "stdin" : basename(path)));
  const folders = local ? localFolders(env) : [];
  const inputs = inputsOf([...paths, ...folders]);
  if (!paths.length && !inputs.length) throw noLocalLogs(env);
  if (local) names.push("local logs");
  const keepsText = options.text === true;
  const tally = new LogTally({ name: listOf(names, 2), prices, keepsText, period });
  const stats = statsOf(await readRows(inputs, { read, write, keepsText }, (rows) => tally.add(rows), sharing));
  // Check again, because reading has shown which of a folder's files are logs.
  if (out.length) checkOutputs(out, stats.logs);
  const report = summariseLogs(tally, stats);
  report.summary.notes.unshift(...present([describeLocalLogs(folders, stats.logs)]));
  if (options.text) {
    report.summary = secrets.redactAll(report.summary);
    for (const drawing of report.drawings) drawing.trials = secrets.redactAll(drawing.trials);
    report.excerpts = secrets.redactAll(report.excerpts);
  }
  await writeOutputs(report, out);
  return report;
}
