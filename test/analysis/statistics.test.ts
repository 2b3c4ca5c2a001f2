import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { meanInterval, pairedRatio, quantile, timeInterval, unpairedRatio } from "../../src/analysis/statistics.js";
import { uniforms } from "../support/scenarios.js";

describe("intervals", () => {
  it("equal the textbook's: mean 3, s² 2.5, t(4) 2.776", () => {
    const { value, low, high } = timeInterval([1, 2, Number.NaN, 3, 4, 5]);
    expect(value).toBe(3);
    expect(low).toBeCloseTo(3 - 2.776445 * Math.sqrt(0.5), 5);
    expect(high).toBeCloseTo(3 + 2.776445 * Math.sqrt(0.5), 5);
  });

  it("reach further up for a skewed sample, by Willink's formula", () => {
    // 1, 1, 1, 1, 6: mean 2, s² 5, skewness √5; so the standard error is 1, and a = √5 / (6 √5).
    const [a, t] = [1 / 6, 2.776445];
    const { low, high } = timeInterval([1, 1, 1, 1, 6]);
    expect([low, high]).toEqual([0, expect.closeTo(2 - (Math.cbrt(1 - 6 * a * (t + a)) - 1) / (2 * a), 5)]);
  });

  it("are unknown for one value, absent for none, and exact for equal ones", () => {
    expect([[7], [], Array(9).fill(0.1)].map((values) => timeInterval(values))).toEqual([
      { value: 7, low: null, high: null },
      null,
      { value: 0.1, low: 0.1, high: 0.1 },
    ]);
  });

  it("pair only the trials that both samples have", () => {
    expect(pairedRatio([4, Number.NaN, 6, 100], [2, 5, 3])).toEqual({ value: 2, low: 2, high: 2 });
  });

  it("hold the mean, scale with the data, and widen with confidence", () => {
    const property = fc.property(
      fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 2, maxLength: 40 }),
      (values) => {
        const { value, low, high } = timeInterval(values);
        expect(value / (values.reduce((a, b) => a + b) / values.length)).toBeCloseTo(1, 9);
        expect(low <= value && value <= high).toBe(true);
        expect(timeInterval(values.map((each) => each * 8)).high / high).toBeCloseTo(8, 6);
        expect(meanInterval(values, 0.001).high).toBeGreaterThanOrEqual(meanInterval(values).high);
      },
    );
    fc.assert(property, { seed: 5 });
  });

  it("interpolates quantiles", () => {
    expect([0, 0.5, 0.95, 1].map((share) => quantile([10, 20, 30, 40], share))).toEqual([10, 25, 38.5, 40]);
  });
});

describe.each([5, 30])("95%% intervals from %i skewed trials", (trials) => {
  const RUNS = 4000;
  // Latencies whose 95th percentile is 2.5 times their median.
  const sigma = Math.log(2.5) / 1.645;
  const coverage = (truth, estimate) => {
    const random = uniforms(trials);
    const sample = (median, count = trials) =>
      Array.from({ length: count }, () => median * Math.exp(sigma * random.normal()));
    const estimates = Array.from({ length: RUNS }, () => estimate(sample));
    return estimates.filter(({ low, high }) => low <= truth && truth <= high).length / RUNS;
  };

  it.each([
    [
      "a mean wall time",
      2000 + 800 * Math.exp(sigma ** 2 / 2),
      (sample) => timeInterval(sample(800).map((ms) => 2000 + ms)),
    ],
    ["a paired ratio", 2, (sample) => pairedRatio(sample(200), sample(100))],
    ["an unpaired ratio", 2, (sample) => unpairedRatio(sample(200), sample(100, 12))],
  ])("cover %s about 95%% of the time", (_, truth, estimate) => {
    expect(Math.abs(coverage(truth, estimate) - 0.95)).toBeLessThan(0.02);
  });
});
