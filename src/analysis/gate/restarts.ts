import { SequentialTest, type TestSettings } from "./sequential.js";

/** The exact chance that the test passes an agent whose share of good trials has fallen to `dropTo`. */
export function missRate(settings: TestSettings): number {
  let open = new Map([[0, { test: new SequentialTest(settings), chance: 1 }]]);
  let missed = 0;
  for (let trial = 0; trial < settings.maxTrials && open.size; trial++) {
    const next: typeof open = new Map();
    for (const { test: before, chance } of open.values()) {
      for (const isGood of [true, false]) {
        const test = Object.assign(new SequentialTest(settings), before);
        const share = chance * (isGood ? settings.dropTo : 1 - settings.dropTo);
        test.add(isGood);
        if (test.verdict === "passed") missed += share;
        else if (!test.verdict && share > 1e-15)
          next.set(test.bad, { test, chance: share + (next.get(test.bad)?.chance ?? 0) });
      }
    }
    open = next;
  }
  return missed;
}

/**
 * A test that may be restarted gives a flaky agent two chances. So a quick pass needs this many more good runs, which
 * keeps the two chances together within `misses`.
 */
export function repeatsNeeded(settings: TestSettings): number {
  const missed = missRate(settings);
  const spare = Math.max(settings.misses - missed, settings.misses / 1000);
  return missed <= spare ? 0 : Math.ceil(Math.log(spare / missed) / Math.log(settings.dropTo));
}
