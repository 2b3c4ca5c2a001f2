import { roundNoise } from "../analysis/statistics.js";
import type { SavedRun } from "../analysis/tally.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatUsd, plural } from "../base/format.js";
import { canonical } from "../base/json.js";
import { type Budget, DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP, unpricedAdvice } from "../budget/budget.js";
import type { RunHeader } from "../trace/run.js";

/** Throws if a live run's budget could not be enforced, or would be spent without finishing a trial. */
export function checkBudget({ budget, setups, prices, agent }: RunHeader, resumed: SavedRun | undefined): void {
  if (!budget) return;
  const priceOf = priceList(prices);
  // An agent chooses its own models, so its prices are checked as its requests come.
  const unpriced = agent ? undefined : setups.find(({ scenario }) => !priceOf(scenario.model));
  if (unpriced && budget.maxCost !== undefined) throw new InputError(unpricedAdvice(unpriced.scenario.model));
  if (!resumed) return;

  const { tally } = resumed;
  for (const arm of setups.flatMap((_, setup) => tally.armsOf(setup))) {
    const requests = [...arm.kept.values()].flatMap((trace) => trace.requests);
    for (const { costUsd, model = arm.name.model, servedModel } of requests) {
      if (costUsd && !priceOf(model, servedModel))
        throw new InputError(`This run had a price for ${model}, and now has none. Give it again with --prices.`);
    }
  }

  const { maxCost = DEFAULT_MAX_COST, requestCap = DEFAULT_REQUEST_CAP } = budget;
  const tooSmall = tally.header.budget?.tooSmall;
  const tooSmallError = (amount: string, flag: string): InputError =>
    new InputError(`One trial of this run needs more than ${amount}, so none would finish. Give a higher ${flag}.`);
  if (tooSmall?.maxCost && maxCost <= tooSmall.maxCost) throw tooSmallError(formatUsd(tooSmall.maxCost), "--max-cost");
  if (tooSmall?.requestCap && requestCap <= tooSmall.requestCap && canonical(prices) === canonical(tally.header.prices))
    throw tooSmallError(plural(tooSmall.requestCap, "request"), "--request-cap");
}

/** The amount for a report. It is `null` if some request had no price. */
export function spentUsd({ spent }: Budget): number | null {
  return spent.unpriced ? null : roundNoise(spent.usd);
}
