import { getOrAdd } from "../../base/lists.js";
import type { Setup } from "../../scenario/matrix.js";
import { converseEach, type RunContext, type RunTrial } from "../trials.js";
import { cachedMock, connectToMock, sdkModel } from "./model.js";

/** With `skipsCache`, every request goes through the SDK, and the mock itself waits on the clock. */
export function mockTrials(
  context: Pick<RunContext, "header" | "prices" | "signal">,
  skipsCache = context.header.clock === "real",
): RunTrial {
  const { header, prices } = context;
  const mocks = new Map<Setup, ReturnType<typeof cachedMock>>();
  return (setup, trial, armKinds) => {
    const cached = getOrAdd(mocks, setup, () => cachedMock(setup, prices));
    const draws = { seed: header.seed, trial };
    return converseEach(context, setup, trial, armKinds, async (clock) =>
      skipsCache
        ? sdkModel(setup, { send: await connectToMock(setup, clock, draws), prices, clock })
        : cached(clock, draws),
    );
  };
}
