import jstat from "jstat";

/** Samples hold NaN where a trial has no value, so that two of them still line up trial by trial. */
export type Sample = ArrayLike<number>;

/** `low` and `high` are `null` when there are too few values to bound it. */
export interface Estimate {
  value: number;
  low: number | null;
  high: number | null;
}

/** The chance that the truth lies beyond one end of a 95% interval. */
export const TAIL_95 = 0.025;

export function known(sample: Sample): Float64Array {
  return Float64Array.from(sample).filter((value) => !Number.isNaN(value));
}

/** Drops the noise that sums of binary fractions leave in the last digits. */
export function roundNoise(value: number): number {
  return Number(value.toPrecision(12));
}

interface Moments {
  count: number;
  mean: number;
  variance: number;
  skewness: number;
}

function momentsOf(sample: Sample): Moments {
  // Welford's method: one pass, no copy, and exact for equal values.
  let [count, mean, squares, cubes] = [0, 0, 0, 0];
  for (let trial = 0; trial < sample.length; trial++) {
    const offset = (sample[trial] ?? Number.NaN) - mean;
    if (Number.isNaN(offset)) continue;
    const step = offset / ++count;
    const added = offset * step * (count - 1);
    mean += step;
    cubes += added * step * (count - 2) - 3 * step * squares;
    squares += added;
  }
  if (!count) mean = Number.NaN;
  const variance = squares / (count - 1);
  const skewness = count > 2 && variance > 0 ? (count * cubes) / ((count - 1) * (count - 2) * variance ** 1.5) : 0;
  return { count, mean, variance, skewness };
}

export function meanOf(sample: Sample): number | null {
  const { count, mean } = momentsOf(sample);
  return count ? roundNoise(mean) : null;
}

/** Interpolates between the two nearest values, which must be sorted. */
export function quantile(sorted: Sample, share: number): number {
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)] ?? Number.NaN;
  return roundNoise(below + (place % 1) * ((sorted[Math.ceil(place)] ?? below) - below));
}

export function medianOf(values: readonly number[]): number {
  return quantile(Float64Array.from(values).sort(), 0.5);
}

function around(value: number, error: number, freedom: number, tail: number): Estimate {
  if (Number.isNaN(error)) return { value, low: null, high: null };
  const margin = error && error * jstat.studentt.inv(1 - tail, freedom);
  return { value, low: value - margin, high: value + margin };
}

export function mapEstimate({ value, low, high }: Estimate, change: (value: number) => number): Estimate {
  const bound = (end: number | null): number | null => {
    const changed = end === null ? null : change(end);
    return changed === null || !Number.isFinite(changed) ? null : roundNoise(changed);
  };
  return { value: roundNoise(change(value)), low: bound(low), high: bound(high) };
}

/** Student's t interval. */
export function meanInterval(sample: Sample, tail = TAIL_95): Estimate | null {
  const { count, mean, variance } = momentsOf(sample);
  return count ? around(mean, Math.sqrt(variance / count), count - 1, tail) : null;
}

/**
 * Times have a long right tail that a few trials often miss. So this raises the upper end of the t interval by
 * Willink's correction for skew (Communications in Statistics 34(4), 2005).
 */
export function timeInterval(sample: Sample): Estimate | null {
  const plain = meanInterval(sample);
  if (!plain) return null;
  const { count, mean, variance, skewness } = momentsOf(sample);
  let { high } = plain;
  if (high !== null && skewness > 1e-6) {
    const error = Math.sqrt(variance / count);
    const a = skewness / (6 * Math.sqrt(count));
    const t = (high - mean) / error;
    high = Math.max(high, mean - (error * (Math.cbrt(1 - 6 * a * (t + a)) - 1)) / (2 * a));
  }
  return mapEstimate({ ...plain, high }, (ms) => Math.max(ms, 0));
}

const logOf = (value: number): number => (value > 0 ? Math.log(value) : Number.NaN);

/** The geometric mean of `a ÷ b` over the trials that have both, with a t interval on the logs. */
export function pairedRatio(a: Sample, b: Sample, tail = TAIL_95): Estimate | null {
  const logs = Float64Array.from(a).map((value, trial) => logOf(value / (b[trial] || Number.NaN)));
  const interval = meanInterval(logs, tail);
  return interval && mapEstimate(interval, Math.exp);
}

/**
 * The same ratio for unpaired samples, with Welch's interval on the logs. `isPooled` assumes that both have the same
 * relative spread, so a short sample can use that of a long one. A sample with only one value is always pooled.
 */
