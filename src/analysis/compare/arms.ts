import { formatMs, formatShare, listOf, upperFirst } from "../../base/format.js";
import { canonical } from "../../base/json.js";
import { groupBy, present } from "../../base/lists.js";
import { DEFAULT_VARIANT, modelTitle, type SetupId } from "../../scenario/setup.js";
import { ARM_KINDS, type ArmKind, REFERENCE, STRATEGY_NAMES, type Strategy, styleOf } from "../../trace/strategies.js";
import { type Entry, isMostlyBad, type Row } from "../row.js";
import {
  type Estimate,
  isClearlyNotOne,
  pairedRatio,
  roundNoise,
  sharesClearlyDiffer,
  TAIL_95,
} from "../statistics.js";

/** Where the time saved against `comparedWith` comes from. A part is `null` unless both strategies around it ran. */
export interface Saving extends Record<NonNullable<Strategy["saves"]>[0], number | null> {
  comparedWith: ArmKind;
  /** Against `parallel`: the change in the time spent waiting for tools. `roundTripsMs` is then that in requests. */
  waitingMs?: number;
  scenario: string;
  model: string;
  variant: string;
  /** The most parallel strategy that ran. */
  strategy: ArmKind;
  totalMs: number;
  message: string;
}

/** Each cause of a saving, with the two strategies that it lies between. */
export const SAVING_CAUSES = STRATEGY_NAMES.flatMap((to) => {
  const { saves, comparedWith: from } = ARM_KINDS[to];
  return saves && from ? { field: saves[0], cause: saves[1], from, to } : [];
});

/** The saving over `serial`, and then that of each strategy which needs a feature of the API. */
export function savingsOf(rows: Row[]): Saving[] {
  const styled = rows.filter(({ strategy }) => styleOf(strategy));
  return present([
    savingOf(rows.filter((row) => !styled.includes(row))),
    ...styled.map((row) => styleSaving(row, rows)),
  ]);
}

function styleSaving(row: Row, rows: Row[]): Saving | undefined {
  const base = rows.find(({ strategy }) => strategy === ARM_KINDS[row.strategy].comparedWith);
  if (!base?.wallMs || !row.wallMs || isMostlyBad(row) || isMostlyBad(base)) return undefined;
  const { scenario, model, variant, strategy } = row;
  const baseMs = base.wallMs.mean;
  const totalMs = roundNoise(baseMs - row.wallMs.mean);
  const roundTripsMs = roundNoise(Number(base.modelMs) - Number(row.modelMs));
  const waitingMs = roundNoise(totalMs - roundTripsMs);
  const time = (ms: number): string => formatMs(Math.abs(ms), baseMs);
  const change = (ms: number, where: string): string | false =>
    Math.abs(ms) >= 1 && `${time(ms)} ${ms > 0 ? "less" : "more"} ${where}`;
  const parts = listOf(present([change(roundTripsMs, "in requests"), change(waitingMs, "waiting for tools")]));
  const tokens =
    (Number(row.inputTokens) + Number(row.outputTokens)) / (Number(base.inputTokens) + Number(base.outputTokens));
  const message = present([
    `${upperFirst(strategy)} ${totalMs < 0 ? `adds ${time(totalMs)} to` : `saves ${time(totalMs)} of`} ${base.strategy}'s ${time(baseMs)}${parts && `: ${parts}`}.`,
    Number.isFinite(tokens) && `It takes ${formatShare(tokens)} of the tokens.`,
  ]).join(" ");
  const causes = { roundTripsMs, waitingMs, overlapMs: null, earlyStartMs: null };
  return { scenario, model, variant, strategy, comparedWith: base.strategy, totalMs, ...causes, message };
}

function savingOf(rows: Row[]): Saving | null {
  const wall = (strategy: ArmKind): number | undefined => rows.find((row) => row.strategy === strategy)?.wallMs?.mean;
  const step = (from: ArmKind, to: ArmKind): number | null => {
    const [before, after] = [wall(from), wall(to)];
    return before === undefined || after === undefined ? null : roundNoise(before - after);
  };
  const serialMs = wall(REFERENCE);
  const last = rows.findLast((row) => row.wallMs && row.strategy !== REFERENCE);
  // A run that mostly failed at the task has no meaningful saving.
  if (serialMs === undefined || !last || rows.some((row) => row.wallMs && isMostlyBad(row))) return null;
  const { scenario, model, variant, strategy } = last;
  const totalMs = step(REFERENCE, strategy) ?? 0;
  const causes = SAVING_CAUSES.map((each) => ({ ...each, ms: step(each.from, each.to) }));
  const time = (ms: number): string => formatMs(Math.abs(ms), serialMs);
  const parts = causes.flatMap(({ ms, cause }) => (ms === null ? [] : `${ms < 0 ? "-" : ""}${time(ms)} from ${cause}`));
  const who = strategy === "agent" ? "The agent" : upperFirst(strategy);
  const message =
    totalMs > 0
      ? `${who} saves ${time(totalMs)} of serial's ${time(serialMs)}${parts.length ? `: ${listOf(parts)}` : ""}.`
      : `${who} saves nothing: it takes ${time(serialMs - totalMs)}, and serial takes ${time(serialMs)}.`;
  const fields = Object.fromEntries(causes.map(({ field, ms }) => [field, ms]));
  return { scenario, model, variant, strategy, comparedWith: REFERENCE, totalMs, ...fields, message } as Saving;
}

type Contender = Omit<SetupId, "scenario">;

