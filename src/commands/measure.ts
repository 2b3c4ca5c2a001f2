import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import { hasAnswer, type Report } from "../analysis/report.js";
import { roundNoise } from "../analysis/statistics.js";
import { summarise } from "../analysis/summarise.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { canonical } from "../base/json.js";
import { RunStopped } from "../loop/trials.js";
import { checkOutputs, checkWritable, isRunFile, REPORTS_FOLDER, writeOutputs } from "../report/outputs.js";
import { type AnyOptions, checkOptions } from "../run/options.js";
import { makePlan } from "../run/plan.js";
import { Session } from "../run/session.js";
import { lock } from "../trace/file/lock.js";
import { checkReplaceable, RunWriter, rewriteHeader } from "../trace/file/write.js";
import type { RunHeader } from "../trace/run.js";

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
    const before = resumed?.tally.header;
    const isHeaderNew = canonical([before?.budget, before?.prices]) !== canonical([header.budget, header.prices]);
    const writers = resume
      ? [RunWriter.reopen(resume, header, resumed?.tornAt, isHeaderNew)]
      : newFiles.map((path) => RunWriter.create(path, header));
    for (const writer of writers) cleanUps.push(() => writer.close());

    const onPlan = (text: string): void =>
      options.onPlan?.(`${text}\nTrials are saved to ${writers[0]?.path} as they end.`);
    const session = new Session(plan, { ...options, onPlan }, priceList(header.prices), (record) => {
      for (const writer of writers) writer.append(record);
      if (header.budget && writers.every(({ error }) => error))
        throw new RunStopped("The run was stopped, because further trials would be paid for and not saved.");
    });
    await session.run();

    const report = summarise(session.tally);
    const { summary } = report;
    const { budget, stops } = session;
    summary.stopped = stops.join("\n") || undefined;
    const kept = writers.flatMap((writer) => writer.close(hasAnswer(summary)) ?? []);
    summary.notes.push(...plan.notes, ...(budget?.notes() ?? []), ...kept);
    report.outputErrors = writers.flatMap(({ error }) => error?.message ?? []);
    const runFile = writers[0]?.path;
    const tooSmall = session.finished ? undefined : budget?.reached;
    if (summary.stopped && runFile) {
      summary.stopped += tooSmall
        ? `\nThat was not enough for one trial. To go on, give a higher limit and --resume ${runFile}`
        : `\nThe finished trials are kept. To go on, give the same command with --resume ${runFile}`;
    }
    for (const { path, error } of tooSmall ? writers : []) {
      if (!error) rewriteHeader(path, { ...header, budget: { ...header.budget, tooSmall } });
    }
    Object.assign(summary, {
      runFile,
      spentUsd: budget && (budget.spent.unpriced ? null : roundNoise(budget.spent.usd)),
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
