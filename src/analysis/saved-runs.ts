import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { canonical } from "../base/json.js";
import { scenarioChanges } from "../scenario/changes.js";
import { setupName } from "../scenario/setup.js";
import { readRun } from "../trace/file/read.js";
import type { RunHeader, TrialRecord } from "../trace/run.js";
import { Tally } from "./tally.js";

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
    // Older run files have no profile.
    baseline: header.gate?.baselines?.map((baseline) => ({ ...baseline, profile: null })),
    arms: header.setups.map((setup) => `${setupName(setup)} on ${setup.api}`).join("; "),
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

/** Reads one run, or with `isMerging` the shards of one. `copy` gets the header and every record. */
export async function readSaved(files: string[], isMerging = false, copy?: Copier): Promise<SavedRun> {
  const run = await readUnsettled(files, isMerging, copy);
  run.tally.settle();
  return run;
}

/** The same for a run that will go on. Its tally holds back the trials that are to be retried. */
export async function readUnsettled(files: string[], isMerging = false, copy?: Copier): Promise<SavedRun> {
  const seen = new Map<number, string>();
  const notes: string[] = [];
  let first: { file: string; header: RunHeader; tally: Tally; write?: (record: TrialRecord) => void } | undefined;
  let tornAt: number | undefined;
  for (const file of files) {
    const { torn } = await readRun(file, (header) => {
      const merged = isMerging ? { ...header, shard: undefined } : header;
      first ??= { file, header, tally: new Tally(merged), write: copy?.(merged) };
      const differences = headerDifferences(first.header, header);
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
