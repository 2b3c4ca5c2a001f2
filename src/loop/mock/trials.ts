import { getOrAdd } from "../../base/lists.js";
import { ONE_AT_A_TIME } from "../../mock/pacing.js";
import type { Setup } from "../../scenario/setup.js";
import { lacksParallelSwitch } from "../../trace/run.js";
import { ARM_KINDS } from "../../trace/strategies.js";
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
    const { habit, cut_off, unknown_tool } = setup.scenario.mock ?? {};
    // The cache has only the replies of a model and a server that behave well.
    const usesCache = !(skipsCache || habit || cut_off || unknown_tool);
    const cached = usesCache && getOrAdd(mocks, setup, () => cachedMock(setup, prices));
    const draws = { seed: header.seed, trial };
    return converseEach(context, setup, trial, armKinds, async (clock, strategy) => {
      const isPaced = ARM_KINDS[strategy].prompting === "one-call" && lacksParallelSwitch(setup);
      const pacing = isPaced ? ONE_AT_A_TIME : undefined;
      if (cached) return cached(clock, draws, pacing);
      const send = await connectToMock(setup, clock, { ...draws, pacing });
      return sdkModel(setup, { send, prices, clock });
    });
  };
}
