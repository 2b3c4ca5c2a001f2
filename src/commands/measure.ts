import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { hasAnswer, type Report } from "../analysis/report.js";
import { summarise } from "../analysis/summarise.js";
import { InputError, RunStopped } from "../base/errors.js";
import { shellQuoted } from "../base/format.js";
import { canonical } from "../base/json.js";
import { present } from "../base/lists.js";
import { Servers } from "../measure/mcp/servers.js";
import { checkOutputs, checkWritable, isRunFile, REPORTS_FOLDER, writeOutputs } from "../report/outputs.js";
import type { MeasureCommand, RunListeners } from "../run/options.js";
import { makePlan, type Plan } from "../run/plan.js";
import { spentUsd } from "../run/plan-checks.js";
import { Session } from "../run/session.js";
import type { RunHeader } from "../trace/run.js";
import { RunWriter, rewriteHeader } from "../trace/run-file.js";
import { RunFiles } from "./run-files.js";

function defaultRunFile({ setups, suite, startedAt }: RunHeader): string {
  const name = (suite ?? setups[0]?.scenario)?.name.replace(/[^\w-]+/g, "-").slice(0, 40);
  const path = join(REPORTS_FOLDER, `${name}-${startedAt.replace(/[-:]|\..*/g, "")}-${randomUUID().slice(0, 4)}.jsonl`);
  checkWritable(path);
  return path;
}

function openRunFiles({ header, inputs, outputs, resumed, model }: Plan, files: RunFiles): void {
  checkOutputs(outputs, inputs);
  const paths = outputs.filter(isRunFile);
  if (!resumed) {
    files.create(model.kind === "live" && !paths.length ? [defaultRunFile(header)] : paths, header);
    return;
  }
  if (paths.length) throw new InputError(`--resume adds to ${resumed.file}. Leave out the other run file in --out.`);
  const before = resumed.tally.header;
  const growing = ({ budget, prices, trials, setups, suite }: RunHeader): string =>
    canonical([budget, prices, trials, setups.length, suite]);
  const isHeaderNew = growing(before) !== growing(header);
  resumed.tally.extendTo(header);
  files.writers.push(RunWriter.reopen(resumed.file, header, resumed.tornAt, isHeaderNew));
}

async function runPlan(plan: Plan, listeners: RunListeners, files: RunFiles, servers: Servers): Promise<Report> {
  const { header } = plan;
  const { writers } = files;
  const onPlan = (text: string): void =>
    listeners.onPlan?.(`${text}\nTrials are saved to ${writers[0]?.path} as they end.`);
  const signal = AbortSignal.any(present([listeners.signal, servers.lost]));
  const session = new Session(plan, { ...listeners, onPlan, signal }, (record) => {
    files.append(record);
    if (header.budget && writers.every(({ error }) => error))
      throw new RunStopped("The run was stopped, because further trials would be paid for and not saved.");
  });
  await session.run();

  const report = summarise(session.tally);
  const { summary } = report;
  const { budget, stops } = session;
  const { failure } = servers;
  if (failure?.output) listeners.onNotice?.(failure.notice);
  const reasons = stops.map(({ part, reason }) => (part ? `${part} was stopped: ${reason}` : reason));
  summary.stopped = present([failure?.summary, ...reasons]).join("\n") || undefined;
  summary.notes.push(...plan.notes, ...(budget?.notes() ?? []));
  files.close(report, hasAnswer(report));
  const runFile = writers[0]?.path;
  const tooSmall = session.finished ? undefined : budget?.reached;
  if (summary.stopped && runFile) {
    summary.stopped += tooSmall
      ? `\nThat was not enough for one trial. To go on, give a higher limit and --resume ${shellQuoted(runFile)}`
      : `\nThe finished trials are kept. To go on, give the same command with --resume ${shellQuoted(runFile)}`;
  }
  for (const { path, error } of writers)
    if (tooSmall && !error) rewriteHeader(path, { ...header, budget: { ...header.budget, tooSmall } });
  summary.runFile = runFile;
  summary.spentUsd = budget && spentUsd(budget);
  await writeOutputs(report, plan.outputs);
  return report;
}

/** `run` and `gate`: checks everything, measures, and writes the outputs. */
export function measure(command: MeasureCommand): Promise<Report> {
  return RunFiles.during((files) =>
    Servers.during(command, async (servers) => {
      // Lock the file before the plan reads it, so that no other run can add trials in between.
      if (command.resume) files.lock(command.resume);
      const plan = await makePlan({ ...command, servers });
      openRunFiles(plan, files);
      return runPlan(plan, command, files, servers);
    }),
  );
}
