import type { Setup } from "../../scenario/matrix.js";
import { ARM_KINDS } from "../../trace/strategies.js";
import { converse, eachStrategy, type RunContext, type RunTrial } from "../trials.js";
import { CachedMock, mockModel } from "./model.js";

/** `isPlain` sends every request through the SDK, as the real clock always does. */
export function mockTrials(
  context: Pick<RunContext, "header" | "prices" | "signal">,
  isPlain = context.header.clock === "real",
): RunTrial {
  const cached = new Map<Setup, CachedMock>();
  return (setup, trial, runners) => {
    const { prices } = context;
    const mock = cached.get(setup) ?? new CachedMock(setup, prices);
    cached.set(setup, mock);
    const draws = { seed: context.header.seed, trial };
    return eachStrategy(context, setup, runners, (strategy) => {
      const parallelOff = ARM_KINDS[strategy].prompting === "one-call";
      return converse(context, setup, trial, strategy, (clock) =>
        isPlain ? mockModel(setup, parallelOff, prices, clock, draws) : mock.model(parallelOff, clock, draws),
      );
    });
  };
}
