import type { SavedRun } from "../analysis/saved-runs.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatUsd, plural } from "../base/format.js";
import { canonical } from "../base/json.js";
import { DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP, unpricedAdvice } from "../budget/budget.js";
import type { RunHeader } from "../trace/run.js";

/** Refuses a live run whose budget could not be kept, or would be spent for nothing. */
export function checkBudget({ budget, setups, prices, agent }: RunHeader, resumed: SavedRun | undefined): void {
  if (!budget) return;
  const priceOf = priceList(prices);
  // An agent chooses its own models, so its prices are checked as its requests come.
  const unpriced = agent ? [] : setups.filter(({ scenario }) => !priceOf(scenario.model));
  if (unpriced[0] && budget.maxCost !== undefined) throw new InputError(unpricedAdvice(unpriced[0].scenario.model));
  if (!resumed) return;

  const { tally } = resumed;
  const wasPricedByUser = (setup: number): string | undefined =>
    tally
      .armsOf(setup)
      .flatMap((arm) => [...arm.kept.values()].flatMap(({ requests }) => requests))
      .map(({ costUsd, model = setups[setup]?.scenario.model ?? "", servedModel }) =>
        costUsd && !priceOf(model, servedModel) ? model : undefined,
      )
      .find(Boolean);
  const lost = [...setups.keys()].map(wasPricedByUser).find(Boolean);
  if (lost) throw new InputError(`This run had a price for ${lost}, and now has none. Give it again with --prices.`);

  const { maxCost = DEFAULT_MAX_COST, requestCap = DEFAULT_REQUEST_CAP } = budget;
  const tooSmall = tally.header.budget?.tooSmall;
  const tooSmallError = (amount: string, flag: string): InputError =>
    new InputError(
      `One trial of this run needs more than ${amount}, so nothing would be saved. Give a higher ${flag}.`,
    );
  if (tooSmall?.maxCost && maxCost <= tooSmall.maxCost) throw tooSmallError(formatUsd(tooSmall.maxCost), "--max-cost");
  if (tooSmall?.requestCap && requestCap <= tooSmall.requestCap && canonical(prices) === canonical(tally.header.prices))
    throw tooSmallError(plural(tooSmall.requestCap, "request"), "--request-cap");
}
