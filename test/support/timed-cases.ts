import { join } from "node:path";
import { uniforms } from "./scenarios.js";

export const timedAgent = (habits) =>
  `"${process.execPath}" "${join(import.meta.dirname, "timed-agent.mjs")}" '${JSON.stringify(habits)}'`;

/**
 * A random scenario, and an agent with random timers. Latencies are multiples of `unitMs`, and the agent's times lie
 * halfway between them, so that a little jitter does not change which comes first.
 */
export function randomCase(seed, unitMs) {
  const next = uniforms(seed * 7919 + 13);
  for (let draw = 0; draw < 3; draw++) next();
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  const latency = (low, high) => {
    const samples = Array.from({ length: between(1, 3) }, () => between(low, high) * unitMs);
    return samples.length > 1 ? { samples } : samples[0];
  };
  const timer = (low, high) => (between(low, high) + 0.5) * unitMs;
  const reads = Array.from({ length: between(2, 4) }, (_, n) => ({
    name: `read_${n}`,
    latency: latency(2, 5),
    fails: next() < 0.25 ? "once" : undefined,
  }));
  const writes = Array.from({ length: between(0, 2) }, (_, n) => ({
    name: `write_${n}`,
    effect: "write",
    latency: latency(1, 3),
  }));
  const scenario = {
    name: `random-${seed}`,
    prompt: "Go.",
    tools: [...reads, ...writes],
    calls: [
      ...reads.map(({ name }) => ({ tool: name })),
      ...writes.map(({ name }) => ({ tool: name, after: ["read_0"] })),
    ],
    mock: { first_token: latency(1, 3), per_call: between(0, 1) * unitMs, answer: latency(1, 4) },
  };
  const timers = [
    { timeout: timer(2, 5) },
    { backOff: timer(0, 3) },
    { stagger: (between(0, 1) + 0.3) * unitMs },
    { stream: true },
    { modelTimeout: timer(4, 8) },
    { interval: timer(2, 9) },
    { serial: true },
  ];
  const habits = Object.assign({}, ...timers.filter((_, place) => place === seed % timers.length || next() < 0.2));
  return { scenario: JSON.parse(JSON.stringify(scenario)), habits };
}

export const outcomeOf = ({ verdict, results }) => [
  verdict,
  results.map(({ strategy, trials, failed, correct, requests, findings }) => [
    [strategy, trials, failed, correct, requests],
    findings.map(({ kind, trials }) => [kind, trials]),
  ]),
];

/** The largest difference in a row's mean wall time, as a share of what is allowed: 2%, or 50 ms if that is more. */
export function wallError(quick, real) {
  const errors = real.results.map(({ wallMs }, place) =>
    wallMs ? Math.abs(quick.results[place].wallMs?.mean - wallMs.mean) / Math.max(50, 0.02 * wallMs.mean) : 0,
  );
  return Math.max(...errors);
}