interface Place extends Contender {
  /** Counts from 1. It is `null` if the arm was mostly wrong or never finished, or if the mock cannot compare arms. */
  rank: number | null;
  /** Its wall time ÷ the first arm's. Each interval is widened, so that all of them together hold at 95%. */
  wallRatio: Estimate | null;
  difference: "best" | "clear" | "noise" | "less correct" | "unranked";
}

/** The models and variants of one scenario, side by side. */
export interface Ranking {
  scenario: string;
  strategy: ArmKind;
  /** Set only if one arm is clearly ahead of all the others. */
  winner: { model: string; variant: string } | null;
  message: string;
  places: Place[];
}

/** Names an arm by its model, its variant or both, depending on what differs from the other arms. */
export function contenderName(arm: Contender, all: readonly Contender[]): string {
  const hasModels = all.some(({ model }) => model !== arm.model);
  const hasVariants =
    all.some(({ variant }) => variant !== arm.variant) || (!hasModels && arm.variant !== DEFAULT_VARIANT);
  return [...(hasModels || !hasVariants ? [modelTitle(arm)] : []), ...(hasVariants ? [arm.variant] : [])].join(" · ");
}

export const MOCK_CANNOT_TELL =
  "The mock never reads a prompt and is the same under every model name, so it cannot show a difference between " +
  "prompts or models. Add --live to find out.";

function unranked({ row: { model, modelsCalled, variant } }: Entry): Place {
  return { model, modelsCalled, variant, rank: null, wallRatio: null, difference: "unranked" };
}

export function rank(entries: Entry[], isMock: boolean): Ranking | null {
  const [first] = entries;
  if (!first || entries.length < 2) return null;
  const { scenario, strategy } = first.row;
  const noWinner = { scenario, strategy, winner: null, message: "", places: entries.map(unranked) };
  const withModels = entries.map(({ row }) => row).filter((row) => row.modelsCalled?.length);
  const alike = groupBy(withModels, (row) => `${row.variant} ${row.modelsCalled}`).find((rows) => rows.length > 1);
  if (alike) {
    const message =
      `The arms for ${listOf(alike.map((row) => row.model))} all called ${listOf(alike[0].modelsCalled ?? [])}, so ` +
      "this run does not compare those models. An agent must take its model from ABREAST_MODEL for --model to work.";
    return { ...noWinner, message };
  }
  const mockedBehaviour = ({ arm }: Entry): string =>
    canonical([arm.scenario?.mock, arm.scenario?.max_concurrency, arm.scenario?.tool_choice]);
  if (isMock && new Set(entries.map(mockedBehaviour)).size === 1) return { ...noWinner, message: MOCK_CANNOT_TELL };

  // Correctness comes first, or an arm could win by skipping calls.
  const correctShare = ({ arm }: Entry): number => arm.correct / arm.judged;
  const ranked = entries
    .filter((entry) => correctShare(entry) >= 0.5)
    .sort((a, b) => correctShare(b) - correctShare(a) || (a.row.wallMs?.mean ?? 0) - (b.row.wallMs?.mean ?? 0));
  const [best] = ranked;
  if (!best) return { ...noWinner, message: "No arm was correct in at least half of its trials, so none wins." };

  // The first arm was picked after seeing the data, so the 5% error rate is split among all possible pairs.
  const tail = TAIL_95 / Math.max(1, (ranked.length * (ranked.length - 1)) / 2);
  const places = ranked.map((entry, index): Place => {
    if (entry === best) return { ...unranked(entry), rank: 1, difference: "best" };
    const ratioOf = (measure: "wallMs" | "rounds"): Estimate | null =>
      pairedRatio(entry.arm.sample(measure), best.arm.sample(measure), tail / 2);
    const isBehind = (ratio: Estimate | null): boolean =>
      ratio !== null && ratio.value > 1 && isClearlyNotOne(ratio, Math.min(entry.row.trials, best.row.trials));
    const wallRatio = ratioOf("wallMs");
    let difference: Place["difference"] = sharesClearlyDiffer(
      [entry.arm.correct, entry.arm.judged],
      [best.arm.correct, best.arm.judged],
    )
      ? "less correct"
      : "noise";
    if (isBehind(wallRatio) || isBehind(ratioOf("rounds"))) difference = "clear";
    return { ...unranked(entry), rank: index + 1, wallRatio, difference };
  });

  const all = [...places, ...entries.filter((entry) => !ranked.includes(entry)).map(unranked)];
  const named = (difference: Place["difference"]): string =>
    listOf(all.filter((place) => place.difference === difference).map((place) => contenderName(place, all)));
  const { model, variant, wallMs, toolsPerResponse, correct } = best.row;
  const figures = `${formatMs(wallMs?.mean ?? 0)}, ${toolsPerResponse?.toFixed(1) ?? "no"} tools per response, ${formatShare(correct ?? 0)} correct`;
  const isWinner = !named("noise") && !named("less correct");
  const sentences = [
    isWinner
      ? `The winner is ${named("best")}: ${figures}.`
      : `No clear winner: ${named("best")} leads with ${figures}.`,
    named("clear") && `It is clearly ahead of ${named("clear")}.`,
    named("noise") && `Its lead over ${named("noise")} may be noise; more --trials would tell.`,
    named("less correct") && `${named("less correct")} got fewer trials right.`,
    named("unranked") && `${named("unranked")} failed or missed calls in most trials, and cannot be ranked.`,
    isMock &&
      "These results come from the mock's settings. The mock cannot show a difference between prompts or models.",
  ];
  const winner = isWinner ? { model, variant } : null;
  return { scenario, strategy, winner, message: present(sentences).join(" "), places: all };
}
