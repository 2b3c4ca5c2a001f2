import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import type { Report } from "../analysis/report.js";
import { tidyNumber } from "../analysis/statistics.js";
import { summarise } from "../analysis/summarise.js";
import { InputError } from "../base/errors.js";
import { plural } from "../base/words.js";
import { priceList } from "../models/prices.js";
import { checkOutputs, checkWritable, isRunFile, REPORTS_FOLDER, writeOutputs } from "../report/outputs.js";
import { type AnyOptions, checkOptions } from "../run/options.js";
import { makePlan } from "../run/plan.js";
import { Session } from "../run/session.js";
import type { RunHeader } from "../trace/run.js";
import { checkReplaceable, lock, RunWriter } from "../trace/write-run.js";

function defaultRunFile({ setups, startedAt }: RunHeader): string {
  const name = setups[0]?.scenario.name.replace(/[^\w-]+/g, "-").slice(0, 40);
  const path = join(REPORTS_FOLDER, `${name}-${startedAt.replace(/[-:]|\..*/g, "")}-${randomUUID().slice(0, 4)}.jsonl`);
  checkWritable(path);
  return path;
}

/** `run` and `gate`: checks everything, measures, and writes the outputs. */
export async function measure(options: AnyOptions, isGate: boolean): Promise<Report> {
  checkOptions(options, isGate);
  const { resume, replay, baseline, systems = [] } = options;
  const out = (options.out ?? []).filter((path) => !resume || resolve(path) !== resolve(resume));
  if (resume && out.some(isRunFile))
    throw new InputError(`--resume adds to ${resume}. Leave out the other run file in --out.`);
  const prices = priceList(options.prices);

  const cleanUps: (() => void)[] = [];
  try {
    if (resume) cleanUps.push(lock(resume));
    const plan = await makePlan(options, isGate);
    const { header, files, resumed } = plan;
    checkOutputs(out, [
      ...files,
      ...systems.flatMap((text) => [text, ...text.split("+")]),
      replay,
      baseline,
      options.prices,
    ]);
    const newFiles = out.filter(isRunFile);
    if (options.live && !resume && !newFiles.length) newFiles.push(defaultRunFile(header));
    for (const path of newFiles) {
      cleanUps.push(lock(path));
      checkReplaceable(path, header);
    }
    const writers = resume
      ? [RunWriter.reopen(resume, header, resumed?.tornAt)]
      : newFiles.map((path) => RunWriter.create(path, header));
    for (const writer of writers) cleanUps.push(() => writer.close());

    const runFile = writers[0]?.path;
    const onPlan = (text: string): void => options.onPlan?.(`${text}\nTrials are saved to ${runFile} as they end.`);
    const session = new Session(plan, { ...options, onPlan }, prices, (record) => {
      for (const writer of writers) writer.append(record);
    });
    await session.run();

    const report = summarise(session.tally);
    const { budget, stops } = session;
    if (budget?.guessedRequests) {
      report.summary.notes.push(
        `The amount spent has an estimate for ${plural(budget.guessedRequests, "request")} with no usage.`,
      );
    }
    const wayOn = runFile
      ? [`The finished trials are kept. To go on, give the same command with --resume ${runFile}`]
      : [];
    Object.assign(report.summary, {
      runFile,
      spentUsd: budget && (budget.unpricedRequests ? null : tidyNumber(budget.spentUsd)),
      stopped: stops.length ? [...stops, ...wayOn].join("\n") : undefined,
    });
    await writeOutputs(report, out);
    return report;
  } finally {
    undo(cleanUps);
  }
}

/** Last first, and all of them even if one throws. */
export function undo(cleanUps: (() => void)[]): void {
  const last = cleanUps.pop();
  try {
    last?.();
  } finally {
    if (last) undo(cleanUps);
  }
}
