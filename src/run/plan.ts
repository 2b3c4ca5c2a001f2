import { resolve } from "node:path";
import { matchBaseline } from "../analysis/gate/baseline.js";
import { testSettings } from "../analysis/gate/sequential.js";
import { headerDifferences, readSaved, type SavedRun } from "../analysis/saved-runs.js";
import { ownPrices } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatCount } from "../base/format.js";
import { digest } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { DEFAULT_SEED } from "../base/random.js";
import { type Recording, readRecording, recordedIndex, replayableArmKinds } from "../loop/replay/trials.js";
import { type Setup, setupName, usesRealTools } from "../scenario/matrix.js";
import { refuseRealWrites } from "../scenario/real-writes.js";
import { absentFunction } from "../trace/file/read.js";
import { armKindsFor, FORMAT, isFree, originOf, type RunHeader } from "../trace/run.js";
import { type ArmKind, mainArmKind, REFERENCE, STRATEGY_NAMES } from "../trace/strategies.js";
import type { MeasureCommand } from "./options.js";
import { checkOptions } from "./options.js";
import { chooseSetups } from "./setups.js";
import { checkBudget } from "./spending.js";

const DEFAULT_TRIALS = { virtual: 20, live: 5, real: 3 };
const DEFAULT_CONCURRENCY = 4;

/** Whose loop is measured. */
export type Subject = { kind: "loop" } | { kind: "agent"; command: string; timeoutMs?: number };

/** Where the model's responses come from. */
export type ModelSource =
  { kind: "mock" } | { kind: "live"; client?: object } | { kind: "replay"; recording: Recording };

/** All that a run or a gate will do. Nothing after the plan reads the options. */
export interface Plan {
  header: RunHeader;
  subject: Subject;
  model: ModelSource;
  concurrency: number;
  /** The files that were read, which no output may replace. */
  inputs: unknown[];
  outputs: string[];
  /** What was left out of the folders that were named. */
  notes: string[];
  resumed?: SavedRun & { file: string };
}

function chooseArmKinds(
  { command, agent, live, strategies = [] }: MeasureCommand,
  setups: Setup[],
  usual: readonly ArmKind[],
): ArmKind[] {
  const timed = command === "gate" ? setups.find(({ scenario }) => scenario.gate?.speedup) : undefined;
  if (agent && live && timed)
    throw new InputError(
      `${setupName(timed)} has a speedup rule, and a live agent has no serial run. Remove the rule, or --live.`,
    );
  if (agent) return !live && (!strategies.length || strategies.includes(REFERENCE)) ? [REFERENCE, "agent"] : ["agent"];
  if (command === "gate") return timed ? [REFERENCE, mainArmKind(STRATEGY_NAMES)] : [mainArmKind(STRATEGY_NAMES)];
  return strategies.length ? STRATEGY_NAMES.filter((name) => strategies.includes(name)) : [...usual];
}

function checkFeasible(header: RunHeader, options: MeasureCommand, recording: Recording | undefined): void {
  const { setups, trials, shard, gate, runners } = header;
  const real = setups.find(usesRealTools);
  if (real && options.clock === "virtual") {
    throw new InputError(
      `${setupName(real)} has a tool with "run", which needs the real clock. Leave out --clock virtual.`,
    );
  }
  if (setups.some(({ scenario }) => scenario.tools.some((tool) => tool.run === absentFunction))) absentFunction();
  if (trials * setups.length > LIMITS.trials) {
    throw new InputError(
      `${formatCount(trials * setups.length)} trials in all are over the limit of ${formatCount(LIMITS.trials)}. Lower --trials.`,
    );
  }
  const [units, noun] = gate ? [setups.length, "scenarios, models and variants"] : [setups.length * trials, "trials"];
  if (shard && shard.count > units)
    throw new InputError(`--shard makes ${shard.count} shards of ${units} ${noun}. Use at most ${units}.`);
  if (!recording) return;
  for (const setup of setups) recordedIndex(setup, recording);
  const lacking = runners.find((kind) => !replayableArmKinds(recording).includes(kind));
  if (lacking)
    throw new InputError(
      `${recording.file} holds no conversation for ${lacking}. Leave it out, or record it with --live.`,
    );
  if (!gate && trials > recording.header.trials) {
    throw new InputError(
      `--trials is ${trials}, and ${recording.file} holds ${recording.header.trials}. Ask for no more.`,
    );
  }
}

