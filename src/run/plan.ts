import { matchBaseline, originOf } from "../analysis/gate/baseline.js";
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
import { FORMAT, type RunHeader } from "../trace/run.js";
import { type ArmKind, STRATEGIES } from "../trace/trace.js";
import type { AnyOptions } from "./options.js";
import { chooseSetups } from "./setups.js";
import { checkBudget } from "./spending.js";

export const DEFAULT_TRIALS = { virtual: 20, live: 5, real: 3 };

export interface Plan {
  header: RunHeader;
  /** The files that the scenarios were read from. */
  files: string[];
  /** What was left out of the folders that were named. */
  notes: string[];
  resumed?: SavedRun;
  recording?: Recording;
}

function needsSerial({ scenario }: Setup): boolean {
  return scenario.gate?.speedup !== undefined;
}

/** A gate runs serial only for the set-ups whose rules need it. */
export function armKindsFor(header: RunHeader, setup: Setup): ArmKind[] {
  return header.gate && !needsSerial(setup) ? header.runners.filter((kind) => kind !== "serial") : header.runners;
}

function chooseArmKinds(options: AnyOptions, setups: Setup[], isGate: boolean, usual: readonly ArmKind[]): ArmKind[] {
  const timed = setups.find(needsSerial);
  if (options.agent && options.live && isGate && timed) {
    throw new InputError(
      `${setupName(timed)} has a speedup rule, and a live agent has no serial run. Remove the rule, or --live.`,
    );
  }
  const wantsSerial = !options.live && (!options.strategies?.length || options.strategies.includes("serial"));
  if (options.agent) return wantsSerial ? ["serial", "agent"] : ["agent"];
  if (isGate) return timed ? ["serial", "parallel"] : ["parallel"];
  return options.strategies?.length
    ? STRATEGIES.filter((strategy) => options.strategies?.includes(strategy))
    : [...usual];
}

function checkFeasible(header: RunHeader, options: AnyOptions, recording: Recording | undefined): void {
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
export async function makePlan(options: AnyOptions, isGate: boolean): Promise<Plan> {
  const resumed = options.resume ? await readSaved([options.resume]) : undefined;
  const recording = options.replay ? await readRecording(options.replay) : undefined;
  const baseline = options.baseline ? (await readSaved([options.baseline])).tally : undefined;
  const before = resumed?.tally.header;
  const earlier = before ?? recording?.header;
  const { setups, files, notes } = await chooseSetups(options, earlier?.setups);
  const clock = options.agent || setups.some(usesRealTools) ? "real" : (options.clock ?? before?.clock ?? "virtual");
  const usualArmKinds = before?.runners ?? (recording ? replayableArmKinds(recording) : STRATEGIES);
  const header: RunHeader = {
    abreast: "run",
    format: FORMAT,
    startedAt: new Date().toISOString(),
    source: options.live ? "live" : recording ? "replay" : "mock",
    recordedFrom: recording && (originOf(recording.header) as RunHeader["recordedFrom"]),
    clock,
    seed: options.seed ?? earlier?.seed ?? baseline?.header.seed ?? DEFAULT_SEED,
    trials: isGate
      ? Math.max(...setups.map(({ scenario }) => testSettings(scenario.gate).maxTrials))
      : (options.trials ?? earlier?.trials ?? DEFAULT_TRIALS[options.live ? "live" : clock]),
    runners: chooseArmKinds(options, setups, isGate, usualArmKinds),
    // Where a key is sent, and what is executed, never come from a file.
    baseUrl: options.baseUrl?.replace(/\/+$/, ""),
    agent: options.agent && digest(options.agent),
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
  if (before) checkResumable(options.resume ?? "", before, header);
  checkFeasible(header, options, recording);
  checkBudget(header, resumed);
  const runsOf = (setup: Setup): number => header.trials * armKindsFor(header, setup).length;
  if (!options.allowWrites) refuseRealWrites(setups.map((setup) => ({ ...setup, conversations: runsOf(setup) })));
  return { header, files, notes, resumed, recording };
}