export function unpairedRatio(a: Sample, b: Sample, tail = TAIL_95, isPooled = false): Estimate | null {
  const [x, y] = [momentsOf(Float64Array.from(a, logOf)), momentsOf(Float64Array.from(b, logOf))];
  if (!x.count || !y.count) return null;
  let [u, v] = [x.variance / x.count, y.variance / y.count];
  let freedom = (u + v) ** 2 / (u ** 2 / (x.count - 1) + v ** 2 / (y.count - 1));
  if (isPooled || x.count === 1 || y.count === 1) {
    freedom = x.count + y.count - 2;
    const variance = ((x.variance * (x.count - 1) || 0) + (y.variance * (y.count - 1) || 0)) / freedom;
    [u, v] = [variance / x.count, variance / y.count];
  }
  return mapEstimate(around(x.mean - y.mean, Math.sqrt(u + v), freedom, tail), Math.exp);
}

/** The ratio of two means, with the t interval of its linear approximation. */
export function ratioOfMeans(top: Sample, bottom: Sample, tail = TAIL_95): Estimate | null {
  const whole = momentsOf(bottom).mean;
  if (!whole) return null;
  const ratio = momentsOf(top).mean / whole;
  return meanInterval(
    Float64Array.from(top, (value, trial) => ratio + (value - ratio * (bottom[trial] ?? 0)) / whole),
    tail,
  );
}

type Cluster = [events: number, size: number];

/** A pooled rate, with its jackknife variance. Where a few clusters hold most of the data, they count as few. */
function rateOf(clusters: readonly Cluster[]): { rate: number; step: number; variance: number; freedom: number } {
  const total = (of: (cluster: Cluster) => number): number => clusters.reduce((sum, each) => sum + of(each), 0);
  const whole = total(([, size]) => size);
  const [rate, step] = [total(([events]) => events) / whole, 1 / whole];
  // One event's worth is added, since seeing none does not show that there can be none.
  const variance = total(([events, size]) => ((events - rate * size) / (whole - size)) ** 2) + step ** 2;
  return { rate, step, variance, freedom: Math.max(1, 1 / total(([, size]) => (size / whole) ** 2) - 1) };
}

/**
 * The pooled rate of `a` minus that of `b`. Only whole clusters need be independent, and each side needs two. Rates
 * are skewed, so each margin is stretched upwards, as on a log scale, before Newcombe's method joins the two.
 */
export function differenceOfRates(a: readonly Cluster[], b: readonly Cluster[]): Estimate {
  const [x, y] = [rateOf(a), rateOf(b)];
  const freedom = (x.variance + y.variance) ** 2 / (x.variance ** 2 / x.freedom + y.variance ** 2 / y.freedom);
  const t = jstat.studentt.inv(1 - TAIL_95, freedom || 1);
  const down = ({ variance }: typeof x): number => t * Math.sqrt(variance);
  const up = (side: typeof x): number => down(side) + down(side) ** 2 / (2 * (side.rate + side.step));
  const value = x.rate - y.rate;
  return { value, low: value - Math.hypot(down(x), up(y)), high: value + Math.hypot(up(x), down(y)) };
}

/** Wilson's 95% interval for a share. */
export function shareInterval(count: number, total: number): (Estimate & { low: number; high: number }) | null {
  if (!total) return null;
  const [z, value] = [1.96, count / total];
  const margin = z * Math.sqrt(count * (1 - value) + z ** 2 / 4);
  const end = (side: number): number => Math.min(1, Math.max(0, (count + z ** 2 / 2 + side) / (total + z ** 2)));
  return { value, low: end(-margin), high: end(margin) };
}

type Share = [count: number, total: number];

/** Whether Newcombe's 95% interval for the difference of two shares leaves out zero. */
export function sharesClearlyDiffer(a: Share, b: Share): boolean {
  const [lower, higher] = [shareInterval(...a), shareInterval(...b)].sort((x, y) => (x?.value ?? 0) - (y?.value ?? 0));
  if (!lower || !higher || Math.min(a[1], b[1]) < MIN_TRIALS_FOR_CLEAR) return false;
  return higher.value - lower.value > Math.hypot(higher.value - higher.low, lower.high - lower.value);
}

/** With fewer trials, two equal set-ups too often differ in every one by chance. */
const MIN_TRIALS_FOR_CLEAR = 3;

export function isClearlyNotOne({ low, high }: Estimate, trials: number): boolean {
  return trials >= MIN_TRIALS_FOR_CLEAR && low !== null && high !== null && (low > 1 || high < 1);
}
