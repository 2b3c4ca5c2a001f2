import { roundMs } from "../base/clock.js";
import { draw } from "../base/random.js";

/** A time in milliseconds. It is fixed, log-normal, uniform, or drawn from measured samples. */
export type Latency = number | { median: number; p95: number } | { min: number; max: number } | { samples: number[] };

/** The 95th percentile of the standard normal distribution. */
const Z_95 = 1.6448536269514722;

export function drawLatency(latency: Latency, label: string): number {
  if (typeof latency === "number") return roundMs(latency);
  const [u, v] = draw(label);
  if ("samples" in latency) return roundMs(latency.samples[Math.floor(u * latency.samples.length)] ?? 0);
  if ("min" in latency) return roundMs(latency.min + u * (latency.max - latency.min));
  const normal = Math.sqrt(-2 * Math.log(u)) * Math.cos(2 * Math.PI * v); // Box–Muller
  return roundMs(latency.median * (latency.p95 / latency.median) ** (normal / Z_95));
}

/** A time that few draws exceed. */
export function longLatency(latency: Latency): number {
  if (typeof latency === "number") return latency;
  if ("samples" in latency) return latency.samples.reduce((a, b) => Math.max(a, b));
  return "min" in latency ? latency.max : latency.p95;
}

export function meanLatency(latency: Latency): number {
  if (typeof latency === "number") return latency;
  if ("samples" in latency) return latency.samples.reduce((sum, ms) => sum + ms) / latency.samples.length;
  if ("min" in latency) return (latency.min + latency.max) / 2;
  return latency.median * Math.exp((Math.log(latency.p95 / latency.median) / Z_95) ** 2 / 2);
}
