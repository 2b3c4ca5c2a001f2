import { formatMs, formatShare, listOf } from "../base/format.js";
import { canonical } from "../base/json.js";
import { groupBy } from "../base/lists.js";
import { DEFAULT_VARIANT, modelTitle, type SetupId } from "../scenario/matrix.js";
import type { ArmKind } from "../trace/strategies.js";
import type { Arm } from "./arm.js";
import type { Row } from "./row.js";
import { type Estimate, isClearlyNotOne, pairedRatio, TAIL_95 } from "./statistics.js";

type Contender = Omit<SetupId, "scenario">;

export interface Place extends Contender {
  /** From 1. `null` for an arm that was mostly wrong or never finished, and wherever the mock can tell nothing. */
  rank: number | null;
  /** Its wall time ÷ the first arm's. The intervals of a ranking hold at 95% all together, so each is wider. */
  wallRatio: Estimate | null;
  difference: "best" | "clear" | "noise" | "less correct" | "unranked";
}

/** The models and variants of one scenario, side by side. */
export interface Ranking {
  scenario: string;
  strategy: ArmKind;
  /** Set only if it is clearly ahead of every other arm. */
  winner: { model: string; variant: string } | null;
  message: string;
  places: Place[];
}

/** Names an arm by what tells it from the others. */
export function contenderName(arm: Contender, all: readonly Contender[]): string {
  const hasModels = all.some(({ model }) => model !== arm.model);
  const hasVariants =
    all.some(({ variant }) => variant !== arm.variant) || (!hasModels && arm.variant !== DEFAULT_VARIANT);
  return [...(hasModels || !hasVariants ? [modelTitle(arm)] : []), ...(hasVariants ? [arm.variant] : [])].join(" · ");
}

const MOCK_CANNOT_TELL =
  "The mock never reads a prompt and is the same under every model name, so it cannot show a difference between " +
  "prompts or models. Add --live to find out.";

export function rank(entries: { arm: Arm; row: Row }[], isMock: boolean): Ranking | null {
  const [first] = entries;
  if (!first || entries.length < 2) return null;
  const { scenario, strategy } = first.row;
  const unranked = ({ row }: (typeof entries)[number]): Place => ({
    model: row.model,
    modelsCalled: row.modelsCalled,
    variant: row.variant,
    rank: null,
    wallRatio: null,
    difference: "unranked",
  });
  const answered = entries.map(({ row }) => row).filter((row) => row.modelsCalled?.length);
  const twins = groupBy(answered, (row) => `${row.variant} ${row.modelsCalled}`).find((rows) => rows.length > 1);
  if (twins) {
    const message =
      `The arms for ${listOf(twins.map((row) => row.model))} all called ${listOf(twins[0].modelsCalled ?? [])}, so ` +
      "this run does not compare those models. An agent must take its model from ABREAST_MODEL for --model to work.";
    return { scenario, strategy, winner: null, message, places: entries.map(unranked) };
  }
  const mockedBehaviour = ({ arm }: (typeof entries)[number]): string =>
    canonical([arm.scenario?.mock, arm.scenario?.max_concurrency, arm.scenario?.tool_choice]);
  if (isMock && new Set(entries.map(mockedBehaviour)).size === 1) {
    return { scenario, strategy, winner: null, message: MOCK_CANNOT_TELL, places: entries.map(unranked) };
  }

  // Correctness comes first, or an arm could win by skipping calls.
  const shares = new Map(entries.map(({ arm }) => [arm, arm.correct / arm.judged]));
  const soundShare = (arm: Arm): number => shares.get(arm) ?? 0;
  const ranked = entries
    .filter(({ arm }) => soundShare(arm) >= 0.5)
    .sort((a, b) => soundShare(b.arm) - soundShare(a.arm) || (a.row.wallMs?.mean ?? 0) - (b.row.wallMs?.mean ?? 0));
  const rest = entries.filter((entry) => !ranked.includes(entry)).map(unranked);
  const [best] = ranked;
  if (!best)
    return {
      scenario,
      strategy,
      winner: null,
      message: "No arm was correct in half its trials, so none wins.",
      places: rest,
    };

  // The first arm was picked after seeing the data, so the 5% is shared among every pair that could have come up.
  const tail = TAIL_95 / Math.max(1, (ranked.length * (ranked.length - 1)) / 2);
  const places = ranked.map(({ arm, row }, index): Place => {
    const ratio = (measure: "wallMs" | "rounds", level: number): Estimate | null =>
      pairedRatio(arm.sample(measure), best.arm.sample(measure), level);
    const isBehind = (measure: "wallMs" | "rounds"): boolean => {
      const estimate = ratio(measure, tail / 2);
      return (
        estimate !== null && estimate.value > 1 && isClearlyNotOne(estimate, Math.min(row.trials, best.row.trials))
      );
    };
    let difference: Place["difference"] = soundShare(arm) < soundShare(best.arm) ? "less correct" : "noise";
    if (index === 0) difference = "best";
    else if (isBehind("wallMs") || isBehind("rounds")) difference = "clear";
    return {
      model: row.model,
      modelsCalled: row.modelsCalled,
      variant: row.variant,
      rank: index + 1,
      wallRatio: index ? ratio("wallMs", tail / 2) : null,
      difference,
    };
  });

  const all = [...places, ...rest];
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
    named("unranked") && `${named("unranked")} failed or missed calls in most trials, and cannot rank.`,
    isMock && "These come from the mock's settings: it cannot show a difference between prompts or models.",
  ];
  return {
    scenario,
    strategy,
    winner: isWinner ? { model, variant } : null,
    message: sentences.filter(Boolean).join(" "),
    places: all,
  };
}
