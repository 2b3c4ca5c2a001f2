import { InputError } from "../../base/errors.js";
import { listOf } from "../../base/format.js";
import { scenarioChanges } from "../../scenario/setup.js";
import { originOf } from "../../trace/run.js";
import type { Measure } from "../arm.js";
import { type Change, drawingOf, type Report } from "../report.js";
import type { Entry, Row } from "../row.js";
import { isClearlyNotOne, known, roundNoise, sharesClearlyDiffer } from "../statistics.js";
import { compareSuites } from "../suite/compare.js";
import { entriesOf, provenanceOf, summaryOf } from "../summarise.js";
import type { Tally } from "../tally.js";
import { isGain, ratioOf } from "./measures.js";

const MEANS: [Measure, (row: Row) => number | null][] = [
  ["wallMs", (row) => row.wallMs?.mean ?? null],
  ["toolsPerResponse", (row) => row.toolsPerResponse],
  ["rounds", (row) => row.rounds],
  ["toolMs", (row) => row.toolMs],
  ["tokens", (row) => (row.inputTokens === null ? null : row.inputTokens + (row.outputTokens ?? 0))],
  ["costUsd", (row) => row.costUsd],
];

const armName = ({ scenario, model, variant, strategy }: Row): string =>
  [scenario, model, variant, strategy].join(" · ");

function armNames(entries: Entry[]): string {
  const names = entries.map(({ row }) => armName(row));
  return listOf(names, 4);
}

/** Finds the same arm, or else the only arm with that scenario and strategy, so that two models can be compared. */
function counterpart({ row }: Entry, base: Entry[]): Entry | undefined {
  const similar = base.filter((other) => other.row.scenario === row.scenario && other.row.strategy === row.strategy);
  const same = similar.find((other) => other.row.model === row.model && other.row.variant === row.variant);
  return same ?? (similar.length === 1 ? similar[0] : undefined);
}

type Difference = Pick<Change, "measure" | "before" | "after" | "ratio" | "isClear">;

const SHARES: Record<string, (entry: Entry) => [count: number, total: number]> = {
  failed: ({ row }) => [row.failed, row.trials + row.failed],
  correct: ({ arm }) => [arm.correct, arm.judged],
  // The calls of one trial often fail together, so each trial counts as one observation.
  failedCalls: ({ row: { calls, failedCalls, trials } }) =>
    calls ? [(trials * (failedCalls ?? 0)) / calls, trials] : [0, 0],
};

function shareDifferences(before: Entry, after: Entry): Difference[] {
  return Object.entries(SHARES).map(([measure, shareOf]) => {
    const [from = null, to = null] = [before, after].map(shareOf).map(([n, of]) => (of ? roundNoise(n / of) : null));
    return {
      measure,
      before: from,
      after: to,
      ratio: null,
      isClear: sharesClearlyDiffer(shareOf(before), shareOf(after)),
    };
  });
}

/** These use only the completed trials. */
function meanDifferences(before: Entry, after: Entry, isSameSeed: boolean): Difference[] {
  return MEANS.map(([measure, shown]) => {
    const [a, b] = [after.arm.sample(measure), before.arm.sample(measure)];
    const ratio = ratioOf(b, a, isSameSeed && a.length === b.length);
    const [from, to] = [shown(before.row), shown(after.row)];
    const trials = Math.min(known(a).length, known(b).length);
    // A change from zero or to zero has no ratio.
    const isClear = ratio ? isClearlyNotOne(ratio, trials) : trials >= 3 && from !== to;
    return { measure, before: from, after: to, ratio, isClear };
  });
}

function directionOf({ measure, before, after, ratio, isClear }: Difference): Change["direction"] {
  if (!isClear) return null;
  const isRise = ratio ? ratio.value > 1 : (after ?? 0) > (before ?? 0);
  return isRise === isGain(measure) ? "better" : "worse";
}

/** Compares each later run with the first. */
export function compareRuns(runs: { file: string; tally: Tally }[]): Report<"comparison"> {
  const all = runs.map(({ file, tally }) => ({ file, header: tally.header, entries: entriesOf(tally) }));
  const [base, ...others] = all;
  if (!base || !others.length) throw new InputError("compare needs two run files or more.");
  const changes: Change[] = [];
  const notes = new Set<string>();
  const [first, ...later] = runs;
  const suites = first && all.some(({ header }) => header.suite) ? compareSuites(first, later) : undefined;
  for (const { file, header, entries: own } of others) {
    const entries = suites ? [] : own;
    if (!suites && !entries.some((entry) => counterpart(entry, base.entries))) {
      throw new InputError(
        `${base.file} and ${file} share no row. The first holds ${armNames(base.entries)}. The second holds ${armNames(entries)}. ` +
          "Rows are matched by scenario and strategy, and also by model and variant if the first run has several.",
      );
    }
    const isSameSeed = header.seed === base.header.seed;
    for (const after of entries) {
      const before = counterpart(after, base.entries);
      if (!before) {
        notes.add(`${file}: ${armName(after.row)} has no matching row in ${base.file}.`);
        continue;
      }
      for (const each of [...shareDifferences(before, after), ...meanDifferences(before, after, isSameSeed)])
        changes.push({ ...after.arm.name, run: file, ...each, direction: directionOf(each) });
      const edits =
        before.arm.scenario && after.arm.scenario ? scenarioChanges(before.arm.scenario, after.arm.scenario) : [];
      if (edits.length) notes.add(`${file} changes ${after.row.scenario}: ${edits.join("; ")}.`);
    }
    if (originOf(header) !== originOf(base.header)) {
      notes.add(
        `${base.file} is ${originOf(base.header)} and ${file} is ${originOf(header)}, so a difference between them is no evidence about a prompt or a model.`,
      );
    }
  }
  const provenances = all.map(({ header }) => provenanceOf(header));
  const entries = all.flatMap(({ file, entries }) =>
    entries.map((entry) => ({ ...entry, row: { run: file, ...entry.row } })),
  );
  const provenance =
    new Set(provenances).size === 1
      ? provenanceOf(base.header)
      : all.map(({ file }, index) => `${file}: ${provenances[index]}`).join(" ");
  const estimatedTokens = all.some(({ header }) => originOf(header) === "mock");
  return {
    kind: "comparison",
    summary: {
      ...suites,
      ...summaryOf(base.header, entries),
      provenance,
      estimatedTokens,
      notes: [...notes],
      changes: suites?.changes ?? changes,
    },
    drawings: entries.map(drawingOf),
  };
}
