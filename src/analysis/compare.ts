import { InputError } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { scenarioChanges } from "../scenario/changes.js";
import { FORMAT, originOf } from "../trace/run.js";
import type { Measure } from "./arm.js";
import { type Change, drawingOf, type Report } from "./report.js";
import type { Row } from "./row.js";
import { isClearlyNotOne, known, pairedRatio, roundNoise, sharesClearlyDiffer, unpairedRatio } from "./statistics.js";
import { type Entry, entriesOf, provenanceOf } from "./summarise.js";
import type { Tally } from "./tally.js";

const MEASURES: [Measure, (row: Row) => number | null][] = [
  ["wallMs", (row) => row.wallMs?.mean ?? null],
  ["toolsPerResponse", (row) => row.toolsPerResponse],
  ["rounds", (row) => row.rounds],
  ["toolMs", (row) => row.toolMs],
  ["tokens", (row) => (row.inputTokens === null ? null : row.inputTokens + (row.outputTokens ?? 0))],
  ["costUsd", (row) => row.costUsd],
];

const armName = ({ scenario, model, variant, strategy }: Row): string =>
  [scenario, model, variant, strategy].join(" · ");

/** The same arm; or else the only one of that scenario and strategy, so that one model's run compares with another's. */
function counterpart({ row }: Entry, base: Entry[]): Entry | undefined {
  const similar = base.filter((other) => other.row.scenario === row.scenario && other.row.strategy === row.strategy);
  const same = similar.find((other) => other.row.model === row.model && other.row.variant === row.variant);
  return same ?? (similar.length === 1 ? similar[0] : undefined);
}

/** The shares of trials that failed and that were correct. Every other measure rests on the trials that completed. */
function shareChanges(before: Entry, after: Entry, run: string): Change[] {
  const shares: Record<string, (entry: Entry) => [count: number, total: number]> = {
    failed: ({ row }) => [row.failed, row.trials + row.failed],
    correct: ({ arm }) => [arm.correct, arm.judged],
  };
  return Object.entries(shares).map(([measure, shareOf]) => {
    const [from = null, to = null] = [before, after].map(shareOf).map(([n, of]) => (of ? roundNoise(n / of) : null));
    const isClear = sharesClearlyDiffer(shareOf(before), shareOf(after));
    return { ...after.arm.name, run, measure, before: from, after: to, ratio: null, isClear };
  });
}

function changesOf(before: Entry, after: Entry, run: string, isSameSeed: boolean): Change[] {
  return MEASURES.map(([measure, shown]) => {
    const [a, b] = [after.arm.sample(measure), before.arm.sample(measure)];
    const isPaired = isSameSeed && a.length === b.length;
    const ratio = isPaired ? pairedRatio(a, b) : unpairedRatio(a, b);
    const [from, to] = [shown(before.row), shown(after.row)];
    const trials = Math.min(known(a).length, known(b).length);
    // A change from zero or to zero has no ratio.
    const isClear = ratio ? isClearlyNotOne(ratio, trials) : trials >= 3 && from !== to;
    return { ...after.arm.name, run, measure, before: from, after: to, ratio, isClear };
  });
}

/** Sets each later run beside the first. */
export function compareRuns(runs: { file: string; tally: Tally }[]): Report {
  const all = runs.map(({ file, tally }) => ({ file, header: tally.header, entries: entriesOf(tally) }));
  const [base, ...others] = all;
  if (!base || !others.length) throw new InputError("compare needs two run files or more.");
  const changes: Change[] = [];
  const notes = new Set<string>();
  for (const { file, header, entries } of others) {
    const pairs = entries.flatMap((after) => {
      const before = counterpart(after, base.entries);
      if (!before) notes.add(`${file}: ${armName(after.row)} has no counterpart in ${base.file}.`);
      return before ? [{ before, after }] : [];
    });
    if (!pairs.length) {
      const contents = (all: Entry[]): string =>
        listOf(
          all.map(({ row }) => armName(row)),
          4,
        );
      throw new InputError(
        `${base.file} and ${file} share no arm. The first holds ${contents(base.entries)}. The second holds ${contents(entries)}. ` +
          "Arms pair by scenario and strategy, and also by model and variant if the first run has several.",
      );
    }
    for (const { before, after } of pairs) {
      changes.push(
        ...shareChanges(before, after, file),
        ...changesOf(before, after, file, header.seed === base.header.seed),
      );
      const edits =
        before.arm.scenario && after.arm.scenario ? scenarioChanges(before.arm.scenario, after.arm.scenario) : [];
      if (edits.length) notes.add(`${file} changes ${after.row.scenario}: ${edits.join("; ")}.`);
    }
    if (originOf(header) !== originOf(base.header)) {
      notes.add(
        `${base.file} is ${originOf(base.header)} and ${file} is ${originOf(header)}: their difference says nothing of a prompt or a model.`,
      );
    }
  }
  const provenances = all.map(({ header }) => provenanceOf(header));
  const entries = all.flatMap(({ file, entries }) =>
    entries.map((entry) => ({ ...entry, row: { run: file, ...entry.row } })),
  );
  return {
    summary: {
      format: FORMAT,
      source: base.header.source,
      clock: base.header.clock,
      seed: base.header.seed,
      provenance:
        new Set(provenances).size === 1
          ? (provenances[0] ?? "")
          : all.map(({ file }, index) => `${file}: ${provenances[index]}`).join(" "),
      estimatedTokens: all.some(({ header }) => originOf(header) === "mock"),
      results: entries.map(({ row }) => row),
      savings: [],
      rankings: [],
      notes: [...notes],
      changes,
    },
    drawings: entries.map(({ arm, row }) => drawingOf(arm, row)),
  };
}
