import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { canonical } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { scenarioChanges, setupName } from "../scenario/setup.js";
import { isRetriedOnResume, type RunHeader, type TrialRecord } from "../trace/run.js";
import { readRun } from "../trace/run-file.js";
import { type ArmKind, mainArmKind } from "../trace/strategies.js";
import type { Trace } from "../trace/trace.js";
import { Arm, type ArmName } from "./arm.js";
import { rescored, withKeys } from "./rescore.js";
import { type ServerCalls, serverCallsIn } from "./trial/durations.js";

/** One arm's part of a trial. */
interface ArmTrial {
  setup: number;
  trial: number;
  kind: ArmKind;
  trace: Trace;
  serverCalls: ServerCalls;
}

const trialKey = (setup: number, trial: number): string => `${setup} ${trial}`;

function noteModels({ model, modelsCalled = [] }: ArmName, { requests }: Trace): void {
  for (const request of requests) {
    const name = request.servedModel ?? request.model ?? model;
    if (request.stop === "rejected" || modelsCalled.includes(name)) continue;
    modelsCalled.push(name);
    modelsCalled.sort();
  }
}

/** All the trials of a run, by set-up and strategy. */
export class Tally {
  private readonly setups: Map<ArmKind, Arm>[] = [];
  /** Saved traces that a retry may still replace, as when a run is resumed with a key that works. No arm has them yet. */
  private readonly held = new Map<string, Map<ArmKind, ArmTrial>>();
  /** How much waiting abreast skipped in an agent's runs, in whole milliseconds for each. */
  skippedMs = 0;
  /** For each set-up that went back to real time, the reason. */
  readonly whyRealTime = new Map<number, string>();

  constructor(public header: RunHeader) {
    this.extendTo(header);
  }

  /** Takes a header that has the same set-ups, and perhaps more after them. */
  extendTo(header: RunHeader): void {
    this.header = header;
    for (const { scenario, variant } of header.setups.slice(this.setups.length)) {
      // The arms of a set-up share the list, which grows as trials are added.
      const name = { scenario: scenario.name, model: scenario.model, modelsCalled: [], variant };
      this.setups.push(new Map(header.runners.map((strategy) => [strategy, new Arm({ ...name, strategy }, scenario)])));
    }
  }

  add(record: TrialRecord): void {
    for (const part of this.partsOf(record)) this.count(part);
  }

  /** Adds a line of a run file. A trace that may be retried is held back until its retry is added, or until `settle`. */
  addSaved(record: TrialRecord, place: string): void {
    for (const part of this.partsOf(record)) {
      const { setup, trial, kind, trace } = part;
      const arm = this.arm(setup, kind);
      if (arm?.has(trial)) {
        throw new InputError(
          `${place} repeats trial ${trial} of ${arm.name.scenario}. Give each shard, and each trial, once.`,
        );
      }
      if (isRetriedOnResume(trace)) getOrAdd(this.held, trialKey(setup, trial), () => new Map()).set(kind, part);
      else this.count(part);
    }
  }

  /** The strategies of a trial that a resumed run should try again. */
  toRetry(setup: number, trial: number): ArmKind[] {
    return [...(this.held.get(trialKey(setup, trial))?.keys() ?? [])];
  }

  /** Counts the held traces that no retry has replaced. */
  settle(): void {
    for (const parts of this.held.values()) for (const part of parts.values()) this.count(part);
  }

  private partsOf({ setup, trial, traces }: TrialRecord): ArmTrial[] {
    const serverCalls = serverCallsIn(traces, this.header.setups[setup]?.scenario);
    return Object.entries(traces).map(([kind, trace]) => ({ setup, trial, kind: kind as ArmKind, trace, serverCalls }));
  }

  private count({ setup, trial, kind, trace, serverCalls }: ArmTrial): void {
    this.held.get(trialKey(setup, trial))?.delete(kind);
    const arm = this.arm(setup, kind);
    if (arm) noteModels(arm.name, trace);
    arm?.add(trial, trace, serverCalls);
    if (typeof trace.skippedMs === "number") this.skippedMs += Math.round(trace.skippedMs);
    if (typeof trace.whyRealTime === "string") this.whyRealTime.set(setup, trace.whyRealTime);
  }

  has(setup: number, trial: number): boolean {
    return this.armsOf(setup).some((arm) => arm.has(trial));
  }

  arm(setup: number, kind: ArmKind): Arm | undefined {
    return this.setups[setup]?.get(kind);
  }

  armsOf(setup: number): Arm[] {
    return [...(this.setups[setup]?.values() ?? [])];
  }

  mainArm(setup: number): Arm {
    return this.arm(setup, mainArmKind(this.header.runners)) as Arm;
  }
}

/** A local server may get a different port each time that it starts. */
const withoutLocalPort = (url: string | undefined): string | undefined =>
  url?.replace(/^(\w+:\/\/(127\.0\.0\.1|localhost|\[::1\])):\d+/, "$1");