function checkResumable(file: string, before: RunHeader, now: RunHeader): void {
  const differences = headerDifferences(before, now);
  const shards = [before, now].map(({ shard }) => (shard ? `${shard.index}/${shard.count}` : "none"));
  if (shards[0] !== shards[1]) differences.push(`--shard: ${shards.join(" → ")}`);
  if (!differences.length) return;
  throw new InputError(
    `${file} was run with other settings:\n  ${differences.join("\n  ")}\nResume it with the same ones, or start a new run.`,
  );
}

/** Works out, and checks, everything that a run or a gate will do. What is left unsaid follows an earlier run it builds on. */
export async function makePlan(options: MeasureCommand): Promise<Plan> {
  checkOptions(options);
  const { resume, agent, live, client, systems = [] } = options;
  const isGate = options.command === "gate";
  const outputs = (options.out ?? []).filter((path) => !resume || resolve(path) !== resolve(resume));
  const resumed = resume ? { ...(await readSaved([resume])), file: resume } : undefined;
  const recording = options.replay ? await readRecording(options.replay) : undefined;
  const baseline = options.baseline ? (await readSaved([options.baseline])).tally : undefined;
  const before = resumed?.tally.header;
  const earlier = before ?? recording?.header;
  const { setups, files, notes } = await chooseSetups(options, earlier?.setups);
  const clock = agent || setups.some(usesRealTools) ? "real" : (options.clock ?? before?.clock ?? "virtual");
  const usualArmKinds = before?.runners ?? (recording ? replayableArmKinds(recording) : STRATEGY_NAMES);
  const header: RunHeader = {
    abreast: "run",
    format: FORMAT,
    startedAt: new Date().toISOString(),
    source: live ? "live" : recording ? "replay" : "mock",
    recordedFrom: recording && (originOf(recording.header) as RunHeader["recordedFrom"]),
    clock,
    seed: options.seed ?? earlier?.seed ?? baseline?.header.seed ?? DEFAULT_SEED,
    trials: isGate
      ? Math.max(...setups.map(({ scenario }) => testSettings(scenario.gate).maxTrials))
      : (options.trials ?? earlier?.trials ?? DEFAULT_TRIALS[live ? "live" : clock]),
    runners: chooseArmKinds(options, setups, usualArmKinds),
    // Where a key is sent, and what is executed, never come from a file.
    baseUrl: options.baseUrl?.replace(/\/+$/, ""),
    agent: agent && digest(agent),
    shard: options.shard ?? before?.shard,
    prices: options.prices ? ownPrices(options.prices) : before?.prices,
    budget: options.live
      ? {
          maxCost: options.maxCost ?? before?.budget?.maxCost,
          requestCap: options.requestCap ?? before?.budget?.requestCap,
        }
      : undefined,
    setups,
  };
  if (isGate)
    header.gate = {
      baselines: baseline ? matchBaseline(header, baseline, options.baseline ?? "") : before?.gate?.baselines,
    };
  if (resumed) checkResumable(resumed.file, resumed.tally.header, header);
  checkFeasible(header, options, recording);
  checkBudget(header, resumed);
  const runsOf = (setup: Setup): number => header.trials * armKindsFor(header, setup).length;
  if (!options.allowWrites) refuseRealWrites(setups.map((setup) => ({ ...setup, conversations: runsOf(setup) })));
  // Agents and real tools would compete for the machine, and may share state.
  const usualConcurrency = agent || setups.some(usesRealTools) ? 1 : DEFAULT_CONCURRENCY;
  return {
    header,
    subject: agent ? { kind: "agent", command: agent, timeoutMs: options.agentTimeoutMs } : { kind: "loop" },
    model: live ? { kind: "live", client } : recording ? { kind: "replay", recording } : { kind: "mock" },
    concurrency: isFree(header) ? 1 : (options.concurrency ?? usualConcurrency),
    inputs: [
      ...files,
      ...systems.flatMap((text) => [text, ...text.split("+")]),
      options.replay,
      options.baseline,
      options.prices,
    ],
    outputs,
    notes,
    resumed,
  };
}
