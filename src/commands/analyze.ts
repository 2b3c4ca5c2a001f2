import { basename } from "node:path";
import type { StatedEffects } from "../analysis/log/effects.js";
import { type DateOptions, periodOf } from "../analysis/log/period.js";
import { summariseLogs } from "../analysis/log/summarise.js";
import type { Report } from "../analysis/report.js";
import { ownPrices, type Prices } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { present } from "../base/lists.js";
import { Secrets } from "../base/secrets.js";
import { KNOWN_FORMATS } from "../logs/formats/index.js";
import {
  describeLocalLogs,
  type Environment,
  inputsOf,
  localFolders,
  noLocalLogs,
  STANDARD_INPUT,
} from "../logs/inputs.js";
import { type Sharing, tallyLogs } from "../logs/threads.js";
import { checkOutputs, writeOutputs } from "../report/outputs.js";

export interface AnalyzeOptions extends StatedEffects, DateOptions {
  /** Prices that override the built-in ones: a file's path, or the prices themselves. */
  prices?: string | Prices;
  /** Puts the inputs of calls, and the API's errors, in the outputs. */
  text?: boolean;
  /** Also reads the logs of the coding agents on this machine. */
  local?: boolean;
  out?: string[];
}

interface Surroundings extends Sharing {
  env?: Environment;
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
  const prices = ownPrices(options.prices ?? {});
  const secrets = new Secrets().learn(Object.entries(process.env));
  const names = paths.map((path) => (path === STANDARD_INPUT ? "stdin" : basename(path)));
  const folders = local ? localFolders(env) : [];
  const inputs = inputsOf([...paths, ...folders]);
  if (!paths.length && !inputs.length) throw noLocalLogs(env);
  if (local) names.push("local logs");
  const settings = { name: listOf(names, 2), prices, read, write, keepsText: options.text === true, period };
  const { tally, stats } = await tallyLogs(inputs, settings, sharing);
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