/** Lists the differences between two runs in the settings that affect their trials. It ignores shards. */
export function headerDifferences(a: RunHeader, b: RunHeader): string[] {
  const settings = (header: RunHeader): Record<string, unknown> => ({
    command: header.gate ? "gate" : "run",
    source: header.source,
    clock: header.skipping === "unguarded" ? "virtual" : header.clock,
    seed: header.seed,
    trials: header.trials,
    strategies: header.runners.join(),
    "--base-url": withoutLocalPort(header.baseUrl),
    "--agent (by its fingerprint)": header.agent,
    // Older run files have no profile and no cost.
    baseline: header.gate?.baselines?.map((each) => ({
      ...each,
      profile: null,
      values: { ...each.values, costUsd: null },
    })),
    "baseline's scores": header.gate?.scores,
    arms: header.setups
      .map(
        (setup) =>
          `${setupName(setup)} on ${setup.api}${withoutLocalPort(setup.baseUrl) ?? ""}${setup.edits?.system?.join() ?? ""}`,
      )
      .join("; "),
  });
  const [ours, theirs] = [settings(a), settings(b)];
  const show = (value: unknown): string => (value === undefined ? "none" : quote(value));
  const differences = Object.keys(ours)
    .filter((name) => canonical(ours[name]) !== canonical(theirs[name]))
    .map((name) => `${name}: ${show(ours[name])} → ${show(theirs[name])}`);
  if (ours.arms !== theirs.arms) return differences;
  const edits = a.setups.flatMap(({ scenario }, index) =>
    scenarioChanges(scenario, b.setups[index]?.scenario ?? scenario, a.gate ? ["description"] : undefined),
  );
  return [...differences, ...new Set(edits)];
}

export interface SavedRun {
  tally: Tally;
  notes: string[];
  /** The byte offset of the last line, if that line is incomplete. */
  tornAt?: number;
  missingShards: number[];
}

type Copier = (header: RunHeader) => (record: TrialRecord) => void;

/** Reads one run, or with `isMerging` the shards of one. `copy` gets the header and every record. `keys` replace its own. */
export async function readSaved(
  files: string[],
  isMerging = false,
  copy?: Copier,
  keys?: Scenario[],
): Promise<SavedRun> {
  const run = await readUnsettled(files, isMerging, copy, keys);
  run.tally.settle();
  return run;
}

/** The same for a run that will go on. Its tally holds back the trials that are to be retried. */
export async function readUnsettled(
  files: string[],
  isMerging = false,
  copy?: Copier,
  keys?: Scenario[],
): Promise<SavedRun> {
  const seen = new Map<number, string>();
  const notes: string[] = [];
  let first: { file: string; header: RunHeader; tally: Tally; write?: (record: TrialRecord) => void } | undefined;
  let tornAt: number | undefined;
  for (const file of files) {
    const { torn } = await readRun(file, (header) => {
      const whole = isMerging ? { ...header, shard: undefined } : header;
      const merged = keys ? withKeys(whole, keys) : whole;
      first ??= { file, header, tally: new Tally(merged), write: copy?.(merged) };
      const differences = first.header === header ? [] : headerDifferences(first.header, header);
      const counts = [first.header, header].map(({ shard }) => shard?.count ?? 1);
      if (counts[0] !== counts[1]) differences.push(`shards: ${counts.join(" → ")}`);
      if (differences.length) {
        throw new InputError(
          `${first.file} and ${file} are not shards of one run:\n  ${differences.join("\n  ")}\nTo compare different runs, use "abreast compare".`,
        );
      }
      const duplicate = seen.get(header.shard?.index ?? 1);
      if (duplicate)
        throw new InputError(
          `${duplicate} and ${file} overlap: they hold the same trials. Give each shard once, or use "abreast compare".`,
        );
      seen.set(header.shard?.index ?? 1, file);
      const { tally, write } = first;
      return (record, place) => {
        const scenario = keys && merged.setups[record.setup]?.scenario;
        for (const [kind, trace] of scenario ? Object.entries(record.traces) : [])
          record.traces[kind as ArmKind] = rescored(trace, scenario as Scenario);
        tally.addSaved(record, place);
        write?.(record);
      };
    });
    if (torn) notes.push(`${file}:${torn.number}: the last line was cut short, and is left out.`);
    tornAt = torn?.offset;
  }
  if (!first) throw new InputError("Name a run file.");
  const shards = Array.from({ length: isMerging ? (first.header.shard?.count ?? 1) : 0 }, (_, index) => index + 1);
  return { tally: first.tally, notes, tornAt, missingShards: shards.filter((shard) => !seen.has(shard)) };
}

export function describeMissing(shards: number[]): string | undefined {
  return shards.length ? `Not every shard was given: ${listOf(shards.map(String))} missing.` : undefined;
}
